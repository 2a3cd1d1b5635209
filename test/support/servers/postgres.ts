import { execFile } from 'node:child_process';
import { chown, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { createCertificate } from './certificate.js';
import { launch } from './launch.js';
import { findProgram } from './programs.js';
import { type Server, startServer } from './server.js';

const run = promisify(execFile);

export interface PostgresOptions {
  /** Server settings. Without any, `fsync` and `synchronous_commit` are on. */
  settings?: Record<string, string | number>;
  /** Accept TLS only. The URL then verifies the server against `caFile`. */
  tls?: boolean;
  /** Added to the server's environment. */
  env?: Record<string, string>;
}

/** PostgreSQL and PgBouncer refuse to run as root, so root hands their files and processes to `postgres`. */
async function handOver(dir: string, ...files: string[]): Promise<{ cwd: string; uid?: number; gid?: number }> {
  if (process.getuid?.() !== 0) return { cwd: dir };
  const id = async (flag: string): Promise<number> => Number((await run('id', [flag, 'postgres'])).stdout);
  const [uid, gid] = await Promise.all([id('-u'), id('-g')]);
  for (const path of [dir, ...files]) await chown(path, uid, gid);
  return { cwd: dir, uid, gid };
}

/** A new cluster whose superuser `postgres` needs no password. */
export function startPostgres({ settings, tls = false, env }: PostgresOptions = {}): Promise<Server> {
  return startServer('postgres', async (dir, port) => {
    const postgres = findProgram('postgres');
    const certificate = tls ? await createCertificate(dir) : undefined;
    const owner = await handOver(dir, ...Object.values(certificate ?? {}));
    const data = join(dir, 'data');
    const cluster = ['-D', data, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C.UTF-8', '--no-sync'];
    await run(join(dirname(postgres), 'initdb'), cluster, owner);
    if (tls) await writeFile(join(data, 'pg_hba.conf'), 'hostssl all all 127.0.0.1/32 trust\n');

    const all = {
      port,
      listen_addresses: '127.0.0.1',
      unix_socket_directories: '',
      ...(certificate && { ssl: 'on', ssl_cert_file: certificate.certFile, ssl_key_file: certificate.keyFile }),
      ...settings,
    };
    const args = ['-D', data, ...Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`])];
    const query = certificate ? `?sslmode=verify-full&sslrootcert=${certificate.caFile}` : '';
    return {
      url: `postgres://postgres@127.0.0.1:${port}/postgres${query}`,
      caFile: certificate?.caFile,
      start: () => launch(postgres, args, { ...owner, env, ready: /ready to accept/, signal: 'SIGQUIT' }),
    };
  });
}

/** A transaction pooler in front of the server at `postgresUrl`. Its own URL names the same database. */
export function startPgBouncer(postgresUrl: string, settings: PostgresOptions['settings'] = {}): Promise<Server> {
  return startServer('pgbouncer', async (dir, port) => {
    const url = new URL(postgresUrl);
    const all = {
      listen_addr: '127.0.0.1',
      listen_port: port,
      unix_socket_dir: '',
      auth_type: 'any',
      pool_mode: 'transaction',
      // Hands server connections out in turn, so that code which leans on session state fails quickly.
      server_round_robin: 1,
      ...settings,
    };
    const config = join(dir, 'pgbouncer.ini');
    const lines = [
      '[databases]',
      `* = host=${url.hostname} port=${url.port} user=${url.username}`,
      '[pgbouncer]',
      ...Object.entries(all).map(([name, value]) => `${name} = ${value}`),
    ];
    await writeFile(config, `${lines.join('\n')}\n`);
    const owner = await handOver(dir, config);
    url.port = String(port);
    return {
      url: url.href,
      start: () => launch(findProgram('pgbouncer'), [config], { ...owner, ready: /process up/ }),
    };
  });
}
