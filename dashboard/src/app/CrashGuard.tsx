import { Component, type ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { Button } from '../ui/Button.js';
import { Empty } from '../ui/Loaded.js';

function Crashed(): ReactNode {
  const { t } = useTranslation();
  return (
    <Empty icon="alert" title={t('errors.cannotLoad')}>
      <Button onClick={() => location.reload()}>{t('common.tryAgain')}</Button>
    </Empty>
  );
}

/** A tab can outlive the release that served it. An answer that it cannot show then costs one page, not the app. */
export class CrashGuard extends Component<{ children: ReactNode }, { hasCrashed: boolean }> {
  override state = { hasCrashed: false };

  static getDerivedStateFromError(): { hasCrashed: boolean } {
    return { hasCrashed: true };
  }

  override render(): ReactNode {
    return this.state.hasCrashed ? <Crashed /> : this.props.children;
  }
}
