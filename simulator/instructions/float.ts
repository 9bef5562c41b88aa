/** Float arithmetic. Everything is exactly rounded, the approximate instructions too. */
import { addToOdd, divideF64, f32, fmaF64, type Rounding } from "../../numerics/index.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { type Run, SLOT } from "../program/program.ts";
import type { ScalarType } from "../ptx/syntax.ts";
import { elementFormat, flushing, halfReader, identity, takeClamp, takeRounding } from "./float-modes.ts";
import { doubleOf, HIGH, inSequence, laneLoop, lanewise, wordsOfDouble } from "./lanewise.ts";
import { add64, wide } from "./wide.ts";

const SINGLE_OR_HALF = "f32 f16 f16x2 bf16 bf16x2";
const FLOATS = `${SINGLE_OR_HALF} f64`;

/** For f32 and narrower, gives a double that rounds as the exact result would. */
type Operation = (a: number, b: number, c: number) => number;

function applyToHalves(
  decoder: Decoder,
  type: ScalarType,
  inputs: number,
  compute: Operation,
  rounding: Rounding,
): Run {
  const format = elementFormat(type);
  const read = halfReader(format);
  const one: Operation = (a, b, c) => format.encode(compute(read(a), read(b), read(c)), rounding);
  if (type.bits === 16) return lanewise(decoder, `h=${"h".repeat(inputs)}`, one);
  return lanewise(
    decoder,
    `i=${"i".repeat(inputs)}`,
    (a: number, b: number, c: number) => (one(a >> 16, b >> 16, c >> 16) << 16) | one(a, b, c),
  );
}

/** `add.f32.f16` and its like: every input but the last is a half. */
function applyToMixed(decoder: Decoder, inputs: number, compute: Operation): Run {
  const read = halfReader(elementFormat(decoder.type("f16 bf16")));
  if (inputs === 2) return lanewise(decoder, "f=hf", (a: number, b: number) => compute(read(a), b, 0));
  return lanewise(decoder, "f=hhf", (a: number, b: number, c: number) => compute(read(a), read(b), c));
}

/** Applies an operation under the instruction's `.ftz`, `.sat` and `.relu`, to each element of `type`. */
function apply(
  decoder: Decoder,
  type: ScalarType,
  inputs: number,
  operation: Operation,
  rounding: Rounding = "nearest",
): Run {
  const isDouble = type.name === "f64";
  const format = elementFormat(type);
  const flush = decoder.flag("ftz") ? flushing(isDouble ? -1022 : format.minExponent) : identity;
  const limit = takeClamp(decoder);
  const directed = rounding !== "nearest" && !isDouble;
  let round = directed
    ? (value: number): number => format.decode(format.encode(value, rounding))
    : format.round;
  if (isDouble) round = identity;
  const isPlain = flush === identity && limit === identity && !directed;
  const compute: Operation = isPlain
    ? operation
    : (a, b, c) => limit(flush(round(operation(flush(a), flush(b), flush(c)))));
  if (isDouble) return lanewise(decoder, `d=${"d".repeat(inputs)}`, compute);
  if (format !== f32) return applyToHalves(decoder, type, inputs, compute, rounding);
  const signature = `f=${"f".repeat(inputs)}`;
  if (type.bits === 32 && inputs > 1 && decoder.peekType()) return applyToMixed(decoder, inputs, compute);
  if (type.bits === 32) return lanewise(decoder, signature, compute);
  const slots = [
    decoder.result(0, type),
    ...Array.from({ length: inputs }, (_, index) => decoder.source(index + 1, type)),
  ];
  return inSequence(
    ...[0, SLOT].map((offset) =>
      laneLoop(
        decoder,
        signature,
        compute,
        slots.map((slot) => slot + offset),
      ),
    ),
  );
}

/** An exact zero sum is negative when rounding down, unless both terms are +0. */
function sumFor(rounding: Rounding): (a: number, b: number) => number {
  return rounding === "down" ? (a, b) => -addToOdd(-a, -b) : addToOdd;
}

function addOrSubtract(decoder: Decoder, sign: number): Run {
  const rounding = takeRounding(decoder);
  const type = decoder.type(`${FLOATS} f32x2`);
  const sum = sumFor(rounding);
  let operation: Operation = sign > 0 ? (a, b) => a + b : (a, b) => a - b;
  if (rounding !== "nearest")
    operation = type.name === "f64" ? (a, b) => fmaF64(b, sign, a, rounding) : (a, b) => sum(a, sign * b);
  return apply(decoder, type, 2, operation, rounding);
}

function multiply(decoder: Decoder): Run {
  const rounding = takeRounding(decoder);
  const type = decoder.type(`${FLOATS} f32x2`);
  const directedDouble: Operation = (a, b) => (a === 0 || b === 0 ? a * b : fmaF64(a, b, 0, rounding));
  return apply(
    decoder,
    type,
    2,
    type.name === "f64" && rounding !== "nearest" ? directedDouble : (a, b) => a * b,
    rounding,
  );
}

function fusedMultiplyAdd(decoder: Decoder): Run {
  const rounding = takeRounding(decoder);
  const type = decoder.type(`${FLOATS} f32x2`);
  const sum = sumFor(rounding);
  return apply(
    decoder,
    type,
    3,
    type.name === "f64" ? (a, b, c) => fmaF64(a, b, c, rounding) : (a, b, c) => sum(a * b, c),
    rounding,
  );
}

/** Starts from the nearest root, and steps to its neighbour if that is on the wrong side. */
function directedSquareRoot(value: number, rounding: Rounding): number {
  const root = Math.sqrt(value);
  const step = rounding === "up" ? 1 : -1;
  // Rounding outward keeps the sign of an excess that is too small for a double.
  const excess = fmaF64(root, root, -value, rounding === "up" ? "down" : "up");
  return step * excess < 0 ? doubleOf(add64(wordsOfDouble(root), HIGH[0], step, step >> 31), HIGH[0]) : root;
}

function quotientFor(type: ScalarType, rounding: Rounding): (a: number, b: number) => number {
  return type.name === "f64" ? (a, b) => divideF64(a, b, rounding) : (a, b) => a / b;
}

/** `div`, `rcp` and `sqrt`, which come rounded or approximate. */
function takeAccuracy(decoder: Decoder): [ScalarType, Rounding] {
  decoder.take("approx", "full");
  return [decoder.type("f32 f64"), takeRounding(decoder)];
}

function approximate(decoder: Decoder, types: string, operation: Operation): Run {
  decoder.need("approx");
  return apply(decoder, decoder.type(types), 1, operation);
}

function extremum(decoder: Decoder, pick: (a: number, b: number) => number): Run {
  const keepsNan = decoder.flag("NaN");
  const xorsSigns = decoder.flag("xorsign");
  const prepare = decoder.flag("abs") ? Math.abs : identity;
  const isNegative = (value: number): boolean => value < 0 || 1 / value < 0;
  const choose = keepsNan
    ? pick
    : (a: number, b: number): number => (Number.isNaN(a) ? b : Number.isNaN(b) ? a : pick(a, b));
  const two = (a: number, b: number): number => {
    const chosen = choose(prepare(a), prepare(b));
    return xorsSigns && isNegative(a) !== isNegative(b) ? -chosen : chosen;
  };
  const type = decoder.type(FLOATS);
  return decoder.operandCount === 4
    ? apply(decoder, type, 3, (a, b, c) => two(two(a, b), c))
    : apply(decoder, type, 2, two);
}

/** `neg` and `abs` change only the sign bits, unless they flush. */
function changeSign(
  decoder: Decoder,
  onBits: (word: number, signs: number) => number,
  operation: Operation,
): Run {
  const type = decoder.type(FLOATS);
  if (decoder.syntax.opcode.includes(".ftz")) return apply(decoder, type, 1, operation);
  if (type.bits === 64)
    return lanewise(decoder, "l=l", (low: number, high: number) => wide(low, onBits(high, 1 << 31)));
  const signs = type.name === "f32" ? 1 << 31 : 0x80008000 | 0;
  return lanewise(decoder, type.bits === 16 ? "h=h" : "i=i", (word: number) => onBits(word, signs));
}

export const FLOAT_INSTRUCTIONS: InstructionTable = {
  add: (decoder) => addOrSubtract(decoder, 1),
  sub: (decoder) => addOrSubtract(decoder, -1),
  mul: multiply,
  fma: fusedMultiplyAdd,
  mad: fusedMultiplyAdd,
  div(decoder) {
    const [type, rounding] = takeAccuracy(decoder);
    return apply(decoder, type, 2, quotientFor(type, rounding), rounding);
  },
  rcp(decoder) {
    const [type, rounding] = takeAccuracy(decoder);
    const quotient = quotientFor(type, rounding);
    return apply(decoder, type, 1, (a) => quotient(1, a), rounding);
  },
  sqrt(decoder) {
    const [type, rounding] = takeAccuracy(decoder);
    const directedDouble: Operation = (a) => directedSquareRoot(a, rounding);
    return apply(
      decoder,
      type,
      1,
      type.name === "f64" && rounding !== "nearest" ? directedDouble : Math.sqrt,
      rounding,
    );
  },
  rsqrt: (decoder) => approximate(decoder, "f32 f64", (a) => 1 / Math.sqrt(a)),
  sin: (decoder) => approximate(decoder, "f32", Math.sin),
  cos: (decoder) => approximate(decoder, "f32", Math.cos),
  lg2: (decoder) => approximate(decoder, "f32", Math.log2),
  ex2: (decoder) => approximate(decoder, SINGLE_OR_HALF, (a) => Math.exp(a * Math.LN2)),
  tanh: (decoder) => approximate(decoder, SINGLE_OR_HALF, Math.tanh),
  min: (decoder) => extremum(decoder, Math.min),
  max: (decoder) => extremum(decoder, Math.max),
  neg: (decoder) =>
    changeSign(
      decoder,
      (word, signs) => word ^ signs,
      (a) => -a,
    ),
  abs: (decoder) => changeSign(decoder, (word, signs) => word & ~signs, Math.abs),
  copysign(decoder) {
    const merge = (sign: number, magnitude: number): number => (sign & (1 << 31)) | (magnitude & ~(1 << 31));
    if (decoder.type("f32 f64").bits === 32) return lanewise(decoder, "i=ii", merge);
    return lanewise(decoder, "l=ll", (_: number, sign: number, low: number, high: number) =>
      wide(low, merge(sign, high)),
    );
  },
  testp(decoder) {
    const isDouble = decoder.type("f32 f64").bits === 64;
    const smallest = 2 ** (isDouble ? -1022 : -126);
    const isSubnormal = (a: number): boolean => a !== 0 && Math.abs(a) < smallest;
    const test = decoder.choose<(a: number) => boolean>({
      finite: Number.isFinite,
      infinite: (a) => Math.abs(a) === Infinity,
      number: (a) => !Number.isNaN(a),
      notanumber: Number.isNaN,
      normal: (a) => Number.isFinite(a) && !isSubnormal(a),
      subnormal: isSubnormal,
    });
    return lanewise(decoder, isDouble ? "p=d" : "p=f", test);
  },
};
