/** Bundles each `tools/<command>/main.ts` into the executable `dist/<command>.js`. */
import { chmodSync, existsSync, readdirSync, rmSync } from "node:fs";
import { build } from "esbuild";

const commands = readdirSync("tools").filter((name) => existsSync(`tools/${name}/main.ts`));

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: commands.map((name) => ({ in: `tools/${name}/main.ts`, out: name })),
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  packages: "external",
  logLevel: "warning",
});
for (const name of commands) chmodSync(`dist/${name}.js`, 0o755);
