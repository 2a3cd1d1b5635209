import { type ReactNode, useCallback, useState } from 'react';
import { BrowserRouter } from 'react-router';
import { Authenticated } from './Authenticated.js';
import { Pages } from './Pages.js';
import { Shell } from './Shell.js';
import { SignIn } from './SignIn.js';
import { keyOfDevice, keyOfTab } from './storage.js';

export function Dashboard(): ReactNode {
  const [key, setKey] = useState(() => keyOfTab.read() ?? keyOfDevice.read());
  const [wasRefused, setWasRefused] = useState(false);

  const signIn = (given: string, isRemembered: boolean): void => {
    (isRemembered ? keyOfDevice : keyOfTab).write(given);
    setWasRefused(false);
    setKey(given);
  };
  const signOut = useCallback((): void => {
    keyOfTab.write(null);
    keyOfDevice.write(null);
    setKey(null);
  }, []);
  const onRefused = useCallback((): void => {
    setWasRefused(true);
    signOut();
  }, [signOut]);

  if (key === null) return <SignIn wasRefused={wasRefused} onSignIn={signIn} />;
  return (
    <BrowserRouter>
      <Authenticated apiKey={key} onRefused={onRefused}>
        <Shell onSignOut={signOut}>
          <Pages />
        </Shell>
      </Authenticated>
    </BrowserRouter>
  );
}
