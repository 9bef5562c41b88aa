/** Integer arithmetic. Each function here takes the instruction's type, which is already read. */
import { firstLane } from "../lanes.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { type Run, SLOT } from "../program/program.ts";
import type { ScalarType } from "../ptx/syntax.ts";
import { bigintOf, HIGH, integerCodec, lanewise, saturate32, wordsOfBigint } from "./lanewise.ts";
import {
  add64,
  compare64,
  multiply64,
  multiplyHighSigned,
  multiplyHighUnsigned,
  subtract64,
  wide,
} from "./wide.ts";

const INTEGERS = "u16 u32 u64 s16 s32 s64";

type Binary = (a: number, b: number) => number;

function binary(decoder: Decoder, type: ScalarType, compute: Binary): Run {
  if (!type.name.endsWith("x2")) {
    const codec = integerCodec(type);
    return lanewise(decoder, `${codec}=${codec}${codec}`, compute);
  }
  const half =
    type.kind === "signed" ? (word: number): number => word >> 16 : (word: number): number => word >>> 16;
  return lanewise(
    decoder,
    "i=ii",
    (a: number, b: number) =>
      (compute(half(a), half(b)) << 16) | (compute(half(a << 16), half(b << 16)) & 0xffff),
  );
}

/** The extended-precision instructions: `compute` gives the exact result of unsigned inputs and the carry. */
function withCarry(
  decoder: Decoder,
  inputs: number,
  usesCarry: boolean,
  compute: (values: bigint[], carry: bigint, bits: number, signed: boolean) => bigint,
): Run {
  const setsCarry = decoder.flag("cc");
  const type = decoder.type("u32 s32 u64 s64");
  const sources = Array.from({ length: inputs }, (_, index) => decoder.source(index + 1, type));
  const target = decoder.result(0, type);
  const { bits } = type;
  return (warp, mask) => {
    const { ints } = warp;
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      const values = sources.map((slot) =>
        BigInt.asUintN(bits, bigintOf(ints[slot + lane], bits === 64 ? ints[slot + SLOT + lane] : 0)),
      );
      const exact = compute(
        values,
        BigInt(usesCarry ? (warp.carry >>> lane) & 1 : 0),
        bits,
        type.kind === "signed",
      );
      ints[target + lane] = wordsOfBigint(exact);
      if (bits === 64) ints[target + SLOT + lane] = HIGH[0];
      if (setsCarry)
        warp.carry = (warp.carry & ~(1 << lane)) | ((exact >> BigInt(bits) === 0n ? 0 : 1) << lane);
    }
  };
}

/** A subtraction adds the complement, so its flag is set when it does not borrow. nvcc's 128-bit division relies on that. */
function addWithCarry(decoder: Decoder, usesCarry: boolean, subtracts: boolean): Run {
  if (!subtracts) return withCarry(decoder, 2, usesCarry, ([a, b], carry) => a + b + carry);
  return withCarry(
    decoder,
    2,
    usesCarry,
    ([a, b], carry, bits) => a + BigInt.asUintN(bits, ~b) + (usesCarry ? carry : 1n),
  );
}

function multiplyAddWithCarry(decoder: Decoder, usesCarry: boolean): Run {
  const high = decoder.take("hi", "lo") === "hi";
  return withCarry(decoder, 3, usesCarry, ([a, b, c], carry, bits, signed) => {
    const product = signed ? BigInt.asIntN(bits, a) * BigInt.asIntN(bits, b) : a * b;
    return BigInt.asUintN(bits, high ? product >> BigInt(bits) : product) + c + carry;
  });
}

function setsCarry(decoder: Decoder): boolean {
  return decoder.syntax.opcode.split(".").includes("cc");
}

function addOrSubtract(decoder: Decoder, subtracts: boolean): Run {
  if (setsCarry(decoder)) return addWithCarry(decoder, false, subtracts);
  const type = decoder.type(`${INTEGERS} u16x2 s16x2`);
  if (type.bits === 64) return lanewise(decoder, "l=ll", subtracts ? subtract64 : add64);
  if (type.name === "s32" && decoder.flag("sat"))
    return binary(decoder, type, (a, b) => saturate32(subtracts ? a - b : a + b));
  return binary(decoder, type, subtracts ? (a, b) => (a - b) | 0 : (a, b) => (a + b) | 0);
}

/** `mul` and `mad`. A `mul` is a `mad` whose last argument is left out. */
function multiply(decoder: Decoder, adds: boolean): Run {
  if (adds && setsCarry(decoder)) return multiplyAddWithCarry(decoder, false);
  const part = decoder.need("lo", "hi", "wide");
  const type = decoder.type(part === "wide" ? "u16 s16 u32 s32" : INTEGERS);
  const codec = integerCodec(type);
  const signature = (result: string, input: string): string =>
    `${result}=${input}${input}${adds ? result : ""}`;
  const high = type.kind === "signed" ? multiplyHighSigned : multiplyHighUnsigned;
  if (type.bits === 64) {
    if (part === "hi")
      return lanewise(
        decoder,
        signature(codec, codec),
        (a: bigint, b: bigint, c: bigint = 0n) => ((a * b) >> 64n) + c,
      );
    return lanewise(
      decoder,
      signature("l", "l"),
      (aLow: number, aHigh: number, bLow: number, bHigh: number, cLow: number = 0, cHigh: number = 0) =>
        add64(multiply64(aLow, aHigh, bLow, bHigh), HIGH[0], cLow, cHigh),
    );
  }
  if (part === "wide" && type.bits === 32) {
    return lanewise(
      decoder,
      signature("l", "i"),
      (a: number, b: number, cLow: number = 0, cHigh: number = 0) =>
        add64(Math.imul(a, b), high(a, b), cLow, cHigh),
    );
  }
  if (part !== "hi") {
    const input = type.bits === 32 ? "i" : codec;
    return lanewise(
      decoder,
      signature(part === "wide" ? "i" : input, input),
      (a: number, b: number, c: number = 0) => (Math.imul(a, b) + c) | 0,
    );
  }
  if (type.bits === 16)
    return lanewise(
      decoder,
      signature(codec, codec),
      (a: number, b: number, c: number = 0) => ((a * b) >> 16) + c,
    );
  const saturates = adds && type.name === "s32" && decoder.flag("sat");
  return lanewise(decoder, signature("i", "i"), (a: number, b: number, c: number = 0) =>
    saturates ? saturate32(high(a, b) + c) : (high(a, b) + c) | 0,
  );
}

function multiply24(decoder: Decoder, adds: boolean): Run {
  const scale = decoder.choose({ lo: 1, hi: 2 ** -16 });
  const signed = decoder.type("u32 s32").kind === "signed";
  const saturates = adds && decoder.flag("sat");
  const narrow = (value: number): number => (signed ? (value << 8) >> 8 : value & 0xffffff);
  return lanewise(decoder, adds ? "i=iii" : "i=ii", (a: number, b: number, c: number = 0) => {
    const sum = (Math.floor(narrow(a) * narrow(b) * scale) | 0) + c;
    return saturates ? saturate32(sum) : sum | 0;
  });
}

/** Division by zero gives all ones, as it does on the GPU. */
function divide(decoder: Decoder, remainder: boolean): Run {
  const type = decoder.type(INTEGERS);
  if (type.bits < 64)
    return binary(decoder, type, (a, b) => (b === 0 ? -1 : remainder ? (a % b) | 0 : (a / b) | 0));
  const codec = integerCodec(type);
  return lanewise(decoder, `${codec}=${codec}${codec}`, (a: bigint, b: bigint) =>
    b === 0n ? -1n : remainder ? a % b : a / b,
  );
}

function extremum(decoder: Decoder, isMaximum: boolean): Run {
  const type = decoder.type(`${INTEGERS} u16x2 s16x2`);
  const pick: Binary = isMaximum ? Math.max : Math.min;
  if (type.bits < 64)
    return binary(decoder, type, decoder.flag("relu") ? (a, b) => Math.max(pick(a, b), 0) : pick);
  const signed = type.kind === "signed";
  return lanewise(decoder, "l=ll", (aLow: number, aHigh: number, bLow: number, bHigh: number) =>
    compare64(aLow, aHigh, bLow, bHigh, signed) > 0 === isMaximum ? wide(aLow, aHigh) : wide(bLow, bHigh),
  );
}

function negate(decoder: Decoder, onlyNegatives: boolean): Run {
  const type = decoder.type("s16 s32 s64");
  if (type.bits === 64) {
    return lanewise(decoder, "l=l", (low: number, high: number) =>
      onlyNegatives && high >= 0 ? wide(low, high) : subtract64(0, 0, low, high),
    );
  }
  const codec = integerCodec(type);
  return lanewise(decoder, `${codec}=${codec}`, (a: number) => (onlyNegatives && a >= 0 ? a : -a | 0));
}

/** `dp4a` and `dp2a`: c plus the products of `count` fields of a with bytes of b. */
function dotProduct(decoder: Decoder, count: number): Run {
  const firstByte = count === 2 ? decoder.choose({ lo: 0, hi: 2 }) : 0;
  const [signedA, signedB] = [0, 1].map(() => decoder.type("u32 s32").kind === "signed");
  const field = (word: number, index: number, bits: number, signed: boolean): number => {
    const top = word << (32 - bits * (index + 1));
    return signed ? top >> (32 - bits) : top >>> (32 - bits);
  };
  return lanewise(decoder, "i=iii", (a: number, b: number, c: number) => {
    let sum = c;
    for (let index = 0; index < count; index++)
      sum += field(a, index, 32 / count, signedA) * field(b, firstByte + index, 8, signedB);
    return sum | 0;
  });
}

export const INTEGER_INSTRUCTIONS: InstructionTable = {
  add: (decoder) => addOrSubtract(decoder, false),
  sub: (decoder) => addOrSubtract(decoder, true),
  addc: (decoder) => addWithCarry(decoder, true, false),
  subc: (decoder) => addWithCarry(decoder, true, true),
  mul: (decoder) => multiply(decoder, false),
  mad: (decoder) => multiply(decoder, true),
  madc: (decoder) => multiplyAddWithCarry(decoder, true),
  mul24: (decoder) => multiply24(decoder, false),
  mad24: (decoder) => multiply24(decoder, true),
  div: (decoder) => divide(decoder, false),
  rem: (decoder) => divide(decoder, true),
  min: (decoder) => extremum(decoder, false),
  max: (decoder) => extremum(decoder, true),
  neg: (decoder) => negate(decoder, false),
  abs: (decoder) => negate(decoder, true),
  dp4a: (decoder) => dotProduct(decoder, 4),
  dp2a: (decoder) => dotProduct(decoder, 2),
  sad(decoder) {
    const codec = integerCodec(decoder.type(INTEGERS));
    const signature = `${codec}=${codec.repeat(3)}`;
    if (codec === "S" || codec === "U")
      return lanewise(decoder, signature, (a: bigint, b: bigint, c: bigint) => c + (a < b ? b - a : a - b));
    return lanewise(decoder, signature, (a: number, b: number, c: number) => c + Math.abs(a - b));
  },
};
