import { type DestinationStream, type Logger, pino } from 'pino';
import { messageOf, SurehookError } from './errors.js';

export type { Logger };

/** Only the message and stack: a driver's error also carries connection details and the values of its row. */
function describeError(error: unknown): object {
  const isExpected = error instanceof SurehookError || !(error instanceof Error);
  return { message: messageOf(error), stack: isExpected ? undefined : error.stack };
}

/** JSON lines, or readable text on a terminal. Log errors under `err`. */
export async function createLogger(level: string, destination?: DestinationStream): Promise<Logger> {
  const options = {
    level,
    base: null,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label: string): object => ({ level: label }) },
    serializers: { err: describeError },
  };
  if (destination || !process.stdout.isTTY) return pino(options, destination ?? process.stdout);
  const { default: pretty } = await import('pino-pretty');
  return pino(options, pretty({ sync: true, singleLine: true }));
}
