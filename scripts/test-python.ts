/** Runs pytest with these arguments: under `python3` if that has what the tests need, else in .toolchain/venv. */
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { toolchainFolder } from "../backends/cubin/ptxas.ts";

function run(python: string, ...args: string[]): void {
  const { status } = spawnSync(python, args, { stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 2);
}

const isReady = (python: string): boolean =>
  spawnSync(python, ["-c", "import hypothesis, numpy, pytest"]).status === 0;

const environment = join(toolchainFolder(), "venv");
const own = join(environment, "bin", "python");
const python = ["python3", own].find(isReady);
if (!python) {
  console.log(`Installing the Python tests' packages into ${environment}`);
  run("python3", "-m", "venv", environment);
  run(own, "-m", "pip", "install", "--quiet", "-r", "test/python/requirements.txt");
}
run(python ?? own, "-m", "pytest", ...process.argv.slice(2));
