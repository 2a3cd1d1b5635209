import type { ReactNode } from 'react';
import type { Tone } from './Badge.js';
import { Icon, type IconName } from './Icon.js';

const ICONS: Record<Tone, IconName> = { good: 'check', bad: 'alert', warning: 'alert', info: 'clock', neutral: 'info' };

interface Props {
  tone: Tone;
  title: ReactNode;
  role?: 'alert';
  /** What to press. */
  action?: ReactNode;
  children?: ReactNode;
}

export function Notice({ tone, title, role, action, children }: Props): ReactNode {
  return (
    <div className={`notice ${tone}`} role={role}>
      <Icon name={ICONS[tone]} />
      <div className="notice-text">
        <strong>{title}</strong>
        {children}
      </div>
      {action}
    </div>
  );
}
