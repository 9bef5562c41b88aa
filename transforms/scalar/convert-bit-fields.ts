/**
 * Converts narrow integers to floats without `cvt`, which runs at an eighth of the rate of an addition. The integer's
 * bits are masked, where they lie, into the significand of a power of two, and that power is subtracted again:
 *
 *   bits 4 to 7 of w    (w & 0xf0 | bits of 2^19) - 2^19
 *
 * Two 16-bit floats that will share a word get there together, from a `prmt` of their bytes.
 */

import * as arith from "../../dialects/arith/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import {
  Builder,
  bf16,
  bitWidth,
  f16,
  f32,
  findOp,
  flatMapBlock,
  IntegerType,
  i1,
  i32,
  mapBlocks,
  type Operation,
  substitute,
  type Type,
  UseIndex,
  type Value,
} from "../../ir/index.ts";
import { mapOps } from "../../ir/transform.ts";
import { floatFormats } from "../../numerics/float-formats.ts";
import { dcePass } from "../../pass-manager/generic-passes.ts";
import { defineKernelPass } from "../kernel-pass.ts";
import { Integers } from "../schedule/loops/integers.ts";

const BYTE_BITS = 8;
const WORD_BITS = 32;
const FRACTION_BITS = 23;
const EXPONENT_BIAS = 127;
const WIDEST_FIELD = 16;
const A_AND_B_OR_C = (0xf0 & 0xcc) | 0xaa;
const A_AND_B_XOR_C = (0xf0 & 0xcc) ^ 0xaa;

/** A value that is some bits of `word`, extended. */
interface Field {
  readonly word: Value;
  readonly position: number;
  readonly width: number;
  /** How it is extended, if it is narrower than its type. */
  readonly signed: boolean;
}

function fieldOf(value: Value, uses: UseIndex): Field {
  const bits = bitWidth(value.type);
  const whole = { word: value, position: 0, width: bits, signed: false };
  const op = uses.definingOp(value);
  if (!op || op.operands.some(({ type }) => !IntegerType.is(type) || type.width > WORD_BITS)) return whole;
  const [first, second] = op.operands;
  if (ptx.UnpackOp.is(op)) return { ...whole, word: first, position: op.results.indexOf(value) * bits };
  if (arith.TruncIOp.is(op)) {
    const field = fieldOf(first, uses);
    return { ...field, width: Math.min(field.width, bits) };
  }
  if (arith.ExtSIOp.is(op) || arith.ExtUIOp.is(op))
    return extended(first, arith.ExtSIOp.is(op), uses) ?? whole;

  const constantOf = (operand: Value | undefined): number =>
    Number(operand && arith.uniformConstant(operand, uses));
  const part = (source: Value, start: number, width: number, signed: boolean): Field => {
    const field = fieldOf(source, uses);
    const isInside = start >= 0 && width > 0 && Number.isInteger(width) && start + width <= field.width;
    return isInside ? { word: field.word, position: field.position + start, width, signed } : whole;
  };
  if (arith.AndIOp.is(op)) return part(first, 0, Math.log2(constantOf(second) + 1), false);
  if (!arith.ShRUIOp.is(op) && !arith.ShRSIOp.is(op)) return whole;
  const raised = arith.ShLIOp.match(uses.definingOp(first));
  const [up, down] = [raised ? constantOf(raised.rhs) : 0, constantOf(second)];
  return up >= 0 ? part(raised?.lhs ?? first, down - up, bits - down, arith.ShRSIOp.is(op)) : whole;
}

/** The field whose number a value has, when read as signed or unsigned. */
function extended(value: Value, signed: boolean, uses: UseIndex): Field | undefined {
  const field = fieldOf(value, uses);
  if (field.width === bitWidth(value.type)) return { ...field, signed };
  return signed || !field.signed ? field : undefined;
}

function wordOf(builder: Builder, { word }: Field): Value {
  return word.type === i32 ? word : builder.create(arith.ExtUIOp, { source: word, result: i32 }).result;
}

/** The field's number plus a whole `addend`, exactly, as an f32. */
function toFloat(builder: Builder, field: Field, addend: number): Value {
  const integers = new Integers(builder, i32);
  const { width, signed } = field;
  const word = wordOf(builder, field);
  // The fields of a word's upper half share one shift.
  const shift = field.position + width <= FRACTION_BITS ? 0 : Math.min(field.position, WORD_BITS / 2);
  const position = field.position - shift;
  // Flipping the sign bit adds half the range, which makes the number unsigned.
  const half = signed ? 2 ** (width - 1) : 0;
  const exponent = FRACTION_BITS - position;
  // Given an `and` and a `xor` with two constants, ptxas keeps both instructions.
  const source = builder.create(ptx.Lop3Op, {
    a: shift > 0 ? integers.apply(arith.ShRUIOp, word, shift) : word,
    b: integers.value((2 ** width - 1) * 2 ** position),
    c: integers.value((EXPONENT_BIAS + exponent) * 2 ** FRACTION_BITS + half * 2 ** position),
    table: A_AND_B_XOR_C,
  }).result;
  const lhs = builder.create(arith.BitcastOp, { source, result: f32 }).result;
  return builder.create(arith.SubFOp, {
    lhs,
    rhs: arith.constant(builder, 2 ** exponent + half - addend, f32),
  }).result;
}

/** A field and the whole number that is added to it. */
interface Shifted {
  readonly field: Field;
  readonly addend: number;
}

/** Both numbers in a word of two `type`s, if that holds every step exactly. */
function toFloatPair(builder: Builder, pair: readonly Shifted[], type: Type): Value | undefined {
  const format = floatFormats[type === f16 ? "f16" : "bf16"];
  const halves = pair.map(({ field, addend }) => {
    const inByte = field.position % BYTE_BITS;
    const shift = inByte + field.width <= format.fractionBits ? 0 : inByte;
    const position = inByte - shift;
    const [base, half] = [2 ** (format.fractionBits - position), field.signed ? 2 ** (field.width - 1) : 0];
    const byte = Math.floor(field.position / BYTE_BITS);
    return {
      field,
      shift,
      bytes: [byte, Math.min(byte + 1, 3)],
      mask: (2 ** field.width - 1) * 2 ** position,
      bits: format.encode(base + half),
      excess: base + half - addend,
    };
  });
  if (
    halves.some(({ field, excess }) => field.width > format.fractionBits || format.round(excess) !== excess)
  )
    return undefined;
  const integers = new Integers(builder, i32);
  const [a, b] = halves.map(({ field, shift }) => {
    const word = wordOf(builder, field);
    return shift > 0 ? integers.apply(arith.ShRUIOp, word, shift) : word;
  });
  const [low, high] = halves;
  const both = (part: "mask" | "bits"): Value => integers.value(low[part] | (high[part] << 16));
  const selector = [...low.bytes, ...high.bytes.map((byte) => byte + 4)].reduce(
    (sum, byte, i) => sum + byte * 16 ** i,
  );
  const bytes = builder.create(ptx.PrmtOp, { a, b, selector: integers.value(selector) }).result;
  const fields = { a: bytes, b: both("mask"), c: both("bits"), table: A_AND_B_XOR_C };
  const word = builder.create(ptx.Lop3Op, fields).result;
  const parts = builder
    .create(ptx.UnpackOp, { word, parts: [type, type] })
    .parts.map(
      (lhs, i) =>
        builder.create(arith.SubFOp, { lhs, rhs: arith.constant(builder, halves[i].excess, type) }).result,
    );
  return builder.create(ptx.PackOp, { parts, result: i32 }).result;
}

function convertBitFields(func: Operation): Operation {
  const uses = UseIndex.of(func);
  const convertedField = (op: Operation | undefined): Field | undefined => {
    if (!op || !isConversion(op) || !IntegerType.is(op.operands[0].type) || op.operands[0].type === i1)
      return undefined;
    const field =
      [f32, f16, bf16].some((type) => type === op.results[0].type) &&
      extended(op.operands[0], arith.SIToFPOp.is(op), uses);
    return field && field.width <= WIDEST_FIELD ? field : undefined;
  };
  /** A zero point joins the subtraction that is there anyway. */
  const addendOf = (op: Operation): number | undefined => {
    const sign = arith.AddFOp.is(op) ? 1 : arith.SubFOp.is(op) ? -1 : 0;
    const constant =
      sign !== 0 && !op.attributes.roundingmode ? arith.uniformConstant(op.operands[1], uses) : undefined;
    return typeof constant === "number" &&
      Number.isInteger(constant) &&
      Math.abs(constant) <= 2 ** WIDEST_FIELD
      ? sign * constant
      : undefined;
  };
  const shiftedField = (op: Operation | undefined): Shifted | undefined => {
    const addend = op && addendOf(op);
    const field = convertedField(op && addend !== undefined ? uses.definingOp(op.operands[0]) : op);
    return field && { field, addend: addend ?? 0 };
  };
  const converted = (op: Operation, builder: () => Builder): Value | undefined => {
    if (ptx.PackOp.is(op)) {
      const [{ type }] = op.operands;
      if (op.operands.length !== 2 || (type !== f16 && type !== bf16)) return undefined;
      const pair = op.operands.flatMap((part) => shiftedField(uses.definingOp(part)) ?? []);
      return pair.length === 2 ? toFloatPair(builder(), pair, type) : undefined;
    }
    const shifted = shiftedField(op);
    // A narrower type may round the field before the addition.
    if (!shifted || (op.results[0].type !== f32 && !isConversion(op))) return undefined;
    const [source, { type }] = [toFloat(builder(), shifted.field, shifted.addend), op.results[0]];
    return type === f32 ? source : builder().create(arith.TruncFOp, { source, result: type }).result;
  };
  const replacements = new Map<Value, Value>();
  const convert = (op: Operation): Operation[] => {
    let builder: Builder | undefined;
    const value = converted(op, () => {
      builder ??= new Builder(op.location);
      return builder;
    });
    if (!value || !builder) return [mapBlocks(op, (block) => flatMapBlock(block, convert))];
    replacements.set(op.results[0], value);
    return builder.take();
  };
  return substitute(convert(func)[0], replacements);
}

/** A program that does the same by hand, for several floats in a word, gets its two constants into one instruction too. */
function fuseMasks(func: Operation): Operation {
  const uses = UseIndex.of(func);
  const isConstant = (value: Value): boolean => arith.uniformConstant(value, uses) !== undefined;
  const replacements = new Map<Value, Value>();
  const fused = mapOps(func, (op) => {
    const merge = arith.OrIOp.match(op);
    const mask = merge && uses.producer(merge.lhs, arith.AndIOp);
    if (!merge || !mask || merge.result.type !== i32 || !isConstant(merge.rhs) || !isConstant(mask.rhs))
      return undefined;
    if (!uses.users(merge.result).every((user) => ptx.UnpackOp.is(user))) return undefined;
    const builder = new Builder(op.location);
    const fields = { a: mask.lhs, b: mask.rhs, c: merge.rhs, table: A_AND_B_OR_C };
    replacements.set(merge.result, builder.create(ptx.Lop3Op, fields).result);
    return builder.take();
  });
  return substitute(fused, replacements);
}

function isConversion(op: Operation): boolean {
  return arith.SIToFPOp.is(op) || arith.UIToFPOp.is(op);
}

export const convertBitFieldsPass = defineKernelPass({
  name: "ptx-convert-bit-fields",
  summary:
    "Converts integers of up to 16 bits to floats with a mask and a subtraction, straight from the word that holds them.",
  run: (func, _, context) => {
    const converted = fuseMasks(findOp(func, isConversion) ? convertBitFields(func) : func);
    return converted === func ? func : dcePass.run(converted, {}, context);
  },
});
