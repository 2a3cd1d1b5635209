import { type ReactNode, type SubmitEvent, useEffect, useRef } from 'react';
import { useTranslation } from 'react-i18next';
import { useNavigate } from 'react-router';
import { withQuery } from '../api/client.js';
import { Icon } from '../ui/Icon.js';

/** `/` puts the cursor in it. */
export function SearchBox(): ReactNode {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focus = (event: KeyboardEvent): void => {
      if (
        event.key !== '/' ||
        event.ctrlKey ||
        event.metaKey ||
        (event.target as Element).closest('input, textarea, select')
      )
        return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener('keydown', focus);
    return () => removeEventListener('keydown', focus);
  }, []);
  const submit = (event: SubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const q = input.current?.value.trim();
    event.currentTarget.reset();
    if (q) void navigate(withQuery('/search', { q }));
  };
  return (
    <search>
      <form className="search-box" onSubmit={submit}>
        <Icon name="search" />
        <input
          ref={input}
          type="search"
          aria-label={t('search.label')}
          title={t('search.label')}
          placeholder={t('search.placeholder')}
          autoCapitalize="none"
          spellCheck={false}
        />
      </form>
    </search>
  );
}
