import { type ReactNode, useState } from 'react';
import { useTranslation } from 'react-i18next';
import type { Endpoint } from '../api/types.js';
import { Checkbox, type Choice, NumberField, SelectField, TextArea, TextField } from '../ui/forms/Fields.js';
import { carriesHeaders, KINDS, type Kind, useKindName } from './kinds.js';
import { type QueueField, rowsFor, textOf } from './queue-fields.js';

interface Props {
  /** Missing for a new one. */
  endpoint?: Endpoint;
}

const EXAMPLE_URL = 'https://example.com/webhooks';
const MECHANISMS = ['scram-sha-512', 'scram-sha-256', 'plain'];

function secretHint(isStored: unknown): 'destinations.keptHint' | 'credentials.secretHint' {
  return isStored ? 'destinations.keptHint' : 'credentials.secretHint';
}

function QueueInput({ endpoint, field }: Props & { field: QueueField }): ReactNode {
  const { t } = useTranslation();
  const { name, labelKey, hintKey, example, isSecret, shape } = field;
  const Input = shape === 'file' ? TextArea : TextField;
  return (
    <Input
      name={`destination.${name}`}
      label={t(labelKey)}
      hint={[hintKey && t(hintKey), isSecret && t(secretHint(endpoint))].filter(Boolean).join(' ')}
      placeholder={example}
      defaultValue={textOf(endpoint?.destination, field)}
      {...(shape === 'file' && { rows: 4, className: 'source' })}
    />
  );
}

function KafkaSecurity({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const stored = endpoint?.destination as { tls?: boolean; sasl?: Record<string, string> } | undefined;
  const [mechanism, setMechanism] = useState(stored?.sasl?.mechanism ?? '');
  return (
    <>
      <Checkbox name="destination.tls" label={t('queues.tls')} defaultChecked={stored ? stored.tls : true} />
      <SelectField
        name="destination.sasl.mechanism"
        label={t('queues.sasl')}
        choices={[['', t('queues.noSasl')], ...MECHANISMS.map((name): Choice => [name, name.toUpperCase()])]}
        value={mechanism}
        onChange={(event) => setMechanism(event.target.value)}
      />
      {mechanism && (
        <div className="field-row">
          <TextField
            name="destination.sasl.username"
            label={t('queues.username')}
            defaultValue={stored?.sasl?.username}
          />
          <TextField
            name="destination.sasl.password"
            label={t('queues.password')}
            hint={t(secretHint(stored?.sasl))}
            defaultValue={stored?.sasl?.password}
          />
        </div>
      )}
    </>
  );
}

/** The kind, which is chosen once, and its address and credentials. */
export function DestinationFields({
  endpoint,
  kind,
  onKind,
  onEnvelope,
}: Props & { kind: Kind; onKind(kind: Kind): void; onEnvelope(isChosen: boolean): void }): ReactNode {
  const { t } = useTranslation();
  const nameOf = useKindName();
  return (
    <>
      <SelectField
        name="destination.type"
        label={t('destinations.where')}
        hint={endpoint ? t('destinations.chosenOnce') : kind === 'url' ? undefined : t(`destinations.about.${kind}`)}
        choices={(endpoint ? [kind] : KINDS).map((one) => [one, nameOf(one)])}
        value={kind}
        onChange={(event) => onKind(event.target.value as Kind)}
      />
      {kind === 'url' && (
        <TextField
          name="url"
          inputMode="url"
          label={t('fields.url')}
          hint={endpoint?.has_basic_auth ? t('endpoint.urlAuthHint') : t('endpoint.urlHint')}
          placeholder={EXAMPLE_URL}
          defaultValue={endpoint?.url}
        />
      )}
      {rowsFor(kind).map((row) => (
        <div key={`${kind} ${row[0]?.name}`} className="field-row">
          {row.map((field) => (
            <QueueInput key={field.name} endpoint={endpoint} field={field} />
          ))}
        </div>
      ))}
      {kind === 'kinesis' && (
        <Checkbox
          name="destination.envelope"
          label={t('queues.envelope')}
          hint={t('queues.envelopeHint')}
          defaultChecked={endpoint && carriesHeaders(endpoint)}
          onChange={(event) => onEnvelope(event.target.checked)}
        />
      )}
      {kind === 'kafka' && <KafkaSecurity endpoint={endpoint} />}
    </>
  );
}

export function BatchFields({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  return (
    <>
      <div className="field-row">
        <NumberField
          name="batch.max_events"
          label={t('batch.maxEvents')}
          hint={t('batch.maxEventsHint')}
          defaultValue={endpoint?.batch?.max_events}
        />
        <NumberField
          name="batch.max_wait_ms"
          label={t('batch.maxWait')}
          hint={t('batch.maxWaitHint')}
          placeholder="0"
          defaultValue={endpoint?.batch?.max_wait_ms || null}
        />
      </div>
      <p className="hint">{t('batch.hint')}</p>
    </>
  );
}
