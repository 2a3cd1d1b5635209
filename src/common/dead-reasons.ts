// Why a delivery is a dead letter. This file imports nothing, so that the pages can load it.

export const DEAD_REASONS = [
  'attempts_exhausted',
  'gave_up_on_status',
  'endpoint_disabled',
  'transform_failed',
  'message_refused',
] as const;
export type DeadReason = (typeof DEAD_REASONS)[number];
