/** Builds the scripts and the code caches that tile-opt and the threads of tile-server start from. */
import { isAscii } from "node:buffer";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { build, type Plugin } from "esbuild";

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

async function pack(entry: string, outfile: string, caches: readonly string[]): Promise<void> {
  await build({
    entryPoints: [entry],
    outfile,
    bundle: true,
    format: "cjs",
    platform: "node",
    target: "node20",
    external: ["esbuild", "koffi", "yaml"],
    minifyWhitespace: true,
    legalComments: "eof",
    sourcemap: "external",
    sourcesContent: false,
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
  if (!isAscii(readFileSync(outfile)))
    throw new Error(`${outfile} must be ASCII; use \\u escapes in regular expressions`);
  for (const cache of caches) writeFileSync(`${outfile}.${cache}.cache`, "");
}

export async function packTileOpt(): Promise<void> {
  await pack("tools/tile-opt/command.ts", "dist/tile-opt.packed", ["text", "target"]);
  // A run that fails only leaves the cache smaller; the tests are there to report it.
  const env = { ...process.env, TILE_WRITE_CODE_CACHE: "1" };
  for (const args of sampleRuns)
    spawnSync(process.execPath, ["dist/tile-opt.js", ...args], { env, stdio: "ignore" });
}

function sampleRequests(): [name: string, parameters: object][] {
  const emit = (file: string, target: string): [string, object] => {
    const source = { text: readFileSync(file, "utf8"), file, plugins: [], alignments: [], passOptions: {} };
    return ["emit", { ...source, backend: "python", targets: [target] }];
  };
  return [
    ["tilelang", { text: readFileSync("plugins/tilelang/test/tiles.mlir", "utf8"), sms: 1 }],
    emit("examples/attention.mlir", "sm_90a"),
    emit("examples/gemm.mlir", "sm_90a"),
    emit("examples/gemm.mlir", "sm_100a"),
  ];
}

export async function packServerWorker(): Promise<void> {
  await pack("tools/tile-server/worker.ts", "dist/server-worker.packed", ["requests"]);
  const folder = mkdtempSync(join(tmpdir(), "tile-opt-build-"));
  const env = { ...process.env, TILE_WRITE_CODE_CACHE: "1", TILE_CACHE_DIR: folder };
  const worker = new Worker("./dist/server-packed-worker.js", { env, execArgv: [] });
  for (const [name, parameters] of sampleRequests()) {
    worker.postMessage({ id: 0, name, parameters, environment: {} });
    while ("diagnostic" in (await once(worker, "message"))[0]);
  }
  worker.postMessage("exit");
  await once(worker, "exit");
  rmSync(folder, { recursive: true });
}
