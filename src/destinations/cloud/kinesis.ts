// Amazon Kinesis Data Streams, by PutRecords.
import { MIB } from '../../common/limits.js';
import type { Outgoing } from '../destination.js';
import type { Outlet } from '../kind.js';
import type { Sending } from '../load-later.js';
import { SecretMask } from '../secret-mask.js';
import { AwsSigner, blameAws } from './aws.js';
import {
  attributesOf,
  type Blame,
  CloudDestination,
  type Complaint,
  groupOf,
  type Result,
} from './cloud-destination.js';
import { type KinesisFields, kinesisBase } from './fields.js';

/** A shard takes 1 MiB a second. Each stream has its own limit for a record, so that is left to Kinesis. */
const LIMITS = { count: 500, bytes: MIB };
const HEADERS = { 'content-type': 'application/x-amz-json-1.1', 'x-amz-target': 'Kinesis_20131202.PutRecords' };
const PARTITION_KEY = /^.{1,256}$/s;

function resultOf(said: Record<string, unknown>): Result | undefined {
  if (said.ErrorCode)
    return { said, complaint: { code: String(said.ErrorCode), message: String(said.ErrorMessage ?? '') } };
  return said.SequenceNumber ? { said } : undefined;
}

function blame(complaint: Complaint): Blame | undefined {
  if (!/^(Validation|InvalidArgument)/.test(complaint.code)) return blameAws(complaint);
  return /\bsize\b|too large|\.data'/i.test(complaint.message) ? 'unfit' : 'message';
}

/** The body goes as text, since parsing and writing it again would break its signature. */
function envelopeOf(message: Outgoing): Buffer {
  const headers = Object.fromEntries(attributesOf(message));
  return Buffer.from(JSON.stringify({ headers, body: message.body.toString() }));
}

export function open(fields: KinesisFields, outlet: Outlet): Sending {
  const base = kinesisBase(fields);
  const signer = new AwsSigner('kinesis', fields, base);
  const path = new URL(base).pathname;
  const stream = { [fields.stream.startsWith('arn:') ? 'StreamARN' : 'StreamName']: fields.stream };
  return new CloudDestination(outlet, {
    limits: LIMITS,
    mask: new SecretMask([fields.secret_access_key]),
    entryOf(message) {
      const PartitionKey = groupOf(message, PARTITION_KEY);
      const body = fields.envelope ? envelopeOf(message) : message.body;
      return { bytes: body.length + Buffer.byteLength(PartitionKey), body, PartitionKey };
    },
    requestOf(entries, now) {
      const Records = entries.map(({ body, PartitionKey }) => ({ Data: body.toString('base64'), PartitionKey }));
      const body = Buffer.from(JSON.stringify({ ...stream, Records }));
      return signer.sign({ method: 'POST', path, headers: HEADERS, body }, now);
    },
    resultsOf({ body }, count) {
      const { Records } = JSON.parse(body);
      return Records.length === count ? Records.map(resultOf) : [];
    },
    blame,
  });
}
