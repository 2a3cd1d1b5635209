import { type ReactNode, useState } from 'react';
import { useTranslation } from 'react-i18next';
import type { Attempt, Endpoint } from '../api/types.js';
import { carriesHeaders, PULL_ADDRESS } from '../destinations/kinds.js';
import { useFormat } from '../i18n/format.js';
import { isTransforming } from '../transform/TransformPage.js';
import { Icon } from '../ui/Icon.js';
import { ExactTime } from '../ui/Time.js';
import { useFailureText } from './failure.js';

/** An attempt, or a test. */
type Exchange = Omit<Attempt, 'number' | 'probe'>;

interface Context {
  eventId: string;
  /** Missing while it is read, and once it is deleted. */
  endpoint: Endpoint | undefined;
}

/**
 * A request is not stored, so only what is known of it for certain is shown. A script chooses the method and may set
 * the type, and a batch has an id of its own.
 */
function requestText({ url }: Exchange, { eventId, endpoint }: Context): string {
  const isPost = endpoint && !endpoint.destination && !isTransforming(endpoint);
  const head = isPost ? [`POST ${url}`, 'content-type: application/json'] : url === PULL_ADDRESS ? [] : [url];
  const hasId = endpoint && !endpoint.batch && carriesHeaders(endpoint);
  return [...head, ...(hasId ? [`webhook-id: ${eventId}`] : [])].join('\n');
}

function wasStoppedByScript({ error_code }: Exchange): boolean {
  return error_code?.startsWith('transform_') ?? false;
}

/** What came of it, in a word. A consumer and a broker answer with no status. */
function useVerdict(attempt: Exchange, { endpoint }: Context): string {
  const { t } = useTranslation();
  const { url, error, error_code, response_code } = attempt;
  if (wasStoppedByScript(attempt)) return t('destinations.notSent');
  if (url === PULL_ADDRESS)
    return t(
      !error ? 'pull.acknowledged' : error_code === 'consumer_failed' ? 'status.failed' : 'pull.notAcknowledged',
    );
  // A queue can refuse one message inside an answer of 200.
  if (endpoint?.destination || (response_code === null && !error))
    return t(error ? 'destinations.notAccepted' : 'destinations.accepted');
  return response_code === null ? t('delivery.noResponse') : `HTTP ${response_code}`;
}

export function AttemptDetail({ attempt, ...context }: Context & { attempt: Exchange }): ReactNode {
  const { t } = useTranslation();
  const { endpoint } = context;
  const verdict = useVerdict(attempt, context);
  const outcome = useFailureText()(attempt, 'error') ?? verdict;
  const location = attempt.response_location === null ? '' : `\nlocation: ${attempt.response_location}`;
  const response = [outcome + location, attempt.response_body].filter(Boolean).join('\n\n');
  const request = !wasStoppedByScript(attempt) && requestText(attempt, context);
  const isMessage = endpoint?.destination || attempt.url === PULL_ADDRESS;
  const hasAnswer = attempt.response_code !== null;
  return (
    <dl className="exchange">
      {request && (
        <>
          <dt>{t(isMessage ? 'destinations.message' : 'delivery.request')}</dt>
          <dd>
            <pre className="code">{request}</pre>
            {endpoint?.batch && <p className="hint">{t('batch.attemptHint')}</p>}
          </dd>
        </>
      )}
      <dt>
        {t(isMessage || !request ? 'destinations.outcome' : hasAnswer ? 'delivery.response' : 'delivery.noResponse')}
      </dt>
      <dd>
        <pre className="code">{response}</pre>
        {attempt.response_truncated && <p className="hint">{t('delivery.truncated')}</p>}
      </dd>
    </dl>
  );
}

function Step({ attempt, isLatest, ...context }: Context & { attempt: Attempt; isLatest: boolean }): ReactNode {
  const { t } = useTranslation();
  const format = useFormat();
  const time = format.duration(attempt.duration_ms);
  const [isOpen, setIsOpen] = useState(isLatest);
  return (
    <li>
      <span className={`marker ${attempt.error ? 'bad' : 'good'}`}>
        <Icon name={attempt.error ? 'close' : 'check'} />
      </span>
      <details open={isOpen} onToggle={(event) => setIsOpen(event.currentTarget.open)}>
        <summary>
          <span>
            <strong>{useVerdict(attempt, context)}</strong>
            <small>
              {attempt.probe ? t('delivery.probe', { time }) : t('delivery.attempt', { number: attempt.number, time })}{' '}
              · <ExactTime at={attempt.started_at} />
            </small>
          </span>
          <Icon name="next" />
        </summary>
        {isOpen && <AttemptDetail attempt={attempt} {...context} />}
      </details>
    </li>
  );
}

/** Newest first, as items of a `timeline`. */
export function Attempts({ attempts, ...context }: Context & { attempts: Attempt[] }): ReactNode {
  return attempts
    .toReversed()
    .map((attempt, index) => (
      <Step key={`${attempt.number} ${attempt.started_at}`} attempt={attempt} {...context} isLatest={index === 0} />
    ));
}
