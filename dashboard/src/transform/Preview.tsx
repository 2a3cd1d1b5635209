import { keepPreviousData, type UseQueryResult, useQuery } from '@tanstack/react-query';
import { type ReactNode, useEffect, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { useSearchParams } from 'react-router';
import { isJson, RawJson, stringifyWithRaw } from '../../../src/common/json/raw-json.js';
import type { Endpoint, Trial } from '../api/types.js';
import { useSession } from '../app/session.js';
import { useFailureText } from '../deliveries/failure.js';
import { carriesHeaders } from '../destinations/kinds.js';
import { IndentedJson } from '../event-types/TypePage.js';
import { useFormat } from '../i18n/format.js';
import { Field, TextArea, TextField } from '../ui/forms/Fields.js';
import { useErrorText, useProblems } from '../ui/forms/problems.js';
import { Icon } from '../ui/Icon.js';
import { Loading } from '../ui/Loaded.js';
import { Notice } from '../ui/Notice.js';
import type { Samples } from './samples.js';

const TYPING_PAUSE_MS = 250;
const UNCHANGING_SCRIPT = 'const handler = (webhook) => webhook;';
const OWN = { event_type: 'order.paid', data: '{\n  "id": 1042,\n  "total": 10.50\n}' };

/** The fields of a trial that name its event. */
type Sample = object;

/** Runs once typing pauses. Until its answer comes, the one before stays, and `isStale`. */
function useTrial(endpoint: Endpoint, transform: string, sample: Sample): UseQueryResult<Trial> & { isStale: boolean } {
  const { api } = useSession();
  const typed = stringifyWithRaw({ transform, endpoint_id: endpoint.id, ...sample });
  const [body, setBody] = useState(typed);
  useEffect(() => {
    const timer = setTimeout(() => setBody(typed), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  const trial = useQuery({
    queryKey: ['trial', body],
    queryFn: ({ signal }) => api.workOut<Trial>('/webhooks/transform/try', body, signal),
    placeholderData: keepPreviousData,
    staleTime: 'static',
    gcTime: 0,
  });
  return { ...trial, isStale: body !== typed || trial.isPlaceholderData };
}

function Outcome({ trial, endpoint }: { trial: Trial; endpoint: Endpoint }): ReactNode {
  const { t } = useTranslation();
  const failure = useFailureText()({ error: null, error_code: null, error_values: null, ...trial }, 'error');
  if (failure)
    return (
      <Notice tone="bad" title={t('transform.fails')}>
        {failure}
      </Notice>
    );
  if (trial.cancelled) return <Notice tone="neutral" title={t('transform.cancels')} />;
  const hasHeaders = carriesHeaders(endpoint);
  const head = [
    endpoint.destination ? trial.url : `${trial.method} ${trial.url}`,
    ...Object.entries((hasHeaders && trial.headers) || {}).map(([name, value]) => `${name}: ${value}`),
  ];
  return (
    <>
      <pre className="code">{head.join('\n')}</pre>
      <IndentedJson json={trial.body ?? ''} />
      <p className="hint">{t(hasHeaders ? 'transform.addedLater' : 'transform.bodyAlone')}</p>
    </>
  );
}

interface Props {
  endpoint: Endpoint;
  script: string;
}

function Result({ endpoint, script, sample }: Props & { sample: Sample }): ReactNode {
  const { t } = useTranslation();
  const describe = useErrorText();
  const given = useTrial(endpoint, UNCHANGING_SCRIPT, sample).data?.body;
  const { data, error, isStale } = useTrial(endpoint, script.trim() ? script : UNCHANGING_SCRIPT, sample);
  const [problem] = useProblems(error);
  return (
    <>
      <section className="trial" aria-label={t('transform.result')} aria-busy={isStale}>
        <h2>{t('transform.result')}</h2>
        {error ? (
          <Notice tone="warning" role="alert" title={t('transform.notTried')}>
            {problem?.message ?? describe(error)}
          </Notice>
        ) : data ? (
          <Outcome trial={data} endpoint={endpoint} />
        ) : (
          <Loading />
        )}
      </section>
      {given && (
        <details className="trial" open>
          <summary>
            <h2>{t('transform.given')}</h2>
            <Icon name="next" />
          </summary>
          <IndentedJson json={given} />
        </details>
      )}
    </>
  );
}

/** A sample as the value of an option. The empty one stands for an event that is typed in. */
function useOptions({ types, events }: Samples): Record<'recent' | 'examples', [value: string, text: string][]> {
  const { t } = useTranslation();
  const format = useFormat();
  const asked = useSearchParams()[0].get('event');
  const stored = (event_id: string, text: string): [string, string] => [JSON.stringify({ event_id }), text];
  const recent = events.map(({ id, type, created_at }) => stored(id, `${type} · ${format.date(created_at, 'exact')}`));
  const first = asked && (recent[events.findIndex(({ id }) => id === asked)] ?? stored(asked, asked));
  return {
    recent: first ? [first, ...recent.filter((option) => option !== first)] : recent,
    examples: types.flatMap(({ type, example_count = 0 }) =>
      Array.from({ length: example_count }, (_, example): [string, string] => [
        JSON.stringify({ event_type: type, example }),
        example_count > 1 ? `${type} · ${t('types.exampleNumber', { number: example + 1 })}` : type,
      ]),
    ),
  };
}

/** What the script makes of a recent event, an example of the catalogue, or an event that is typed in. */
export function Preview({ samples, ...props }: Props & { samples: Samples }): ReactNode {
  const { t } = useTranslation();
  const options = useOptions(samples);
  const [chosen, setChosen] = useState((options.recent[0] ?? options.examples[0])?.[0] ?? '');
  const [own, setOwn] = useState(OWN);
  const sample = chosen
    ? JSON.parse(chosen)
    : isJson(own.data) && { event_type: own.event_type.trim(), data: new RawJson(own.data) };
  return (
    <div className="card padded stack">
      <Field name="sample" label={t('transform.sample')} hint={t('transform.sampleHint')}>
        {(control) => (
          <select {...control} value={chosen} onChange={(event) => setChosen(event.target.value)}>
            {(['recent', 'examples'] as const).map(
              (group) =>
                options[group].length > 0 && (
                  <optgroup key={group} label={t(`transform.${group}`)}>
                    {options[group].map(([value, text]) => (
                      <option key={value} value={value}>
                        {text}
                      </option>
                    ))}
                  </optgroup>
                ),
            )}
            <option value="">{t('transform.own')}</option>
          </select>
        )}
      </Field>
      {!chosen && (
        <>
          <TextField
            name="event_type"
            label={t('fields.eventType')}
            value={own.event_type}
            onChange={(event) => setOwn({ ...own, event_type: event.target.value })}
          />
          <TextArea
            name="data"
            className="source"
            rows={5}
            label={t('transform.data')}
            value={own.data}
            onChange={(event) => setOwn({ ...own, data: event.target.value })}
          />
        </>
      )}
      {sample ? <Result {...props} sample={sample} /> : <Notice tone="warning" title={t('transform.notJson')} />}
    </div>
  );
}
