/** Installs NVIDIA's ptxas into .toolchain unless the machine has one. `--headers` adds cuda.h, for the tests. */
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { cudaHomes, findPtxas, ptxasWheel, toolchainFolder } from "../backends/cubin/ptxas.ts";

const hasHeaders = cudaHomes().some((home) => existsSync(join(home, "include", "cuda.h")));
const needsHeaders = process.argv.includes("--headers") && !hasHeaders;
const ptxas = findPtxas();

if (!ptxas || needsHeaders) {
  // The wheels share a folder, which pip replaces whole, so they are always installed together.
  const wheels = ["nvidia-cuda-runtime==13.0.96"];
  if (!ptxas || ptxas.startsWith(toolchainFolder())) wheels.push(ptxasWheel);
  console.log(`Installing ${wheels.join(" and ")} into ${toolchainFolder()}`);
  const options = ["--quiet", "--no-deps", "--upgrade", "--target", toolchainFolder()];
  const { status } = spawnSync("python3", ["-m", "pip", "install", ...options, ...wheels], {
    stdio: "inherit",
  });
  if (status !== 0) {
    console.error(
      "error: 'python3 -m pip' failed; install pip, or set TILE_PTXAS to a ptxas of CUDA 12.8 or later",
    );
    process.exit(2);
  }
}
console.log(`ptxas: ${findPtxas()}`);
