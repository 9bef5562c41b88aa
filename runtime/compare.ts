/** Compares a kernel's output with the reference. */
import { countElements, type ElementName, isIntegerElement, type Scalar } from "../numerics/index.ts";
import type { HostTensor } from "./tensor.ts";

/** An element passes when |got - want| <= atol + rtol * |want|. */
export interface Tolerance {
  readonly rtol?: number;
  readonly atol?: number;
}

/**
 * `relative` allows for an output that rounds the other way. `spread` allows for sums in another order, and
 * for intermediate values that round the other way: it scales with the typical size of the outputs, since
 * an element that is small by cancellation carries the error of its larger terms.
 */
const defaults: Partial<Record<ElementName, { relative: number; spread: number }>> = {
  f64: { relative: 1e-12, spread: 1e-12 },
  f32: { relative: 1e-5, spread: 1e-4 },
  f16: { relative: 2 ** -9, spread: 2 ** -9 },
  bf16: { relative: 2 ** -6, spread: 2 ** -6 },
  f8E4M3FN: { relative: 2 ** -3, spread: 2 ** -6 },
  f8E5M2: { relative: 2 ** -2, spread: 2 ** -6 },
};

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

/** The upper quartile of the finite, non-zero magnitudes. Unlike a mean, a few huge values cannot inflate it. */
function typicalMagnitude(read: (index: number) => Scalar, count: number): number {
  const magnitudes: number[] = [];
  const step = Math.floor(count / MAX_SAMPLES) | 1;
  for (let i = 0; i < count; i += step) {
    const magnitude = Math.abs(Number(read(i)));
    if (magnitude > 0 && magnitude < Infinity) magnitudes.push(magnitude);
  }
  return Float64Array.from(magnitudes).sort()[Math.floor(0.75 * (magnitudes.length - 1))] ?? 0;
}

function unflatten(flat: number, shape: readonly number[]): number[] {
  return shape.map((extent, axis) => Math.floor(flat / countElements(shape.slice(axis + 1))) % extent);
}

/**
 * Integers must be equal, and so must infinities; NaN matches only NaN. The default tolerance is that of
 * the tensor's type, widened by `leastSpread` for kernels that compute in less precision than they store.
 */
export function compareTensors(
  actual: HostTensor,
  expected: HostTensor,
  override: Tolerance = {},
  leastSpread = 0,
): Comparison {
  const [readActual, readExpected] = [actual.reader(), expected.reader()];
  const elements = countElements(expected.shape);
  const exact = isIntegerElement(expected.type);
  const { relative, spread } = defaults[expected.type] ?? { relative: 0, spread: 0 };
  const rtol = exact ? 0 : (override.rtol ?? Math.max(relative, leastSpread));
  const atol = exact
    ? 0
    : (override.atol ?? Math.max(spread, leastSpread) * typicalMagnitude(readExpected, elements));
  const examples: Mismatch[] = [];
  let mismatches = 0;
  let maxError = 0;
  for (let i = 0; i < elements; i++) {
    const got = readActual(i);
    const want = readExpected(i);
    if (got === want || Object.is(got, want)) continue;
    const error = Math.abs(Number(got) - Number(want));
    maxError = Math.max(maxError, error);
    if (!exact && error < Infinity && error <= atol + rtol * Math.abs(Number(want))) continue;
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
    `${name}: ${mismatches} of ${elements} elements differ from the interpreter's (${figures})`,
    ...examples.map(({ index, got, want }) => `  ${name}[${index.join(", ")}] is ${got}, expected ${want}`),
  ].join("\n");
}
