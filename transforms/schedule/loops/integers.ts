import * as arith from "../../../dialects/arith/index.ts";
import type { Index } from "../../../dialects/tile/index.ts";
import { type Builder, index, type Type, type Value } from "../../../ir/index.ts";

/** Scalar arithmetic in one integer type, where a literal may stand for a value. Division is unsigned. */
export class Integers {
  constructor(
    readonly builder: Builder,
    readonly type: Type = index,
  ) {}

  value(item: Index): Value {
    return typeof item === "number" ? arith.constant(this.builder, item, this.type) : item;
  }

  /** A value of another integer type in this one. */
  cast(source: Value, sign: "signed" | "unsigned" = "unsigned"): Value {
    if (source.type === this.type) return source;
    const definition = sign === "signed" ? arith.IndexCastOp : arith.IndexCastUIOp;
    return this.builder.create(definition, { source, result: this.type }).result;
  }

  apply(definition: arith.IntegerBinaryOp, lhs: Index, rhs: Index): Value {
    return this.builder.create(definition, { lhs: this.value(lhs), rhs: this.value(rhs) }).result;
  }

  add(lhs: Index, rhs: Index): Value {
    return this.apply(arith.AddIOp, lhs, rhs);
  }

  /** A sum that stays a literal where it can. */
  offset(base: Index, distance: Index): Index {
    if (typeof base === "number" && typeof distance === "number") return base + distance;
    return distance === 0 ? base : base === 0 ? distance : this.add(base, distance);
  }

  subtract(lhs: Index, rhs: Index): Value {
    return this.apply(arith.SubIOp, lhs, rhs);
  }

  multiply(lhs: Index, rhs: Index): Value {
    return this.apply(arith.MulIOp, lhs, rhs);
  }

  divide(lhs: Index, rhs: Index): Value {
    return this.apply(arith.DivUIOp, lhs, rhs);
  }

  ceilDivide(lhs: Index, rhs: Index): Value {
    return this.apply(arith.CeilDivUIOp, lhs, rhs);
  }

  remainder(lhs: Index, rhs: Index): Value {
    return this.apply(arith.RemUIOp, lhs, rhs);
  }

  min(lhs: Index, rhs: Index): Value {
    return this.apply(arith.MinSIOp, lhs, rhs);
  }

  max(lhs: Index, rhs: Index): Value {
    return this.apply(arith.MaxSIOp, lhs, rhs);
  }

  xor(lhs: Index, rhs: Index): Value {
    return this.apply(arith.XOrIOp, lhs, rhs);
  }

  compare(predicate: arith.IntegerPredicate, lhs: Index, rhs: Index): Value {
    return this.builder.create(arith.CmpIOp, { predicate, lhs: this.value(lhs), rhs: this.value(rhs) })
      .result;
  }

  isOdd(value: Value): Value {
    return this.compare("ne", this.apply(arith.AndIOp, value, 1), 0);
  }

  select(condition: Value, onTrue: Index, onFalse: Index): Value {
    const [trueValue, falseValue] = [this.value(onTrue), this.value(onFalse)];
    return this.builder.create(arith.SelectOp, { condition, trueValue, falseValue }).result;
  }
}
