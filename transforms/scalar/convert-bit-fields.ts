/**
 * Converts narrow integers to floats without `cvt`, which runs at an eighth of the rate of an addition. The integer's
 * bits are masked, where they lie, into the significand of a power of two, and that power is subtracted again:
 *
 *   bits 4 to 7 of w    (w & 0xf0 | bits of 2^19) - 2^19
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
  UseIndex,
  type Value,
} from "../../ir/index.ts";
import { mapOps } from "../../ir/transform.ts";
import { dcePass } from "../../pass-manager/generic-passes.ts";
import { defineKernelPass } from "../kernel-pass.ts";
import { Integers } from "../schedule/loops/integers.ts";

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

/** The field's number plus a whole `addend`, exactly, as an f32. */
function toFloat(builder: Builder, field: Field, addend: number): Value {
  const integers = new Integers(builder, i32);
  const { width, signed } = field;
  const word =
    field.word.type === i32
      ? field.word
      : builder.create(arith.ExtUIOp, { source: field.word, result: i32 }).result;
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
      sign !== 0 && op.results[0].type === f32 ? arith.uniformConstant(op.operands[1], uses) : undefined;
    return typeof constant === "number" &&
      Number.isInteger(constant) &&
      Math.abs(constant) <= 2 ** WIDEST_FIELD
      ? sign * constant
      : undefined;
  };
  const replacements = new Map<Value, Value>();
  const convert = (op: Operation): Operation[] => {
    const addend = addendOf(op);
    const field = convertedField(addend === undefined ? op : uses.definingOp(op.operands[0]));
    if (!field) return [mapBlocks(op, (block) => flatMapBlock(block, convert))];
    const builder = new Builder(op.location);
    const [source, { type }] = [toFloat(builder, field, addend ?? 0), op.results[0]];
    replacements.set(
      op.results[0],
      type === f32 ? source : builder.create(arith.TruncFOp, { source, result: type }).result,
    );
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
