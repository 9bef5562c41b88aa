import {
  AnyType,
  type Block,
  defineOp,
  exactly,
  hasParent,
  i1,
  Pure,
  sameTypes,
  Terminator,
  type Type,
  typesOf,
  type Value,
  type VerifyContext,
  variadic,
} from "../../ir/index.ts";

export const YieldOp = defineOp({
  name: "scf.yield",
  summary: "Ends a region, and hands values to the op around it.",
  operands: { values: variadic(AnyType) },
  traits: [
    Pure,
    Terminator,
    hasParent("scf.execute_region", "scf.for", "scf.if", "scf.index_switch", "scf.while"),
  ],
  format: "attr-dict ($values^ `:` type($values))?",
});

export const ConditionOp = defineOp({
  name: "scf.condition",
  summary:
    "Ends the first region of an scf.while. The values go to the second region, or become the results.",
  operands: { condition: exactly(i1), args: variadic(AnyType) },
  traits: [Pure, Terminator, hasParent("scf.while")],
  format: "`(` $condition `)` attr-dict ($args^ `:` type($args))?",
});

/** The operands of the scf.yield that ends a verified block. */
export function yieldedBy(block: Block): readonly Value[] {
  return block.operations[block.operations.length - 1].operands;
}

export function requireTypes(
  what: string,
  values: readonly Value[],
  types: readonly Type[],
  context: VerifyContext,
): void {
  if (sameTypes(typesOf(values), types)) return;
  context.error(
    `expects ${what} to have types (${types.join(", ")}), but got (${typesOf(values).join(", ")})`,
  );
}

export function requireYield(block: Block, types: readonly Type[], context: VerifyContext): void {
  const last = block.operations.at(-1);
  if (!YieldOp.is(last))
    context.error(`expects regions to end with 'scf.yield', found '${last?.name ?? "nothing"}'`);
  requireTypes("the yielded values", yieldedBy(block), types, context);
}
