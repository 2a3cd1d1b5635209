import { type ReactNode, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { Link } from 'react-router';
import { hasOwnHeader } from '../../../src/common/signing/recipe.js';
import type { Template } from '../../../src/common/template.js';
import { ENDPOINTS } from '../api/paths.js';
import { useResource } from '../api/queries.js';
import type { Endpoint } from '../api/types.js';
import { useRouteId } from '../app/route-id.js';
import { familyOf, isSigned, type Kind, kindOf, useEndpointName } from '../destinations/kinds.js';
import { useFormat } from '../i18n/format.js';
import { Copyable, CopyButton } from '../ui/Copy.js';
import { Loaded } from '../ui/Loaded.js';
import { Notice } from '../ui/Notice.js';
import { PageHeader } from '../ui/PageHeader.js';
import { Fact, Facts, Section } from '../ui/Section.js';
import { Segments } from '../ui/Segments.js';
import { type Check, checkOf } from './check.js';
import { LANGUAGES, type Language } from './code.js';

interface Props {
  endpoint: Endpoint;
}

const READING: Partial<Record<Kind, 'verify.readObject' | 'verify.readRecord'>> = {
  s3: 'verify.readObject',
  kinesis: 'verify.readRecord',
};

function textOf(template: Template): string {
  return template.map((part, at) => (at % 2 === 1 ? `{${part}}` : part)).join('');
}

function Signature({ endpoint, check }: Props & { check: Check }): ReactNode {
  const { t } = useTranslation();
  const { key, header, content, algorithm, encoding, inputs } = check;
  const prefix = !hasOwnHeader(endpoint.signing) && endpoint.signing.header_prefix;
  const method = `${key === 'public' ? 'Ed25519' : `HMAC-${algorithm.toUpperCase()}`}, ${encoding}`;
  const signed = content.map(textOf).join('{body}');
  return (
    <Facts>
      <Fact label={t('endpoint.signatureHeader')}>
        <code>{header}</code>
        {prefix && <small>{t('verify.prefix', { prefix })}</small>}
      </Fact>
      <Fact label={t('verify.content')}>
        <code>{signed}</code>
        {inputs.map(([name, from]) => (
          <small key={name}>{from ? t('verify.input', { name: `{${name}}`, from }) : t('verify.typeInput')}</small>
        ))}
      </Fact>
      <Fact label={t('verify.method')}>{method}</Fact>
      <Fact label={t('verify.key')}>
        {t(`verify.keys.${key}`)} {endpoint.public_key && <Copyable text={endpoint.public_key} />}
      </Fact>
    </Facts>
  );
}

function Steps({ endpoint, check }: Props & { check: Check }): ReactNode {
  const { t } = useTranslation();
  const family = familyOf(endpoint);
  const repeats = endpoint.batch ? t('verify.batchRepeats') : t(`verify.${family}.repeats`);
  return (
    <ol className="steps card padded">
      <li>{t(READING[kindOf(endpoint)] ?? `verify.${family}.read`)}</li>
      <li>{check.key === 'public' ? t('verify.callWithKey') : t('verify.callWithSecret')}</li>
      <li>
        {t(`verify.${family}.refuse`)}{' '}
        {t(family === 'queue' ? 'verify.mayBeOld' : check.checksTime ? 'verify.time' : 'verify.noTime')}
      </li>
      <li>{repeats}</li>
    </ol>
  );
}

function Guide({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const format = useFormat();
  const [language, setLanguage] = useState<Language>('Node.js');
  const check = checkOf(endpoint);
  const code = LANGUAGES[language](check);
  const until = endpoint.previous_secret_until;
  const actions = (
    <>
      <Segments
        label={t('verify.language')}
        choices={(Object.keys(LANGUAGES) as Language[]).map((name) => [name, name])}
        value={language}
        onChange={setLanguage}
      />
      <CopyButton text={code} isSmall />
    </>
  );
  return (
    <>
      {until && check.separator === null && (
        <Notice tone="warning" title={t('verify.oldSecret', { time: format.date(until, 'exact') })}>
          {t('verify.oldSecretHelp')}
        </Notice>
      )}
      <Steps endpoint={endpoint} check={check} />
      <Section title={t('verify.code')} actions={actions}>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
        <pre className="code source" tabIndex={0}>
          {code}
        </pre>
        {check.key === 'decoded' && check.checksTime && <p className="hint">{t('verify.libraries')}</p>}
      </Section>
      <Section title={t('verify.signature')}>
        <Signature endpoint={endpoint} check={check} />
      </Section>
    </>
  );
}

export function VerifyLink({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  return (
    isSigned(endpoint) && (
      <p>
        <Link to={`/endpoints/${endpoint.id}/verify`}>{t('verify.title')}</Link>
      </p>
    )
  );
}

export function VerifyPage(): ReactNode {
  const { t } = useTranslation();
  const nameOf = useEndpointName();
  return (
    <Loaded reading={useResource<Endpoint>(`${ENDPOINTS}/${useRouteId()}`)}>
      {(endpoint) => (
        <>
          <PageHeader
            title={t('verify.title')}
            lead={t(`verify.${familyOf(endpoint)}.lead`)}
            parent={{ to: `/endpoints/${endpoint.id}`, label: nameOf(endpoint) }}
          />
          {isSigned(endpoint) ? (
            <Guide endpoint={endpoint} />
          ) : (
            <Notice tone="neutral" title={t(endpoint.destination ? 'verify.kinesis' : 'verify.chat')} />
          )}
        </>
      )}
    </Loaded>
  );
}
