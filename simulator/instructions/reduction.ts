/** The operations that atomics and bulk reductions apply to memory. */
import { f32 } from "../../numerics/index.ts";
import type { Region } from "../machine/region.ts";
import type { ScalarType } from "../ptx/syntax.ts";
import { elementFormat, flushing, halfReader } from "./float-modes.ts";
import { doubleOf, HIGH, wordsOfDouble } from "./lanewise.ts";
import { add64, compare64, wide } from "./wide.ts";

export const REDUCTIONS = ["add", "min", "max", "inc", "dec", "and", "or", "xor"] as const;
export type ReductionName = (typeof REDUCTIONS)[number] | "exch";

/** Combines a value with the element at `offset`. `high` matters for 64-bit types. */
export type Reducer = (region: Region, offset: number, low: number, high: number) => void;

type Word = (old: number, value: number) => number;
type Pair = (oldLow: number, oldHigh: number, low: number, high: number) => number;

const BITWISE: Partial<Record<ReductionName, Word>> = {
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  exch: (_, b) => b,
};

const ON_FLOATS: Partial<Record<ReductionName, Word>> = {
  add: (a, b) => a + b,
  min: (a, b) => (Number.isNaN(a) ? b : Number.isNaN(b) ? a : Math.min(a, b)),
  max: (a, b) => (Number.isNaN(a) ? b : Number.isNaN(b) ? a : Math.max(a, b)),
};

function onWords(name: ReductionName, signed: boolean): Word {
  const value = (word: number): number => (signed ? word : word >>> 0);
  const arithmetic: Partial<Record<ReductionName, Word>> = {
    min: (a, b) => Math.min(value(a), value(b)),
    max: (a, b) => Math.max(value(a), value(b)),
    inc: (a, b) => (a >>> 0 >= b >>> 0 ? 0 : a + 1),
    dec: (a, b) => (a === 0 || a >>> 0 > b >>> 0 ? b : a - 1),
  };
  return BITWISE[name] ?? arithmetic[name] ?? ((a, b) => a + b);
}

function onPairs(name: ReductionName, { kind }: ScalarType): Pair | undefined {
  const bitwise = BITWISE[name];
  if (bitwise) return (aLow, aHigh, bLow, bHigh) => wide(bitwise(aLow, bLow), bitwise(aHigh, bHigh));
  if (name === "add")
    return kind === "float"
      ? (aLow, aHigh, bLow, bHigh) => wordsOfDouble(doubleOf(aLow, aHigh) + doubleOf(bLow, bHigh))
      : add64;
  if (kind === "float" || (name !== "min" && name !== "max")) return undefined;
  return (aLow, aHigh, bLow, bHigh) =>
    compare64(aLow, aHigh, bLow, bHigh, kind === "signed") > 0 === (name === "max")
      ? wide(aLow, aHigh)
      : wide(bLow, bHigh);
}

function onFloats(name: ReductionName, type: ScalarType): Reducer | undefined {
  const combine = ON_FLOATS[name];
  if (!combine) return undefined;
  const format = elementFormat(type);
  if (format === f32) {
    const flush = flushing(-126);
    return ({ words, block }, offset, value) => {
      const [a, b] = [f32.decode(words[offset >>> 2]), f32.decode(value)];
      // Global memory flushes f32 subnormals; shared memory keeps them.
      words[offset >>> 2] = f32.encode(
        block ? combine(a, b) : flush(Math.fround(combine(flush(a), flush(b)))),
      );
    };
  }
  const read = halfReader(format);
  return ({ halves }, offset, value) => {
    for (let half = 0, at = offset >>> 1; half < type.bits / 16; half++, at++)
      halves[at] = format.encode(combine(read(halves[at]), read(value >> (16 * half))));
  };
}

/** Undefined if the type does not have the operation. */
export function reducerFor(name: ReductionName, type: ScalarType): Reducer | undefined {
  if (type.bits === 64) {
    const combine = onPairs(name, type);
    return (
      combine &&
      (({ words }, offset, low, high) => {
        const at = offset >>> 2;
        words[at] = combine(words[at], words[at + 1], low, high);
        words[at + 1] = HIGH[0];
      })
    );
  }
  if (type.kind === "float") return onFloats(name, type);
  if (type.bits !== 32) return undefined;
  const combine = onWords(name, type.kind === "signed");
  return ({ words }, offset, value) => {
    words[offset >>> 2] = combine(words[offset >>> 2], value);
  };
}

/** Combines `bytes` bytes of elements of `elementBytes` each into `target`. */
export function reduceRange(
  reducer: Reducer,
  elementBytes: number,
  target: Region,
  to: number,
  source: Region,
  from: number,
  bytes: number,
): void {
  for (let at = 0; at < bytes; at += elementBytes) {
    const word = (from + at) >>> 2;
    reducer(
      target,
      to + at,
      elementBytes === 2 ? source.halves[(from + at) >>> 1] : source.words[word],
      elementBytes === 8 ? source.words[word + 1] : 0,
    );
  }
}
