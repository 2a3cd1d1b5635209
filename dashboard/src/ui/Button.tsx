import type { ComponentProps, ReactNode } from 'react';
import { Link } from 'react-router';
import { Icon, type IconName } from './Icon.js';

export interface Look {
  kind?: 'plain' | 'primary' | 'danger' | 'quiet';
  icon?: IconName;
}

export function Button({ kind = 'plain', icon, children, ...rest }: Look & ComponentProps<'button'>): ReactNode {
  return (
    <button type="button" className={`button ${kind}`} {...rest}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

export function ButtonLink({ kind = 'plain', icon, children, ...rest }: Look & ComponentProps<typeof Link>): ReactNode {
  return (
    <Link className={`button ${kind}`} {...rest}>
      {icon && <Icon name={icon} />}
      {children}
    </Link>
  );
}
