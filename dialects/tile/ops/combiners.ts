/** Reductions and scans of several tensors at once, by a combiner that the program gives. */
import {
  type ArgumentName,
  attr,
  type Block,
  defineOp,
  findOp,
  hasParent,
  isEffectFree,
  type Operation,
  type OpParser,
  type OpPrinter,
  Pure,
  ScalarType,
  sameShape,
  sameTypes,
  type TensorType,
  Terminator,
  type Type,
  typesOf,
  type Value,
  type VerifyContext,
  variadic,
  withoutEncoding,
} from "../../../ir/index.ts";
import { TileType } from "../types.ts";
import { Collective } from "./structure.ts";
import { requireAxis, requireResult } from "./tensor.ts";

export const YieldOp = defineOp({
  name: "tile.yield",
  summary: "Ends a combiner with its results.",
  operands: { values: variadic(ScalarType) },
  traits: [Pure, Terminator, hasParent("tile.custom_reduce", "tile.custom_scan")],
  format: "$values attr-dict",
});

interface Combining {
  readonly op: Operation;
  readonly sources: readonly Value<TensorType>[];
  readonly dim: number;
  readonly results: readonly Value<TensorType>[];
  readonly body: Block;
}

/** `%a, %b dim(1) flags : types (%a0, %b0), (%a1, %b1) { ... }` */
function parseCombining<Flag extends string>(
  parser: OpParser,
  flags: readonly Flag[],
): { sources: Value[]; dim: number; results: Type[]; body: Block } & Partial<Record<Flag, boolean>> {
  const sources = parser.commaSeparated(() => parser.operand());
  for (const token of ["dim", "("]) parser.expect(token);
  const dim = parser.integer();
  parser.expect(")");
  const present: Partial<Record<Flag, boolean>> = {};
  for (const flag of flags) present[flag] = parser.accept(flag);
  parser.attributeDictionary();
  parser.expect(":");
  const results = parser.commaSeparated(() => parser.type(TileType));
  const side = (): Value[] => {
    const start = parser.location();
    const names: ArgumentName[] = parser.list("(", ")", () => parser.argumentName());
    if (names.length !== results.length)
      parser.fail(`each side of the combiner needs one name for each of ${results.length} tensors`, start);
    return names.map((name, i) => parser.argument(name, results[i].element));
  };
  const left = side();
  parser.expect(",");
  return { ...present, sources, dim, results, body: parser.block([...left, ...side()]) };
}

function printCombining(
  { sources, dim, results, body }: Combining,
  flags: Readonly<Record<string, boolean>>,
  printer: OpPrinter,
): void {
  printer.write(` ${printer.values(sources)} dim(${dim})`);
  for (const [flag, present] of Object.entries(flags)) if (present) printer.write(` ${flag}`);
  printer.attributeDictionary();
  const [left, right] = [body.arguments.slice(0, sources.length), body.arguments.slice(sources.length)];
  printer.write(` : ${typesOf(results).join(", ")} (${printer.values(left)}), (${printer.values(right)}) `);
  printer.region(body);
}

function verifyCombining(
  { sources, dim, results, body }: Combining,
  resultShape: (shape: readonly number[]) => readonly number[],
  context: VerifyContext,
): void {
  const { type: first } = sources[0] ?? context.error("needs at least one tensor");
  requireAxis(dim, first, context);
  const unlike = sources.find(({ type }) => !sameShape(type.shape, first.shape));
  if (unlike)
    context.error(
      `needs tensors of one shape, but got ${withoutEncoding(first)} and ${withoutEncoding(unlike.type)}`,
    );
  if (results.length !== sources.length)
    context.error(`gives one result for each of its ${sources.length} tensors, but has ${results.length}`);
  const elements = sources.map(({ type }) => type.element);
  for (const [i, { type }] of results.entries())
    requireResult(type, resultShape(first.shape), elements[i], context);
  if (!sameTypes(typesOf(body.arguments), [...elements, ...elements]))
    context.error(
      `needs a combiner of (${elements.join(", ")}) twice, but it takes (${typesOf(body.arguments).join(", ")})`,
    );
}

function verifyCombiner({ sources, body }: Combining, context: VerifyContext): void {
  const elements = sources.map(({ type }) => type.element);
  const yielded = YieldOp.match(body.operations.at(-1))?.values;
  if (!yielded || !sameTypes(typesOf(yielded), elements))
    context.error(`needs its combiner to end with a 'tile.yield' of (${elements.join(", ")})`);
  const stray = findOp(
    body,
    (op) => !isEffectFree(op) || [...op.operands, ...op.results].some(({ type }) => !ScalarType.is(type)),
  );
  if (stray) {
    context.error("needs a combiner that only computes on scalars", [
      { location: stray.location, message: `'${stray.name}' does more` },
    ]);
  }
}

const combining = {
  operands: { sources: variadic(TileType) },
  results: { results: variadic(TileType) },
  regions: { body: "block" },
  traits: [Pure, Collective],
  verifyRegions: verifyCombiner,
} as const;

const COMBINER =
  "The combiner takes one element of each tensor from an earlier part of the line, then one of each from a " +
  "later part. It must be associative, and needs no identity.";

export const CustomReduceOp = defineOp({
  ...combining,
  name: "tile.custom_reduce",
  summary: "Removes an axis of several tensors by a combiner.",
  description: COMBINER,
  attributes: { dim: attr.int },
  parse: (parser) => parseCombining(parser, []),
  print: (view, printer) => printCombining(view, {}, printer),
  verify: (view, context) => verifyCombining(view, (shape) => shape.toSpliced(view.dim, 1), context),
});

export const CustomScanOp = defineOp({
  ...combining,
  name: "tile.custom_scan",
  summary: "Combines each element of several tensors with all before it along an axis, by a combiner.",
  description: `${COMBINER} With \`reverse\`, the line is read from its end.`,
  attributes: { dim: attr.int, reverse: attr.flag },
  parse: (parser) => parseCombining(parser, ["reverse"]),
  print: (view, printer) => printCombining(view, { reverse: view.reverse }, printer),
  verify: (view, context) => verifyCombining(view, (shape) => shape, context),
});

export const combinerOps = [CustomReduceOp, CustomScanOp, YieldOp];
