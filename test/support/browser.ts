// No vitest here: the benchmark uses it too.
import { type Browser, chromium, type Page } from 'playwright-core';
import { findProgram } from './servers.js';

/** Chromium would otherwise call its maker at every start. */
const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--no-first-run',
];

export function launchChromium(): Promise<Browser> {
  return chromium.launch({ executablePath: findProgram('chromium'), args: QUIET });
}

/** Resolves when the page shows its heading and nothing is left loading. */
export async function usable(page: Page): Promise<void> {
  await page.locator('main:has(h1):not(:has(.loading))').waitFor();
}
