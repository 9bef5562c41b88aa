/** Builds one thread's scalar arithmetic, folding what the bounds decide and emitting each expression once. */

import * as arith from "../../dialects/arith/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import {
  type Block,
  type Builder,
  bitWidth,
  type CreateOptions,
  IntegerAttr,
  i1,
  i32,
  index,
  type OpDefinition,
  type OpView,
  type ProducerLookup,
  scalarAttr,
  type Type,
  type Value,
} from "../../ir/index.ts";
import { gcd, isPowerOfTwo } from "../../numerics/integers.ts";
import { Int, type IntLike, type Source, type Term, wraps } from "./int.ts";

export const MAX_INT = 2 ** 31 - 1;

/** A predicate that may be known at compile time. */
export type Condition = Value | boolean;

type BinaryOp = OpDefinition<OpView & { result: Value }, { lhs: Value; rhs: Value }>;
type Comparison = "eq" | "ne" | "slt" | "sle" | "sgt" | "sge" | "ult" | "uge";

export class ScalarBuilder {
  /** What is already built, for each region that is open. */
  private readonly scopes = [new Map<string, Value>()];
  private readonly sources = new Map<string, Source>();

  constructor(readonly builder: Builder & ProducerLookup) {}

  create<V extends OpView, F extends object>(
    definition: OpDefinition<V, F>,
    fields: NoInfer<F>,
    options?: CreateOptions,
  ): V {
    return this.builder.create(definition, fields, options);
  }

  /** Builds a value the first time that `key` is asked for. */
  once(key: string, build: () => Value): Value {
    for (let i = 0; i < this.scopes.length; i++) {
      const known = this.scopes[i].get(key);
      if (known) return known;
    }
    const value = build();
    this.scopes[this.scopes.length - 1].set(key, value);
    return value;
  }

  /** A nested block, whose values are not offered to the code after it. */
  block(args: readonly Type[], build: (args: readonly Value[]) => void): Block {
    this.scopes.push(new Map());
    const block = this.builder.block(args, build);
    this.scopes.pop();
    return block;
  }

  when(condition: Condition | undefined, build: () => void): void {
    if (condition === undefined || condition === true) build();
    else if (condition) this.create(scf.IfOp, { condition, thenBlock: this.block([], build), results: [] });
  }

  /** The values of one of two branches. */
  choose(
    condition: Value,
    ifTrue: () => readonly Value[],
    ifFalse: () => readonly Value[],
  ): readonly Value[] {
    let types: Type[] = [];
    const [thenBlock, elseBlock] = [ifTrue, ifFalse].map((branch) =>
      this.block([], () => {
        const values = branch();
        types = values.map((value) => value.type);
        this.create(scf.YieldOp, { values });
      }),
    );
    return this.create(scf.IfOp, { condition, thenBlock, elseBlock, results: types }).results;
  }

  /** A loop from zero to `end` over `index` values. */
  loop(
    end: Value,
    step: number,
    inits: readonly Value[],
    body: (counter: Value, carried: readonly Value[]) => readonly Value[],
  ): readonly Value[] {
    const types = inits.map((value) => value.type);
    return this.create(scf.ForOp, {
      lowerBound: this.constant(0, index),
      upperBound: end,
      step: this.constant(step, index),
      inits,
      results: types,
      body: this.block([index, ...types], ([counter, ...carried]) => {
        this.create(scf.YieldOp, { values: body(counter, carried) });
      }),
    }).results;
  }

  constant(value: number | bigint, type: Type = i32): Value {
    return this.once(
      `${Object.is(value, -0) ? "-0" : value}:${type.id}`,
      () => this.create(arith.ConstantOp, { value: scalarAttr(value, type) }).result,
    );
  }

  binary(definition: BinaryOp, lhs: Value, rhs: Value | number): Value {
    const right = typeof rhs === "number" ? this.constant(rhs, lhs.type) : rhs;
    return this.once(
      `${definition.name} ${lhs.id} ${right.id}`,
      () => this.create(definition, { lhs, rhs: right }).result,
    );
  }

  compare(predicate: Comparison, lhs: Value, rhs: Value | number): Value {
    const right = typeof rhs === "number" ? this.constant(rhs, lhs.type) : rhs;
    return this.once(
      `${predicate} ${lhs.id} ${right.id}`,
      () => this.create(arith.CmpIOp, { predicate, lhs, rhs: right }).result,
    );
  }

  /** Converts between integer types and `index`, keeping the sign. */
  cast(source: Value, type: Type): Value {
    if (source.type === type) return source;
    const known = this.builder.constant(source);
    if (IntegerAttr.is(known)) return this.constant(BigInt.asIntN(bitWidth(type), known.value), type);
    const resize = bitWidth(type) > bitWidth(source.type) ? arith.ExtSIOp : arith.TruncIOp;
    const definition = source.type === index || type === index ? arith.IndexCastOp : resize;
    return this.once(
      `cast ${source.id} ${type.id}`,
      () => this.create(definition, { source, result: type }).result,
    );
  }

  select(condition: Condition, trueValue: Value, falseValue: Value): Value {
    if (typeof condition === "boolean" || trueValue === falseValue) return condition ? trueValue : falseValue;
    return this.once(
      `select ${condition.id} ${trueValue.id} ${falseValue.id}`,
      () => this.create(arith.SelectOp, { condition, trueValue, falseValue }).result,
    );
  }

  /** Undefined stands for true. */
  and(a: Value | undefined, b: Value): Value;
  and(a: Value | undefined, b: Value | undefined): Value | undefined;
  and(a: Value | undefined, b: Value | undefined): Value | undefined {
    return a && b && a !== b ? this.binary(arith.AndIOp, a, b) : (a ?? b);
  }

  all(conditions: readonly Condition[]): Condition {
    if (conditions.includes(false)) return false;
    return conditions.reduce(
      (both, next) =>
        both === false || next === false
          ? false
          : both === true
            ? next
            : next === true
              ? both
              : this.and(both, next),
      true,
    );
  }

  less(a: IntLike, b: IntLike): Value {
    return this.compare("slt", this.i32(a), this.i32(b));
  }

  equal(a: IntLike, b: IntLike): Value {
    return this.compare("eq", this.i32(a), this.i32(b));
  }

  predicate(condition: Condition): Value {
    return typeof condition === "boolean" ? this.constant(Number(condition), i1) : condition;
  }

  /** A run-time value in [0, max], built on first use. Earlier sources come first in sums. */
  source(key: string, max: number, build: () => Value, multiple = 1): Int {
    const name = `${key} <= ${max}`;
    const source = this.sources.get(name) ?? {
      order: this.sources.size,
      max,
      value: () => this.once(key, build),
    };
    this.sources.set(name, source);
    return Int.from(source, multiple);
  }

  /** An integer or index that is known to lie in [0, max]. */
  int(value: Value | number, max = MAX_INT, multiple = 1): Int {
    if (typeof value === "number") return Int.of(value);
    const known = this.builder.constant(value);
    if (IntegerAttr.is(known)) return Int.of(Number(known.value));
    return this.source(`int ${value.id}`, max, () => this.cast(value, i32), multiple);
  }

  div(dividend: IntLike, divisor: number): Int {
    const { quotient, rest } = Int.of(dividend).divide(divisor);
    return rest.max < divisor ? quotient : quotient.plus(this.divideAtRunTime(rest, divisor).quotient);
  }

  rem(dividend: IntLike, divisor: number): Int {
    const { rest } = Int.of(dividend).divide(divisor);
    return rest.max < divisor ? rest : this.divideAtRunTime(rest, divisor).rest;
  }

  xor(left: IntLike, right: IntLike): Int {
    const [a, b] = [Int.of(left), Int.of(right)];
    if (a.max === 0 || b.max === 0) return a.plus(b);
    if (a.isConstant && b.isConstant) return Int.of(a.constant ^ b.constant);
    const max = 2 ** (32 - Math.clz32(Math.max(a.max, b.max))) - 1;
    return this.source(`(${keyOf(a)} ^ ${keyOf(b)})`, max, () =>
      this.binary(arith.XOrIOp, this.i32(b), this.i32(a)),
    );
  }

  i32(value: IntLike): Value {
    const int = Int.of(value);
    if (int.isConstant) return this.constant(int.constant);
    const sum = int
      .canonicalTerms()
      .map((term) => this.term(term))
      .reduce((total, term) => this.binary(arith.AddIOp, total, term));
    return int.constant === 0 ? sum : this.binary(arith.AddIOp, sum, int.constant);
  }

  /** An address as a register and an immediate offset. */
  split(address: IntLike): { base: Value; offset: number } {
    const int = Int.of(address);
    return { base: this.i32(int.variablePart), offset: int.constant };
  }

  private divideAtRunTime(dividend: Int, divisor: number): { quotient: Int; rest: Int } {
    const multiple = gcd(dividend.multiple, divisor);
    const whole = this.source(`(${keyOf(dividend)})`, dividend.max, () => this.i32(dividend), multiple);
    return whole.divide(divisor);
  }

  private term(term: Term): Value {
    const { coefficient, source, divisor, count } = term;
    let value = source.value();
    if (divisor > 1) value = this.scaled(value, divisor, arith.ShRUIOp, arith.DivUIOp);
    if (wraps(term))
      value = isPowerOfTwo(count)
        ? this.binary(arith.AndIOp, value, count - 1)
        : this.binary(arith.RemUIOp, value, count);
    return coefficient === 1 ? value : this.scaled(value, coefficient, arith.ShLIOp, arith.MulIOp);
  }

  private scaled(value: Value, factor: number, shift: BinaryOp, general: BinaryOp): Value {
    return isPowerOfTwo(factor)
      ? this.binary(shift, value, Math.log2(factor))
      : this.binary(general, value, factor);
  }
}

function keyOf(int: Int): string {
  const terms = int
    .canonicalTerms()
    .map(({ coefficient, source, divisor, count }) => `${coefficient}*s${source.order}/${divisor}%${count}`);
  return [int.constant, ...terms].join("+");
}
