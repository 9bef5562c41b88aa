/**
 * Bundles each `tools/<command>/main.ts` into the executable `dist/<command>.js`, and exports/ into
 * dist/exports/. They share chunks, so a plugin and the command that loads it see one copy of the core.
 */
import { chmodSync, existsSync, readdirSync, rmSync } from "node:fs";
import { build } from "esbuild";
import { packTileOpt } from "./pack-tile-opt.ts";

const commands = readdirSync("tools").filter((name) => existsSync(`tools/${name}/main.ts`));
const libraries = [...readdirSync("exports").filter((name) => name.endsWith(".ts")), "dialects/index.ts"].map(
  (name) => `exports/${name}`,
);

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: [
    ...commands.map((name) => ({ in: `tools/${name}/main.ts`, out: name })),
    ...libraries.map((path) => ({ in: path, out: path.replace(/\.ts$/, "") })),
    { in: "pass-manager/module-hooks.ts", out: "module-hooks" },
    { in: "tools/tile-server/server.ts", out: "server" },
    { in: "tools/tile-server/worker.ts", out: "server-worker" },
    { in: "tools/tile-lsp/compile/worker.ts", out: "lsp-worker" },
  ],
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  packages: "external",
  logLevel: "warning",
});
await build({
  entryPoints: [{ in: "tools/tile-opt/trace/page/main.ts", out: "trace-page" }],
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  logLevel: "warning",
});
for (const name of commands) chmodSync(`dist/${name}.js`, 0o755);
await packTileOpt();
