import { messageOf } from '../../common/errors.js';

export interface Check {
  name: string;
  /** Only `failed` makes the command fail. */
  status: 'ok' | 'warning' | 'failed' | 'skipped';
  detail: string;
}

export function verdict(name: string, ok: boolean, detail: string): Check {
  return { name, status: ok ? 'ok' : 'failed', detail };
}

/** Whatever `work` throws is a finding. */
export async function attempt(name: string, work: () => Promise<Check[]>): Promise<Check[]> {
  try {
    return await work();
  } catch (error) {
    return messageOf(error)
      .split('\n')
      .map((detail) => verdict(name, false, detail));
  }
}
