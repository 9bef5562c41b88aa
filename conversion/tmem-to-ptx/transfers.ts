/** Loads and stores of tensor memory. The tensor's layout decides the shape of the instructions. */

import type { IndexFacts } from "../../analysis/index-facts.ts";
import { blockObjection, tensorLayouts, warpgroupObjection } from "../../analysis/tmem/access-plan.ts";
import { cellAddress, LANES_PER_WARP } from "../../analysis/tmem/cells.ts";
import { asTmemBuffer, elementsPerCell, tmemLayoutOf } from "../../analysis/tmem/columns.ts";
import * as arith from "../../dialects/arith/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import {
  layoutOf,
  literalExtents,
  type RegionOperand,
  resolved,
  resolveTensorAccess,
  type TensorAccess,
  withLayout,
} from "../../dialects/tile/index.ts";
import { TmemLoadOp, TmemScaleOp, TmemStoreOp } from "../../dialects/tmem/index.ts";
import { type LayoutContext, LayoutNeeds, type TensorNeed } from "../../interfaces/layout-needs.ts";
import type { ViewOf } from "../../ir/index.ts";
import {
  bitWidth,
  f32,
  i32,
  type Operation,
  opError,
  type TensorType,
  tensorType,
  Value,
} from "../../ir/index.ts";
import { LANES, type RegisterInput, registerAt, registerOffsets, removeAxis } from "../../layout/index.ts";
import { limits } from "../../targets/index.ts";
import { type Condition, type Int, type ThreadBuilder, threadPattern } from "../thread/index.ts";
import { inPairs, onPairs } from "../thread/pairs.ts";
import { tmemAddress } from "../thread/tmem-address.ts";
import { anyScales } from "../thread/warp.ts";
import { type Access, type Cell, mostRegistersPerAccess, planAccesses } from "./access-shapes.ts";

function checkedAccess(
  op: Operation,
  operand: RegionOperand,
  type: TensorType,
  warps: number,
  facts: IndexFacts,
): TensorAccess {
  const access = resolved(resolveTensorAccess(operand, type.shape));
  const objection = warpgroupObjection(warps) ?? blockObjection("the region", access.region, facts);
  if (objection) throw opError(op, `cannot be lowered: ${objection}`);
  return access;
}

function needs(
  op: Operation,
  operand: RegionOperand,
  value: Value<TensorType>,
  context: Pick<LayoutContext, "warps" | "facts">,
): TensorNeed[] {
  const access = checkedAccess(op, operand, value.type, context.warps, context.facts);
  const choices = tensorLayouts(access, value.type.shape.length, context.warps);
  if (typeof choices === "string") throw opError(op, `cannot be lowered: ${choices}`);
  return [{ value, choices }];
}

LayoutNeeds.attach(TmemLoadOp, ({ op, source, result }) => ({
  tensors: (context) => needs(op, source, result, context),
}));
LayoutNeeds.attach(TmemStoreOp, ({ op, destination, value }) => ({
  tensors: (context) => needs(op, destination, value, context),
}));

/** An entry of a table of constants, by a run-time position. */
function lookUp(t: ThreadBuilder, table: readonly number[], position: Int): Int {
  const step = table[1] ?? 0;
  if (table.every((entry, i) => entry === i * step)) return position.times(step);
  const chosen = table.reduce(
    (found, entry, i) => t.select(t.equal(position, i), t.constant(entry), found),
    t.constant(0),
  );
  return t.int(chosen, Math.max(...table));
}

interface Transfer {
  readonly accesses: readonly Access[];
  /** True in the warps that are not copies of earlier ones. */
  original(): Condition;
  /** What the instruction of an access needs besides its registers. */
  fields(access: Access): { address: Value; offset: number; shape: Access["shape"]; half?: number };
}

function planTransfer(
  t: ThreadBuilder,
  op: Operation,
  operand: RegionOperand,
  type: TensorType,
  mostRegisters = Infinity,
): Transfer {
  const access = checkedAccess(op, operand, type, t.warps, t.scope.facts);
  const { region, tensorAxes } = access;
  const layout = layoutOf(type);
  const [cells, perCell] = [tmemLayoutOf(region.buffer.type), elementsPerCell(region.buffer.type)];
  const cellsOf = (input: RegisterInput, count: number, step: number): Cell[] =>
    Array.from({ length: count }, (_, i) => {
      const element = layout.apply({ [input]: i * step });
      const { lane, slot } = cells.locate(
        region.shape.map((_, axis) => element[tensorAxes[region.kept.indexOf(axis)]] ?? 0),
      );
      return { lane, column: slot / perCell };
    });
  const choices = tensorLayouts(access, type.shape.length, t.warps);
  const accesses =
    typeof choices !== "string" &&
    choices.some((choice) => choice.equals(layout)) &&
    planAccesses(
      {
        threads: cellsOf("lane", LANES, 1),
        words: cellsOf("register", layout.size("register") / perCell, perCell),
      },
      Math.min(mostRegisters, mostRegistersPerAccess(t.scope.blockWarps)),
    );
  if (!accesses)
    throw opError(op, `cannot be lowered: no shape of tcgen05.ld or tcgen05.st has the layout of ${type}`);

  const perGroup = limits.warpsPerWarpgroup;
  const groups = cellsOf("warp", t.warps / perGroup, perGroup).map(({ lane, column }) =>
    cellAddress(lane, column),
  );
  const start = tmemAddress(t, region)
    .plus(t.rem(t.warp, perGroup).times(cellAddress(LANES_PER_WARP, 0)))
    .plus(lookUp(t, groups, t.div(t.warp, perGroup)));
  const { base, offset } = t.split(start);
  const distinct = new Set(groups).size;
  return {
    accesses,
    original: () => distinct === groups.length || t.less(t.warp, distinct * perGroup),
    fields: ({ shape, origin, half }) => ({
      address: base,
      offset: offset + cellAddress(origin.lane, origin.column),
      shape,
      half: shape === "16x32bx2" ? half : undefined,
    }),
  };
}

const load = threadPattern(TmemLoadOp, ({ op, source, result }, t) => {
  const { accesses, fields } = planTransfer(t, op, source, result.type);
  const { element } = result.type;
  const word = bitWidth(element) === 32 ? element : i32;
  const registers: Value[] = [];
  for (const access of accesses) {
    const { values } = t.create(ptx.Tcgen05LdOp, { ...fields(access), values: access.words.map(() => word) });
    for (const [i, position] of access.words.entries()) registers[position] = values[i];
  }
  const cells = t.create(ptx.Tcgen05WaitOp, { kind: "ld", registers }).results;
  if (!asTmemBuffer(source.buffer.type).unpacked) return t.tensorOfWords(cells, result.type);
  return t.tensor(
    cells.map((cell) => t.unpack(cell, element)[0]),
    result.type,
  );
});

function waitForStores(t: ThreadBuilder): void {
  t.create(ptx.Tcgen05WaitOp, { kind: "st", registers: [] });
}

/** A store's registers must lie in one run, beside those that they are computed from. A longer run causes spills. */
const STORE_REGISTERS = 32;

const store = threadPattern(TmemStoreOp, ({ op, value, destination }, t) => {
  const { accesses, fields, original } = planTransfer(t, op, destination, value.type, STORE_REGISTERS);
  const words = asTmemBuffer(destination.buffer.type).unpacked
    ? t.registers(value).map((low) => t.pack([low, t.constant(0, low.type)]))
    : t.words(value);
  t.when(original(), () => {
    for (const access of accesses) {
      t.create(ptx.Tcgen05StOp, {
        ...fields(access),
        values: access.words.map((position) => words[position]),
      });
    }
    waitForStores(t);
  });
});

/** So that a warp with few registers can scale. */
const SCALING_REGISTERS = 16;

/** The region as a tensor, in each layout that can reach it. */
function scaledTypes(
  { op, destination }: ViewOf<typeof TmemScaleOp>,
  context: Pick<LayoutContext, "warps" | "facts">,
): TensorType[] {
  const type = tensorType(literalExtents(destination) ?? [], f32);
  return needs(op, destination, new Value(type), context)[0].choices.map((layout) =>
    withLayout(type, layout),
  );
}

LayoutNeeds.attach(TmemScaleOp, (view) => ({
  tensors: (context) => [
    { value: view.factors, choices: scaledTypes(view, context).map((type) => removeAxis(layoutOf(type), 1)) },
  ],
}));

const scale = threadPattern(TmemScaleOp, (view, t) => {
  const { op, destination, factors } = view;
  const rows = layoutOf(factors.type);
  const type =
    scaledTypes(view, t.scope).find((it) => removeAxis(layoutOf(it), 1).equals(rows)) ??
    t.fail(`'${op.name}' op has factors in a layout that no shape of tcgen05.ld has`);
  const { accesses, fields, original } = planTransfer(t, op, destination, type, SCALING_REGISTERS);
  const own = t.registers(factors);
  const factorOf = registerOffsets(layoutOf(type)).map(([row]) => own[registerAt(rows, [row]) ?? 0]);
  t.when(t.all([original(), anyScales(t, own)]), () => {
    for (const access of accesses) {
      const registers = t.create(ptx.Tcgen05LdOp, {
        ...fields(access),
        values: access.words.map(() => f32),
      }).values;
      const loaded = t.create(ptx.Tcgen05WaitOp, { kind: "ld", registers }).results;
      const by = access.words.map((word) => factorOf[word]);
      const values =
        loaded.length === 1
          ? [t.binary(arith.MulFOp, loaded[0], by[0])]
          : inPairs(loaded).flatMap((pair, i) => onPairs(t, "mul", [pair, inPairs(by)[i]]));
      t.create(ptx.Tcgen05StOp, { ...fields(access), values });
    }
    waitForStores(t);
  });
});

export const transferPatterns = [load, store, scale];
