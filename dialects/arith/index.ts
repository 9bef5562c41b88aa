import { attributeType, defineDialect, OpDefinition } from "../../ir/index.ts";
import { PoisonAttr, PoisonOp } from "../ub/index.ts";
import { castPatterns } from "./canonical/casts.ts";
import { conditionPatterns } from "./canonical/conditions.ts";
import { extendedPatterns } from "./canonical/extended.ts";
import { floatPatterns } from "./canonical/floats.ts";
import { integerPatterns } from "./canonical/integers.ts";
import * as casts from "./cast-ops.ts";
import * as comparisons from "./compare-ops.ts";
import { ConstantOp } from "./constant.ts";
import * as extended from "./extended-ops.ts";
import { fastMath, overflow } from "./flags.ts";
import * as floats from "./float-ops.ts";
import * as integers from "./integer-ops.ts";
import "./ranges.ts";

export * from "./cast-ops.ts";
export * from "./compare-ops.ts";
export { areOpposite, negatedOperand } from "./conditions.ts";
export * from "./constant.ts";
export * from "./constraints.ts";
export * from "./extended-ops.ts";
export * from "./flags.ts";
export * from "./float-ops.ts";
export * from "./float-semantics.ts";
export * from "./integer-ops.ts";
export {
  compareIntegers,
  type IntegerPredicate,
  integerPredicates,
  wrapInteger,
} from "./integer-semantics.ts";
export * from "./scalars.ts";

const families: readonly object[] = [integers, floats, comparisons, casts, extended];

export const arithDialect = defineDialect({
  name: "arith",
  summary: "Integer and float arithmetic, on scalars and element-wise on tensors.",
  dependsOn: ["ub"],
  operations: [ConstantOp, ...families.flatMap(Object.values).filter((item) => item instanceof OpDefinition)],
  attributes: [fastMath.definition, overflow.definition],
  patterns: [
    ...integerPatterns,
    ...castPatterns,
    ...conditionPatterns,
    ...floatPatterns,
    ...extendedPatterns,
  ],
  materializeConstant: (builder, value, type) =>
    PoisonAttr.is(value)
      ? builder.create(PoisonOp, { result: type }).result
      : attributeType(value) === type
        ? builder.create(ConstantOp, { value }).result
        : undefined,
});
