// npm run bench -- [suite] [flags]. Each file in suites/ is a suite; see README.md.
import { readdirSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { useScratchFolder } from './lib/scratch.js';
import { type Options, type Suite, UsageError } from './lib/suite.js';

const files = readdirSync(new URL('suites', import.meta.url), { recursive: true, encoding: 'utf8' });
const paths = new Map(files.filter((file) => file.endsWith('.ts')).map((file) => [basename(file, '.ts'), file]));
const names = [...paths.keys()].sort();
const load = (name: string): Promise<Suite> => import(`./suites/${paths.get(name)}`);
const list = (text: string): string[] => text.split(',');

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('Use a number above 0.');
  return Number(text);
}

const command = new Command('npm run bench --')
  .argument('[suite]', `${names.join(', ')}, or list`, 'headline')
  .option('--targets <a,b>', 'only these stores and rivals', list)
  .option('--scenarios <a,b>', 'only these scenarios', list)
  .option('--rounds <n>', 'measured runs of each target', positive, 3)
  .option('--seconds <n>', 'length of a run', positive, 5)
  .option('--scale <factor>', 'multiplies sizes: 0.1 for a quick look', positive, 1)
  .option('--profile <dir>', "write Surehook's CPU profiles there", (dir) => resolve(dir))
  .option('--baseline <a,b>', 'in the headline, also run the built checkouts there', (dirs) =>
    list(dirs).map((dir) => resolve(dir)),
  )
  .parse();
const [chosen] = command.processedArgs;

if (chosen === 'list') {
  for (const name of names) console.log(`${name.padEnd(14)}${(await load(name)).description}`);
} else {
  if (!names.includes(chosen)) command.error(`Unknown suite ${chosen}: use ${names.join(', ')}.`);
  useScratchFolder();
  await (await load(chosen)).run(command.opts<Options>()).catch((error) => {
    if (error instanceof UsageError) command.error(error.message);
    throw error;
  });
}
