/** Bundles the VS Code extension with its client library, so that its folder can be packaged as it is. */
import { build } from "esbuild";

await build({
  entryPoints: ["editors/vscode/extension.ts"],
  outfile: "editors/vscode/dist/extension.cjs",
  bundle: true,
  format: "cjs",
  platform: "node",
  target: "node20",
  external: ["vscode"],
  logLevel: "warning",
});
