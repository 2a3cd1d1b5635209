import type { Command } from 'commander';
import { type Context, listing, showing, withNode } from '../context.js';
import { badInput } from '../failure.js';
import { addList, idempotencyKeyOption, json, wholeNumber, withExamples, words } from '../flags.js';

function put({ client, fields: { reset = [], ...fields } }: Context, tenant: string): Promise<object> {
  const cleared = (reset as string[]).map((name) => [name.replaceAll('-', '_'), null]);
  return client.tenants.put(tenant, { ...Object.fromEntries(cleared), ...fields });
}

async function showStats(context: Context): Promise<void> {
  const stats = await context.client.stats.get(context.fields);
  const { totals, backlog, dead_letters, open_circuits, lag_seconds } = stats;
  await context.show(context.json ? stats : { ...totals, backlog, dead_letters, open_circuits, lag_seconds });
}

function addStatsCommand(program: Command): void {
  const stats = program
    .command('stats')
    .description('show what was accepted, delivered and failed')
    .option('--range <range>', '1h, 24h, 7d or 30d (default: 24h)')
    .option('--tenant <tenant>', "only this tenant's")
    .option('--endpoint-id <id>', "only this endpoint's")
    .action(withNode(showStats));
  withExamples(stats, 'stats --tenant acme --range 7d');
}

export function addTenantCommands(program: Command): void {
  const group = program.command('tenants').description('list, name and erase tenants, and make portal links');
  withExamples(
    group,
    'tenants list --failing',
    'tenants put acme --name "Acme Ltd" --rate-limit 50',
    'tenants portal-link acme --role read',
    'tenants erase acme --yes',
  );
  addList(group, 'list tenants, with their figures')
    .option('--search <text>', 'the start of the tenant or of its name')
    .option('--failing', 'only those with a failing endpoint')
    .action(
      listing(
        (client) => client.tenants.list,
        ['tenant', 'endpoints', 'failing_endpoints', 'backlog', 'dead_letters', 'last_event_at', 'lag_seconds', 'name'],
      ),
    );
  group
    .command('get <tenant>')
    .description('show a tenant')
    .action(showing(({ client }, tenant) => client.tenants.get(tenant)));
  group
    .command('put <tenant>')
    .description('create a tenant, or change what the flags name')
    .option('--name <text>', 'a name for people')
    .option('--metadata <json>', 'strings by name: {"plan": "pro"}', json)
    .option('--rate-limit <count>', 'requests a second: the default of each of its endpoints', wholeNumber)
    .option('--reset <fields>', 'clear name, metadata or rate-limit', words)
    .action(showing(put));
  group
    .command('portal-link <tenant>')
    .description("make a link to a tenant's portal")
    .option('--role <role>', 'admin or read (default: admin)')
    .option('--expires-in <seconds>', 'from 60 to 604800 (default: 3600)', wholeNumber)
    .addOption(idempotencyKeyOption())
    .action(
      withNode(async (context, tenant: string) => {
        const link = await context.client.tenants.portalLink(tenant, ...context.keyed());
        await context.say(link, link.url);
      }),
    );
  group
    .command('erase <tenant>')
    .description("erase all of a tenant's data")
    .option('--yes', 'confirm it')
    .action(
      withNode(async (context, tenant: string) => {
        if (!context.fields.yes) throw badInput(`This erases all data of ${tenant} for good. Add --yes to do it.`);
        // A name that is refused is left to the erasure, whose refusal says how to erase it.
        const known = await context.client.tenants
          .get(tenant)
          .catch((error) => ([400, 404].includes(error.status) ? undefined : Promise.reject(error)));
        // Also if it is not listed: it may have keys or alerts, or its erasure may be under way.
        const answer = await context.client.tenants.erase(tenant);
        await context.follow(answer.task_id, 'Erasing');
        const unknown = `No tenant ${tenant} was listed, so check the spelling. Nothing is stored under that name now.`;
        await context.say(answer, known ? `Erased ${tenant}.` : unknown);
      }),
    );
  addStatsCommand(program);
}
