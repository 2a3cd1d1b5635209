import { type ErrorCode, type FieldProblem, SurehookError } from '../common/errors.js';

/** The node, or a proxy before it, answered with an error. */
export class ApiError extends SurehookError {
  constructor(
    override readonly status: number,
    code: ErrorCode,
    message: string,
    details?: FieldProblem[],
    /** Also in the node's log. */
    readonly requestId?: string,
    /** From `Retry-After`. */
    readonly retryAfterMs?: number,
  ) {
    super(code, message, details);
  }
}

/** No answer came. */
export class ConnectionError extends SurehookError {
  constructor(
    message: string,
    /** False if the request certainly had no effect. */
    readonly mayHaveArrived: boolean,
    cause: unknown,
  ) {
    super('unavailable', message, undefined, { cause });
  }
}
