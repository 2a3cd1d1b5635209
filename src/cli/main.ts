#!/usr/bin/env node
import { program } from 'commander';
import { StartupError } from '../common/errors.js';

program
  .command('serve')
  .option('--dev', 'also allow endpoints on loopback')
  .action(async (options) => (await import('./serve.js')).serve(options));

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof StartupError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
