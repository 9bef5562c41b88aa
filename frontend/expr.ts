import * as arith from "../dialects/arith/index.ts";
import * as math from "../dialects/math/index.ts";
import * as tile from "../dialects/tile/index.ts";
import {
  bitWidth,
  elementTypeOf,
  FloatType,
  i1,
  i8,
  i32,
  index,
  ScalarType,
  TensorType,
  type Type,
  tensorType,
  type Value,
} from "../ir/index.ts";
import { currentBuilder, emit, fail, traceMembers } from "./context.ts";
import { convert } from "./conversions.ts";

/** A number takes the type of whatever it is combined with. */
export type Operand = Expr | number | bigint | boolean;
/** An offset, size or bound: a literal, or a scalar of any integer type. */
export type IndexLike = Expr | number;
/** Departures from IEEE arithmetic that one op may make. */
type Flags = readonly arith.FastMathFlag[];

/** `operand` as a value of `type`. A scalar fills a tensor; nothing else converts by itself. */
export function valueOfType(operand: Operand, type: Type): Value {
  const element = elementTypeOf(type);
  if (operand instanceof Expr) {
    if (operand.type === type) return operand.value;
    if (operand.type === element) return emit(tile.SplatOp, { value: operand.value, result: type }).result;
    if (TensorType.is(operand.type) && operand.shape.length === 0)
      return valueOfType(operand.extract(), type);
    const remedy =
      operand.element === element ? "broadcast or reshape one of them" : "convert with .to(type)";
    return fail(`expected ${type}, but got ${operand.type}; ${remedy}`);
  }
  if (!ScalarType.is(element)) fail(`cannot make a constant of type ${type}`);
  const number = typeof operand === "boolean" ? Number(operand) : operand;
  if (typeof number !== "number" && typeof number !== "bigint")
    fail(`expected ${type}, but got ${String(operand)}`);
  if (!FloatType.is(element)) {
    const span = 2n ** BigInt(bitWidth(element));
    const whole = typeof number === "bigint" || Number.isInteger(number);
    if (!whole || number < -span / 2n || number >= span) fail(`${operand} is not a value of type ${element}`);
  }
  return arith.constant(currentBuilder(), number, type);
}

/** Values of one type: that of the first tensor among them, or else of the first scalar. */
function unify(operands: readonly Operand[], shape: readonly number[] = []): Value[] {
  const typed = operands.filter((operand) => operand instanceof Expr);
  const model =
    typed.find((operand) => operand.shape.length > 0) ??
    typed.find(({ type }) => TensorType.is(type)) ??
    typed[0];
  if (!model) fail("at least one operand must have a type; write constant(value, type)");
  const type = TensorType.is(model.type) || shape.length === 0 ? model.type : tensorType(shape, model.type);
  return operands.map((operand) => valueOfType(operand, type));
}

export function toIndex(item: IndexLike): tile.Index {
  if (typeof item === "number") return Number.isSafeInteger(item) ? item : fail(`${item} is not an index`);
  if (item instanceof Expr && TensorType.is(item.type) && item.shape.length === 0)
    return toIndex(item.extract());
  if (item instanceof Expr && !TensorType.is(item.type) && !FloatType.is(item.type))
    return convert(item.value, index);
  return fail(`expected an integer scalar, but got ${item?.type ?? item}`);
}

const UNSIGNED_OPS = {
  div: arith.DivUIOp,
  rem: arith.RemUIOp,
  shr: arith.ShRUIOp,
  min: arith.MinUIOp,
  max: arith.MaxUIOp,
};

/** A scalar, or a tensor in registers. Integers are signed. Each method adds ops to the kernel being built. */
export class Expr {
  readonly type: Type;
  readonly element: Type;
  /** Empty for a scalar. */
  readonly shape: readonly number[];

  constructor(readonly value: Value) {
    this.type = value.type;
    this.element = elementTypeOf(value.type);
    this.shape = TensorType.is(value.type) ? value.type.shape : [];
  }

  /** JavaScript's operators would compute with the object, not in the kernel. */
  valueOf(): never {
    return fail(
      "a kernel value does not work with JavaScript's operators; call .add(), .mul(), .lt() and so on",
    );
  }

  #binary(
    other: Operand,
    integer?: arith.IntegerBinaryOp,
    float?: arith.FloatBinaryOp,
    fastmath: Flags = [],
  ): Expr {
    const [lhs, rhs] = unify([this, other]);
    const isFloat = FloatType.is(this.element);
    if (isFloat && float) return new Expr(emit(float, { lhs, rhs, fastmath }).result);
    if (!isFloat && integer) return new Expr(emit(integer, { lhs, rhs }).result);
    return fail(`this operation takes ${isFloat ? "integers" : "floats"}, but got ${this.type}`);
  }

  #unary(definition: arith.FloatUnaryOp, fastmath: Flags): Expr {
    return new Expr(emit(definition, { operand: this.value, fastmath }).result);
  }

  #compare(other: Operand, integer: arith.IntegerPredicate, float: arith.FloatPredicate): Expr {
    const [lhs, rhs] = unify([this, other]);
    if (FloatType.is(this.element))
      return new Expr(emit(arith.CmpFOp, { predicate: float, lhs, rhs }).result);
    return new Expr(emit(arith.CmpIOp, { predicate: integer, lhs, rhs }).result);
  }

  add(other: Operand, ...flags: Flags): Expr {
    return this.#binary(other, arith.AddIOp, arith.AddFOp, flags);
  }

  sub(other: Operand, ...flags: Flags): Expr {
    return this.#binary(other, arith.SubIOp, arith.SubFOp, flags);
  }

  mul(other: Operand, ...flags: Flags): Expr {
    return this.#binary(other, arith.MulIOp, arith.MulFOp, flags);
  }

  /** An integer quotient is rounded toward zero. */
  div(other: Operand, ...flags: Flags): Expr {
    return this.#binary(other, arith.DivSIOp, arith.DivFOp, flags);
  }

  ceilDiv(other: Operand): Expr {
    return this.#binary(other, arith.CeilDivSIOp);
  }

  /** With the dividend's sign. */
  rem(other: Operand): Expr {
    return this.#binary(other, arith.RemSIOp, arith.RemFOp);
  }

  /** Skips NaN. */
  max(other: Operand): Expr {
    return this.#binary(other, arith.MaxSIOp, arith.MaxNumFOp);
  }

  /** Skips NaN. */
  min(other: Operand): Expr {
    return this.#binary(other, arith.MinSIOp, arith.MinNumFOp);
  }

  pow(other: Operand, ...flags: Flags): Expr {
    return this.#binary(other, undefined, math.PowFOp, flags);
  }

  /** this * factor + addend, rounded once. */
  fma(factor: Operand, addend: Operand, ...fastmath: Flags): Expr {
    if (!FloatType.is(this.element)) return this.mul(factor).add(addend);
    const [a, b, c] = unify([this, factor, addend]);
    return new Expr(emit(math.FmaOp, { a, b, c, fastmath }).result);
  }

  and(other: Operand): Expr {
    return this.#binary(other, arith.AndIOp);
  }

  or(other: Operand): Expr {
    return this.#binary(other, arith.OrIOp);
  }

  xor(other: Operand): Expr {
    return this.#binary(other, arith.XOrIOp);
  }

  not(): Expr {
    return this.xor(this.element === i1 ? true : -1);
  }

  shl(bits: Operand): Expr {
    return this.#binary(bits, arith.ShLIOp);
  }

  /** Copies the sign. */
  shr(bits: Operand): Expr {
    return this.#binary(bits, arith.ShRSIOp);
  }

  /** Reads both integers as unsigned. */
  unsigned(operation: keyof typeof UNSIGNED_OPS | "lt" | "le" | "gt" | "ge", other: Operand): Expr {
    if (operation === "lt" || operation === "le" || operation === "gt" || operation === "ge")
      return this.#compare(other, `u${operation}`, `o${operation}`);
    return this.#binary(other, UNSIGNED_OPS[operation]);
  }

  /** The upper half of the full product. */
  mulHigh(other: Operand, signedness: "signed" | "unsigned" = "signed"): Expr {
    const [lhs, rhs] = unify([this, other]);
    return new Expr(
      emit(signedness === "signed" ? arith.MulSIExtendedOp : arith.MulUIExtendedOp, { lhs, rhs }).high,
    );
  }

  sigmoid(...flags: Flags): Expr {
    return this.neg()
      .exp(...flags)
      .add(1)
      .reciprocal(...flags);
  }

  neg(): Expr {
    return FloatType.is(this.element) ? this.#unary(arith.NegFOp, []) : this.mul(-1);
  }

  abs(): Expr {
    if (FloatType.is(this.element)) return this.#unary(math.AbsFOp, []);
    return new Expr(emit(math.AbsIOp, { operand: this.value }).result);
  }

  exp(...flags: Flags): Expr {
    return this.#unary(math.ExpOp, flags);
  }

  exp2(...flags: Flags): Expr {
    return this.#unary(math.Exp2Op, flags);
  }

  log(...flags: Flags): Expr {
    return this.#unary(math.LogOp, flags);
  }

  log2(...flags: Flags): Expr {
    return this.#unary(math.Log2Op, flags);
  }

  sqrt(...flags: Flags): Expr {
    return this.#unary(math.SqrtOp, flags);
  }

  rsqrt(...flags: Flags): Expr {
    return this.#unary(math.RsqrtOp, flags);
  }

  sin(...flags: Flags): Expr {
    return this.#unary(math.SinOp, flags);
  }

  cos(...flags: Flags): Expr {
    return this.#unary(math.CosOp, flags);
  }

  tanh(...flags: Flags): Expr {
    return this.#unary(math.TanhOp, flags);
  }

  erf(...flags: Flags): Expr {
    return this.#unary(math.ErfOp, flags);
  }

  floor(): Expr {
    return this.#unary(math.FloorOp, []);
  }

  /** Ties go to even. */
  round(): Expr {
    return this.#unary(math.RoundEvenOp, []);
  }

  /** 1 / this */
  reciprocal(...flags: Flags): Expr {
    return new Expr(valueOfType(1, this.type)).div(this, ...flags);
  }

  eq(other: Operand): Expr {
    return this.#compare(other, "eq", "oeq");
  }

  ne(other: Operand): Expr {
    return this.#compare(other, "ne", "une");
  }

  lt(other: Operand): Expr {
    return this.#compare(other, "slt", "olt");
  }

  le(other: Operand): Expr {
    return this.#compare(other, "sle", "ole");
  }

  gt(other: Operand): Expr {
    return this.#compare(other, "sgt", "ogt");
  }

  ge(other: Operand): Expr {
    return this.#compare(other, "sge", "oge");
  }

  /** Of a condition: `onTrue` where it holds, and `onFalse` elsewhere. */
  select(onTrue: Operand, onFalse: Operand): Expr {
    const [trueValue, falseValue] = unify([onTrue, onFalse], this.shape);
    return new Expr(emit(arith.SelectOp, { condition: this.value, trueValue, falseValue }).result);
  }

  /** Converts each element. */
  to(element: Type): Expr {
    return new Expr(convert(this.value, element));
  }

  /** The same bits as another type. The last extent of a tensor scales with the widths. */
  bitcast(element: Type): Expr {
    const source = this.value;
    if (!TensorType.is(this.type)) return new Expr(emit(arith.BitcastOp, { source, result: element }).result);
    const result = tensorType(this.#scaledShape(bitWidth(this.element) / bitWidth(element)), element);
    return new Expr(emit(tile.BitcastOp, { source, result }).result);
  }

  /** Splits each byte into two 4-bit integers, low half first. */
  unpack(signedness: "signed" | "unsigned"): Expr {
    const result = tensorType(this.#scaledShape(2), i8);
    return new Expr(emit(tile.UnpackOp, { source: this.value, signedness, result }).result);
  }

  #scaledShape(factor: number): number[] {
    return this.shape.map((extent, axis) => (axis === this.shape.length - 1 ? extent * factor : extent));
  }

  /** Removes axis `dim`. Without one, gives a scalar. */
  reduce(kind: "add" | "max" | "min" | "argmax" | "argmin", dim?: number): Expr {
    if (dim === undefined) return new Expr(emit(tile.ReduceAllOp, { kind, source: this.value }).result);
    const result = tensorType(this.shape.toSpliced(dim, 1), kind.startsWith("arg") ? i32 : this.element);
    return new Expr(emit(tile.ReduceOp, { kind, source: this.value, dim, result }).result);
  }

  /** Combines each element with all before it along `dim`. */
  scan(kind: "add" | "max" | "min", dim: number, { reverse = false } = {}): Expr {
    return new Expr(emit(tile.ScanOp, { kind, source: this.value, dim, reverse }).result);
  }

  /** One element, as a scalar. */
  extract(...indices: readonly IndexLike[]): Expr {
    return new Expr(emit(tile.ExtractOp, { source: this.value, indices: indices.map(toIndex) }).result);
  }

  /** Inserts axis `dim`, and repeats the tensor `extent` times along it. */
  broadcast(dim: number, extent: number): Expr {
    const result = tensorType(this.shape.toSpliced(dim, 0, extent), this.element);
    return new Expr(emit(tile.BroadcastOp, { source: this.value, dim, result }).result);
  }

  slice(offsets: readonly IndexLike[], shape: readonly number[]): Expr {
    const result = tensorType(shape, this.element);
    return new Expr(emit(tile.SliceOp, { source: this.value, offsets: offsets.map(toIndex), result }).result);
  }

  reshape(shape: readonly number[]): Expr {
    return new Expr(
      emit(tile.ReshapeOp, { source: this.value, result: tensorType(shape, this.element) }).result,
    );
  }

  /** Axis i of the result is axis `order[i]`. */
  permute(order: readonly number[]): Expr {
    const shape = order.map((axis) => this.shape[axis] ?? fail(`${this.type} has no axis ${axis}`));
    return new Expr(
      emit(tile.PermuteOp, { source: this.value, order, result: tensorType(shape, this.element) }).result,
    );
  }
}
traceMembers(Expr);
