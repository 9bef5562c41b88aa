/** How a library kernel declares its parameters. */
import * as t from "../frontend/index.ts";
import { didYouMean, UsageError } from "../ir/index.ts";
import { isPowerOfTwo } from "../numerics/integers.ts";

export type Setting = string | number | boolean;

export interface Parameter<T extends Setting = Setting> {
  readonly default: T;
  readonly summary: string;
  /** What a value must be, for messages. */
  readonly expects: string;
  accepts(value: unknown): boolean;
}

export function count(value: number, summary: string, least = 1): Parameter<number> {
  const accepts = (given: unknown): boolean => Number.isSafeInteger(given) && Number(given) >= least;
  return { default: value, summary, expects: `an integer of at least ${least}`, accepts };
}

export function flag(value: boolean, summary: string): Parameter<boolean> {
  return {
    default: value,
    summary,
    expects: "true or false",
    accepts: (given) => typeof given === "boolean",
  };
}

/** The first choice is the default. */
export function oneOf<const K extends string>(choices: readonly K[], summary: string): Parameter<K> {
  const accepts = (given: unknown): boolean => choices.some((choice) => choice === given);
  return { default: choices[0], summary, expects: `one of ${choices.join(", ")}`, accepts };
}

export const elementTypes = {
  bf16: t.bf16,
  f16: t.f16,
  f32: t.f32,
  f8E4M3FN: t.f8E4M3FN,
  f8E5M2: t.f8E5M2,
  i8: t.i8,
  i32: t.i32,
} as const;

export const halfType = oneOf(["bf16", "f16"], "the element type");
export const floatType = oneOf(["bf16", "f16", "f32"], "the element type");
export const stages = count(0, "the depth of the pipeline; 0 lets the compiler choose", 0);
export const warps = (value: number): Parameter<number> => count(value, "warps in a block");

export type ParameterTable = Readonly<Record<string, Parameter>>;
export type ValuesOf<P extends ParameterTable> = { readonly [K in keyof P]: P[K]["default"] };

/** Call it with any of its parameters to build the kernel. */
export interface LibraryKernel<P extends ParameterTable = ParameterTable> {
  (parameters?: Partial<ValuesOf<P>>): t.Kernel;
  readonly summary: string;
  readonly parameters: P;
}

/** The given values, checked, and the defaults of the rest. */
export function valuesOf<P extends ParameterTable>(
  name: string,
  parameters: P,
  given: Readonly<Record<string, unknown>>,
): ValuesOf<P> {
  const values: Record<string, unknown> = Object.fromEntries(
    Object.entries(parameters).map(([key, parameter]) => [key, parameter.default]),
  );
  for (const [key, value] of Object.entries(given)) {
    if (!Object.hasOwn(parameters, key)) {
      const known = Object.keys(parameters);
      throw new UsageError(
        `${name} has no parameter '${key}'${didYouMean(key, known) || `; it has ${known.join(", ")}`}`,
      );
    }
    if (value === undefined) continue;
    if (!parameters[key].accepts(value)) {
      throw new UsageError(
        `parameter '${key}' of ${name} must be ${parameters[key].expects}, but is ${value}`,
      );
    }
    values[key] = value;
  }
  return values as ValuesOf<P>;
}

export function defineKernel<P extends ParameterTable>(spec: {
  readonly name: string;
  readonly summary: string;
  readonly parameters: P;
  /** Says what is wrong with a combination of values, if anything. */
  check?(values: ValuesOf<P>): string | undefined;
  build(values: ValuesOf<P>, name: string): t.Kernel;
}): LibraryKernel<P> {
  const { name, summary, parameters } = spec;
  function build(given: Partial<ValuesOf<P>> = {}): t.Kernel {
    const values = valuesOf(name, parameters, given);
    const problem = spec.check?.(values);
    if (problem !== undefined) throw new UsageError(`${name}: ${problem}`);
    return spec.build(values, name);
  }
  return Object.assign(build, { summary, parameters });
}

export const align: Parameter<number> = {
  ...count(
    16,
    "rows start at multiples of this many bytes; less than 16 allows any shape, but rules out TMA",
  ),
  expects: "a power of two",
  accepts: (given) => typeof given === "number" && isPowerOfTwo(given),
};

/** A tensor whose rows start at multiples of `bytes`. With 16, it can be moved by TMA or in whole vectors. */
export function aligned(
  shape: readonly t.Extent[],
  element: t.Type & { readonly width: number },
  bytes = 16,
): t.GlobalTensor {
  return t.memref(shape, element, { align: Math.max(bytes, element.width / 8) });
}

export const MATRIX: readonly t.Extent[] = ["?", "?"];
