/** Checks the values of a call against what the launch plan declares. */
import {
  type Argument,
  exclusivePairs,
  type HostFunction,
  type ScalarArgument,
  type TensorArgument,
} from "../backends/plan/format.ts";
import {
  countElements,
  type ElementName,
  elementBits,
  elementBytes,
  elementCodec,
  isIntegerElement,
  rowMajorStrides,
  type Scalar,
} from "../numerics/index.ts";
import { limits } from "../targets/index.ts";
import { LaunchError } from "./errors.ts";

/** Where a tensor's elements lie in a device's memory. Strides count elements. */
export interface TensorView {
  readonly type: ElementName;
  readonly shape: readonly number[];
  readonly strides: readonly number[];
  readonly address: bigint;
}

export type ArgumentValue = TensorView | Scalar | boolean;

export function refuse(argument: { readonly name: string }, problem: string): never {
  throw new LaunchError(`argument '${argument.name}' ${problem}`);
}

export function formatShape(shape: readonly (number | null)[]): string {
  return shape.length === 0 ? "()" : shape.map((extent) => extent ?? "?").join("x");
}

/** From the first element's start to the last one's end. */
export function spanBytes({ type, shape, strides }: Omit<TensorView, "address">): number {
  if (shape.includes(0)) return 0;
  return shape.reduce((span, extent, axis) => span + (extent - 1) * strides[axis], 1) * elementBytes(type);
}

function checkScalar(argument: ScalarArgument, value: ArgumentValue): Scalar {
  const { type } = argument;
  if (!["number", "bigint", "boolean"].includes(typeof value) || typeof value === "object") {
    refuse(argument, `must be a number of type ${type}`);
  }
  if (!isIntegerElement(type)) return elementCodec(type).fit(Number(value));
  if (typeof value === "number" && !Number.isInteger(value)) {
    refuse(argument, `must be an integer (${type}), but is ${value}`);
  }
  // Integers are signless: either reading of the bits may be given.
  const integer = BigInt(value);
  const bits = BigInt(elementBits(type));
  if (integer < -(1n << (bits - 1n)) || integer >= 1n << bits) {
    refuse(argument, `is ${integer}, which does not fit in ${type}`);
  }
  return elementCodec(type).fit(integer);
}

/** The strides that kernels see. That of an axis with one element is arbitrary, so it is replaced. */
function checkStrides(argument: TensorArgument, { shape, strides }: TensorView): number[] {
  const wanted = argument.strides ?? rowMajorStrides(shape);
  const empty = shape.includes(0);
  return wanted.map((want, axis) => {
    if (empty || shape[axis] === 1) return want ?? 0;
    const stride = strides[axis];
    if (want !== null && stride !== want) {
      const reason = argument.strides ? "" : " (row-major)";
      refuse(argument, `must have stride ${want} on axis ${axis}${reason}, but has ${stride}`);
    }
    if (stride < 0) refuse(argument, `has the negative stride ${stride} on axis ${axis}`);
    if (stride === 0 && argument.written) {
      refuse(argument, `is written, so it may not repeat elements (stride 0 on axis ${axis})`);
    }
    return stride;
  });
}

export function checkAlignment(argument: { name: string; align: number }, view: TensorView): void {
  if (view.shape.includes(0)) return;
  const { align } = argument;
  const excess = view.address % BigInt(align);
  if (excess !== 0n) {
    refuse(
      argument,
      `must be aligned to ${align} bytes, but its address is ${excess} past a multiple of that`,
    );
  }
  for (const [axis, stride] of view.strides.slice(0, -1).entries()) {
    const bytes = stride * elementBytes(view.type);
    if (bytes % align !== 0) {
      refuse(argument, `must be aligned to ${align} bytes, but its stride on axis ${axis} is ${bytes} bytes`);
    }
  }
}

export function checkExtents(argument: { readonly name: string }, shape: readonly number[]): void {
  const axis = shape.findIndex((extent) => extent < 0 || extent > limits.maxDimension);
  if (axis >= 0) {
    refuse(argument, `has extent ${shape[axis]} on axis ${axis}, outside 0 to ${limits.maxDimension}`);
  }
}

function checkTensor(argument: TensorArgument, value: ArgumentValue): TensorView {
  if (typeof value !== "object" || value === null) refuse(argument, `must be a tensor, but is ${value}`);
  const { type, shape, address } = value;
  if (type !== argument.type) refuse(argument, `must have element type ${argument.type}, but has ${type}`);
  const mismatch = argument.shape.some((extent, axis) => extent !== null && extent !== shape[axis]);
  if (shape.length !== argument.shape.length || mismatch) {
    refuse(argument, `must have shape ${formatShape(argument.shape)}, but has ${formatShape(shape)}`);
  }
  checkExtents(argument, shape);
  const view = { type, shape, address, strides: checkStrides(argument, value) };
  checkAlignment(argument, view);
  return view;
}

/** Views with gaps may interleave without sharing an element, so only certain overlaps count. */
function overlap(a: TensorView, b: TensorView): boolean {
  const [spanA, spanB] = [spanBytes(a), spanBytes(b)];
  if (spanA === 0 || spanB === 0) return false;
  const startsInside = (inner: TensorView, outer: TensorView, span: number): boolean =>
    inner.address >= outer.address &&
    inner.address < outer.address + BigInt(span) &&
    span === countElements(outer.shape) * elementBytes(outer.type);
  return a.address === b.address || startsInside(a, b, spanB) || startsInside(b, a, spanA);
}

export function checkArgumentCount(name: string, declared: readonly Argument[], count: number): void {
  if (count === declared.length) return;
  const names = declared.map((argument) => argument.name).join(", ");
  throw new LaunchError(`'${name}' takes ${declared.length} arguments (${names}), but got ${count}`);
}

/** The values as the function's steps see them. Throws a LaunchError that names a wrong argument. */
export function checkArguments(
  signature: Omit<HostFunction, "steps">,
  values: readonly ArgumentValue[],
): (TensorView | Scalar)[] {
  const declared = signature.arguments;
  checkArgumentCount(signature.name, declared, values.length);
  const checked = declared.map((argument, i) =>
    argument.kind === "tensor" ? checkTensor(argument, values[i]) : checkScalar(argument, values[i]),
  );
  for (const [written, other] of exclusivePairs(declared)) {
    const [a, b] = [checked[written], checked[other]];
    if (typeof a === "object" && typeof b === "object" && overlap(a, b)) {
      refuse(declared[written], `is written, so it may not overlap argument '${declared[other].name}'`);
    }
  }
  return checked;
}
