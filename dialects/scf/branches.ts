import {
  AnyType,
  attr,
  type Block,
  boolAttr,
  CarriesValues,
  ChoosesPath,
  defineOp,
  exactly,
  IntegerAttr,
  i1,
  index,
  noMatch,
  RecursiveEffects,
  replaceWith,
  resultTypesText,
  type Type,
  typesOf,
  type VerifyContext,
  variadic,
} from "../../ir/index.ts";
import { requireYield, YieldOp } from "./yield.ts";

function requireArm(block: Block, types: readonly Type[], context: VerifyContext): void {
  if (block.arguments.length > 0) context.error("expects its regions to have no arguments");
  requireYield(block, types, context);
}

export const IfOp = defineOp({
  name: "scf.if",
  summary: "Runs one of two regions.",
  operands: { condition: exactly(i1) },
  results: { results: variadic(AnyType) },
  regions: { thenBlock: "block", elseBlock: "optional-block" },
  traits: [RecursiveEffects],
  implicitTerminator: YieldOp,
  parse(parser) {
    const condition = parser.operand();
    parser.expectType(condition, i1);
    const results = parser.accept("->") ? parser.resultTypes() : [];
    const thenBlock = parser.block();
    const elseBlock = parser.accept("else") ? parser.block() : undefined;
    parser.attributeDictionary();
    return { condition, results, thenBlock, elseBlock };
  },
  print({ condition, results, thenBlock, elseBlock }, printer) {
    printer.write(
      ` ${printer.value(condition)}${results.length > 0 ? ` -> (${typesOf(results).join(", ")})` : ""} `,
    );
    printer.region(thenBlock);
    if (elseBlock) {
      printer.write(" else ");
      printer.region(elseBlock);
    }
    printer.attributeDictionary();
  },
  verifyRegions({ results, thenBlock, elseBlock }, context) {
    if (!elseBlock && results.length > 0) context.error("must have an else block if defining values");
    requireArm(thenBlock, typesOf(results), context);
    if (elseBlock) requireArm(elseBlock, typesOf(results), context);
  },
});

export const IndexSwitchOp = defineOp({
  name: "scf.index_switch",
  summary: "Runs the region whose case equals the index, or else the default one.",
  operands: { arg: exactly(index) },
  attributes: { cases: attr.ints },
  results: { results: variadic(AnyType) },
  regions: { defaultBlock: "block", caseBlocks: "blocks" },
  traits: [RecursiveEffects],
  implicitTerminator: YieldOp,
  parse(parser) {
    const arg = parser.operand();
    parser.expectType(arg, index);
    parser.attributeDictionary();
    const results = parser.accept("->") ? parser.commaSeparated(() => parser.type()) : [];
    const cases: number[] = [];
    const caseBlocks: Block[] = [];
    while (parser.accept("case")) {
      cases.push(parser.integer());
      caseBlocks.push(parser.block());
    }
    parser.expect("default");
    return { arg, cases, results, caseBlocks, defaultBlock: parser.block() };
  },
  print({ arg, cases, results, caseBlocks, defaultBlock }, printer) {
    printer.write(` ${printer.value(arg)}`);
    printer.attributeDictionary();
    if (results.length > 0) printer.write(` -> ${typesOf(results).join(", ")}`);
    printer.write(" ");
    for (const [i, block] of [...caseBlocks, defaultBlock].entries()) {
      printer.newline();
      printer.write(i < cases.length ? `case ${cases[i]} ` : "default ");
      printer.region(block, { terminator: i < cases.length });
    }
  },
  verifyRegions({ cases, results, caseBlocks, defaultBlock }, context) {
    if (cases.length !== caseBlocks.length) {
      context.error(`has ${caseBlocks.length} case regions but ${cases.length} case values`);
    }
    const repeated = cases.find((value, i) => cases.indexOf(value) !== i);
    if (repeated !== undefined) context.error(`has duplicate case value: ${repeated}`);
    for (const block of [defaultBlock, ...caseBlocks]) requireArm(block, typesOf(results), context);
  },
});

export const ExecuteRegionOp = defineOp({
  name: "scf.execute_region",
  summary: "Runs its region once. The region may have several blocks.",
  attributes: { no_inline: attr.flag },
  results: { results: variadic(AnyType) },
  regions: { body: "region" },
  traits: [RecursiveEffects],
  parse: (parser) => ({
    results: parser.accept("->") ? parser.resultTypes() : [],
    no_inline: parser.accept("no_inline"),
    body: parser.region(),
  }),
  print({ results, no_inline, body }, printer) {
    printer.write(
      `${results.length > 0 ? ` -> ${resultTypesText(typesOf(results))}` : ""} ${no_inline ? "no_inline " : ""}`,
    );
    printer.region(body);
  },
  verifyRegions({ results, body: { blocks } }, context) {
    if (blocks.length === 0) context.error("region needs to have at least one block");
    if (blocks[0].arguments.length > 0) context.error("region cannot have any arguments");
    for (const block of blocks)
      if (YieldOp.is(block.operations.at(-1))) requireYield(block, typesOf(results), context);
  },
  canonicalize({ no_inline, body: { blocks } }, rewriter) {
    if (no_inline || blocks.length > 1 || !YieldOp.is(blocks[0].operations.at(-1)))
      return noMatch("it cannot be inlined");
    return replaceWith(rewriter.moveBlock(blocks[0], []));
  },
});

CarriesValues.attach(IfOp, () => [{ results: 0, yields: [0, 0] }]);
CarriesValues.attach(IndexSwitchOp, ({ op }) => [{ results: 0, yields: op.regions.map(() => 0) }]);

ChoosesPath.attach(
  IfOp,
  ({ condition }) =>
    (position, constant) =>
      constant(condition) !== boolAttr(position === 1),
);
ChoosesPath.attach(IndexSwitchOp, ({ arg, cases }) => (position, constant) => {
  const known = constant(arg);
  return !IntegerAttr.is(known) || position === cases.indexOf(Number(known.value)) + 1;
});
