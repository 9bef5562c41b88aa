import {
  AnyType,
  attr,
  ConstantLike,
  defineAttribute,
  defineDialect,
  defineOp,
  type ProducerLookup,
  Terminator,
  type Value,
} from "../../ir/index.ts";

export const PoisonAttr = defineAttribute({
  name: "ub.poison",
  summary: "A value that is poison as a whole.",
});

export const PoisonOp = defineOp({
  name: "ub.poison",
  summary:
    "A value that must not be observed, such as the initial value of a variable that is always assigned.",
  attributes: { value: attr.any.default(PoisonAttr.get({})) },
  results: { result: AnyType },
  traits: [ConstantLike],
  format: "attr-dict (`<` $value^ `>`)? `:` type($result)",
});

export const UnreachableOp = defineOp({
  name: "ub.unreachable",
  summary: "Ends a block that control never reaches.",
  traits: [Terminator],
  format: "attr-dict",
});

export function isPoison(value: Value, lookup: ProducerLookup): boolean {
  return PoisonAttr.is(lookup.constant(value));
}

export const ubDialect = defineDialect({
  name: "ub",
  summary: "Undefined behaviour.",
  operations: [PoisonOp, UnreachableOp],
  attributes: [PoisonAttr],
});
