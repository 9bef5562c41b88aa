/** What each launcher would send to the GPU for some calls, as comparable text. */
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { serialize } from "node:v8";
import { emitC } from "../../backends/c/header.ts";
import { cudaHomes } from "../../backends/cubin/ptxas.ts";
import { launchesOf, type Program, tensorMapEnums } from "../../backends/plan/format.ts";
import { emitPython } from "../../backends/python/module.ts";
import { elementBytes } from "../../numerics/index.ts";
import type { TensorView } from "../../runtime/arguments.ts";
import { LaunchError } from "../../runtime/errors.ts";
import { executePlan, type LaunchParameter } from "../../runtime/execute-plan.ts";
import { findOracle } from "../harness/oracle.ts";

export type Call = readonly (TensorView | bigint | number)[];

const standIns = join(import.meta.dirname, "stand-ins");
export const cudaInclude = cudaHomes()
  .map((home) => join(home, "include"))
  .find((folder) => existsSync(join(folder, "cuda.h")));
export const cc = findOracle("cc");
if (!cudaInclude && process.env.TILE_REQUIRE_ORACLES) throw new Error("cuda.h is not installed");

function parameterText(parameter: LaunchParameter): string {
  if (parameter instanceof Uint8Array) return Buffer.from(parameter).toString("hex");
  const axes = parameter.extents.map((extent, i) => [
    extent,
    parameter.strideBytes[i - 1] ?? 0,
    parameter.box[i],
  ]);
  return `map(${[[parameter.address, ...tensorMapEnums(parameter)], ...axes].join(";")})`;
}

export function nodeLog({ plan }: Program, calls: readonly Call[]): string[] {
  return calls.map((call) => {
    let log = "";
    try {
      executePlan(plan.functions[0], call, {
        multiprocessors: 7,
        workspace: () => 0x7000000n,
        clear: (_, bytes) => (log += `clear ${bytes}\n`),
        launch({ kernel, threads, sharedBytes }, blocks, parameters) {
          log += `${[kernel, blocks, threads, sharedBytes, ...parameters.map(parameterText)].join(" ")}\n`;
        },
      });
    } catch (error) {
      if (!(error instanceof LaunchError)) throw error;
      log += `error: ${error.message}\n`;
    }
    return log;
  });
}

/** Builds the stand-in driver into a new folder. */
export function standInDriver(): string {
  const folder = mkdtempSync(join(tmpdir(), "tile-launchers-"));
  const library = ["-shared", "-fPIC", "-o", join(folder, "libcuda.so.1"), join(standIns, "driver.c")];
  execFileSync(cc, [`-I${cudaInclude}`, ...library]);
  return folder;
}

function run(folder: string, { plan }: Program, command: string, args: string[]): string[] {
  const sizes = launchesOf(plan.functions).map(({ kernel, parameters }) => [
    kernel,
    parameters.map(({ type }) => (type === "tensorMap" ? "m" : elementBytes(type))).join(""),
  ]);
  const env = { ...process.env, ...Object.fromEntries(sizes), LD_LIBRARY_PATH: folder, PYTHONPATH: standIns };
  return execFileSync(command, args, { cwd: folder, env, encoding: "utf8" }).split("end\n").slice(0, -1);
}

/** The first program is the one that the stand-in runs. */
export function pythonLog(folder: string, programs: readonly Program[], calls: readonly Call[]): string[] {
  writeFileSync(
    join(folder, "kernels.py"),
    emitPython(programs.map((program) => ({ ...program, cubin: Buffer.from("cubin") }))),
  );
  const text = (value: Call[number]): string => {
    if (typeof value !== "object") return typeof value === "bigint" ? `${value}` : `float("${value}")`;
    const dtype = value.type === "f32" ? "float32" : "bfloat16";
    return `torch.Tensor(torch.${dtype}, [${value.shape}], [${value.strides}], ${value.address})`;
  };
  const script = `
import sys, torch, kernels
for call in [${calls.map((call) => `[${call.map(text)}]`).join(",\n")}]:
    try:
        getattr(kernels, sys.argv[1])(*call)
    except (TypeError, ValueError) as error:
        print("error:", error)
    print("end", flush=True)`;
  writeFileSync(join(folder, "main.py"), script);
  return run(folder, programs[0], "python3", ["-B", "main.py", programs[0].plan.functions[0].name]);
}

export function cLog(folder: string, programs: readonly Program[], calls: readonly Call[]): string[] {
  const header = emitC(programs.map((program) => ({ ...program, cubin: Buffer.from("cubin") })));
  writeFileSync(join(folder, "kernels.h"), header);
  const text = (value: Call[number]): string => {
    if (typeof value === "bigint") return `(int64_t)${BigInt.asUintN(64, value)}u`;
    if (typeof value === "number") return `strtod("${value}", 0)`;
    return `(tile_tensor){${value.address}, TILE_${value.type.toUpperCase()}, ${value.shape.length}, {${value.shape}}, {${value.strides}}}`;
  };
  const launch = /tile_status (\w+_launch)\(/.exec(header)?.[1];
  const main = `#include "kernels.h"
    static void report(tile_status status) { if (status.code) printf("error: %s\\n", status.message); puts("end"); }
    int main(void) { ${calls.map((call) => `report(${launch}(0, ${call.map(text)}));`).join("\n")} }`;
  writeFileSync(join(folder, "main.c"), main);
  const checks = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-fsanitize=undefined", "-fno-sanitize-recover"];
  execFileSync(cc, [...checks, `-I${cudaInclude}`, "main.c", "-L.", "-l:libcuda.so.1", "-o", "main"], {
    cwd: folder,
  });
  return run(folder, programs[0], "./main", []);
}

/** Node's launcher on the stand-in driver, which a process of its own loads. */
export function driverLog(folder: string, programs: readonly Program[], calls: readonly Call[]): string[] {
  writeFileSync(join(folder, "job.v8"), serialize({ programs, calls }));
  const script = join(standIns, "launch.ts");
  return run(folder, programs[0], process.execPath, [
    "--import",
    createRequire(import.meta.url).resolve("tsx"),
    script,
  ]);
}
