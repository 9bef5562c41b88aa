/** Comparisons and selections. */
import { B32, type Decoder, type InstructionTable } from "../program/decoder.ts";
import type { PredicateRef, Run } from "../program/program.ts";
import type { ScalarType } from "../ptx/syntax.ts";
import { elementFormat, flushing, halfReader, identity } from "./float-modes.ts";
import { inputSlot, integerCodec, type LaneFunction, laneLoop, lanewise } from "./lanewise.ts";
import { compare64, wide } from "./wide.ts";

const SCALARS = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64";
const COMPARABLE = `${SCALARS} f16 f16x2 bf16 bf16x2`;

type Relation = (a: number, b: number) => boolean;

const RELATIONS: Readonly<Record<string, Relation>> = {
  eq: (a, b) => a === b,
  ne: (a, b) => a < b || a > b,
  lt: (a, b) => a < b,
  le: (a, b) => a <= b,
  gt: (a, b) => a > b,
  ge: (a, b) => a >= b,
  lo: (a, b) => a < b,
  ls: (a, b) => a <= b,
  hi: (a, b) => a > b,
  hs: (a, b) => a >= b,
  equ: (a, b) => !(a < b || a > b),
  neu: (a, b) => a !== b,
  ltu: (a, b) => !(a >= b),
  leu: (a, b) => !(a > b),
  gtu: (a, b) => !(a <= b),
  geu: (a, b) => !(a < b),
  num: (a, b) => !Number.isNaN(a) && !Number.isNaN(b),
  nan: (a, b) => Number.isNaN(a) || Number.isNaN(b),
};

type Combine = (a: number, b: number) => number;
const COMBINATIONS: Readonly<Record<string, Combine>> = {
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
};
const ALONE: Combine = (a) => a;

/** The comparison of operands 1 and 2, or of their upper halves, into a predicate. */
function comparison(
  decoder: Decoder,
  type: ScalarType,
  relation: Relation,
  flushes: boolean,
  target: PredicateRef,
  upper: boolean,
): Run {
  let codec = integerCodec(type);
  let compute: LaneFunction = relation;
  if (type.kind === "float") {
    const format = elementFormat(type);
    const flush = flushes ? flushing(format.minExponent) : identity;
    const read = format.width === 16 ? halfReader(format) : identity;
    const value = upper
      ? (word: number): number => flush(read(word >> 16))
      : (word: number): number => flush(read(word));
    codec = type.name === "f64" ? "d" : type.name === "f32" ? "f" : codec;
    compute = (a: number, b: number): boolean => relation(value(a), value(b));
  } else if (type.bits === 64) {
    const signed = type.kind === "signed";
    codec = "l";
    compute = (aLow: number, aHigh: number, bLow: number, bHigh: number): boolean =>
      relation(compare64(aLow, aHigh, bLow, bHigh, signed), 0);
  }
  return laneLoop(
    decoder,
    `p=${codec}${codec}`,
    compute,
    [target, inputSlot(decoder, codec, 1), inputSlot(decoder, codec, 2)],
    `${upper}`,
  );
}

/** Sets `first` by the comparison, and `second` by its complement or, for a packed type, by the upper halves. */
function compareInto(
  decoder: Decoder,
  type: ScalarType,
  first: PredicateRef,
  second: PredicateRef | null,
): Run {
  const relation = decoder.choose(RELATIONS);
  const combine = decoder.choose(COMBINATIONS, ALONE);
  const flushes = type.kind === "float" && decoder.flag("ftz");
  if (combine === ALONE && second === null) return comparison(decoder, type, relation, flushes, first, false);
  const scratch = decoder.predicateResult(undefined);
  const lower = comparison(decoder, type, relation, flushes, scratch, false);
  const upper = type.name.endsWith("x2") ? comparison(decoder, type, relation, flushes, scratch, true) : null;
  const extra = combine === ALONE ? scratch : decoder.predicate(3);
  return (warp, mask) => {
    const other = warp.predicate(extra);
    lower(warp, mask);
    const holds = warp.predicate(scratch);
    upper?.(warp, mask);
    const secondHolds = upper ? warp.predicate(scratch) : ~holds;
    warp.setPredicate(first, mask, combine(holds, other));
    if (second !== null) warp.setPredicate(second, mask, combine(secondHolds, other));
  };
}

function selecting(
  decoder: Decoder,
  { bits }: ScalarType,
  condition: string,
  holds: (value: number) => boolean,
): Run {
  if (bits < 64) {
    const codec = bits === 32 ? "i" : "h";
    return lanewise(decoder, `${codec}=${codec}${codec}${condition}`, (a: number, b: number, c: number) =>
      holds(c) ? a : b,
    );
  }
  return lanewise(
    decoder,
    `l=ll${condition}`,
    (aLow: number, aHigh: number, bLow: number, bHigh: number, c: number) =>
      holds(c) ? wide(aLow, aHigh) : wide(bLow, bHigh),
  );
}

/** What `set` writes for true, in one element. */
const TRUE_VALUES: Readonly<Record<string, number>> = {
  f32: 0x3f800000,
  f16: 0x3c00,
  f16x2: 0x3c00,
  bf16: 0x3f80,
  bf16x2: 0x3f80,
};

export const COMPARE_INSTRUCTIONS: InstructionTable = {
  setp(decoder) {
    const [first, second] = decoder.pair(0);
    return compareInto(
      decoder,
      decoder.type(COMPARABLE),
      decoder.predicateResult(first),
      second ? decoder.predicateResult(second) : null,
    );
  },
  set(decoder) {
    const to = decoder.type("u16 s16 u32 s32 f32 f16 f16x2 bf16 bf16x2");
    const from = decoder.type(COMPARABLE);
    const { storage } = decoder.context;
    const [lower, upper] = [2 * storage.predicates++, 2 * storage.predicates++];
    const packed = from.name.endsWith("x2");
    const compare = compareInto(decoder, from, lower, packed ? upper : null);
    const yes = TRUE_VALUES[to.name] ?? (packed ? 0xffff : -1);
    const compute = (low: number, high: number): number => (low ? yes : 0) | (packed && high ? yes << 16 : 0);
    const write = laneLoop(decoder, "i=pp", compute, [
      decoder.result(0, to.bits < 32 ? to : B32),
      lower,
      upper,
    ]);
    return (warp, mask) => {
      compare(warp, mask);
      write(warp, mask);
    };
  },
  selp: (decoder) => selecting(decoder, decoder.type(SCALARS), "p", (value) => value !== 0),
  slct(decoder) {
    const flush = decoder.flag("ftz") ? flushing(-126) : identity;
    const type = decoder.type(SCALARS);
    return selecting(
      decoder,
      type,
      decoder.type("s32 f32").name === "f32" ? "f" : "i",
      (value) => flush(value) >= 0,
    );
  },
};
