import { createCertificate } from './certificate.js';
import { launch } from './launch.js';
import { findProgram } from './programs.js';
import { type Server, startServer } from './server.js';

export interface RedisOptions {
  /** More arguments for `redis-server`. They override the defaults. */
  args?: string[];
  /** Accept TLS only, with a `rediss://` URL. */
  tls?: boolean;
}

/** A Redis that syncs every write, which makes it as durable as a database commit. */
export function startRedis({ args = [], tls = false }: RedisOptions = {}): Promise<Server> {
  return startServer('redis', async (dir, port) => {
    const certificate = tls ? await createCertificate(dir) : undefined;
    const settings = {
      bind: '127.0.0.1',
      port,
      dir,
      save: '',
      appendonly: 'yes',
      appendfsync: 'always',
      ...(certificate && {
        port: 0,
        'tls-port': port,
        'tls-cert-file': certificate.certFile,
        'tls-key-file': certificate.keyFile,
        'tls-auth-clients': 'no',
      }),
    };
    const defaults = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]);
    return {
      url: `${tls ? 'rediss' : 'redis'}://127.0.0.1:${port}`,
      caFile: certificate?.caFile,
      start: () => launch(findProgram('redis'), [...defaults, ...args], { ready: /Ready to accept/ }),
    };
  });
}
