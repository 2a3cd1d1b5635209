const STATUS = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  method_not_allowed: 405,
  request_timeout: 408,
  conflict: 409,
  too_large: 413,
  internal: 500,
  unavailable: 503,
} as const;

export type ErrorCode = keyof typeof STATUS;

export interface FieldProblem {
  /** A dotted path, such as `retry.base_ms`. */
  field: string;
  message: string;
}

/** A failure whose message is meant for the caller. */
export class SurehookError extends Error {
  override readonly name = 'SurehookError';
  readonly status: number;

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details?: FieldProblem[],
    options?: ErrorOptions,
  ) {
    super(message, options);
    this.status = STATUS[code];
  }
}

/** Stops the start. Its message says all that the operator needs, so it is shown without a stack. */
export class StartupError extends Error {
  override readonly name = 'StartupError';
}

export function fieldError(code: ErrorCode, field: string, message: string): SurehookError {
  return new SurehookError(code, `${field}: ${message}`, [{ field, message }]);
}

export function invalid(field: string, message: string): SurehookError {
  return fieldError('invalid_request', field, message);
}

export function notFound(what: string): SurehookError {
  return new SurehookError('not_found', `No such ${what}. Check the id.`);
}

export function conflict(message: string): SurehookError {
  return new SurehookError('conflict', message);
}

export function unavailable(message: string, cause?: unknown): SurehookError {
  return new SurehookError('unavailable', message, undefined, { cause });
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
