/** Logic, shifts and bit fields. */
import { countBits } from "../lanes.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import type { Run } from "../program/program.ts";
import { inSequence, integerCodec, laneLoop, lanewise } from "./lanewise.ts";
import { shiftLeft64, shiftRight64, wide } from "./wide.ts";

function logic(decoder: Decoder, inputs: 1 | 2, compute: (a: number, b: number) => number): Run {
  const { bits } = decoder.type("pred b16 b32 b64");
  if (bits === 1) {
    const a = decoder.predicate(1);
    const b = decoder.predicate(inputs);
    const target = decoder.predicateResult(0);
    return (warp, mask) => warp.setPredicate(target, mask, compute(warp.predicate(a), warp.predicate(b)));
  }
  const codec = bits === 64 ? "l" : bits === 32 ? "i" : "h";
  const pairs = (aLow: number, aHigh: number, bLow: number, bHigh: number): number =>
    wide(compute(aLow, bLow), compute(aHigh, bHigh));
  return lanewise(decoder, `${codec}=${codec.repeat(inputs)}`, bits === 64 ? pairs : compute);
}

function lookUp(a: number, b: number, c: number, table: number): number {
  let result = 0;
  for (let row = 0; row < 8; row++) {
    if ((table >> row) & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

function threeInputLogic(decoder: Decoder): Run {
  const combination = decoder.take("or", "and");
  decoder.type("b32");
  if (!combination) return lanewise(decoder, "i=iiii", lookUp);
  const [word, predicate] = decoder.pair(0);
  const target = decoder.result(word);
  const inputs = [1, 2, 3, 4].map((index) => decoder.source(index));
  const combine = (result: number, other: number): number =>
    combination === "or" ? result | other : result && other;
  return inSequence(
    laneLoop(decoder, "i=iiii", lookUp, [target, ...inputs]),
    laneLoop(decoder, "p=ip", combine, [decoder.predicateResult(predicate), target, decoder.predicate(5)]),
  );
}

export function reverseBits(word: number): number {
  let reversed = 0;
  for (let bit = 0; bit < 32; bit++) reversed |= ((word >>> bit) & 1) << (31 - bit);
  return reversed;
}

function lowBits(count: number): number {
  return count >= 32 ? -1 : ~(-1 << count);
}

function leadingZeros64(low: number, high: number): number {
  return high === 0 ? 32 + Math.clz32(low) : Math.clz32(high);
}

function extractField(decoder: Decoder): Run {
  const type = decoder.type("u32 s32 u64 s64");
  const signed = type.kind === "signed";
  if (type.bits === 64) {
    const codec = integerCodec(type);
    return lanewise(decoder, `${codec}=${codec}ii`, (a: bigint, start: number, length: number) =>
      (signed ? BigInt.asIntN : BigInt.asUintN)(length & 255, a >> BigInt(start & 255)),
    );
  }
  return lanewise(decoder, "i=iii", (a: number, startOperand: number, lengthOperand: number) => {
    const start = startOperand & 255;
    const length = Math.min(lengthOperand & 255, 32);
    if (length === 0) return 0;
    if (!signed) return start >= 32 ? 0 : (a >>> start) & lowBits(length);
    return ((a >> Math.min(start, 31)) << (32 - length)) >> (32 - length);
  });
}

function insertField(decoder: Decoder): Run {
  if (decoder.type("b32 b64").bits === 64) {
    return lanewise(decoder, "U=UUii", (a: bigint, b: bigint, start: number, length: number) => {
      const field = BigInt.asUintN(length & 255, -1n) << BigInt(start & 255);
      return (b & ~field) | ((a << BigInt(start & 255)) & field);
    });
  }
  return lanewise(decoder, "i=iiii", (a: number, b: number, start: number, length: number) => {
    const field = (start & 255) >= 32 ? 0 : lowBits(length & 255) << start;
    return (b & ~field) | ((a << start) & field);
  });
}

/** For each mode of `prmt`, the selector that the low two bits of the third operand stand for. */
const PERMUTE_MODES: Readonly<Record<string, readonly number[]>> = {
  f4e: [0x3210, 0x4321, 0x5432, 0x6543],
  b4e: [0x5670, 0x6701, 0x7012, 0x0123],
  rc8: [0x0000, 0x1111, 0x2222, 0x3333],
  ecl: [0x3210, 0x3211, 0x3222, 0x3333],
  ecr: [0x0000, 0x1110, 0x2210, 0x3210],
  rc16: [0x1010, 0x3232, 0x1010, 0x3232],
};

function permuteBytes(a: number, b: number, selector: number): number {
  let result = 0;
  for (let byte = 0; byte < 4; byte++) {
    const choice = selector >> (4 * byte);
    const top = (choice & 4 ? b : a) << (24 - 8 * (choice & 3));
    result |= ((choice & 8 ? top >> 31 : top >> 24) & 255) << (8 * byte);
  }
  return result;
}

export const BIT_INSTRUCTIONS: InstructionTable = {
  and: (decoder) => logic(decoder, 2, (a, b) => a & b),
  or: (decoder) => logic(decoder, 2, (a, b) => a | b),
  xor: (decoder) => logic(decoder, 2, (a, b) => a ^ b),
  not: (decoder) => logic(decoder, 1, (a) => ~a),
  cnot(decoder) {
    const type = decoder.type("b16 b32 b64");
    if (type.bits === 64)
      return lanewise(decoder, "l=l", (low: number, high: number) => wide(low | high ? 0 : 1, 0));
    return lanewise(decoder, type.bits === 32 ? "i=i" : "h=h", (a: number) => (a === 0 ? 1 : 0));
  },
  lop3: threeInputLogic,
  shl(decoder) {
    const { bits } = decoder.type("b16 b32 b64");
    if (bits === 64) return lanewise(decoder, "l=lu", shiftLeft64);
    return lanewise(decoder, bits === 32 ? "i=iu" : "h=hu", (a: number, count: number) =>
      count >= 32 ? 0 : a << count,
    );
  },
  shr(decoder) {
    const type = decoder.type("b16 b32 b64 u16 u32 u64 s16 s32 s64");
    const signed = type.kind === "signed";
    if (type.bits === 64) {
      return lanewise(decoder, "l=lu", (low: number, high: number, count: number) =>
        shiftRight64(low, high, signed ? high >> 31 : 0, count),
      );
    }
    const codec = integerCodec(type);
    return lanewise(decoder, `${codec}=${codec}u`, (a: number, count: number) =>
      signed ? a >> Math.min(count, 31) : count >= 32 ? 0 : (a >>> count) | 0,
    );
  },
  shf(decoder) {
    const left = decoder.choose({ l: true, r: false });
    const clamps = decoder.choose({ clamp: true, wrap: false });
    decoder.type("b32");
    return lanewise(decoder, "i=iiu", (low: number, high: number, operand: number) => {
      const count = clamps ? Math.min(operand, 32) : operand & 31;
      return shiftRight64(low, high, 0, left ? 32 - count : count);
    });
  },
  popc: (decoder) =>
    decoder.type("b32 b64").bits === 32
      ? lanewise(decoder, "i=i", countBits)
      : lanewise(decoder, "i=l", (low: number, high: number) => countBits(low) + countBits(high)),
  clz: (decoder) =>
    decoder.type("b32 b64").bits === 32
      ? lanewise(decoder, "i=i", Math.clz32)
      : lanewise(decoder, "i=l", leadingZeros64),
  brev: (decoder) =>
    decoder.type("b32 b64").bits === 32
      ? lanewise(decoder, "i=i", reverseBits)
      : lanewise(decoder, "l=l", (low: number, high: number) => wide(reverseBits(high), reverseBits(low))),
  bfind(decoder) {
    const asShift = decoder.flag("shiftamt");
    const { bits, kind } = decoder.type("u32 s32 u64 s64");
    const position = (zeros: number): number => (zeros === bits ? -1 : asShift ? zeros : bits - 1 - zeros);
    const flip = (word: number, top: number): number => (kind === "signed" ? word ^ (top >> 31) : word);
    if (bits === 32) return lanewise(decoder, "i=i", (a: number) => position(Math.clz32(flip(a, a))));
    return lanewise(decoder, "i=l", (low: number, high: number) =>
      position(leadingZeros64(flip(low, high), flip(high, high))),
    );
  },
  fns(decoder) {
    decoder.type("b32");
    return lanewise(decoder, "i=iui", (mask: number, base: number, offset: number) => {
      if (offset === 0) return (mask >>> base) & 1 ? base : -1;
      for (let bit = base, left = Math.abs(offset); bit >= 0 && bit < 32; bit += Math.sign(offset)) {
        if ((mask >>> bit) & 1 && --left === 0) return bit;
      }
      return -1;
    });
  },
  bfe: extractField,
  bfi: insertField,
  bmsk(decoder) {
    const clamps = decoder.choose({ clamp: true, wrap: false });
    decoder.type("b32");
    return lanewise(decoder, "i=uu", (start: number, length: number) =>
      clamps && start >= 32 ? 0 : lowBits(clamps ? length : length & 31) << start,
    );
  },
  szext(decoder) {
    const clamps = decoder.choose({ clamp: true, wrap: false });
    const signed = decoder.type("u32 s32").kind === "signed";
    return lanewise(decoder, "i=iu", (a: number, operand: number) => {
      const length = clamps ? Math.min(operand, 32) : operand & 31;
      return signed && length > 0 ? (a << (32 - length)) >> (32 - length) : a & lowBits(length);
    });
  },
  prmt(decoder) {
    decoder.type("b32");
    const mode = decoder.choose(PERMUTE_MODES, []);
    return lanewise(
      decoder,
      "i=iii",
      mode.length === 0 ? permuteBytes : (a: number, b: number, c: number) => permuteBytes(a, b, mode[c & 3]),
    );
  },
};
