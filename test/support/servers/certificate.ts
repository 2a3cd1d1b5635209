import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';

const run = promisify(execFile);

export interface Certificate {
  caFile: string;
  certFile: string;
  keyFile: string;
}

/** Writes a new authority, and a server certificate that it signed, into `dir`. */
export async function createCertificate(dir: string, names = ['IP:127.0.0.1', 'DNS:localhost']): Promise<Certificate> {
  const issue = (name: string, ...extra: string[]): Promise<unknown> => {
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'.split(' ');
    const files = ['-keyout', `${name}.key`, '-out', `${name}.crt`];
    return run('openssl', [...request, ...files, '-subj', `/CN=Surehook test ${name}`, ...extra], { cwd: dir });
  };
  await issue('ca');
  const extensions = ['-addext', `subjectAltName=${names.join()}`, '-addext', 'basicConstraints=CA:FALSE'];
  await issue('server', '-CA', 'ca.crt', '-CAkey', 'ca.key', ...extensions);
  return { caFile: join(dir, 'ca.crt'), certFile: join(dir, 'server.crt'), keyFile: join(dir, 'server.key') };
}
