/** The ops that say who runs what: grids, roles, single threads, and the barrier among them. */

import { NeedsFeatures } from "../../../interfaces/features.ts";
import { InfersRanges } from "../../../interfaces/integer-ranges.ts";
import type { Index } from "../../../interfaces/regions.ts";
import { Synchronizes } from "../../../interfaces/synchronization.ts";
import {
  anyOf,
  attr,
  counted,
  DYNAMIC,
  defineOp,
  defineTrait,
  ExecutionBorder,
  exactly,
  index,
  Lockstep,
  MemRefType,
  NoTerminator,
  type OpParser,
  Pure,
  RecursiveEffects,
  ScalarType,
  type VerifyContext,
  variadic,
} from "../../../ir/index.ts";
import {
  constantRange,
  counterRange,
  integerRange,
  least,
  most,
  signedRange,
} from "../../../numerics/ranges.ts";
import { limits } from "../../../targets/index.ts";
import { IndexList, parseIndex, printIndices } from "../operands.ts";
import { TileType } from "../types.ts";

const ROLE_REGISTERS = { least: 24, most: 256, step: limits.registerStep } as const;

/** `keyword(N)` */
function parseClause(parser: OpParser, keyword: string): number {
  parser.expect(keyword);
  parser.expect("(");
  const value = parser.integer();
  parser.expect(")");
  return value;
}

function refuseInside(context: VerifyContext, ...names: readonly string[]): void {
  const outer = context.ancestors.find((op) => names.includes(op.name));
  if (outer)
    context.error(`cannot stand inside '${outer.name}'`, [
      { location: outer.location, message: "opened here" },
    ]);
}

/** All the threads of a block or role run the op together, so one thread cannot. */
export const Collective = defineTrait({
  name: "Collective",
  verify: (_op, context) => refuseInside(context, "tile.per_thread"),
});

export const ShapeOp = defineOp({
  name: "tile.shape",
  summary: "The run-time extents of a memref.",
  operands: { source: MemRefType },
  results: { extents: variadic(exactly(index)) },
  traits: [Pure],
  inferResults: ({ source }) => ({ extents: source.type.shape.map(() => index) }),
  parse(parser) {
    const start = parser.location();
    const source = parser.operand();
    parser.attributeDictionary();
    const { type } = source;
    if (MemRefType.is(type) && parser.resultCount !== 0 && parser.resultCount !== type.shape.length) {
      parser.fail(
        `${type} has ${counted(type.shape.length, "extent")}, but the op names ${parser.resultCount}`,
        start,
      );
    }
    return {
      source,
      extents: Array(MemRefType.is(type) ? type.shape.length : parser.resultCount).fill(index),
    };
  },
  print({ source }, printer) {
    printer.write(` ${printer.value(source)}`);
    printer.attributeDictionary();
  },
});

export const MultiprocessorsOp = defineOp({
  name: "tile.multiprocessors",
  summary: "The number of SMs of the device, for sizing a persistent grid.",
  results: { result: exactly(index) },
  traits: [Pure],
  inferResults: () => ({ result: index }),
  format: "attr-dict `:` type($result)",
});

export const GridOp = defineOp({
  name: "tile.grid",
  summary: "One kernel launch. The body runs once for each tile of the grid, in any order or at once.",
  description:
    "The body's arguments are tile origins: 0, step, 2*step and so on below each bound. With `cluster(N)`, N " +
    "consecutive tiles of the first axis form a cluster, and that axis is rounded up to a multiple of N tiles.",
  operands: { bounds: IndexList, steps: IndexList },
  attributes: { warps: attr.int, cluster: attr.int.optional() },
  regions: { body: "block" },
  traits: [NoTerminator, RecursiveEffects, ExecutionBorder],
  parse(parser) {
    const names = parser.list("(", ")", () => parser.argumentName());
    const indices = (keyword: string): Index[] => {
      parser.expect(keyword);
      return parser.list("(", ")", () => parseIndex(parser));
    };
    const bounds = indices("to");
    const steps = indices("step");
    const warps = parseClause(parser, "warps");
    const cluster = parser.peek("cluster") ? parseClause(parser, "cluster") : undefined;
    parser.attributeDictionary({ keyword: true });
    const body = parser.block(names.map((name) => parser.argument(name, index)));
    parser.attributeDictionary();
    return { bounds, steps, warps, cluster, body };
  },
  print({ bounds, steps, warps, cluster, body }, printer) {
    printer.write(` (${printer.values(body.arguments)}) to (${printIndices(bounds, printer)})`);
    printer.write(` step (${printIndices(steps, printer)}) warps(${warps})`);
    if (cluster !== undefined) printer.write(` cluster(${cluster})`);
    printer.attributeDictionary({ keyword: true });
    printer.write(" ");
    printer.region(body);
  },
  verify({ bounds, steps, warps, cluster, body }, context) {
    refuseInside(context, "tile.grid");
    const axes = body.arguments.length;
    if (axes === 0) context.error("needs at least one axis");
    if (bounds.length !== axes || steps.length !== axes) {
      const given = `${counted(bounds.length, "bound")} and ${counted(steps.length, "step")}`;
      context.error(`has ${counted(axes, "origin")}, but ${given}`);
    }
    const wrong = body.arguments.find(({ type }) => type !== index);
    if (wrong) context.error(`origins must be of type index, but got ${wrong.type}`);
    const backwards = steps.find((step) => typeof step === "number" && step < 1);
    if (backwards !== undefined) context.error(`steps must be positive, but got ${backwards}`);
    if (warps < 1 || warps > limits.warpsPerBlock) {
      context.error(`takes 1 to ${limits.warpsPerBlock} warps, but got ${warps}`);
    }
    if (cluster !== undefined && (cluster < 1 || cluster > limits.blocksPerCluster)) {
      context.error(`takes a cluster of 1 to ${limits.blocksPerCluster} blocks, but got ${cluster}`);
    }
  },
});

export const RoleOp = defineOp({
  name: "tile.role",
  summary: "Runs its body on some of the block's warps; the others skip it.",
  description:
    "Adjacent roles on disjoint warps form a group and run side by side. `registers` sets the registers of " +
    "each of the role's threads, and must agree across a warpgroup.",
  attributes: { firstWarp: attr.int, endWarp: attr.int, registers: attr.int.optional() },
  regions: { body: "block" },
  traits: [NoTerminator, RecursiveEffects, ExecutionBorder, Collective],
  // Giving registers back matters even if the body is empty.
  effects: ({ registers }) => (registers === undefined ? [] : [{ kind: "free" }]),
  parse(parser) {
    parser.expect("warps");
    parser.expect("(");
    const firstWarp = parser.integer();
    parser.expect("to");
    const endWarp = parser.integer();
    parser.expect(")");
    const registers = parser.peek("registers") ? parseClause(parser, "registers") : undefined;
    parser.attributeDictionary({ keyword: true });
    return { firstWarp, endWarp, registers, body: parser.block([]) };
  },
  print({ firstWarp, endWarp, registers, body }, printer) {
    printer.write(
      ` warps(${firstWarp} to ${endWarp})${registers === undefined ? "" : ` registers(${registers})`}`,
    );
    printer.attributeDictionary({ keyword: true });
    printer.write(" ");
    printer.region(body);
  },
  verify({ firstWarp, endWarp, registers, body }, context) {
    refuseInside(context, "tile.role");
    const grid = context.enclosing(GridOp) ?? context.error("must stand inside a 'tile.grid'");
    if (firstWarp < 0 || endWarp <= firstWarp || endWarp > grid.warps) {
      context.error(
        `warps(${firstWarp} to ${endWarp}) must be a non-empty part of the grid's warps(0 to ${grid.warps})`,
      );
    }
    if (body.arguments.length > 0)
      context.error(`takes no block arguments, but has ${body.arguments.length}`);
    const { least, most, step } = ROLE_REGISTERS;
    if (registers !== undefined && (registers < least || registers > most || registers % step !== 0)) {
      context.error(`registers must be a multiple of ${step} from ${least} to ${most}, but got ${registers}`);
    }
  },
});

export const PerThreadOp = defineOp({
  name: "tile.per_thread",
  summary: "Scalar code for each thread, numbered from 0 within its role.",
  regions: { body: "block" },
  traits: [NoTerminator, RecursiveEffects, ExecutionBorder, Lockstep, Collective],
  parse(parser) {
    parser.expect("(");
    const name = parser.argumentName();
    parser.expect(")");
    parser.attributeDictionary({ keyword: true });
    return { body: parser.block([parser.argument(name, index)]) };
  },
  print({ body }, printer) {
    printer.write(` (${printer.values(body.arguments)})`);
    printer.attributeDictionary({ keyword: true });
    printer.write(" ");
    printer.region(body);
  },
  verify({ body }, context) {
    if (body.arguments.length !== 1 || body.arguments[0].type !== index) {
      context.error(
        `takes one index argument, but has (${body.arguments.map(({ type }) => type).join(", ")})`,
      );
    }
  },
});

export const SyncOp = defineOp({
  name: "tile.sync",
  summary: "A barrier for the enclosing role or block, or for each of its warps or warpgroups.",
  description:
    "The compiler inserts these where they are needed and fills in `id`, the hardware barrier. With " +
    "`per(warpgroup)`, the role's warpgroups use consecutive ids. One warp needs none.",
  attributes: { per: attr.enum(["warp", "warpgroup"]).optional(), id: attr.int.optional() },
  format: "(`per` `(` $per^ `)`)? (`id` `(` $id^ `)`)? attr-dict",
  verify({ per, id }, context) {
    const role = context.enclosing(RoleOp);
    const warps = role ? role.endWarp - role.firstWarp : context.enclosing(GridOp)?.warps;
    if (per === "warpgroup" && warps !== undefined && warps % limits.warpsPerWarpgroup !== 0) {
      context.error(`is per(warpgroup), but ${counted(warps, "warp")} cannot be split into warpgroups`);
    }
    if (id !== undefined && (id < 0 || id >= limits.namedBarriers)) {
      context.error(`id must be 0 to ${limits.namedBarriers - 1}, but got ${id}`);
    }
  },
});
Synchronizes.attach(SyncOp, ({ per }) => [{ kind: "barrier", scope: per ?? "role" }]);

export const GridSyncOp = defineOp({
  name: "tile.grid_sync",
  summary: "A barrier for all the CTAs of the grid, which orders their accesses to global memory.",
  description:
    "It makes the launch cooperative: all the grid's CTAs must fit on the device at once, or the launch is refused.",
  traits: [Collective],
  format: "attr-dict",
  verify: (_, context) => refuseInside(context, "tile.role"),
});
Synchronizes.attach(GridSyncOp, () => [{ kind: "barrier", scope: "role" }]);

/** A NUL would end the line early in `printf`. */
export function printedText(text: string): string {
  return text.replaceAll("\0", "\\0");
}

export const PrintOp = defineOp({
  name: "tile.print",
  summary: "Prints a text and some scalars or tensors, for debugging.",
  operands: { values: variadic(anyOf(ScalarType, TileType)) },
  attributes: { text: attr.string },
  format: "$text (`,` $values^)? attr-dict",
});

NeedsFeatures.attach(GridOp, ({ cluster = 1 }) => [cluster > 1 && "clusters"]);

InfersRanges.attach(ShapeOp, ({ source, extents }) => (ranges) => {
  for (const [axis, extent] of source.type.shape.entries())
    ranges.set(
      extents[axis],
      extent === DYNAMIC ? integerRange(0, limits.maxDimension) : integerRange(extent, extent),
    );
});

InfersRanges.attach(
  MultiprocessorsOp,
  ({ result }) =>
    (ranges) =>
      ranges.set(result, integerRange(1, 2 ** 16)),
);

InfersRanges.attach(GridOp, ({ bounds, steps, cluster = 1, body }) => (ranges) => {
  for (const [axis, origin] of body.arguments.entries()) {
    const step = ranges.of(steps[axis]);
    const padded = ranges.of(bounds[axis]).max + (axis === 0 ? BigInt(cluster - 1) * most(step.max, 0n) : 0n);
    // No launch has more tiles than this on an axis.
    const end = least(padded, BigInt(limits.maxDimension + 1) * step.max);
    ranges.set(origin, counterRange(constantRange(0n), least(end, signedRange(64).max), step));
  }
});

InfersRanges.attach(PerThreadOp, ({ body }) => (ranges) => {
  const scope = ranges.ancestors.find((op) => RoleOp.is(op) || GridOp.is(op));
  const role = RoleOp.match(scope);
  const warps = role ? role.endWarp - role.firstWarp : (GridOp.match(scope)?.warps ?? limits.warpsPerBlock);
  ranges.set(body.arguments[0], integerRange(0, warps * limits.warpSize - 1));
});
