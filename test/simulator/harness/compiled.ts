/** Our own compiler's kernels, as cases. */
import { readFileSync } from "node:fs";
import { tensorMapType } from "../../../backends/plan/format.ts";
import { signatureOf } from "../../../backends/plan/signature.ts";
import { Compiler } from "../../../runtime/build.ts";
import { findEntry } from "../../../runtime/entry.ts";
import { hostFunctionOf } from "../../../runtime/executables.ts";
import { executePlan, type LaunchParameter } from "../../../runtime/execute-plan.ts";
import { placeTensors } from "../../../runtime/host-call.ts";
import { bindInputs, type InputSpec } from "../../../runtime/inputs.ts";
import {
  CASE_TYPES,
  type CaseBuffer,
  type CaseParameter,
  type CaseTypeName,
  type LaunchCase,
} from "../../../simulator/cases/index.ts";
import type { TargetName } from "../../../targets/index.ts";
import { type Case, output } from "./cases.ts";

/** Stand-in addresses: no scalar parameter is this large. */
const SPAN = 2n ** 48n;
const MULTIPROCESSORS = 2;

/** An example that makes one launch, with arguments as for `tile-run --arg`. */
export function compiledCase(
  example: string,
  target: TargetName,
  args: Record<string, InputSpec> = {},
): Case {
  const compiler = new Compiler({ file: `examples/${example}.mlir`, cache: false });
  const module = compiler.load(
    readFileSync(new URL(`../../../examples/${example}.mlir`, import.meta.url), "utf8"),
  );
  const func = findEntry(module);
  const program = compiler.program(module, target);
  const host = hostFunctionOf(program, func);
  const parameters = signatureOf(func).arguments;
  const buffers = new Map<string, CaseBuffer>();
  const { views } = placeTensors(
    host,
    bindInputs(parameters, new Map(Object.entries(args)), 1),
    (storage, name) => {
      const { type } = parameters.find((parameter) => parameter.name === name);
      const dtype = type in CASE_TYPES ? (type as CaseTypeName) : "u8";
      buffers.set(name, { ...output(dtype, storage.length / output(dtype, 1).bytes), input: storage });
      return BigInt(buffers.size) * SPAN;
    },
  );
  const pointer = (address: bigint) => ({
    buffer: [...buffers.keys()][Number(address / SPAN) - 1],
    offset: Number(address % SPAN),
  });
  const convert = (parameter: LaunchParameter): CaseParameter => {
    if (parameter instanceof Uint8Array) {
      const value = parameter.length === 8 ? Buffer.from(parameter).readBigInt64LE() : 0n;
      return value >= SPAN ? pointer(value) : { bytes: parameter.slice() };
    }
    const { address, type, extents, strideBytes, box, swizzleBytes } = parameter;
    const swizzle = swizzleBytes === 0 ? "none" : (`${swizzleBytes}B` as "32B");
    return {
      ...pointer(address),
      tensorMap: { dtype: tensorMapType(type), dims: extents, strideBytes, box, swizzle },
    };
  };
  const launches: LaunchCase[] = [];
  const unexpected = (): never => {
    throw new Error(`${example} needs a workspace`);
  };
  executePlan(host, views, {
    multiprocessors: MULTIPROCESSORS,
    workspace: unexpected,
    clear: unexpected,
    launch: ({ kernel, threads, cluster, sharedBytes }, blocks, values) =>
      launches.push({
        kernel,
        grid: [blocks],
        block: [threads],
        cluster: [cluster],
        dynamicSharedBytes: sharedBytes,
        buffers,
        params: values.map(convert),
      }),
  });
  if (launches.length !== 1) throw new Error(`${example} makes ${launches.length} launches`);
  return { name: `${example}-${target}`, target, ptx: program.ptx, launch: launches[0] };
}

export function gemmArguments(m: number, n: number, k: number): Record<string, InputSpec> {
  return { A: `random:${m}x${k}`, B: `random:${n}x${k}`, C: `zeros:${m}x${n}` };
}
