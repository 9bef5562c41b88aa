import { InfersRanges } from "../../interfaces/integer-ranges.ts";
import {
  AnyType,
  type ArgumentName,
  attr,
  bitWidth,
  boolAttr,
  CarriesValues,
  ChoosesPath,
  defineOp,
  ExecutionBorder,
  FunctionType,
  functionType,
  IntegerAttr,
  IntegerOrIndexType,
  IntegerType,
  index,
  LoopLike,
  type OpParser,
  type OpPrinter,
  RecursiveEffects,
  type Type,
  typesOf,
  type Value,
  variadic,
} from "../../ir/index.ts";
import { asUnsigned, counterRange } from "../../numerics/ranges.ts";
import { compareIntegers, uniformConstant } from "../arith/index.ts";
import { ConditionOp, requireTypes, requireYield, YieldOp, yieldedBy } from "./yield.ts";

interface Assignment {
  readonly name: ArgumentName;
  readonly init: Value;
}

/** `(%argument = %init, ...)` */
export function parseAssignments(parser: OpParser): Assignment[] {
  return parser.list("(", ")", () => {
    const name = parser.argumentName();
    parser.expect("=");
    return { name, init: parser.operand() };
  });
}

export function bind(parser: OpParser, assignments: readonly Assignment[], types: readonly Type[]): Value[] {
  if (assignments.length !== types.length) {
    parser.fail(
      `mismatch in number of loop-carried values (${assignments.length}) and types (${types.length})`,
    );
  }
  return assignments.map(({ name, init }, i) => {
    parser.expectType(init, types[i]);
    return parser.argument(name, types[i]);
  });
}

export function assignmentsText(printer: OpPrinter, args: readonly Value[], inits: readonly Value[]): string {
  return `(${args.map((arg, i) => `${printer.value(arg)} = ${printer.value(inits[i])}`).join(", ")})`;
}

export const ForOp = defineOp({
  name: "scf.for",
  summary: "Runs its body for each step from the lower bound up to, but not including, the upper one.",
  description: "The body's arguments are the induction variable, then the carried values.",
  operands: {
    lowerBound: IntegerOrIndexType,
    upperBound: IntegerOrIndexType,
    step: IntegerOrIndexType,
    inits: variadic(AnyType),
  },
  attributes: { unsignedCmp: attr.flag },
  results: { results: variadic(AnyType) },
  regions: { body: "block" },
  traits: [RecursiveEffects, LoopLike],
  implicitTerminator: YieldOp,
  inferResults: ({ inits }) => ({ results: typesOf(inits) }),
  parse(parser) {
    const unsignedCmp = parser.accept("unsigned");
    const induction = parser.argumentName();
    const [lowerBound, upperBound, step] = ["=", "to", "step"].map((word) => {
      parser.expect(word);
      return parser.operand();
    });
    const assignments = parser.accept("iter_args") ? parseAssignments(parser) : [];
    const results = parser.accept("->") ? parser.resultTypes() : [];
    const carried = bind(parser, assignments, results);
    const type = parser.accept(":") ? parser.type() : index;
    parser.expectTypes([lowerBound, upperBound, step], [type, type, type]);
    const body = parser.block([parser.argument(induction, type), ...carried]);
    parser.attributeDictionary();
    return {
      lowerBound,
      upperBound,
      step,
      inits: assignments.map(({ init }) => init),
      unsignedCmp,
      results,
      body,
    };
  },
  print({ lowerBound, upperBound, step, inits, unsignedCmp, body }, printer) {
    const [induction, ...carried] = body.arguments;
    const [from, to, by] = [lowerBound, upperBound, step].map((value) => printer.value(value));
    printer.write(
      `${unsignedCmp ? " unsigned" : ""} ${printer.value(induction)} = ${from} to ${to} step ${by}`,
    );
    if (inits.length > 0) {
      printer.write(
        ` iter_args${assignmentsText(printer, carried, inits)} -> (${typesOf(inits).join(", ")})`,
      );
    }
    printer.write(step.type === index ? " " : `  : ${step.type} `);
    printer.region(body);
    printer.attributeDictionary();
  },
  verify({ lowerBound, upperBound, step, unsignedCmp, inits, results, body }, context) {
    const { type } = lowerBound;
    if (IntegerType.is(type) && type.signedness !== "signless")
      context.error(`counts in ${type}, but needs a signless integer or an index`);
    requireTypes("the bounds and the step", [lowerBound, upperBound, step], [type, type, type], context);
    requireTypes("the body's arguments", body.arguments, [type, ...typesOf(inits)], context);
    requireTypes("the results", results, typesOf(inits), context);
    const known = uniformConstant(step, context);
    // MLIR accepts such a loop and leaves its meaning undefined. On a device it would hang.
    const onDevice = (): boolean => context.ancestors.some((op) => op.hasTrait(ExecutionBorder));
    if (known !== undefined && (unsignedCmp ? known === 0n : known <= 0) && onDevice())
      context.error(`constant step operand must be positive, but is ${known}`);
  },
  verifyRegions: ({ results, body }, context) => requireYield(body, typesOf(results), context),
});

export const WhileOp = defineOp({
  name: "scf.while",
  summary: "Runs `before`, then `after` and `before` again for as long as the condition holds.",
  operands: { inits: variadic(AnyType) },
  results: { results: variadic(AnyType) },
  regions: { before: "block", after: "block" },
  traits: [RecursiveEffects, LoopLike],
  parse(parser) {
    const assignments = parser.peek("(") ? parseAssignments(parser) : [];
    parser.expect(":");
    const { inputs, results } = parser.type(FunctionType);
    const before = parser.block(bind(parser, assignments, inputs));
    parser.expect("do");
    const after = parser.block();
    parser.attributeDictionary({ keyword: true });
    return { inits: assignments.map(({ init }) => init), results, before, after };
  },
  print({ inits, results, before, after }, printer) {
    if (inits.length > 0) printer.write(` ${assignmentsText(printer, before.arguments, inits)}`);
    printer.write(` : ${functionType(typesOf(inits), typesOf(results))} `);
    printer.region(before);
    printer.write(" do ");
    printer.region(after, { entryArguments: true });
    printer.attributeDictionary({ keyword: true });
  },
  verifyRegions({ inits, results, before, after }, context) {
    const condition = ConditionOp.match(before.operations.at(-1));
    if (!condition) return context.error("expects the 'before' region to terminate with 'scf.condition'");
    requireTypes("the arguments of 'before'", before.arguments, typesOf(inits), context);
    requireTypes("the values of 'scf.condition'", condition.args, typesOf(results), context);
    requireTypes("the arguments of 'after'", after.arguments, typesOf(results), context);
    requireYield(after, typesOf(inits), context);
  },
});

CarriesValues.attach(ForOp, () => [{ operands: 3, results: 0, arguments: [1], yields: [0] }]);
CarriesValues.attach(WhileOp, () => [
  { operands: 0, arguments: [0], yields: [undefined, 0] },
  { results: 0, arguments: [undefined, 0], yields: [1] },
]);

InfersRanges.attach(ForOp, ({ lowerBound, upperBound, step, unsignedCmp, body }) => (ranges) => {
  const [start, end, stride] = [lowerBound, upperBound, step].map((value) =>
    unsignedCmp ? asUnsigned(ranges.of(value), bitWidth(value.type)) : ranges.of(value),
  );
  ranges.set(body.arguments[0], counterRange(start, end.max, stride));
});

ChoosesPath.attach(ForOp, ({ lowerBound, upperBound, unsignedCmp }) => (_, constant) => {
  const [start, end] = [constant(lowerBound), constant(upperBound)];
  if (!IntegerAttr.is(start) || !IntegerAttr.is(end)) return true;
  return compareIntegers[unsignedCmp ? "ult" : "slt"](start.value, end.value, bitWidth(start.type));
});
ChoosesPath.attach(
  WhileOp,
  ({ before }) =>
    (position, constant) =>
      position === 0 || constant(yieldedBy(before)[0]) !== boolAttr(false),
);
