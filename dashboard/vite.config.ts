import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliCompressSync, constants, gzipSync } from 'node:zlib';
import react from '@vitejs/plugin-react';
import { defineConfig, type Plugin } from 'vite';

/** So that a node spends nothing on compressing. Brotli's top levels take seconds for a few percent. */
const precompress: Plugin = {
  name: 'precompress',
  writeBundle({ dir = '' }, bundle) {
    for (const name of Object.keys(bundle)) {
      const path = join(dir, name);
      const bytes = readFileSync(path);
      writeFileSync(`${path}.gz`, gzipSync(bytes, { level: 9 }));
      writeFileSync(`${path}.br`, brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 9 } }));
    }
  },
};

export default defineConfig({
  // The node puts its sub-path in place of the dot.
  base: './',
  plugins: [react(), precompress],
  build: {
    // The first with `light-dark()`, which the colours use.
    target: ['chrome123', 'firefox120', 'safari17.5'],
    // The content security policy allows no `data:` URL.
    assetsInlineLimit: 0,
    modulePreload: false,
    reportCompressedSize: false,
    // A test bounds the size. A warning would only greet the first `npm start`.
    chunkSizeWarningLimit: Infinity,
  },
  server: { proxy: { '^/(api|health)': 'http://127.0.0.1:4780' } },
});
