/** The attributes that make a function a kernel. */

import {
  ArrayAttr,
  type Attributes,
  blocksOf,
  DenseArrayAttr,
  DictionaryAttr,
  ExecutionBorder,
  IntegerAttr,
  type Operation,
  opError,
  StringAttr,
  type Value,
  walk,
} from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";

export const kernelAttributes = {
  kernel: "ptx.kernel",
  threads: "ptx.threads",
  cluster: "ptx.cluster",
  minBlocks: "ptx.min_blocks",
  maxRegisters: "ptx.max_registers",
  /** On an i64 argument: 128 bytes are passed by value, and the argument is their generic address. */
  tensorMap: "ptx.tensor_map",
  /** On an integer argument: its least and greatest value. */
  range: "ptx.range",
} as const;

export interface KernelParameter {
  readonly value: Value;
  readonly tensorMap: boolean;
  readonly range: readonly [bigint, bigint] | undefined;
}

export interface Kernel {
  readonly op: Operation;
  /** As PTX spells it. */
  readonly name: string;
  readonly threads: number;
  readonly cluster: number | undefined;
  readonly minBlocks: number | undefined;
  readonly maxRegisters: number | undefined;
  readonly parameters: readonly KernelParameter[];
}

export function isKernel(op: Operation): boolean {
  return kernelAttributes.kernel in op.attributes;
}

/** A name in the letters that PTX allows. Any other byte becomes `$` and its code, so names stay distinct. */
function ptxSymbol(name: string): string {
  const escaped = (text: string): string => Buffer.from(text).toString("hex").replace(/../g, "$$$&");
  return name.replace(/^\d|^_$|\W/gu, escaped);
}

function countAttribute(op: Operation, name: string, most: number): number | undefined {
  const attribute = op.attributes[name];
  if (attribute === undefined) return undefined;
  if (IntegerAttr.is(attribute) && attribute.value >= 1 && attribute.value <= most)
    return Number(attribute.value);
  throw opError(op, `needs '${name}' to be an integer from 1 to ${most}, but got ${attribute}`);
}

function argumentAttributes({ attributes }: Operation, position: number): Attributes {
  const dictionary = ArrayAttr.is(attributes.arg_attrs) ? attributes.arg_attrs.elements[position] : undefined;
  return DictionaryAttr.is(dictionary) ? dictionary.entries : {};
}

function parametersOf(op: Operation): KernelParameter[] {
  return (blocksOf(op)[0]?.arguments ?? []).map((value, position) => {
    const attributes = argumentAttributes(op, position);
    const range = attributes[kernelAttributes.range];
    const bounds = DenseArrayAttr.is(range) ? range.elements.filter((bound) => IntegerAttr.is(bound)) : [];
    if (range && bounds.length !== 2) throw opError(op, `needs two integers in '${kernelAttributes.range}'`);
    return {
      value,
      tensorMap: kernelAttributes.tensorMap in attributes,
      range: range && [bounds[0].value, bounds[1].value],
    };
  });
}

export function threadsOf(kernel: Operation): number {
  const threads = countAttribute(kernel, kernelAttributes.threads, limits.warpsPerBlock * limits.warpSize);
  if (threads === undefined) throw opError(kernel, `is a kernel, so it needs '${kernelAttributes.threads}'`);
  return threads;
}

export function kernelOf(op: Operation): Kernel {
  const { sym_name: name } = op.attributes;
  if (!StringAttr.is(name) || blocksOf(op).length === 0)
    throw opError(op, "needs a name and a body to be a kernel");
  return {
    op,
    name: ptxSymbol(name.value),
    threads: threadsOf(op),
    cluster: countAttribute(op, kernelAttributes.cluster, limits.blocksPerCluster),
    minBlocks: countAttribute(op, kernelAttributes.minBlocks, 32),
    maxRegisters: countAttribute(op, kernelAttributes.maxRegisters, limits.registersPerThread),
    parameters: parametersOf(op),
  };
}

export function kernelsOf(module: Operation): Kernel[] {
  const kernels: Kernel[] = [];
  walk(module, (op) => {
    if (op.hasTrait(ExecutionBorder))
      throw opError(op, "has not been lowered to a kernel; run the pipeline tile-to-llvm");
    if (!isKernel(op)) return undefined;
    kernels.push(kernelOf(op));
    return "skip";
  });
  return kernels;
}
