/** Builds the script and the code cache that tools/tile-opt/main.ts starts from. */
import { isAscii } from "node:buffer";
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { build, type Plugin } from "esbuild";

const PACKED = "dist/tile-opt.packed";

const sampleRuns = [
  ["examples/attention.mlir", "--canonicalize", "--cse"],
  ["examples/attention.mlir", "--target=sm_90a", "--emit=ptx"],
  ["examples/attention.mlir", "--target=sm_100a", "--emit=ptx"],
  ["examples/gemm.mlir", "--target=sm_80"],
  ["examples/gemm.mlir", "--target=sm_90a"],
  ["examples/gemm.mlir", "--target=sm_100a"],
];

/** Commander loads child_process, and the network modules with it, for subcommands, which we have none of. */
const withoutSubcommands: Plugin = {
  name: "without-subcommands",
  setup({ onResolve }) {
    onResolve({ filter: /^node:child_process$/ }, ({ importer }) =>
      importer.includes("commander") ? { path: "node:events", external: true } : undefined,
    );
  },
};

export async function packTileOpt(): Promise<void> {
  await build({
    entryPoints: ["tools/tile-opt/command.ts"],
    outfile: PACKED,
    bundle: true,
    format: "cjs",
    platform: "node",
    target: "node20",
    external: ["esbuild", "koffi", "yaml"],
    minifyWhitespace: true,
    legalComments: "eof",
    supported: { "dynamic-import": false },
    // V8 handles frozen arrays on slow paths. Only our own code runs here, and its types forbid changing them.
    define: {
      "Object.freeze": "leftUnfrozen",
      "import.meta.url": "ownUrl",
      "process.env.NODE_ENV": '"production"',
    },
    banner: { js: '(function (require, ownUrl) { "use strict"; const leftUnfrozen = (object) => object;' },
    footer: { js: "})" },
    plugins: [withoutSubcommands],
    logLevel: "warning",
  });
  if (!isAscii(readFileSync(PACKED)))
    throw new Error(`${PACKED} must be ASCII; use \\u escapes in regular expressions`);
  for (const cache of ["text", "target"]) writeFileSync(`${PACKED}.${cache}.cache`, "");
  // A run that fails only leaves the cache smaller; the tests are there to report it.
  const env = { ...process.env, TILE_WRITE_CODE_CACHE: "1" };
  for (const args of sampleRuns)
    spawnSync(process.execPath, ["dist/tile-opt.js", ...args], { env, stdio: "ignore" });
}
