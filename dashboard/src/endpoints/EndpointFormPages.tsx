import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useNavigate } from 'react-router';
import { ENDPOINTS } from '../api/paths.js';
import { useSnapshot } from '../api/queries.js';
import type { CreatedEndpoint, Endpoint, SavedEndpoint } from '../api/types.js';
import { useRouteId } from '../app/route-id.js';
import { useSession } from '../app/session.js';
import { isSigned, useEndpointName } from '../destinations/kinds.js';
import { PullTokenDialog } from '../destinations/PullGuide.js';
import { useOpenDialog } from '../ui/forms/DialogHost.js';
import { Form } from '../ui/forms/Form.js';
import type { Earlier, FormValues } from '../ui/forms/form-values.js';
import { Loaded } from '../ui/Loaded.js';
import { PageHeader } from '../ui/PageHeader.js';
import { EndpointFields } from './EndpointFields.js';
import { checkWaits, readChanges, readEndpoint } from './endpoint-request.js';
import { MERGED_FIELDS, mergeChanges } from './merge.js';
import { SigningSecretDialog } from './SigningSecretDialog.js';

type Saved = SavedEndpoint & Pick<CreatedEndpoint, 'pull_token'>;

function EndpointForm({ endpoint }: { endpoint?: Endpoint }): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const navigate = useNavigate();
  const openDialog = useOpenDialog();
  const nameOf = useEndpointName();
  const parent = endpoint
    ? { to: `/endpoints/${endpoint.id}`, label: nameOf(endpoint) }
    : { to: '/endpoints', label: t('nav.endpoints') };
  const show = (saved: Saved): void => {
    const { id, secret, pull_token: token } = saved;
    if (token)
      openDialog((close) => <PullTokenDialog endpoint={saved} token={token} secret={secret} onClose={close} />);
    else if (secret && isSigned(saved))
      openDialog((close) => <SigningSecretDialog endpoint={saved} secret={secret} onClose={close} />);
    void navigate(`/endpoints/${id}`, { replace: true });
  };
  const save = async (form: FormValues, earlier: Earlier): Promise<Saved> => {
    checkWaits(form, earlier[0]);
    if (!endpoint) return api.post(ENDPOINTS, readEndpoint(form));
    const [path, changes] = [`${ENDPOINTS}/${endpoint.id}`, readChanges(form, earlier)];
    if (!MERGED_FIELDS.some((name) => name in changes)) return api.patch(path, changes);
    const current = await api.get<Endpoint>(path);
    return api.patch(path, mergeChanges(form, earlier, endpoint, current));
  };
  return (
    <div className="narrow">
      <PageHeader title={endpoint ? t('endpoint.edit') : t('endpoints.add')} parent={parent} />
      <Form
        submitLabel={endpoint ? t('common.save') : t('endpoint.create')}
        done={endpoint && t('common.saved')}
        run={save}
        onDone={show}
        onCancel={() => navigate(parent.to)}
      >
        <EndpointFields endpoint={endpoint} />
      </Form>
    </div>
  );
}

export function NewEndpointPage(): ReactNode {
  return <EndpointForm />;
}

export function EditEndpointPage(): ReactNode {
  const reading = useSnapshot<Endpoint>(`${ENDPOINTS}/${useRouteId()}`);
  return <Loaded reading={reading}>{(endpoint) => <EndpointForm key={endpoint.id} endpoint={endpoint} />}</Loaded>;
}
