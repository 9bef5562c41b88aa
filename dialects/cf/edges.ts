/** An edge is a successor with the values for its arguments: `^bb1(%a, %b : i32, f32)`. */
import {
  type Block,
  type BlockLabel,
  blocksOf,
  type Operation,
  type OpParser,
  type OpPrinter,
  sameTypes,
  typesOf,
  type Value,
  type VerifyContext,
} from "../../ir/index.ts";

export function parseEdge(parser: OpParser): [BlockLabel, Value[]] {
  const label = parser.successor();
  if (!parser.accept("(")) return [label, []];
  const values = parser.typedOperands();
  parser.expect(")");
  return [label, values];
}

export function edgeText(printer: OpPrinter, label: BlockLabel, values: readonly Value[]): string {
  return printer.successor(label) + (values.length > 0 ? `(${printer.typedValues(values)})` : "");
}

const blockTables = new WeakMap<Operation, ReadonlyMap<BlockLabel, Block>>();

function blocksByLabel(parent: Operation): ReadonlyMap<BlockLabel, Block> {
  const table = blockTables.get(parent) ?? new Map(blocksOf(parent).map((block) => [block.label, block]));
  blockTables.set(parent, table);
  return table;
}

export function verifyEdge(label: BlockLabel, values: readonly Value[], context: VerifyContext): void {
  const target = context.parent && blocksByLabel(context.parent).get(label);
  if (!target || sameTypes(typesOf(values), typesOf(target.arguments))) return;
  context.error(
    `passes (${typesOf(values).join(", ")}) to a block that takes (${typesOf(target.arguments).join(", ")})`,
  );
}
