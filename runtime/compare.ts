/** Compares a kernel's output with the reference. */
import {
  countElements,
  type ElementName,
  elementFloatName,
  floatFormats,
  isIntegerElement,
  type Scalar,
  unflatten,
} from "../numerics/index.ts";
import type { HostTensor } from "./tensor.ts";

/** A float passes when |got - want| <= atol + rtol * |want|. */
export interface Tolerance {
  readonly rtol?: number;
  readonly atol?: number;
}

export interface Mismatch {
  readonly index: readonly number[];
  readonly got: Scalar;
  readonly want: Scalar;
}

export interface Comparison {
  readonly elements: number;
  readonly mismatches: number;
  readonly examples: readonly Mismatch[];
  readonly maxError: number;
  readonly tolerance: Required<Tolerance>;
}

const EXAMPLES = 5;
const MAX_SAMPLES = 1 << 16;
const F32_ERROR = { relative: 1e-5, noise: 1e-4 };
const F64_ERROR = 1e-12;

/**
 * `relative` and `least` let an output round the other way. `noise` lets sums take another order: it scales
 * with the size of the neighbours, since an element that is small by cancellation has the error of its terms.
 */
function defaultsOf(type: ElementName): { relative: number; least: number; noise: number } {
  if (isIntegerElement(type)) return { relative: 0, least: 0, noise: 0 };
  const name = elementFloatName(type);
  if (name === "f64") return { relative: F64_ERROR, least: 0, noise: F64_ERROR };
  const { fractionBits, minExponent } = floatFormats[name];
  const relative = name === "e8m0" ? 0 : Math.max(2 ** -fractionBits, F32_ERROR.relative);
  // Approximate instructions flush f32 subnormals to zero.
  return { relative, least: Math.max(2 ** (minExponent - fractionBits), 2 ** -126), noise: F32_ERROR.noise };
}

/** The upper quartile of the finite, non-zero magnitudes. Unlike a mean, a few huge values cannot inflate it. */
function typicalMagnitude(read: (index: number) => Scalar, first: number, count: number): number {
  const magnitudes: number[] = [];
  for (let i = 0; i < count; i += Math.floor(count / MAX_SAMPLES) | 1) {
    const magnitude = Math.abs(Number(read(first + i)));
    if (magnitude > 0 && magnitude < Infinity) magnitudes.push(magnitude);
  }
  return Float64Array.from(magnitudes).sort()[Math.floor(0.75 * (magnitudes.length - 1))] ?? 0;
}

function isIdentical(a: HostTensor, b: HostTensor): boolean {
  const layoutOf = ({ type, shape, strides, offset }: HostTensor): string =>
    [type, shape, strides, offset].join(";");
  return layoutOf(a) === layoutOf(b) && Buffer.compare(a.storage, b.storage) === 0;
}

/**
 * Integers must be equal, and so must infinities; NaN matches only NaN. `kernelNoise` widens the defaults
 * for a kernel that computes in less than f32.
 */
export function compareTensors(
  actual: HostTensor,
  expected: HostTensor,
  override: Tolerance = {},
  kernelNoise = 0,
): Comparison {
  if (`${actual.shape}` !== `${expected.shape}`) {
    throw new RangeError(
      `cannot compare ${actual.shape.join("x")} elements with ${expected.shape.join("x")}`,
    );
  }
  const [readActual, readExpected] = [actual.reader(), expected.reader()];
  const elements = countElements(expected.shape);
  const exact = isIntegerElement(expected.type);
  const defaults = defaultsOf(expected.type);
  const noise = Math.max(defaults.noise, kernelNoise);
  const atolOver = (first: number, count: number): number =>
    override.atol ?? defaults.least + noise * typicalMagnitude(readExpected, first, count);
  const rtol = exact ? 0 : (override.rtol ?? defaults.relative + kernelNoise);
  const atol = exact ? 0 : atolOver(0, elements);
  const width = expected.shape.at(-1) ?? 1;
  let row = { first: -1, atol };
  const examples: Mismatch[] = [];
  let mismatches = 0;
  let maxError = 0;
  for (let i = isIdentical(actual, expected) ? elements : 0; i < elements; i++) {
    const got = readActual(i);
    const want = readExpected(i);
    if (got === want || Object.is(got, want)) continue;
    const error = Math.abs(Number(got) - Number(want));
    maxError = Math.max(maxError, error);
    if (!exact && error < Infinity) {
      const excess = error - rtol * Math.abs(Number(want));
      if (excess <= atol) continue;
      // A row of larger values than the rest, such as the first of causal attention, has larger errors too.
      const first = i - (i % width);
      if (row.first !== first) row = { first, atol: atolOver(first, width) };
      if (excess <= row.atol) continue;
    }
    if (++mismatches <= EXAMPLES) examples.push({ index: unflatten(i, expected.shape), got, want });
  }
  return { elements, mismatches, examples, maxError, tolerance: { rtol, atol } };
}

export function formatComparison(name: string, comparison: Comparison): string {
  const { elements, mismatches, examples, maxError, tolerance } = comparison;
  const short = (value: number): number => Number(value.toPrecision(3));
  const figures = `max error ${short(maxError)}, rtol ${short(tolerance.rtol)}, atol ${short(tolerance.atol)}`;
  if (mismatches === 0) return `${name}: all ${elements} elements match (${figures})`;
  return [
    `${name}: mismatch in ${mismatches} of ${elements} elements (${figures})`,
    ...examples.map(({ index, got, want }) => `  ${name}[${index.join(", ")}] is ${got}, expected ${want}`),
  ].join("\n");
}
