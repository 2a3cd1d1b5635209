import { type Command, Option } from 'commander';
import { withNode } from '../context.js';
import { withExamples } from '../flags.js';

export function addImportCommands(program: Command): void {
  const group = program.command('import').description("copy another sender's set-up into the node");
  const token = new Option('--token <token>', 'its token; the variable keeps that out of your history');
  const management = new Option('--management-token <token>', "for an open-source server's operational endpoints");
  const svix = group
    .command('svix')
    .description('copy applications, event types, endpoints, secrets and headers; it can be run again')
    .requiredOption('--url <url>', "Svix's address, such as https://api.eu.svix.com")
    .addOption(token.env('SVIX_AUTH_TOKEN'))
    .addOption(management.env('SVIX_MANAGEMENT_TOKEN'))
    .option('--dry-run', 'say what it would do, and change nothing')
    .option('--overwrite', 'also undo what was changed or deleted here')
    .action(withNode(async (context) => (await import('../import/import-svix.js')).importSvix(context)));
  for (const command of [group, svix]) withExamples(command, 'import svix --url http://127.0.0.1:8071 --dry-run');
}
