import { type ReactNode, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { LANGUAGE_NAMES, switchLanguage } from '../i18n/languages.js';
import { storedLanguage, storedTheme } from './storage.js';
import { applyTheme, THEMES, themeOf } from './theme.js';

export function Preferences(): ReactNode {
  const { t, i18n } = useTranslation();
  const [theme, setTheme] = useState(document.documentElement.dataset.theme);
  const chooseLanguage = (language: string): void => {
    storedLanguage.write(language);
    switchLanguage(language);
  };
  const chooseTheme = (name: string): void => {
    storedTheme.write(name);
    applyTheme(themeOf(name));
    setTheme(name);
  };
  return (
    <div className="preferences">
      <select
        aria-label={t('preferences.language')}
        value={i18n.resolvedLanguage}
        onChange={(event) => chooseLanguage(event.target.value)}
      >
        {Object.entries(LANGUAGE_NAMES).map(([language, name]) => (
          <option key={language} value={language} lang={language}>
            {name}
          </option>
        ))}
      </select>
      <select aria-label={t('preferences.theme')} value={theme} onChange={(event) => chooseTheme(event.target.value)}>
        {THEMES.map((name) => (
          <option key={name} value={name}>
            {t(`preferences.${name}`)}
          </option>
        ))}
      </select>
    </div>
  );
}
