/** Argument values from short descriptions, as commands and tests give them. */
import type { Argument, ScalarArgument, TensorArgument } from "../backends/plan/format.ts";
import { didYouMean, UsageError } from "../ir/index.ts";
import { alignUp, elementBytes, isIntegerElement, type Scalar } from "../numerics/index.ts";
import { formatShape } from "./arguments.ts";
import { HostTensor } from "./tensor.ts";

export type HostValue = HostTensor | Scalar | boolean;

/** A value, or text: a number, `random:128x64` or `zeros:128x64`. */
export type InputSpec = HostValue | string;

const ROW_ALIGNMENT = 16;

function parseScalar({ name, type }: ScalarArgument, text: string): Scalar | boolean {
  if (type === "i1" && /^(true|false)$/.test(text)) return text === "true";
  const [, sign, digits] = /^([+-]?)(.*)$/s.exec(text) ?? [];
  if (isIntegerElement(type) && /^(\d+|0x[\da-f]+)$/i.test(digits))
    return sign === "-" ? -BigInt(digits) : BigInt(digits);
  const magnitude = /^inf(inity)?$/i.test(digits)
    ? Infinity
    : /^[\d.]/.test(digits)
      ? Number(digits)
      : Number.NaN;
  if (!Number.isNaN(magnitude) || /^nan$/i.test(digits)) return sign === "-" ? -magnitude : magnitude;
  throw new UsageError(`argument '${name}' is a number of type ${type}, not '${text}'`);
}

function generate(argument: TensorArgument, text: string, seed: number): HostTensor {
  const [, kind, extents] = /^(random|zeros)(?::((?:\d+(?:x\d+)*)?))?$/.exec(text) ?? [];
  const declared = `${formatShape(argument.shape)} ${argument.type}`;
  if (!kind) {
    throw new UsageError(
      `argument '${argument.name}' is a tensor of ${declared}; give a .npy file, random:SHAPE or zeros:SHAPE, not '${text}'`,
    );
  }
  const shape = extents ? extents.split("x").map(Number) : argument.shape;
  if (!shape.every((extent) => extent !== null)) {
    const example = formatShape(shape.map((extent) => extent ?? 64));
    throw new UsageError(
      `argument '${argument.name}' is a tensor of ${declared}, so it needs a shape, such as ${argument.name}=${kind}:${example}`,
    );
  }
  return kind === "zeros"
    ? HostTensor.zeros(argument.type, shape)
    : HostTensor.random(argument.type, shape, seed);
}

/** Lays a dense tensor out as a strided argument demands. A free outer stride is padded to whole 16 bytes. */
export function inDeclaredLayout(
  { strides: declared, type }: TensorArgument,
  tensor: HostTensor,
): HostTensor {
  const { shape } = tensor;
  if (!declared || declared.length !== shape.length) return tensor;
  let span = Math.max(1, ...declared.map((stride, axis) => (stride ?? 0) * shape[axis]));
  const strides = declared.map((stride) => stride ?? 0);
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    if (declared[axis] !== null) continue;
    const unit = axis === shape.length - 1 ? 1 : ROW_ALIGNMENT / elementBytes(type);
    strides[axis] = alignUp(span, unit);
    span = strides[axis] * Math.max(shape[axis], 1);
  }
  return tensor.withStrides(strides);
}

export function findArgument(declared: readonly Argument[], name: string): Argument {
  const argument = declared.find((candidate) => candidate.name === name.replace(/^%/, ""));
  if (argument) return argument;
  const names = declared.map((candidate) => candidate.name);
  throw new UsageError(
    `there is no argument '${name}'${didYouMean(name, names) || `; the function takes ${names.join(", ") || "none"}`}`,
  );
}

/** The values of a call, in order. A statically shaped tensor that is left out is random. */
export function bindInputs(
  declared: readonly Argument[],
  specs: ReadonlyMap<string, InputSpec>,
  seed = 0,
): HostValue[] {
  for (const name of specs.keys()) findArgument(declared, name);
  return declared.map((argument, position) => {
    const spec = specs.get(argument.name) ?? (argument.kind === "tensor" ? "random" : undefined);
    if (spec === undefined)
      throw new UsageError(`argument '${argument.name}' (${argument.type}) needs a value`);
    if (typeof spec !== "string") return spec;
    if (argument.kind === "scalar") return parseScalar(argument, spec);
    return inDeclaredLayout(argument, generate(argument, spec, seed * 1024 + position));
  });
}

/** Copies of the tensors; views of one storage stay so. */
export function cloneInputs(values: readonly HostValue[]): HostValue[] {
  const copies = new Map<Uint8Array, Uint8Array>();
  return values.map((value) => {
    if (!(value instanceof HostTensor)) return value;
    const storage = copies.get(value.storage) ?? new Uint8Array(value.storage);
    copies.set(value.storage, storage);
    return new HostTensor(value.type, value, storage);
  });
}
