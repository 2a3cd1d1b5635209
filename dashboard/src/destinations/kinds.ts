// Where an endpoint's events go: to a URL, to whoever pulls them, or into a queue.
import { useTranslation } from 'react-i18next';
import type { Endpoint } from '../api/types.js';

export const KINDS = ['url', 'pull', 'sqs', 'kinesis', 's3', 'pubsub', 'servicebus', 'rabbitmq', 'kafka'] as const;
/** The `url` of a pull endpoint. */
export const PULL_ADDRESS = 'pull:';
export type Kind = (typeof KINDS)[number];
export type Family = 'url' | 'pull' | 'queue';

export function kindOf({ destination }: Pick<Endpoint, 'destination'>): Kind {
  return destination?.type ?? 'url';
}

export function familyOf(endpoint: Pick<Endpoint, 'destination'>): Family {
  const kind = kindOf(endpoint);
  return kind === 'url' || kind === 'pull' ? kind : 'queue';
}

/** A Kinesis record has no place for them, unless it is in an envelope. */
export function carriesHeaders({ destination }: Pick<Endpoint, 'destination'>): boolean {
  return destination?.type !== 'kinesis' || destination.envelope === true;
}

/** Slack and Discord check no signature. */
export function isSigned(endpoint: Pick<Endpoint, 'destination' | 'format'>): boolean {
  return carriesHeaders(endpoint) && endpoint.format !== 'slack' && endpoint.format !== 'discord';
}

/** A kind that only a later release knows goes by the API's word. */
export function useKindName(): (kind: Kind) => string {
  const { t } = useTranslation();
  return (kind) => t(`destinations.kinds.${kind}`, { defaultValue: kind });
}

/** An endpoint goes by its address. A pull endpoint has none. */
export function useEndpointName(): (endpoint: Endpoint) => string {
  const { t } = useTranslation();
  return (endpoint) =>
    kindOf(endpoint) === 'pull' ? t('pull.name', { id: endpoint.uid ?? endpoint.id }) : endpoint.url;
}
