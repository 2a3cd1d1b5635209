// What a process uses, read from Linux's /proc. Elsewhere, and for a process that is gone, a probe gives NaN.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { sum } from './stats.js';

const MICROS_PER_TICK = 10_000;

function read(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

function megabytes(pid: number, field: string): number {
  return (Number(new RegExp(`${field}:\\s*(\\d+)`).exec(read(pid, 'status'))?.[1]) * 1024) / 1e6;
}

export const rssMb = (pid: number): number => megabytes(pid, 'VmRSS');
export const peakRssMb = (pid: number): number => megabytes(pid, 'VmHWM');

/** After the name come the state, the parent and, from index 11, four times: see proc_pid_stat(5). */
function statOf(pid: number): number[] {
  const stat = read(pid, 'stat');
  return stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .map(Number);
}

/** The CPU time so far of these processes and their children, living or ended. */
export function cpuMicros(...pids: number[]): number {
  if (!pids.length || !existsSync('/proc/self/stat')) return Number.NaN;
  const ticks = readdirSync('/proc')
    .map(Number)
    .filter(Number.isInteger)
    .map((pid) => {
      const fields = statOf(pid);
      return pids.includes(pid) || pids.includes(fields[1]) ? sum(fields.slice(11, 15)) : 0;
    });
  return sum(ticks) * MICROS_PER_TICK;
}

/** The CPU time of this process's children that have ended. */
export function endedChildrenMicros(): number {
  return sum(statOf(process.pid).slice(13, 15)) * MICROS_PER_TICK;
}
