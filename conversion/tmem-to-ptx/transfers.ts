/** Loads and stores of tensor memory. The tensor's layout decides the shape of the instructions. */

import type { IndexFacts } from "../../analysis/index-facts.ts";
import { blockObjection, tensorLayouts, warpgroupObjection } from "../../analysis/tmem/access-plan.ts";
import { cellAddress, LANES_PER_WARP } from "../../analysis/tmem/cells.ts";
import { elementsPerCell, tmemLayoutOf } from "../../analysis/tmem/columns.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import {
  type RegionOperand,
  resolved,
  resolveTensorAccess,
  type TensorAccess,
} from "../../dialects/tile/index.ts";
import { layoutOf } from "../../dialects/tile/layout-attrs.ts";
import { TmemLoadOp, TmemStoreOp } from "../../dialects/tmem/index.ts";
import { type LayoutContext, LayoutNeeds, type TensorNeed } from "../../interfaces/layout-needs.ts";
import { i32, type Operation, opError, type TensorType, type Value } from "../../ir/index.ts";
import { LANES, type RegisterInput } from "../../layout/index.ts";
import { limits } from "../../targets/index.ts";
import { type Condition, type Int, type ThreadBuilder, threadPattern } from "../thread/index.ts";
import { tmemAddress } from "../thread/tmem-address.ts";
import { type Access, type Cell, planAccesses } from "./access-shapes.ts";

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
  context: LayoutContext,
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

function planTransfer(t: ThreadBuilder, op: Operation, operand: RegionOperand, type: TensorType): Transfer {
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
      t.scope.blockWarps,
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
  const word = elementsPerCell(source.buffer.type) === 1 ? result.type.element : i32;
  const registers: Value[] = [];
  for (const access of accesses) {
    const { values } = t.create(ptx.Tcgen05LdOp, { ...fields(access), values: access.words.map(() => word) });
    for (const [i, position] of access.words.entries()) registers[position] = values[i];
  }
  return t.tensorOfWords(t.create(ptx.Tcgen05WaitOp, { kind: "ld", registers }).results, result.type);
});

const store = threadPattern(TmemStoreOp, ({ op, value, destination }, t) => {
  const { accesses, fields, original } = planTransfer(t, op, destination, value.type);
  const words = t.words(value);
  t.when(original(), () => {
    for (const access of accesses) {
      t.create(ptx.Tcgen05StOp, {
        ...fields(access),
        values: access.words.map((position) => words[position]),
      });
    }
    t.create(ptx.Tcgen05WaitOp, { kind: "st", registers: [] });
  });
});

export const transferPatterns = [load, store];
