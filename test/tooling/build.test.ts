import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { launch } from '../support/servers.js';
import { createProject } from './project.js';

it('builds only what is stale, and removes what has no source', () => {
  const { path, write, run } = createProject({
    'package.json': '{"type": "module"}',
    'src/index.ts': "export * from './title.js';",
    'src/client/index.ts': 'export const gone: number = 1;',
    'src/title.ts': "export const title = 'first';",
    'dashboard/vite.config.ts': 'export default {};',
    'dashboard/index.html': '<script type="module" src="./main.ts"></script>',
    'dashboard/main.ts': "import { title } from '../src/title.js'; document.title = title;",
  });
  const build = () => expect(run('build.mjs')).toMatchObject({ status: 0, stderr: '' });
  const writtenAt = () => ['dist/index.js', 'dist/dashboard/index.html'].map((file) => statSync(path(file)).mtimeMs);
  const bundles = () => readdirSync(path('dist/dashboard/assets')).map((file) => `dist/dashboard/assets/${file}`);
  build();
  expect(existsSync(path('dist/client/index.js'))).toBe(true);
  const first = writtenAt();

  rmSync(path('src/client/index.ts'));
  build();
  expect(existsSync(path('dist/client/index.js'))).toBe(false);
  expect(writtenAt()).toEqual(first);
  expect(bundles()).toHaveLength(1);

  write('src/title.ts', "export const title = 'second';");
  build();
  const built = ['dist/index.js', ...bundles()].map((file) => readFileSync(path(file), 'utf8'));
  expect(built).toEqual([expect.stringContaining('second'), expect.stringContaining('second')]);
});

it('`npm start` builds, passes on arguments and signals, and leaves a linked node_modules alone', async () => {
  const { scripts } = JSON.parse(readFileSync('package.json', 'utf8'));
  const { root, path } = createProject({
    'package.json': JSON.stringify({ type: 'module', scripts }),
    'src/cli/main.ts': `
      process.on('SIGTERM', () => process.exit(7));
      console.log('listening:', ...process.argv.slice(2));
      setTimeout(() => {}, 30_000);`,
  });
  cpSync('scripts', path('scripts'), { recursive: true });
  symlinkSync(resolve('node_modules'), path('node_modules'));
  const env = { npm_config_update_notifier: 'false' };
  const npm = await launch('npm', ['start', '--', '--dev'], { cwd: root, env, ready: /listening:/, signal: 'SIGTERM' });
  onTestFinished(() => void npm.stop());
  expect(npm.output()).toContain('listening: serve --dev');
  expect(await npm.stop()).toBe(7);
});
