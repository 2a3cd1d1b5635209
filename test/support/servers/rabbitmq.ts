import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { type Certificate, createCertificate } from './certificate.js';
import { launch } from './launch.js';
import { freePort } from './loopback.js';
import { findProgram } from './programs.js';
import { type Server, startServer } from './server.js';

export const RABBITMQ_LOGIN = { username: 'surehook', password: 'p@ss/word-0123456789' };

export interface RabbitMq extends Server {
  /** This port also wants a client certificate. The server's own will do. */
  tlsUrl: string;
  certificate: Certificate;
  /** Runs `rabbitmqctl`. */
  control(...args: string[]): Promise<unknown>;
}

/** `more` is added to its rabbitmq.conf. */
export async function startRabbitMq(more: Record<string, string | number> = {}): Promise<RabbitMq> {
  const program = findProgram('rabbitmq');
  const [epmdPort, distributionPort, tlsPort] = await Promise.all([freePort(), freePort(), freePort()]);
  // Erlang would start its own name server, which listens everywhere and stays behind.
  const epmd = await launch(findProgram('epmd'), ['-d', '-address', '127.0.0.1', '-port', String(epmdPort)], {
    ready: /epmd running/,
  });
  const login = `${RABBITMQ_LOGIN.username}:${encodeURIComponent(RABBITMQ_LOGIN.password)}`;
  let env: Record<string, string> = {};
  let certificate!: Certificate;
  const server = await startServer('rabbitmq', async (dir, port) => {
    certificate = await createCertificate(dir);
    const settings = {
      'listeners.tcp.1': `127.0.0.1:${port}`,
      'listeners.ssl.1': `127.0.0.1:${tlsPort}`,
      'ssl_options.cacertfile': certificate.caFile,
      'ssl_options.certfile': certificate.certFile,
      'ssl_options.keyfile': certificate.keyFile,
      'ssl_options.verify': 'verify_peer',
      'ssl_options.fail_if_no_peer_cert': 'true',
      'distribution.listener.interface': '127.0.0.1',
      default_user: RABBITMQ_LOGIN.username,
      default_pass: RABBITMQ_LOGIN.password,
      ...more,
    };
    const lines = Object.entries(settings).map(([name, value]) => `${name} = ${value}\n`);
    await writeFile(join(dir, 'rabbitmq.conf'), lines.join(''));
    env = {
      HOME: dir,
      LC_ALL: 'C.UTF-8',
      ERL_EPMD_ADDRESS: '127.0.0.1',
      ERL_EPMD_PORT: String(epmdPort),
      // Idle schedulers would spin, and take the processor from the node.
      ERL_FLAGS: '-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none',
      RABBITMQ_NODENAME: 'rabbit@localhost',
      RABBITMQ_DIST_PORT: String(distributionPort),
      RABBITMQ_CONF_ENV_FILE: join(dir, 'none'),
      RABBITMQ_CONFIG_FILE: join(dir, 'rabbitmq.conf'),
      RABBITMQ_ENABLED_PLUGINS_FILE: join(dir, 'plugins'),
      RABBITMQ_MNESIA_BASE: dir,
      RABBITMQ_LOG_BASE: dir,
      RABBITMQ_LOGS: '-',
      // Its script then becomes the server, and does not run it as a child that a kill would miss.
      RUNNING_UNDER_SYSTEMD: 'true',
    };
    return {
      url: `amqp://${login}@127.0.0.1:${port}`,
      start: () => launch(program, [], { ready: /Server startup complete/, env, cwd: dir }),
    };
  }).catch(async (error) => {
    await epmd.stop();
    throw error;
  });
  const { stop } = server;
  return Object.assign(server, {
    tlsUrl: `amqps://${login}@127.0.0.1:${tlsPort}`,
    certificate,
    control: (...args: string[]) =>
      promisify(execFile)(join(dirname(program), 'rabbitmqctl'), args, { env: { ...process.env, ...env } }),
    stop: async () => void (await Promise.all([stop(), epmd.stop()])),
  });
}
