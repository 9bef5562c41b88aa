/** Finding and running NVIDIA's assembler. */

import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, existsSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { DiagnosticError } from "../../ir/diagnostics.ts";
import { UsageError } from "../../ir/index.ts";
import type { Location } from "../../ir/location.ts";
import { fileLocation } from "../../ir/location.ts";
import { InputError } from "../../pass-manager/errors.ts";
import { inTemporaryFolder } from "../../pass-manager/system-errors.ts";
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
  if (path) throw new UsageError(`TILE_PTXAS names '${path}', which does not exist`);
  throw new UsageError(
    "ptxas is not in TILE_PTXAS, PATH or CUDA_HOME; to install it, run: " +
      `python3 -m pip install --no-deps --target '${toolchainFolder()}' ${ptxasWheel}`,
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

/** An open file that has no name, so that nothing is left behind however this process ends. */
function namelessFile(contents: string | Uint8Array): number {
  return inTemporaryFolder((folder) => {
    const path = join(folder, `tile-ptxas-${randomUUID()}`);
    const descriptor = openSync(path, "wx+");
    rmSync(path);
    try {
      writeFileSync(descriptor, contents);
    } catch (error) {
      closeSync(descriptor);
      throw error;
    }
    return descriptor;
  });
}

/** Where in the source the line of PTX that ptxas names first came from. */
function sourceOfFailure(ptx: string, log: string): Location | undefined {
  const before = ptx.split("\n").slice(0, Number(/\bline (\d+)/.exec(log)?.[1] ?? 0));
  const [, number, line, column] =
    before.map((text) => /^\s*\.loc (\d+) (\d+) (\d+)/.exec(text)).findLast(Boolean) ?? [];
  const file = number && new RegExp(`^\\.file ${number} "(.*)"$`, "m").exec(ptx)?.[1];
  if (!file) return undefined;
  const bytes = file.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
  return fileLocation(Buffer.from(bytes, "latin1").toString(), Number(line), Number(column));
}

export function assemble(ptx: string, target: TargetName): Assembly {
  const ptxas = requirePtxas();
  const files: number[] = [];
  try {
    for (const contents of [ptx, ""]) files.push(namelessFile(contents));
    const flags = [`-arch=${target}`, "-v", "-lineinfo", "/dev/fd/3", "-o", "/dev/fd/4"];
    const run = spawnSync(ptxas, flags, { stdio: ["ignore", "pipe", "pipe", ...files], encoding: "utf8" });
    if (run.error) throw new UsageError(`cannot run '${ptxas}': ${run.error.message}`);
    const log = `${run.stdout}${run.stderr}`.replaceAll("/dev/fd/3", "kernel.ptx");
    if (/Unsupported \.version|not defined for option 'gpu-name'/.test(log)) {
      throw new UsageError(
        `'${ptxas}' is too old for this ${target} code; set TILE_PTXAS to that of CUDA 13.0 or later`,
      );
    }
    if (run.signal === "SIGXFSZ" || log.includes("Internal error: writing file"))
      throw new UsageError(
        `ptxas could not write all of its output to the temporary folder '${tmpdir()}'; TMPDIR names another`,
      );
    if (run.status !== 0) {
      const message = `ptxas failed:\n${log.trimEnd() || `status ${run.status ?? run.signal}`}`;
      const location = sourceOfFailure(ptx, log);
      throw location ? new DiagnosticError(location, message) : new InputError(message);
    }
    const cubin = readFileSync(files[1]);
    if (cubin.length === 0) throw new UsageError(`'${ptxas}' wrote no cubin; is it NVIDIA's ptxas?`);
    return { cubin, ...readPtxasLog(log) };
  } finally {
    for (const file of files) closeSync(file);
  }
}
