import { type ReactNode, type SubmitEvent, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { Client, hasStatus } from '../api/client.js';
import type { Me } from '../api/types.js';
import { Button } from '../ui/Button.js';
import { Checkbox, TextField } from '../ui/Fields.js';
import { useTitle } from '../ui/PageHeader.js';
import { ProblemsContext } from '../ui/problems.js';
import { Brand } from './Brand.js';
import { Preferences } from './Preferences.js';

type Problem = 'wrongKey' | 'wrongRole' | 'unreachable' | 'refused';

async function problemWith(key: string): Promise<Problem | undefined> {
  // Anything else cannot go into a header.
  if (!/^[ -~]+$/.test(key)) return 'wrongKey';
  try {
    const { role } = await new Client(key).get<Me>('/me');
    return role === 'admin' || role === 'read' ? undefined : 'wrongRole';
  } catch (error) {
    return hasStatus(error, 401) ? 'wrongKey' : 'unreachable';
  }
}

interface Props {
  wasRefused: boolean;
  onSignIn(key: string, isRemembered: boolean): void;
}

export function SignIn({ wasRefused, onSignIn }: Props): ReactNode {
  const { t } = useTranslation();
  const [problem, setProblem] = useState<Problem | undefined>(wasRefused ? 'refused' : undefined);
  useTitle(t('signIn.title'));

  const submit = async (event: SubmitEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const key = String(form.get('key')).trim();
    const found = await problemWith(key);
    if (found) setProblem(found);
    else onSignIn(key, form.has('remember'));
  };
  return (
    <main className="centered">
      <Brand />
      <form className="card sign-in stack" onSubmit={submit}>
        <h1>{t('signIn.title')}</h1>
        <ProblemsContext value={problem ? [{ field: 'key', message: t(`signIn.${problem}`) }] : []}>
          <TextField
            name="key"
            type="password"
            label={t('signIn.key')}
            hint={t('signIn.hint')}
            autoComplete="current-password"
            autoFocus
          />
        </ProblemsContext>
        <Checkbox name="remember" label={t('signIn.remember')} />
        <Button type="submit" kind="primary">
          {t('signIn.submit')}
        </Button>
      </form>
      <Preferences />
    </main>
  );
}
