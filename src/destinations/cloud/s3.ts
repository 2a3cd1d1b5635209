// Amazon S3 and its likes, by PutObject. There is no call for several objects.
import { hash } from 'node:crypto';
import { KIB } from '../../common/limits.js';
import type { Outgoing } from '../destination.js';
import type { Answer } from '../http/sender.js';
import type { Outlet } from '../kind.js';
import type { Sending } from '../load-later.js';
import { SecretMask } from '../secret-mask.js';
import { type AwsCall, AwsSigner, blameAws } from './aws.js';
import { attributesOf, CloudDestination, lengthOf, unfit } from './cloud-destination.js';
import type { S3Fields } from './fields.js';

const MOST_METADATA_BYTES = 2 * KIB;

type Entry = { bytes: number; call: AwsCall };

/** A retry writes the same object again. */
function entryOf(message: Outgoing, folder: string): Entry | string {
  const { body, event } = message;
  const size = lengthOf(message.headers);
  if (size > MOST_METADATA_BYTES)
    return unfit(`S3 allows ${MOST_METADATA_BYTES} bytes of metadata, and it has ${size}.`);
  const metadata = attributesOf(message).map(([name, value]) => [
    name === 'content-type' ? name : `x-amz-meta-${name.toLowerCase()}`,
    value,
  ]);
  // A bucket with Object Lock wants the digest.
  const headers = {
    'content-type': 'application/json',
    'content-md5': hash('md5', body, 'base64'),
    ...Object.fromEntries(metadata),
  };
  return { bytes: body.length, call: { method: 'PUT', path: `${folder}${event.id}.json`, headers, body } };
}

/**
 * S3 answers with the object's ETag and no body. The tag is not always the body's MD5, as under KMS, so it is not compared.
 * A weak one is what a web framework gives any empty answer.
 */
function isStored({ etag, body }: Answer): boolean {
  return !!etag && !etag.startsWith('W/') && body.trim() === '';
}

export function open(fields: S3Fields, outlet: Outlet, address: string): Sending {
  const signer = new AwsSigner('s3', fields, address);
  // Not by `pathname`, which would take a prefix that ends in a dot for a folder.
  const folder = address.slice(new URL(address).origin.length);
  return new CloudDestination(outlet, {
    limits: { count: 1, bytes: Infinity },
    mask: new SecretMask([fields.secret_access_key]),
    entryOf: (message) => entryOf(message, folder),
    requestOf: ([entry], now) => ({ ...signer.sign((entry as Entry).call, now), wantsEtag: true }),
    resultsOf: (answer) => (isStored(answer) ? [{ said: undefined }] : []),
    blame: (complaint) => (/^(Entity|Metadata)TooLarge$/.test(complaint.code) ? 'unfit' : blameAws(complaint)),
  });
}
