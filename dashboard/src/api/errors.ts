import type { FieldProblem, Problem } from '../../../src/common/errors.js';

/** The node's own refusal. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly refusal: Problem,
    readonly details: FieldProblem[] = [],
  ) {
    super(refusal.message);
  }
}

/** No answer came from the node, or only a proxy's. */
export class NoAnswer extends Error {
  constructor(
    /** A change may have been made all the same. */
    readonly wasChange: boolean,
    readonly hasTimedOut = false,
  ) {
    super('no answer');
  }
}

/** An edit that changes nothing is not sent. */
export class NothingToSend extends Error {}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

/** A change that failed so may have been made all the same. */
export function mayBeDone(error: unknown): boolean {
  return error instanceof NoAnswer ? error.wasChange : error instanceof ApiError && error.status >= 500;
}

/** Whether asking again may give another answer. */
export function isPassing(error: unknown): boolean {
  if (!(error instanceof ApiError)) return true;
  return error.status >= 500 || [408, 429].includes(error.status) || error.refusal.code === 'idempotency_key_busy';
}
