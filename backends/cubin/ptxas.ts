/** Finding and running NVIDIA's assembler. */
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import type { TargetName } from "../../targets/index.ts";
import { packageFile } from "../package-file.ts";

export const ptxasWheel = "nvidia-cuda-nvcc==13.0.88";

/** Where the set-up script puts NVIDIA's wheels. */
export function toolchainFolder(): string {
  return packageFile(".toolchain");
}

/** The folders that may hold a CUDA toolkit's bin and include. */
export function cudaHomes(): string[] {
  const homes = [process.env.CUDA_HOME, join(toolchainFolder(), "nvidia", "cu13")];
  return homes.filter((home) => home !== undefined).filter((home) => home !== "");
}

export class PtxasError extends Error {
  override readonly name = "PtxasError";

  /** 2 if the tool is missing or too old, 1 if it refused the code. */
  constructor(
    message: string,
    readonly exitStatus: 1 | 2,
  ) {
    super(message);
  }
}

/** TILE_PTXAS, else the first ptxas on PATH, in CUDA_HOME or in the folder of the set-up script. */
export function findPtxas(): string | undefined {
  const { TILE_PTXAS: setting, PATH: searchPath = "" } = process.env;
  if (setting) return resolve(setting);
  const folders = [...searchPath.split(delimiter), ...cudaHomes().map((home) => join(home, "bin"))];
  return folders.map((folder) => resolve(folder, "ptxas")).find((path) => existsSync(path));
}

export function requirePtxas(): string {
  const path = findPtxas();
  if (path && existsSync(path)) return path;
  if (path) throw new PtxasError(`TILE_PTXAS names '${path}', which does not exist`, 2);
  throw new PtxasError(
    "ptxas is not in TILE_PTXAS, PATH or CUDA_HOME; to install it, run: " +
      `python3 -m pip install --no-deps --target '${toolchainFolder()}' ${ptxasWheel}`,
    2,
  );
}

export interface KernelResources {
  readonly kernel: string;
  readonly registers: number;
  readonly spillBytes: number;
}

export interface Assembly {
  readonly cubin: Uint8Array;
  readonly kernels: readonly KernelResources[];
  /** Spills, and ptxas's notes that it slowed the code down or ignored a directive. */
  readonly warnings: readonly string[];
}

/** Reads the report of `ptxas -v`, which gives its C75xx notes as mere "info" lines. */
export function readPtxasLog(log: string): Omit<Assembly, "cubin"> {
  const kernels = log
    .split("Compiling entry function '")
    .slice(1)
    .map((section) => ({
      kernel: section.slice(0, section.indexOf("'")),
      registers: Number(/Used (\d+) registers/.exec(section)?.[1] ?? 0),
      spillBytes: Number(/(\d+) bytes spill stores/.exec(section)?.[1] ?? 0),
    }));
  const notes = log
    .split("\n")
    .filter((line) => /\(C75\d\d\)|\bwarning\s*:/.test(line))
    .map((line) => `ptxas: ${line.replace(/^.*?(info|warning)\s*: /, "").trim()}`);
  const spills = kernels
    .filter(({ spillBytes }) => spillBytes > 0)
    .map(
      ({ kernel, spillBytes, registers }) =>
        `ptxas: '${kernel}' spills ${spillBytes} bytes per thread beyond its ${registers} registers`,
    );
  return { kernels, warnings: [...notes, ...spills] };
}

export function assemble(ptx: string, target: TargetName): Assembly {
  const ptxas = requirePtxas();
  const folder = mkdtempSync(join(tmpdir(), "tile-ptxas-"));
  try {
    writeFileSync(join(folder, "kernel.ptx"), ptx);
    const flags = [`-arch=${target}`, "-v", "-lineinfo", "kernel.ptx", "-o", "kernel.cubin"];
    const run = spawnSync(ptxas, flags, { cwd: folder, encoding: "utf8" });
    if (run.error) throw new PtxasError(`cannot run '${ptxas}': ${run.error.message}`, 2);
    const log = `${run.stdout}${run.stderr}`;
    if (/Unsupported \.version|not defined for option 'gpu-name'/.test(log)) {
      throw new PtxasError(`'${ptxas}' is too old; set TILE_PTXAS to that of CUDA 12.8 or later`, 2);
    }
    if (run.status !== 0) throw new PtxasError(`ptxas failed:\n${log.trimEnd() || run.signal}`, 1);
    return { cubin: readFileSync(join(folder, "kernel.cubin")), ...readPtxasLog(log) };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
