import {
  AnyType,
  counted,
  defineOp,
  exactly,
  hasParent,
  index,
  LoopLike,
  Pure,
  RecursiveEffects,
  Terminator,
  typesOf,
  type Value,
  variadic,
} from "../../ir/index.ts";
import { uniformConstant } from "../arith/index.ts";
import { requireTypes } from "./yield.ts";

export const ReduceReturnOp = defineOp({
  name: "scf.reduce.return",
  summary: "Ends a region of scf.reduce with the combined value.",
  operands: { value: AnyType },
  traits: [Pure, Terminator, hasParent("scf.reduce")],
  format: "$value attr-dict `:` type($value)",
});

export const ReduceOp = defineOp({
  name: "scf.reduce",
  summary: "Ends the body of scf.parallel. Each region combines one operand with those of other iterations.",
  operands: { values: variadic(AnyType) },
  regions: { reductions: "blocks" },
  traits: [Terminator, RecursiveEffects, hasParent("scf.parallel")],
  parse(parser) {
    const hasValues = parser.accept("(");
    const values = hasValues ? parser.typedOperands() : [];
    if (hasValues) parser.expect(")");
    return { values, reductions: values.length > 0 ? parser.commaSeparated(() => parser.block()) : [] };
  },
  print({ values, reductions }, printer) {
    printer.write(values.length > 0 ? `(${printer.typedValues(values)}) ` : " ");
    for (const [i, block] of reductions.entries()) {
      if (i > 0) printer.write(", ");
      printer.region(block, { entryArguments: true });
    }
  },
  verifyRegions({ values, reductions }, context) {
    if (values.length !== reductions.length)
      context.error(`has ${counted(values.length, "operand")}, but ${counted(reductions.length, "region")}`);
    for (const [i, { arguments: args, operations }] of reductions.entries()) {
      const { type } = values[i];
      requireTypes(`the arguments of region ${i}`, args, [type, type], context);
      const end = ReduceReturnOp.match(operations.at(-1));
      if (!end) return context.error("expects its regions to end with 'scf.reduce.return'");
      requireTypes(`the result of region ${i}`, [end.value], [type], context);
    }
  },
});

const Indices = variadic(exactly(index));

export const ParallelOp = defineOp({
  name: "scf.parallel",
  summary: "A nest of loops whose iterations may run in any order. Its results are reductions over them.",
  operands: { lowerBounds: Indices, upperBounds: Indices, steps: Indices, inits: variadic(AnyType) },
  results: { results: variadic(AnyType) },
  regions: { body: "block" },
  traits: [RecursiveEffects, LoopLike],
  implicitTerminator: ReduceOp,
  inferResults: ({ inits }) => ({ results: typesOf(inits) }),
  parse(parser) {
    const operandList = (): Value[] => parser.list("(", ")", () => parser.operand());
    const names = parser.list("(", ")", () => parser.argumentName());
    const [lowerBounds, upperBounds, steps] = ["=", "to", "step"].map((word) => {
      parser.expect(word);
      const values = operandList();
      for (const value of values) parser.expectType(value, index);
      return values;
    });
    const inits = parser.accept("init") ? operandList() : [];
    const results = parser.accept("->") ? parser.resultTypes() : [];
    parser.expectTypes(inits, results);
    const body = parser.block(names.map((name) => parser.argument(name, index)));
    return { lowerBounds, upperBounds, steps, inits, results, body };
  },
  print({ lowerBounds, upperBounds, steps, inits, body }, printer) {
    const [names, from, to, by] = [body.arguments, lowerBounds, upperBounds, steps].map((values) =>
      printer.values(values),
    );
    printer.write(` (${names}) = (${from}) to (${to}) step (${by}) `);
    if (inits.length > 0) {
      const types = typesOf(inits).join(", ");
      printer.write(`init (${printer.values(inits)}) -> ${inits.length > 1 ? `(${types})` : types} `);
    }
    printer.region(body, { terminator: true });
  },
  verify({ lowerBounds, upperBounds, steps, body }, context) {
    if (steps.length === 0)
      context.error("needs at least one tuple element for lowerBound, upperBound and step");
    if (lowerBounds.length !== steps.length || upperBounds.length !== steps.length) {
      const bounds = `${lowerBounds.length} lower and ${upperBounds.length} upper bounds`;
      context.error(`has ${bounds}, but ${counted(steps.length, "step")}`);
    }
    requireTypes("the induction variables", body.arguments, typesOf(steps), context);
    const backwards = steps.map((step) => uniformConstant(step, context)).find((step) => (step ?? 1) <= 0);
    if (backwards !== undefined) context.error(`constant step operand must be positive, but is ${backwards}`);
  },
  verifyRegions({ results, body }, context) {
    const { operands } = body.operations[body.operations.length - 1];
    requireTypes("the reduced values", operands, typesOf(results), context);
  },
});
