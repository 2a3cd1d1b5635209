#!/usr/bin/env node
import { CommanderError } from 'commander';
import { EXIT, OutputClosed, toFailure } from './failure.js';
import { note } from './output.js';
import { createProgram, withDefaultList } from './program.js';

// A failed write tells its writer. Without a listener it would also end the process, and with it a running node.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

try {
  const program = createProgram();
  await program.parseAsync(withDefaultList(program, process.argv.slice(2)), { from: 'user' });
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode && EXIT.badInput;
  } else if (!(error instanceof OutputClosed)) {
    const { lines, exitCode } = toFailure(error);
    note(lines);
    process.exitCode = exitCode;
  }
}
