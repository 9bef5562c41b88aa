import * as arith from "../../dialects/arith/index.ts";
import type { Builder, Type, Value } from "../../ir/index.ts";
import type { OpDefinition, OpView } from "../../ir/op-definition.ts";
import { withElementType } from "../../ir/types.ts";

export type BinaryOp = OpDefinition<OpView & { result: Value }, { lhs: Value; rhs: Value }>;
type Operand = Value | number | bigint;

/** Arithmetic on scalars or whole tensors, where a number stands for a constant of the other operand's type. */
export class Elements {
  constructor(readonly builder: Builder) {}

  like({ type }: Value, operand: Operand): Value {
    return typeof operand === "object" ? operand : arith.constant(this.builder, operand, type);
  }

  apply(definition: BinaryOp, lhs: Value, rhs: Operand): Value {
    return this.builder.create(definition, { lhs, rhs: this.like(lhs, rhs) }).result;
  }

  compare(predicate: "eq" | "slt", lhs: Value, rhs: Operand): Value {
    return this.builder.create(arith.CmpIOp, { predicate, lhs, rhs: this.like(lhs, rhs) }).result;
  }

  isNaN(value: Value): Value {
    return this.builder.create(arith.CmpFOp, { predicate: "uno", lhs: value, rhs: value }).result;
  }

  select(condition: Value, ifTrue: Operand, falseValue: Value): Value {
    return this.builder.create(arith.SelectOp, {
      condition,
      trueValue: this.like(falseValue, ifTrue),
      falseValue,
    }).result;
  }

  cast(definition: typeof arith.TruncIOp, source: Value, element: Type): Value {
    const result = withElementType(source.type, element);
    return result === source.type ? source : this.builder.create(definition, { source, result }).result;
  }
}
