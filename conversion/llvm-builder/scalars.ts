/** Writes scalar llvm and ptx ops as expressions. A number takes the type of the operand beside it. */

import * as llvm from "../../dialects/llvm/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import {
  type Builder,
  bitWidth,
  type FieldsOf,
  FloatAttr,
  f32,
  integerType,
  type ScalarAttr,
  scalarAttr,
  type Type,
  typesOf,
  Value,
} from "../../ir/index.ts";

export type Operand = Value | number | bigint;

const wideFormats = {
  f32: { name: "f32", fractionBits: 23, bias: 127 },
  f64: { name: "f64", fractionBits: 52, bias: 1023 },
} as const;

/** Of an f32 or f64 value. */
export function wideFormat({ type }: Pick<Value, "type">): (typeof wideFormats)["f32" | "f64"] {
  return type === f32 ? wideFormats.f32 : wideFormats.f64;
}

type BinaryOp = typeof llvm.AddOp | typeof llvm.FAddOp;
type CastOp = typeof llvm.TruncOp;

export class Scalars {
  #constants: Map<Value, ScalarAttr> | undefined;

  constructor(readonly builder: Builder) {}

  constant(type: Type, number: number | bigint): Value {
    const value = scalarAttr(number, type);
    const { result } = this.builder.create(llvm.ConstantOp, { value, result: type });
    this.#constants ??= new Map();
    this.#constants.set(result, value);
    return result;
  }

  #values(...operands: readonly Operand[]): Value[] {
    const typed = operands.find((operand) => operand instanceof Value);
    if (!typed) throw new TypeError("one operand must be a value, to give the others their type");
    return operands.map((operand) =>
      operand instanceof Value ? operand : this.constant(typed.type, operand),
    );
  }

  binary(definition: BinaryOp, a: Operand, b: Operand): Value {
    const [lhs, rhs] = this.#values(a, b);
    return this.builder.insert(definition.build({ lhs, rhs }, this.builder.location)).results[0];
  }

  unary(definition: typeof llvm.FNegOp, operand: Value): Value {
    return this.builder.create(definition, { operand }).result;
  }

  /** Nothing is made if the type is already right. */
  cast(definition: CastOp, operand: Value, type: Type): Value {
    return operand.type === type
      ? operand
      : this.builder.create(definition, { operand, result: type }).result;
  }

  add(a: Operand, b: Operand): Value {
    return this.binary(llvm.AddOp, a, b);
  }

  sub(a: Operand, b: Operand): Value {
    return this.binary(llvm.SubOp, a, b);
  }

  mul(a: Operand, b: Operand): Value {
    return this.binary(llvm.MulOp, a, b);
  }

  and(a: Operand, b: Operand): Value {
    return this.binary(llvm.AndOp, a, b);
  }

  or(a: Operand, b: Operand): Value {
    return this.binary(llvm.OrOp, a, b);
  }

  xor(a: Operand, b: Operand): Value {
    return this.binary(llvm.XOrOp, a, b);
  }

  shl(a: Operand, b: Operand): Value {
    return this.binary(llvm.ShlOp, a, b);
  }

  lshr(a: Operand, b: Operand): Value {
    return this.binary(llvm.LShrOp, a, b);
  }

  ashr(a: Operand, b: Operand): Value {
    return this.binary(llvm.AShrOp, a, b);
  }

  fadd(a: Operand, b: Operand): Value {
    return this.binary(llvm.FAddOp, a, b);
  }

  fsub(a: Operand, b: Operand): Value {
    return this.binary(llvm.FSubOp, a, b);
  }

  fmul(a: Operand, b: Operand): Value {
    return this.binary(llvm.FMulOp, a, b);
  }

  fdiv(a: Operand, b: Operand): Value {
    return this.binary(llvm.FDivOp, a, b);
  }

  minimum(a: Operand, b: Operand): Value {
    return this.binary(llvm.MinimumOp, a, b);
  }

  maximum(a: Operand, b: Operand): Value {
    return this.binary(llvm.MaximumOp, a, b);
  }

  copysign(a: Operand, b: Operand): Value {
    return this.binary(llvm.CopySignOp, a, b);
  }

  fneg(x: Value): Value {
    return this.unary(llvm.FNegOp, x);
  }

  fabs(x: Value): Value {
    return this.unary(llvm.FAbsOp, x);
  }

  sqrt(x: Value): Value {
    return this.unary(llvm.SqrtOp, x);
  }

  ftrunc(x: Value): Value {
    return this.unary(llvm.FTruncOp, x);
  }

  trunc(x: Value, type: Type): Value {
    return this.cast(llvm.TruncOp, x, type);
  }

  zext(x: Value, type: Type): Value {
    return this.cast(llvm.ZExtOp, x, type);
  }

  fpext(x: Value, type: Type): Value {
    return this.cast(llvm.FPExtOp, x, type);
  }

  fptrunc(x: Value, type: Type): Value {
    return this.cast(llvm.FPTruncOp, x, type);
  }

  sitofp(x: Value, type: Type): Value {
    return this.cast(llvm.SIToFPOp, x, type);
  }

  uitofp(x: Value, type: Type): Value {
    return this.cast(llvm.UIToFPOp, x, type);
  }

  bitcast(x: Value, type: Type): Value {
    return this.cast(llvm.BitcastOp, x, type);
  }

  /** Truncates or extends an integer, whichever the widths ask for. */
  resize(x: Value, type: Type, signed: boolean): Value {
    const extension = signed ? llvm.SExtOp : llvm.ZExtOp;
    return this.cast(bitWidth(type) < bitWidth(x.type) ? llvm.TruncOp : extension, x, type);
  }

  /** A float's bits as an integer. */
  bits(x: Value): Value {
    const type = integerType(bitWidth(x.type));
    const constant = this.#constants?.get(x);
    return FloatAttr.is(constant) ? this.constant(type, constant.bits) : this.bitcast(x, type);
  }

  not(x: Value): Value {
    return this.xor(x, -1);
  }

  fma(x: Operand, y: Operand, z: Operand): Value {
    const [a, b, c] = this.#values(x, y, z);
    return this.builder.create(llvm.FmaOp, { a, b, c }).result;
  }

  icmp(predicate: FieldsOf<typeof llvm.ICmpOp>["predicate"], a: Operand, b: Operand): Value {
    const [lhs, rhs] = this.#values(a, b);
    return this.builder.create(llvm.ICmpOp, { predicate, lhs, rhs }).result;
  }

  fcmp(predicate: FieldsOf<typeof llvm.FCmpOp>["predicate"], a: Operand, b: Operand): Value {
    const [lhs, rhs] = this.#values(a, b);
    return this.builder.create(llvm.FCmpOp, { predicate, lhs, rhs }).result;
  }

  select(condition: Value, a: Operand, b: Operand): Value {
    const [trueValue, falseValue] = this.#values(a, b);
    return this.builder.create(llvm.SelectOp, { condition, trueValue, falseValue }).result;
  }

  /** The upper half of an unsigned product. */
  mulHigh(x: Operand, y: Operand): Value {
    const [a, b] = this.#values(x, y);
    return this.builder.create(ptx.MulHiOp, { a, b }).result;
  }

  approx(
    name: FieldsOf<typeof ptx.ApproxOp>["function"],
    operand: Value,
    options?: { subnormals: boolean },
  ): Value {
    return this.builder.create(ptx.ApproxOp, { function: name, operand, ...options }).result;
  }

  pack(parts: readonly Value[]): Value {
    return parts.length === 1 ? parts[0] : this.builder.create(ptx.PackOp, { parts }).result;
  }

  unpack(word: Value, type: Type): readonly Value[] {
    const parts = Array.from({ length: bitWidth(word.type) / bitWidth(type) }, () => type);
    return parts.length === 1 ? [word] : this.builder.create(ptx.UnpackOp, { word, parts }).parts;
  }

  /** 2^n as an f32 or f64, for an n of the same width that gives a normal number. */
  powerOfTwo(n: Value, type: Type): Value {
    const { bias, fractionBits } = wideFormat({ type });
    return this.bitcast(this.shl(this.add(n, bias), fractionBits), type);
  }

  /** x * 2^n in two steps, so that n may go well beyond the format's exponents. */
  scale(x: Value, n: Value): Value {
    const half = this.ashr(n, 1);
    return this.fmul(this.fmul(x, this.powerOfTwo(half, x.type)), this.powerOfTwo(this.sub(n, half), x.type));
  }

  branch(
    condition: Value,
    onTrue: () => readonly Value[],
    onFalse: () => readonly Value[],
  ): readonly Value[] {
    return scf.buildIf(this.builder, condition, onTrue, onFalse);
  }

  /** Applies `step` to the state for as long as `proceed` gives a true i1, and gives the final state. */
  loop(
    inits: readonly Value[],
    proceed: (state: readonly Value[]) => Value,
    step: (state: readonly Value[]) => readonly Value[],
  ): readonly Value[] {
    const { builder } = this;
    const types = typesOf(inits);
    const before = builder.block(types, (args) =>
      builder.create(scf.ConditionOp, { condition: proceed(args), args }),
    );
    const after = builder.block(types, (args) => builder.create(scf.YieldOp, { values: step(args) }));
    return builder.create(scf.WhileOp, { inits, before, after, results: types }).results;
  }
}
