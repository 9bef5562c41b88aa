import {
  ArrayAttr,
  anyOf,
  attr,
  Block,
  bodyOf,
  counted,
  DenseArrayAttr,
  DYNAMIC,
  defineOp,
  denseArrayOf,
  exactly,
  hasParent,
  i64,
  index,
  integerAttr,
  LoopLike,
  NoTerminator,
  type OpParser,
  RecursiveEffects,
  TensorType,
  Terminator,
  terminatorOf,
  typesOf,
  UnrankedTensorType,
  type Value,
  type ViewOf,
  variadic,
} from "../../ir/index.ts";
import { assignmentsText, bind, parseAssignments } from "./loops.ts";
import { requireTypes } from "./yield.ts";

export const InParallelOp = defineOp({
  name: "scf.forall.in_parallel",
  summary: "Ends the body of scf.forall. Its ops write this iteration's part of the shared outputs.",
  regions: { body: "block" },
  traits: [Terminator, NoTerminator, RecursiveEffects, hasParent("scf.forall")],
  format: "$body attr-dict",
  verify({ body }, context) {
    requireTypes("its arguments", body.arguments, [], context);
  },
});

/** How upstream marks, in a list of literals, the place of a value. */
const STORED_DYNAMIC = -(2n ** 63n);

const literals = attr.custom<readonly number[]>({
  summary: "an array<i64> of literals below 2^53, with -2^63 where a value stands",
  decode(attribute) {
    if (!DenseArrayAttr.is(attribute) || attribute.element !== i64) return undefined;
    const numbers = attribute.elements.map(({ value }) =>
      value === STORED_DYNAMIC ? DYNAMIC : Number(value),
    );
    return numbers.every(Number.isSafeInteger) ? numbers : undefined;
  },
  encode: (numbers) =>
    denseArrayOf(
      i64,
      numbers.map((number) => integerAttr(number === DYNAMIC ? STORED_DYNAMIC : number)),
    ),
});

type Bound = Value | number;

function parseBounds(parser: OpParser): Bound[] {
  return parser.list("(", ")", () => {
    if (!parser.atOperand()) return parser.integer();
    const value = parser.operand();
    parser.expectType(value, index);
    return value;
  });
}

const valuesAmong = (bounds: readonly Bound[]): Value[] =>
  bounds.filter((bound) => typeof bound !== "number");
const literalsAmong = (bounds: readonly Bound[]): number[] =>
  bounds.map((bound) => (typeof bound === "number" ? bound : DYNAMIC));

function mixed(numbers: readonly number[], values: readonly Value[]): Bound[] {
  let next = 0;
  return numbers.map((number) => (number === DYNAMIC ? values[next++] : number));
}

const Indices = variadic(exactly(index));
const Tensors = variadic(anyOf(TensorType, UnrankedTensorType));

export const ForallOp = defineOp({
  name: "scf.forall",
  summary: "A nest of loops whose iterations may run at once, and may each write a part of some tensors.",
  description: "The body's arguments are the induction variables, then the shared outputs.",
  operands: {
    dynamicLowerBound: Indices,
    dynamicUpperBound: Indices,
    dynamicStep: Indices,
    outputs: Tensors,
  },
  attributes: {
    staticLowerBound: literals,
    staticUpperBound: literals,
    staticStep: literals,
    mapping: attr.of(ArrayAttr).optional(),
  },
  results: { results: Tensors },
  regions: { body: "block" },
  traits: [RecursiveEffects, LoopLike],
  inferResults: ({ outputs }) => ({ results: typesOf(outputs) }),
  parse(parser) {
    const location = parser.location();
    const names = parser.list("(", ")", () => parser.argumentName());
    const after = (word: string): Bound[] => {
      parser.expect(word);
      return parseBounds(parser);
    };
    const [lower, upper, step] = parser.peek("in")
      ? [names.map(() => 0), after("in"), names.map(() => 1)]
      : ["=", "to", "step"].map(after);
    const assignments = parser.accept("shared_outs") ? parseAssignments(parser) : [];
    const results = parser.accept("->") ? parser.resultTypes() : [];
    const shared = bind(parser, assignments, results);
    const body = parser.block([...names.map((name) => parser.argument(name, index)), ...shared]);
    const end = terminatorOf(body) ? [] : [InParallelOp.build({ body: new Block([], []) }, location)];
    return {
      dynamicLowerBound: valuesAmong(lower),
      dynamicUpperBound: valuesAmong(upper),
      dynamicStep: valuesAmong(step),
      staticLowerBound: literalsAmong(lower),
      staticUpperBound: literalsAmong(upper),
      staticStep: literalsAmong(step),
      outputs: assignments.map(({ init }) => init),
      results,
      body: body.withOperations([...body.operations, ...end]),
    };
  },
  print(view, printer) {
    const { staticLowerBound, staticStep, outputs, body } = view;
    const rank = staticStep.length;
    const [lower, upper, step] = [
      mixed(staticLowerBound, view.dynamicLowerBound),
      mixed(view.staticUpperBound, view.dynamicUpperBound),
      mixed(staticStep, view.dynamicStep),
    ].map((bounds) =>
      bounds.map((bound) => (typeof bound === "number" ? bound : printer.value(bound))).join(", "),
    );
    const isNormalized = staticLowerBound.every((from) => from === 0) && staticStep.every((by) => by === 1);
    printer.write(` (${printer.values(body.arguments.slice(0, rank))})`);
    printer.write(isNormalized ? ` in (${upper}) ` : ` = (${lower}) to (${upper}) step (${step}) `);
    if (outputs.length > 0) {
      const assignments = assignmentsText(printer, body.arguments.slice(rank), outputs);
      printer.write(`shared_outs${assignments} -> (${typesOf(outputs).join(", ")}) `);
    }
    const end = InParallelOp.match(terminatorOf(body));
    const isBare = end?.body.operations.length === 0 && Object.keys(end.op.attributes).length === 0;
    printer.region(isBare && outputs.length === 0 ? body.withOperations(bodyOf(body)) : body);
    printer.attributeDictionary({ include: view.mapping ? ["mapping"] : [] });
  },
  verify(view, context) {
    const { staticStep, outputs, mapping, body } = view;
    const lists = [
      ["lower bounds", view.staticLowerBound, view.dynamicLowerBound],
      ["upper bounds", view.staticUpperBound, view.dynamicUpperBound],
      ["steps", staticStep, view.dynamicStep],
    ] as const;
    for (const [noun, numbers, values] of lists) {
      if (numbers.length !== staticStep.length)
        context.error(`has ${numbers.length} ${noun}, but ${counted(staticStep.length, "step")}`);
      const places = numbers.filter((number) => number === DYNAMIC).length;
      if (places !== values.length)
        context.error(`has places for ${places} dynamic ${noun}, but is given ${values.length}`);
    }
    requireTypes(
      "the body's arguments",
      body.arguments,
      [...staticStep.map(() => index), ...typesOf(outputs)],
      context,
    );
    if (mapping && mapping.elements.length > 0 && mapping.elements.length < staticStep.length)
      context.error(`mapping attribute size must match op rank ${staticStep.length}`);
  },
  verifyRegions({ body }, context) {
    const last = body.operations.at(-1);
    if (!InParallelOp.is(last))
      context.error(`expects regions to end with '${InParallelOp.name}', found '${last?.name}'`);
  },
});

/** The lower bound, upper bound and step of each loop, outermost first. */
export function forallRanges(view: ViewOf<typeof ForallOp>): [Bound, Bound, Bound][] {
  const upper = mixed(view.staticUpperBound, view.dynamicUpperBound);
  const step = mixed(view.staticStep, view.dynamicStep);
  return mixed(view.staticLowerBound, view.dynamicLowerBound).map((lower, i) => [lower, upper[i], step[i]]);
}

export function writesSharedOutputs({ outputs, body }: ViewOf<typeof ForallOp>): boolean {
  return (
    outputs.length > 0 ||
    InParallelOp.view(body.operations[body.operations.length - 1]).body.operations.length > 0
  );
}
