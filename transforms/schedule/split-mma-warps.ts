/**
 * Moves a grid's tcgen05 MMAs from its consumers to MMA warps: single warps beside the producer, one for each
 * accumulator, so that an MMA starts as soon as its own operands allow. Consumers that only read a finished
 * sum become an epilogue, which overlaps the next point's MMAs when TMEM holds two sums.
 *
 * Every role runs a part of the same serial program, and waits only for what comes earlier in it, so none can hang.
 */

import * as pipe from "../../dialects/pipe/index.ts";
import { Tcgen05CpOp, Tcgen05MmaOp } from "../../dialects/tcgen05/index.ts";
import { AllocOp, bufferInfo, GridOp, RoleOp, SharedType } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import {
  type Builder,
  emitRemark,
  findOp,
  mapOperands,
  type Operation,
  UseIndex,
  type Value,
} from "../../ir/index.ts";
import { cloneSlice } from "./loops/dependences.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { gridPins } from "./loops/pins.ts";
import { Sweep } from "./loops/sweep.ts";
import type { Channel } from "./mma-warps/channels.ts";
import { HandOver, Hooks, type Redirect } from "./mma-warps/hand-over.ts";
import { halvedAxes, inEvenCta, ownHalf } from "./mma-warps/pairs.ts";
import { type IssuePlan, type MmaWarp, planMmaWarps } from "./mma-warps/plan.ts";

class Split {
  readonly #handOvers = new Map<Channel, HandOver>();
  readonly #consumerHooks = new Hooks();
  #consumerRedirects: Redirect[] = [];
  /** Each ring of a B that is halved, and what replaces it. */
  readonly #halves = new Map<Value, Value>();
  /** The consumers' ops that are now the MMA warps' alone. */
  readonly #moved: Set<Operation>;
  readonly #pair: boolean;

  constructor(
    private readonly grid: Grid,
    private readonly plan: IssuePlan,
    private readonly halved: ReadonlyMap<Value, number> | undefined,
  ) {
    this.#moved = new Set([
      ...plan.waiting,
      ...plan.mmaWarps.flatMap(({ products, copies, channels }) => [
        ...[...products, ...copies].map(({ op }) => op),
        ...channels.flat().map(({ alloc }) => alloc),
      ]),
      ...plan.rings.flatMap(({ waits, releases, readByConsumers }) =>
        readByConsumers ? [] : [...waits, ...releases],
      ),
    ]);
    this.#pair = halved !== undefined;
  }

  run(): Operation {
    const { grid, plan } = this;
    const warps = Math.max(grid.warps, plan.lastHelper.endWarp + plan.mmaWarps.length);
    const swept = Sweep.over(grid, (op, sweep) => {
      if (RoleOp.is(op)) this.#role(op, sweep);
      else if (!this.#allocation(op, sweep) && !(this.#pair && this.#pairedLoad(op, sweep.builder)))
        this.#other(op, sweep);
      return true;
    });
    return GridOp.update(swept, { warps });
  }

  #role(op: Operation, sweep: Sweep): void {
    const { builder } = sweep;
    const { consumers, lastHelper, mmaWarps, slots } = this.plan;
    const role = RoleOp.view(op);
    if (op === consumers.op) {
      for (const [channel, count] of slots) {
        this.#handOvers.set(
          channel,
          sweep.atScopeStart(
            () => new HandOver(builder, channel, count, this.#pair, UseIndex.of(this.grid.op)),
          ),
        );
      }
      this.#consumerHooks.before(consumers.body.operations[0], () => this.#startConsumers(sweep));
    }
    const firstIdle = lastHelper.endWarp + mmaWarps.length;
    if (role.firstWarp < lastHelper.endWarp) builder.insert(sweep.swept(op));
    else if (firstIdle < role.endWarp) builder.insert(RoleOp.update(op, { firstWarp: firstIdle }));
    if (op !== lastHelper.op) return;
    for (const [i, mmaWarp] of mmaWarps.entries()) {
      const body = builder.block([], () => this.#issue(mmaWarp, builder));
      builder.create(RoleOp, {
        firstWarp: lastHelper.endWarp + i,
        endWarp: lastHelper.endWarp + i + 1,
        registers: lastHelper.registers,
        body,
      });
    }
  }

  #startConsumers(sweep: Sweep): void {
    const sides = [...this.#handOvers.values()].map((handOver) => handOver.forConsumers(this.#consumerHooks));
    this.#consumerRedirects = sides.map(({ redirect }) => redirect);
    for (const { finish } of sides) sweep.atScopeEnd(finish);
  }

  #other(op: Operation, sweep: Sweep): void {
    this.#consumerHooks.around(op, () => {
      if (this.#moved.has(op)) return;
      sweep.builder.insert(
        this.#consumerRedirects.reduce((user, redirect) => redirect(user), sweep.swept(op)),
      );
    });
  }

  /** For a pair, shares each ring's pipe, and halves each buffer that holds a B. */
  #allocation(op: Operation, sweep: Sweep): boolean {
    const { builder } = sweep;
    const [result] = op.results;
    const axis = this.halved?.get(result);
    if (axis !== undefined && SharedType.is(result.type)) {
      const shape = result.type.shape.with(axis, result.type.shape[axis] / 2);
      const [half] = builder.insert(
        AllocOp.update(op, { result: SharedType.get({ ...result.type, shape }) }),
      ).results;
      this.#halves.set(result, half);
      return true;
    }
    if (!this.#pair || !this.plan.rings.some((ring) => ring.pipe === result)) return false;
    builder.insert(pipe.CreateOp.update(op, { pair: true }));
    return true;
  }

  #pairedLoad(op: Operation, builder: Builder): boolean {
    const load = pipe.CopyOp.match(op);
    const axis = load && this.halved?.get(load.destination.buffer);
    const half = load && this.#halves.get(load.destination.buffer);
    if (!load) return false;
    const regions = axis !== undefined && half ? ownHalf(builder, load, axis, half) : {};
    builder.insert(pipe.CopyOp.update(op, { ...regions, multicast: false }));
    return true;
  }

  #issue({ channels, rings, slice }: MmaWarp, builder: Builder): void {
    const pair = this.#pair;
    const hooks = new Hooks();
    const mapping = new Map<Value, Value>();
    const mapped = (op: Operation): Operation => mapOperands(op, (value) => mapping.get(value) ?? value);
    const body = (): void => {
      const redirects = channels.flatMap((channel) => this.#handOvers.get(channel)?.forMmaWarp(hooks) ?? []);
      const emit = (op: Operation): void => {
        const [mma, ring] = [
          Tcgen05MmaOp.match(mapped(op)),
          rings.find(({ releases }) => releases.includes(op)),
        ];
        if (mma) {
          const half = this.#halves.get(mma.b.buffer);
          const b = half ? { buffer: half, offsets: mma.b.offsets.slice(0, matrixAxis(half)) } : mma.b;
          builder.insert(
            redirects.reduce((user, redirect) => redirect(user), Tcgen05MmaOp.update(mma.op, { b, pair })),
          );
        } else if (Tcgen05CpOp.is(op)) {
          builder.insert(Tcgen05CpOp.update(mapped(op), { pair }));
        } else if (ring) {
          builder.insert(pipe.ReleaseOp.update(mapped(op), { after: "mma" }));
        } else cloneSlice(builder, [op], slice, mapping, (nested) => nested !== op && visit(nested));
      };
      const visit = (op: Operation): boolean => {
        hooks.around(op, () => emit(op));
        return true;
      };
      cloneSlice(builder, this.plan.consumers.body.operations, slice, mapping, visit);
    };
    if (pair) inEvenCta(builder, body);
    else body();
  }
}

/** The first of a buffer's last two axes. */
function matrixAxis({ type }: Value): number {
  return (bufferInfo(type)?.shape.length ?? 0) - 2;
}

function splitMmaWarps(pinned: Grid): Operation {
  const { mmaWarps, pair } = gridPins;
  const grid = GridOp.view(pair.set(mmaWarps.set(pinned.op, undefined), undefined));
  const product = mmaWarps.of(pinned.op) && findOp(grid.op, (op) => Tcgen05MmaOp.is(op));
  if (!product) return grid.op;
  const plan = planMmaWarps(grid);
  if (typeof plan !== "string")
    return new Split(grid, plan, pair.of(pinned.op) ? halvedAxes(plan, grid) : undefined).run();
  emitRemark(product.location, `the consumers issue this grid's MMAs and wait for each, because ${plan}`);
  return grid.op;
}

export const splitMmaWarpsPass = defineGridPass(
  "tile-split-mma-warps",
  "In a grid with `tile.mma_warps`, gives tcgen05 MMAs to warps of their own; with `tile.pair`, to pairs of blocks.",
  splitMmaWarps,
);
