/**
 * Bundles each `tools/<command>/main.ts` into the executable `dist/<command>.js`, and exports/ into
 * dist/exports/. They share chunks, so a plugin and the command that loads it see one copy of the core.
 */
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { packServerWorker, packTileOpt } from "./pack.ts";
import { replaceMapsWithPlaces } from "./places.ts";

/**
 * Node puts /dev/null in place of a closed standard stream, so that lost output would pass for written. The shell
 * first opens such a stream the wrong way round, which makes each use of it fail. To Node this line is a comment.
 */
const START = `#!/bin/sh
":" //; true 3>&2 || exec 2</dev/null; true 2>/dev/null 3>&1 || exec 1</dev/null; true 2>/dev/null 3<&0 || exec 0>/dev/null; exec node "$0" "$@"
`;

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
    { in: "tools/tile-server/packed-worker.ts", out: "server-packed-worker" },
    { in: "tools/tile-lsp/compile/worker.ts", out: "lsp-worker" },
  ],
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  packages: "external",
  sourcemap: "external",
  sourcesContent: false,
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
for (const path of commands.map((name) => `dist/${name}.js`)) {
  writeFileSync(path, START + readFileSync(path, "utf8"));
  chmodSync(path, 0o755);
}
await packTileOpt();
await packServerWorker();
replaceMapsWithPlaces();
