/** `cvt`. */
import {
  addToOdd,
  bf16,
  e2m1,
  e2m3,
  e3m2,
  e4m3,
  e5m2,
  e8m0,
  type FloatFormat,
  f16,
  f32,
  fmaF64,
  type Rounding,
  tf32,
} from "../../numerics/index.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import type { Run } from "../program/program.ts";
import { type ScalarType, scalarType } from "../ptx/syntax.ts";
import { convertStochastically } from "./convert-stochastic.ts";
import { flushing, halfReader, identity, ROUNDINGS, takeClamp, type Unary } from "./float-modes.ts";
import { clamp, inSequence, integerCodec, type LaneFunction, lanewise } from "./lanewise.ts";
import { extendResult } from "./move.ts";
import { wide } from "./wide.ts";

const FORMATS: Readonly<Record<string, FloatFormat>> = {
  f16,
  bf16,
  f32,
  tf32,
  e4m3,
  e5m2,
  e2m3,
  e3m2,
  e2m1,
  ue8m0: e8m0,
};

const TO_INTEGER: Readonly<Record<string, Unary>> = {
  rni: (value) => (Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) : Math.round(value)),
  rzi: Math.trunc,
  rmi: Math.floor,
  rpi: Math.ceil,
};

function isPacked({ name }: ScalarType): boolean {
  return name.endsWith("x2");
}

function formatOf(type: ScalarType): FloatFormat {
  return FORMATS[type.name.replace(/x2$/, "")];
}

function rawCodec({ bits }: ScalarType): string {
  return bits === 8 ? "b" : bits === 16 ? "h" : bits === 32 ? "i" : "l";
}

function rangeOf({ bits, kind }: ScalarType): [number, number] {
  return kind === "signed" ? [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1] : [0, 2 ** bits - 1];
}

function clamp64(value: bigint, { bits, kind }: ScalarType): bigint {
  const maximum = 2n ** BigInt(kind === "signed" ? bits - 1 : bits) - 1n;
  const minimum = kind === "signed" ? -maximum - 1n : 0n;
  return value < minimum ? minimum : value > maximum ? maximum : value;
}

/** The value of the low bits of a word, for a type of at most 32. */
function extending({ bits, kind }: ScalarType): Unary {
  const shift = 32 - Math.min(bits, 32);
  return kind === "signed" ? (word) => (word << shift) >> shift : (word) => (word << shift) >>> shift;
}

function integerToInteger(decoder: Decoder, to: ScalarType, from: ScalarType): Run {
  const read = extending(from);
  const narrow = extending(to);
  const signature = `${rawCodec(to)}=${rawCodec(from)}`;
  if (decoder.flag("sat")) {
    if (from.bits === 64) {
      const codec = integerCodec(from);
      if (to.bits === 64) return lanewise(decoder, `S=${codec}`, (value: bigint) => clamp64(value, to));
      return lanewise(decoder, `${rawCodec(to)}=${codec}`, (value: bigint) => Number(clamp64(value, to)));
    }
    const [minimum, maximum] = rangeOf(to);
    return lanewise(decoder, signature, (word: number) => {
      const value = clamp(read(word), minimum, maximum);
      return wide(value, value < 0 ? -1 : 0);
    });
  }
  if (to.bits < 64) return lanewise(decoder, signature, (word: number) => narrow(read(word)));
  return lanewise(
    decoder,
    signature,
    from.bits === 64 ? wide : (word: number) => wide(read(word), read(word) < 0 ? -1 : 0),
  );
}

/** A scalar float source: its codec, and the function from what that gives to the value. */
function floatSource(from: ScalarType, flushes: boolean): [string, Unary] {
  if (from.bits === 16) return ["h", halfReader(formatOf(from))];
  return from.bits === 64 ? ["d", identity] : ["f", flushes ? flushing(-126) : identity];
}

function floatToInteger(decoder: Decoder, to: ScalarType, from: ScalarType): Run {
  const round = decoder.choose(TO_INTEGER);
  decoder.flag("sat");
  const [codec, read] = floatSource(from, decoder.flag("ftz"));
  if (to.bits === 64) {
    return lanewise(decoder, `S=${codec}`, (input: number) => {
      const value = round(read(input));
      return Number.isNaN(value) ? 1n << 63n : clamp64(BigInt(clamp(value, -(2 ** 65), 2 ** 65)), to);
    });
  }
  const [minimum, maximum] = rangeOf(to);
  const forNan = from.bits === 64 ? extending(to)(1 << (to.bits - 1)) : 0;
  return lanewise(decoder, `${rawCodec(to)}=${codec}`, (input: number) => {
    const value = read(input);
    return Number.isNaN(value) ? forNan : clamp(round(value), minimum, maximum);
  });
}

function toFloat(decoder: Decoder, to: ScalarType, from: ScalarType): Run {
  const rounding = decoder.choose<Rounding>({ ...ROUNDINGS, rna: "away" }, "nearest");
  const integral = decoder.choose(TO_INTEGER, identity);
  const flushes = decoder.flag("ftz");
  const finite = decoder.flag("satfinite");
  const limit = takeClamp(decoder);
  const format = formatOf(to);
  const flush =
    flushes && to.name === "f32"
      ? (bits: number): number => (bits & 0x7f800000 ? bits : bits & (1 << 31))
      : identity;
  const finish: Unary =
    to.bits === 64
      ? (value) => limit(integral(value))
      : (value) => flush(format.encode(limit(integral(value)), rounding, finite));
  const result = to.bits === 64 ? "d" : rawCodec(to);
  const convert = (inputs: string, compute: LaneFunction): Run =>
    lanewise(decoder, `${result}=${inputs}`, compute);
  const half = to.bits / 2;
  if (isPacked(from)) {
    if (!isPacked(to)) decoder.unsupported("this pair of types");
    const { decode } = formatOf(from);
    const shift = from.bits / 2;
    return convert(
      rawCodec(from),
      (word: number) => (finish(decode(word >>> shift)) << half) | finish(decode(word & ~(-1 << shift))),
    );
  }
  if (isPacked(to)) {
    if (from.name !== "f32") decoder.unsupported("this pair of types");
    return convert("ff", (upper: number, lower: number) => (finish(upper) << half) | finish(lower));
  }
  if (from.kind === "float") {
    const [codec, read] = floatSource(from, flushes);
    return convert(codec, (input: number) => finish(read(input)));
  }
  if (from.bits < 64) {
    const read = extending(from);
    return convert(rawCodec(from), (word: number) => finish(read(word)));
  }
  return convert("l", (low: number, high: number) => {
    const upper = from.kind === "signed" ? high : high >>> 0;
    if (to.bits < 64 || rounding === "nearest")
      return finish(to.bits < 64 ? addToOdd(upper * 2 ** 32, low >>> 0) : upper * 2 ** 32 + (low >>> 0));
    return finish(fmaF64(upper, 2 ** 32, low >>> 0, rounding));
  });
}

/** `cvt.pack.sat`: two clamped integers in the low bits, and the rest from a third operand. */
function packIntegers(decoder: Decoder): Run {
  decoder.need("sat");
  const [, sign, width] = decoder.match(/^([us])(2|4|8|16)$/) ?? decoder.unsupported("this packed type");
  const bits = Number(width);
  decoder.type("s32");
  if (bits < 16) decoder.type("b32");
  const [minimum, maximum] = rangeOf({ ...scalarType(`${sign}32`), bits });
  const field: Unary = (value) => clamp(value, minimum, maximum) & ~(-1 << bits);
  return lanewise(
    decoder,
    bits < 16 ? "i=iii" : "i=ii",
    (a: number, b: number, rest: number = 0) => (rest << (2 * bits)) | (field(a) << bits) | field(b),
  );
}

const INTEGER_TYPES = "u8 u16 u32 u64 s8 s16 s32 s64";
const FLOAT_TYPES = "f16 bf16 f32 f64 f16x2 bf16x2 e4m3x2 e5m2x2 e2m3x2 e3m2x2 e2m1x2 ue8m0x2";

export const CONVERT_INSTRUCTIONS: InstructionTable = {
  "cvt.pack": packIntegers,
  cvt(decoder) {
    if (decoder.flag("rs")) return convertStochastically(decoder);
    const to = decoder.type(`${INTEGER_TYPES} ${FLOAT_TYPES} tf32`);
    const from = decoder.type(`${INTEGER_TYPES} ${FLOAT_TYPES}`);
    if (to.kind === "float") return toFloat(decoder, to, from);
    if (isPacked(from)) decoder.unsupported("this pair of types");
    const run =
      from.kind === "float" ? floatToInteger(decoder, to, from) : integerToInteger(decoder, to, from);
    return inSequence(run, ...extendResult(decoder, decoder.operand(0), to));
  },
};
