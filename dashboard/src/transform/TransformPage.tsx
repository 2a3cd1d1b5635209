import { type ReactNode, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { Link, useNavigate } from 'react-router';
import { ENDPOINTS } from '../api/paths.js';
import { useSnapshot } from '../api/queries.js';
import type { Endpoint } from '../api/types.js';
import { useRouteId } from '../app/route-id.js';
import { useSession } from '../app/session.js';
import { carriesHeaders, kindOf, useEndpointName } from '../destinations/kinds.js';
import { DialogButton } from '../ui/forms/Dialog.js';
import { Checkbox, TextArea } from '../ui/forms/Fields.js';
import { Form } from '../ui/forms/Form.js';
import { type Earlier, editsOf, type Fields, type FormValues } from '../ui/forms/form-values.js';
import { Loaded } from '../ui/Loaded.js';
import { Notice } from '../ui/Notice.js';
import { PageHeader } from '../ui/PageHeader.js';
import { Fact } from '../ui/Section.js';
import { Preview } from './Preview.js';
import { useSamples } from './samples.js';

interface Props {
  endpoint: Endpoint;
}

const FIRST_SCRIPT = 'function handler(webhook) {\n  return webhook;\n}\n';
const MEMBERS = ['payload', 'eventType', 'method', 'url', 'headers', 'cancel'] as const;

export function canTransform(endpoint: Endpoint): boolean {
  return kindOf(endpoint) !== 'pull' && !endpoint.batch;
}

export function isTransforming({ transform, transform_enabled }: Endpoint): boolean {
  return transform !== null && transform_enabled;
}

export function transformPath({ id }: Endpoint): string {
  return `/endpoints/${id}/transformation`;
}

export function TransformFact({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const { canManage } = useSession();
  const link = (text: string): ReactNode => <Link to={transformPath(endpoint)}>{text}</Link>;
  return (
    <Fact label={t('transform.title')}>
      {endpoint.transform === null ? (
        canManage && canTransform(endpoint) && link(t('transform.add'))
      ) : (
        <>
          {t(endpoint.transform_enabled ? 'transform.on' : 'transform.off')}
          <p>{link(t(canManage ? 'transform.edit' : 'transform.view'))}</p>
        </>
      )}
    </Fact>
  );
}

function Members({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const { destination, format } = endpoint;
  const isUrlFixed = destination || format === 'slack' || format === 'discord';
  const unusable: Record<string, unknown> = {
    url: isUrlFixed,
    method: destination,
    headers: !carriesHeaders(endpoint),
  };
  return (
    <ul className="members hint card padded">
      {MEMBERS.filter((name) => !unusable[name]).map((name) => {
        const member = `webhook.${name}`;
        return (
          <li key={name}>
            <code>{member}</code> {t(`transform.members.${name}`)}
          </li>
        );
      })}
    </ul>
  );
}

function readScript(form: FormValues): Fields {
  return {
    transform: form.text('transform') ? form.exact('transform') : null,
    transform_enabled: form.has('transform_enabled'),
  };
}

function Editor({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const navigate = useNavigate();
  const samples = useSamples(endpoint);
  const [script, setScript] = useState(endpoint.transform ?? FIRST_SCRIPT);
  const leave = (): void => void navigate(`/endpoints/${endpoint.id}`);
  const save = (form: FormValues, earlier: Earlier): Promise<unknown> => {
    const changes = editsOf(readScript, form, earlier);
    // Without a script, neither field started as it is stored.
    const isFirst = endpoint.transform === null && Object.keys(changes).length > 0;
    return api.patch(`${ENDPOINTS}/${endpoint.id}`, isFirst ? readScript(form) : changes);
  };
  return (
    <div className="editor">
      <Form submitLabel={t('common.save')} done={t('common.saved')} run={save} onDone={leave} onCancel={leave}>
        <div className="card padded stack">
          <TextArea
            name="transform"
            className="source"
            rows={14}
            wrap="off"
            autoCapitalize="none"
            autoCorrect="off"
            label={t('transform.script')}
            hint={t('transform.scriptHint')}
            value={script}
            onChange={(event) => setScript(event.target.value)}
          />
          <Checkbox
            name="transform_enabled"
            label={t('transform.enabled')}
            hint={t('transform.enabledHint')}
            defaultChecked={endpoint.transform_enabled || endpoint.transform === null}
          />
        </div>
      </Form>
      <div className="preview stack">
        <Loaded reading={samples}>{(read) => <Preview endpoint={endpoint} script={script} samples={read} />}</Loaded>
      </div>
      <Members endpoint={endpoint} />
    </div>
  );
}

function RemoveButton({ endpoint: { id } }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const navigate = useNavigate();
  return (
    <DialogButton
      label={t('common.remove')}
      title={t('transform.removeTitle')}
      isDestructive
      done={t('transform.removed')}
      run={() => api.patch(`${ENDPOINTS}/${id}`, { transform: null, transform_enabled: null })}
      onDone={() => navigate(`/endpoints/${id}`)}
    >
      <p>{t('transform.removeHelp')}</p>
    </DialogButton>
  );
}

function Content({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const { canManage } = useSession();
  if (!canTransform(endpoint)) return <Notice tone="neutral" title={t('transform.unfit')} />;
  if (canManage) return <Editor key={endpoint.id} endpoint={endpoint} />;
  if (endpoint.transform === null) return <Notice tone="neutral" title={t('transform.none')} />;
  return (
    <>
      {!endpoint.transform_enabled && <Notice tone="neutral" title={t('transform.off')} />}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <pre className="code source" tabIndex={0}>
        {endpoint.transform}
      </pre>
    </>
  );
}

export function TransformPage(): ReactNode {
  const { t } = useTranslation();
  const { canManage } = useSession();
  const nameOf = useEndpointName();
  return (
    <Loaded reading={useSnapshot<Endpoint>(`${ENDPOINTS}/${useRouteId()}`)}>
      {(endpoint) => (
        <>
          <PageHeader
            title={t('transform.title')}
            lead={t('transform.lead')}
            parent={{ to: `/endpoints/${endpoint.id}`, label: nameOf(endpoint) }}
          >
            {canManage && endpoint.transform !== null && <RemoveButton endpoint={endpoint} />}
          </PageHeader>
          <Content endpoint={endpoint} />
        </>
      )}
    </Loaded>
  );
}
