import { attr } from "./attribute-specs.ts";
import { defineDialect } from "./dialect.ts";
import { AnyType } from "./interned.ts";
import { type Location, unknownLocation } from "./location.ts";
import { defineOp } from "./op-definition.ts";
import { variadic } from "./op-specs.ts";
import { Block, type Operation, typesOf } from "./operation.ts";
import type { FoldResult } from "./pattern.ts";
import { GraphRegions, IsolatedFromAbove, NoTerminator, Pure, SymbolTable } from "./traits.ts";
import { sameTypes } from "./types.ts";

export const ModuleOp = defineOp({
  name: "builtin.module",
  summary: "The top-level container of functions and other symbols.",
  attributes: { sym_name: attr.symbolName.optional(), sym_visibility: attr.string.optional() },
  regions: { body: "block" },
  traits: [IsolatedFromAbove, SymbolTable, NoTerminator, GraphRegions],
  defaultDialect: "builtin",
  format: "($sym_name^)? attr-dict-with-keyword $body",
  verify({ op, body }, context) {
    if (body.arguments.length > 0) context.error("region should have no arguments");
    const plain = Object.keys(op.attributes).find((name) => !/\.|^sym_(name|visibility)$/.test(name));
    if (plain) context.error(`can only contain attributes with dialect-prefixed names, found: '${plain}'`);
  },
});

export const UnrealizedConversionCastOp = defineOp({
  name: "builtin.unrealized_conversion_cast",
  summary: "Stands between converted and unconverted values during a conversion of types.",
  operands: { inputs: variadic(AnyType) },
  results: { outputs: variadic(AnyType) },
  traits: [Pure],
  format: "($inputs^ `:` type($inputs))? `to` type($outputs) attr-dict",
  verify({ outputs }, context) {
    if (outputs.length === 0) context.error("expected at least one result for cast operation");
  },
  fold({ op, inputs, outputs }, context): FoldResult {
    if (sameTypes(typesOf(inputs), typesOf(outputs))) return inputs;
    const source = inputs.length > 0 ? context.definingOp(inputs[0]) : undefined;
    if (source?.definition !== op.definition || source.results.length !== inputs.length) return undefined;
    const undoes = source.results.every((result, position) => result === inputs[position]);
    return undoes && sameTypes(typesOf(source.operands), typesOf(outputs)) ? source.operands : undefined;
  },
});

export function buildModule(
  operations: readonly Operation[],
  location: Location = unknownLocation,
): Operation {
  return ModuleOp.build({ body: new Block([], operations) }, location);
}

export const builtinDialect = defineDialect({
  name: "builtin",
  summary: "Modules, and casts between type systems.",
  operations: [ModuleOp, UnrealizedConversionCastOp],
});
