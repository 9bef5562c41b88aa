/**
 * Two tiles in turn. Where consumers hand work back and forth with the tensor cores, and their 256 rows never meet, each
 * of their two warpgroups takes 128 as a tile of its own, with its own TMEM, pipes and MMA warps. The tensor cores then
 * work on one while the other is in registers, and both read the same rings.
 */

import { problemOf } from "../../analysis/instructions/matrix-operand.ts";
import { MbarrierAllocOp, MbarrierWaitOp } from "../../dialects/mbarrier/index.ts";
import { isPipeOp } from "../../dialects/pipe/ends.ts";
import * as pipe from "../../dialects/pipe/index.ts";
import { holdsScales, Tcgen05CommitOp, Tcgen05MmaOp } from "../../dialects/tcgen05/index.ts";
import { GridOp, IotaOp, RoleOp } from "../../dialects/tile/index.ts";
import type { Grid, Role } from "../../dialects/tile/scope.ts";
import { TmemAllocOp, TmemBufferType } from "../../dialects/tmem/index.ts";
import { accessesOf } from "../../interfaces/memory-accesses.ts";
import type { Index, RegionOperand, ResolvedRegion } from "../../interfaces/regions.ts";
import { isAxisExtent, resolved, resolveTensorAccess, toOperand, whole } from "../../interfaces/regions.ts";
import {
  type Block,
  Builder,
  ConstantLike,
  collect,
  findOp,
  hasType,
  index,
  isEffectFree,
  type Operation,
  Region,
  splatAttr,
  splatValueOf,
  TensorType,
  Terminator,
  tensorType,
  Value,
} from "../../ir/index.ts";
import { UseIndex } from "../../ir/use-index.ts";
import { limits } from "../../targets/index.ts";
import { Dependences } from "./loops/dependences.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { Integers } from "./loops/integers.ts";
import { gridPins } from "./loops/pins.ts";
import { mapRegions } from "./loops/rings.ts";
import { rowAxesOf } from "./mma-warps/row-axes.ts";

const ROWS = limits.tmemLanes;

/** One tile's copy of the ops. */
class Half {
  readonly #mapping = new Map<Value, Value>();

  constructor(
    private readonly builder: Builder,
    private readonly firstRow: number,
    private readonly rowAxes: ReadonlyMap<Value, number>,
  ) {}

  copy(original: Operation): Operation {
    return this.builder.at(original.location, () => {
      const op = this.#moved(original);
      const operands = op.operands.map((value) => this.#mapping.get(value) ?? value);
      const regions = op.regions.map(({ blocks }) => new Region(blocks.map((block) => this.body(block))));
      const copy = op.with({
        operands,
        regions,
        results: original.results.map((value) => this.#define(value)),
      });
      const splat =
        this.rowAxes.has(original.results[0]) && op.hasTrait(ConstantLike)
          ? splatValueOf(op.attributes.value)
          : undefined;
      const { type } = copy.results[0] ?? {};
      return this.builder.insert(
        splat && TensorType.is(type) ? copy.withAttribute("value", splatAttr(type, splat)) : copy,
      );
    });
  }

  body({ arguments: given, operations }: Block): Block {
    return this.builder.block(
      given.map((value) => this.#define(value)),
      () => {
        for (const op of operations) this.copy(op);
      },
    );
  }

  #define(value: Value): Value {
    const { type } = value;
    const axis = this.rowAxes.get(value);
    const halved = TmemBufferType.is(type)
      ? TmemBufferType.get({ ...type, shape: type.shape.with(-2, ROWS) })
      : TensorType.is(type) && axis !== undefined
        ? tensorType(type.shape.with(axis, ROWS), type.element)
        : type;
    const fresh = new Value(halved, value.name);
    this.#mapping.set(value, fresh);
    return fresh;
  }

  /** The op with its regions, or its positions, cut down to this tile's rows. */
  #moved(op: Operation): Operation {
    const integers = new Integers(this.builder);
    const current = (index: Index): Index =>
      typeof index === "number" ? index : (this.#mapping.get(index) ?? index);
    const ownRows = (region: ResolvedRegion, axis: number): RegionOperand => {
      const size = region.sizes[axis];
      const sizes = region.sizes.with(
        axis,
        size instanceof Value ? integers.subtract(current(size), this.firstRow) : ROWS,
      );
      const offsets = region.offsets.with(
        axis,
        integers.offset(current(region.offsets[axis]), region.space === "tmem" ? 0 : this.firstRow),
      );
      return toOperand({ ...region, offsets, sizes }) ?? whole(region.buffer);
    };
    const [iota, mma] = [IotaOp.match(op), Tcgen05MmaOp.match(op)];
    if (iota && this.rowAxes.get(iota.result) === iota.dim) {
      const start = current(iota.start ?? 0);
      return IotaOp.update(op, {
        start: new Integers(this.builder, start instanceof Value ? start.type : index).offset(
          start,
          this.firstRow,
        ),
      });
    }
    const a = mma && problemOf(mma, mma.d).a;
    if (a?.space === "shared")
      return Tcgen05MmaOp.update(op, { a: ownRows(a, a.kept[mma?.transposeA ? 1 : 0]) });
    const tensor = [...op.operands, ...op.results].find((value) => this.rowAxes.has(value));
    const [access] = accessesOf(op);
    if (!tensor || !access || !hasType(tensor, TensorType)) return op;
    return mapRegions(op, access.region.buffer, (operand) => {
      if (access.region.space === "tmem" && !operand.sizes) return operand;
      const { region, tensorAxes } = resolved(resolveTensorAccess(operand, tensor.type.shape));
      return ownRows(region, region.kept[tensorAxes.indexOf(this.rowAxes.get(tensor) ?? 0)]);
    });
  }
}

/** Whether each tile's copy of the op can do without the other's. */
function staysApart(
  op: Operation,
  rowAxes: ReadonlyMap<Value, number>,
  consumers: Role,
  grid: Grid,
): boolean {
  const uses = UseIndex.of(grid.op);
  const isConsumers = (user: Operation): boolean => uses.ancestors(user).includes(consumers.op);
  const accesses = accessesOf(op);
  // A role's own barrier is copied with it.
  const { group } = MbarrierWaitOp.match(op) ?? Tcgen05CommitOp.match(op) ?? {};
  if (group) return new Set(uses.users(group).map((user) => uses.enclosing(user, RoleOp)?.op)).size === 1;
  if (accesses.length === 0) return op.regions.length > 0 || isEffectFree(op) || isPipeOp(op);
  return accesses.every(({ kind, region }) => {
    if (region.space === "tmem")
      return region.sizes.at(-2) === 2 * ROWS && region.shape.at(-2) === 2 * ROWS && !holdsScales(region);
    const isWrittenHere = Dependences.of(grid.op).writersOf(region.buffer).some(isConsumers);
    if (kind === "read") return !isWrittenHere && !region.sizes.some(isAxisExtent);
    return op.operands.some((value) => rowAxes.has(value)) && !region.sizes.some(isAxisExtent);
  });
}

function splitRows(grid: Grid): Operation {
  const roles = grid.body.operations.flatMap((op) => RoleOp.match(op) ?? []);
  const [consumers] = roles;
  const mmaWarps = roles.filter((role) => role !== consumers && findOp(role.op, (op) => Tcgen05MmaOp.is(op)));
  const idle = roles.find(({ body }) => body.operations.length === 0);
  const mmas = mmaWarps.flatMap(({ op }) => collect(op, Tcgen05MmaOp));
  const fits =
    gridPins.pingPong.of(grid.op) &&
    consumers?.endWarp === 2 * limits.warpsPerWarpgroup &&
    mmas.length > 1 &&
    mmas.every(
      ({ pair, metadata, a, d }) =>
        !pair && !metadata && ![a, d].some((it) => it.sizes && TmemBufferType.is(it.buffer.type)),
    ) &&
    idle &&
    idle.endWarp - idle.firstWarp >= mmaWarps.length;
  const rowAxes = fits ? rowAxesOf(consumers.op) : undefined;
  const halved = [consumers, ...mmaWarps];
  if (
    !idle ||
    !rowAxes ||
    halved.some(({ body }) =>
      findOp(body, (op) => !op.hasTrait(Terminator) && !staysApart(op, rowAxes, consumers, grid)),
    )
  )
    return grid.op;

  const uses = UseIndex.of(grid.op);
  const isPrivate = (op: Operation): boolean =>
    TmemAllocOp.is(op) ||
    ((pipe.CreateOp.is(op) || MbarrierAllocOp.is(op)) &&
      uses
        .users(op.results[0])
        .every((user) => halved.some((role) => uses.ancestors(user).includes(role.op))));
  const builder = new Builder(grid.op.location);
  const halves = [0, ROWS].map((firstRow) => new Half(builder, firstRow, rowAxes));
  let spare = idle.firstWarp;
  const body = builder.block(grid.body.arguments, () => {
    for (const op of grid.body.operations) {
      const role = halved.find((it) => it.op === op);
      if (isPrivate(op)) for (const half of halves) half.copy(op);
      else if (role) {
        const size = role === consumers ? limits.warpsPerWarpgroup : 1;
        for (const [i, firstWarp] of [role.firstWarp, role === consumers ? size : spare++].entries())
          builder.insert(
            RoleOp.update(op, { firstWarp, endWarp: firstWarp + size, body: halves[i].body(role.body) }),
          );
      } else if (op !== idle.op) builder.insert(op);
      else if (spare < idle.endWarp) builder.insert(RoleOp.update(op, { firstWarp: spare }));
    }
  });
  return GridOp.update(grid.op, { body });
}

export const splitRowsPass = defineGridPass(
  "tile-split-rows",
  "In a grid with MMA warps and `tile.ping_pong`, makes two tiles of 256 rows that never meet, which take turns on the tensor cores.",
  splitRows,
);
