// The files under commands/ only describe flags and make calls. Whatever is slow to load, they load when they run.
import { Command } from 'commander';
import { VERSION } from '../common/version.js';
import { addAccessCommands } from './commands/access.js';
import { addDeliveryCommands } from './commands/deliveries.js';
import { addEndpointCommands } from './commands/endpoints.js';
import { addEventCommands } from './commands/events.js';
import { addNodeCommands, addUpkeepCommands } from './commands/node.js';
import { addPriceCommands } from './commands/prices.js';
import { addSourceCommands } from './commands/sources.js';
import { addStoreCommands } from './commands/store.js';
import { withExamples } from './flags.js';
import { note } from './output.js';

const SECTIONS: Record<string, ((program: Command) => void)[]> = {
  'Run:': [addNodeCommands],
  'Send:': [addEventCommands, addEndpointCommands, addDeliveryCommands],
  'Watch Stellar and prices:': [addSourceCommands, addPriceCommands],
  'Administer:': [addAccessCommands, addUpkeepCommands, addStoreCommands],
};

/** Commander suggests a name only for a group that has no action of its own. */
function suggestSubcommands(group: Command): void {
  group.allowExcessArguments().hook('preAction', async (_, acting) => {
    const [typed] = group.args;
    if (acting !== group || typed === undefined) return;
    const { suggest } = await import('../common/suggest.js');
    const names = group.commands.map((command) => command.name());
    group.error(`error: unknown command '${typed}'. ${suggest(typed, names)}`);
  });
}

export function createProgram(): Command {
  const program = new Command('surehook')
    .description('A self-hosted webhook engine. Settings come from SUREHOOK_* variables and ./.env.')
    .version(VERSION, '-v, --version')
    .option('--json', "print the API's JSON, for scripts")
    .option('--node <url>', 'the node to talk to (default: SUREHOOK_URL, or the local one)')
    .helpCommand(false)
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text) => note(text.trimEnd().split('\n')) })
    .exitOverride();
  for (const [heading, adders] of Object.entries(SECTIONS)) {
    program.commandsGroup(heading);
    for (const add of adders) add(program);
  }
  program.commands.filter((command) => command.commands.length > 0).forEach(suggestSubcommands);
  return withExamples(
    program.helpCommand('help [command]', 'show the flags and examples of a command'),
    'serve --dev',
    'listen',
    `publish order.created '{"id": 1}'`,
    'dlq replay --since 2h',
  );
}

/** `surehook endpoints` means `surehook endpoints list`. Commander's own default would swallow a mistyped name. */
export function withDefaultList(program: Command, args: string[]): string[] {
  const at = args.findIndex((arg, index) => !arg.startsWith('-') && args[index - 1] !== '--node');
  const [first, second = '--'] = args.slice(at);
  const group = program.commands.find((command) => command.name() === first);
  const hasList = group?.commands.some((command) => command.name() === 'list');
  const hasName = args.some((arg) => group?.commands.some((command) => command.name() === arg));
  return hasList && !hasName && /^--(?!help$)/.test(second) ? args.toSpliced(at + 1, 0, 'list') : args;
}
