// Compiles src/ to dist/. Types are checked separately, by `npm run typecheck`.
import { build } from 'esbuild';

await build({ entryPoints: ['src/**/*.ts'], outdir: 'dist', outbase: 'src', platform: 'node', format: 'esm', target: 'node20' });
