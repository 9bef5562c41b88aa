/** The tensors of one grid, and the ways in which an op would like their layouts to agree. */

import type { IndexFacts } from "../../analysis/index-facts.ts";
import { tripCount } from "../../analysis/trip-count.ts";
import {
  BroadcastOp,
  encodedLayout,
  GemmOp,
  IotaOp,
  PermuteOp,
  ReduceOp,
  ReshapeOp,
  RoleOp,
  ScanOp,
  SliceOp,
  SplatOp,
} from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import {
  FollowsLeader,
  type LayoutContext,
  LayoutNeeds,
  LayoutTransfer,
  layoutBeside,
} from "../../interfaces/layout-needs.ts";
import {
  blocksOf,
  CarriesValues,
  ConstantLike,
  Elementwise,
  hasType,
  LoopLike,
  type Operation,
  TensorType,
  terminatorOf,
  type Value,
} from "../../ir/index.ts";
import { addAxis, type RegisterLayout } from "../../layout/index.ts";

/** Of a loop whose bounds are not known. */
const USUAL_TRIPS = 16;

export type Tensor = Value<TensorType>;

export interface Link {
  readonly to: Tensor;
  /** Absent where both want the very same layout. */
  readonly map?: (layout: RegisterLayout) => RegisterLayout | undefined;
}

/** One position of a loop or branch: the values that it takes in, and those that stand for them. */
export interface Carried {
  readonly incoming: readonly { readonly user: Operation; readonly position: number }[];
  readonly holders: readonly Tensor[];
}

export function tensorsAmong(values: readonly Value[]): Tensor[] {
  return values.filter((value) => hasType(value, TensorType));
}

/** Whether an op's tensor operands all have the layout of its result. */
export function keepsLayout(op: Operation): boolean {
  return (
    op.hasTrait(Elementwise) || ScanOp.is(op) || (GemmOp.is(op) && tensorsAmong(op.operands).length === 1)
  );
}

export class TensorGraph {
  /** In program order, parents first. */
  readonly operations: Operation[] = [];
  readonly tensors: Tensor[] = [];
  readonly links = new Map<Value, Link[]>();
  /** Links from a tensor to one with a further axis. Many layouts would do there, so only a search tries them. */
  readonly guesses = new Map<Value, Link[]>();
  readonly carried: Carried[] = [];
  readonly producers = new Map<Value, Operation>();
  /** Tensors that follow from scalars alone, with their ops. Each use gets its own copy, in the layout it wants. */
  readonly rebuildable = new Map<Value, Operation>();
  private readonly contexts = new Map<Operation | Value, { warps: number; keepRowsWhole: boolean }>();
  private readonly frequencies = new Map<Operation | Value, number>();
  private readonly positions = new Map<Value, number>();
  private readonly fromMmas = new Set<Value>();

  constructor(
    grid: Grid,
    private readonly facts: IndexFacts,
    readonly func: Operation,
  ) {
    this.enter(grid.op, { warps: grid.warps, keepRowsWhole: false }, 1);
  }

  contextOf(item: Operation | Value): LayoutContext {
    const context = this.contexts.get(item);
    if (!context) throw new Error("a tensor enters a grid or role from outside");
    return { ...context, facts: this.facts };
  }

  /** How often an op runs, or a tensor is made, for each tile of the grid. */
  frequencyOf(item: Operation | Value): number {
    return this.frequencies.get(item) ?? 1;
  }

  precedes(a: Tensor, b: Tensor): boolean {
    return (this.positions.get(a) ?? 0) < (this.positions.get(b) ?? 0);
  }

  private enter(
    parent: Operation,
    context: { warps: number; keepRowsWhole: boolean },
    frequency: number,
  ): void {
    const define = (values: readonly Value[]): void => {
      for (const tensor of tensorsAmong(values)) {
        this.positions.set(tensor, this.tensors.push(tensor));
        this.frequencies.set(tensor, frequency);
        this.contexts.set(tensor, context);
      }
    };
    for (const block of blocksOf(parent)) {
      define(block.arguments);
      for (const op of block.operations) {
        this.operations.push(op);
        this.contexts.set(op, context);
        this.frequencies.set(op, frequency);
        const role = RoleOp.match(op);
        const inner = role ? { warps: role.endWarp - role.firstWarp, keepRowsWhole: false } : context;
        const trips = op.hasTrait(LoopLike) ? (tripCount(op, this.facts) ?? USUAL_TRIPS) : 1;
        this.enter(op, inner, frequency * trips);
        for (const result of op.results) this.producers.set(result, op);
        define(op.results);
        this.linkValues(op);
        if (this.wantsWholeRows(op)) context.keepRowsWhole = true;
      }
    }
  }

  private wantsWholeRows(op: Operation): boolean {
    const multiplies = LayoutNeeds.of(op)?.tensors !== undefined;
    const chained = op.operands.some(
      (operand, position) => (!multiplies || position === 0) && this.fromMmas.has(operand),
    );
    if (
      multiplies ||
      (chained && (op.hasTrait(Elementwise) || [SliceOp, ReshapeOp, PermuteOp].some((kind) => kind.is(op))))
    )
      for (const result of op.results) this.fromMmas.add(result);
    return (multiplies && chained) || ReduceOp.match(op)?.dim === 1 || ScanOp.match(op)?.dim === 1;
  }

  private linkValues(op: Operation): void {
    this.linkCarried(op);
    this.linkFollowers(op);
    const [result] = tensorsAmong(op.results);
    if (!result) return;
    const operands = tensorsAmong(op.operands);
    const cheap =
      op.hasTrait(Elementwise) ||
      op.hasTrait(ConstantLike) ||
      [SplatOp, IotaOp, BroadcastOp, PermuteOp].some((kind) => kind.is(op));
    if (
      cheap &&
      op.results.length === 1 &&
      !encodedLayout(result.type) &&
      operands.every((operand) => this.rebuildable.has(operand))
    ) {
      this.rebuildable.set(result, op);
      return;
    }
    const transfer = LayoutTransfer.of(op);
    for (const operand of operands) {
      if (transfer?.forward) this.link(operand, { to: result, map: transfer.forward });
      if (transfer?.backward) this.link(result, { to: operand, map: transfer.backward });
    }
    const dim = (BroadcastOp.match(op) ?? ReduceOp.match(op))?.dim;
    if (dim !== undefined && operands.length > 0) {
      const [line, to] = ReduceOp.is(op) ? [result, operands[0]] : [operands[0], result];
      this.link(line, { to, map: (layout) => addAxis(layout, dim, to.type.shape[dim]) }, this.guesses);
    }
    if (keepsLayout(op)) this.linkAll([...tensorsAmong(op.results), ...operands]);
  }

  private linkFollowers(op: Operation): void {
    const rule = FollowsLeader.of(op);
    if (!rule) return;
    for (const to of tensorsAmong([...op.operands, ...op.results]).filter(
      (tensor) => tensor !== rule.leader,
    )) {
      if (rule.axesLacking(to).length === 0) this.linkAll([rule.leader, to]);
      else this.link(rule.leader, { to, map: (layout) => layoutBeside(rule, to, layout) });
    }
  }

  private linkCarried(op: Operation): void {
    for (const flow of CarriesValues.of(op) ?? []) {
      const blocks = op.regions.map((region) => region.blocks[0]);
      const holders = [
        ...(flow.results === undefined ? [] : [op.results.slice(flow.results)]),
        ...(flow.arguments ?? []).flatMap((start, region) =>
          start === undefined ? [] : [blocks[region].arguments.slice(start)],
        ),
      ];
      const senders = [
        ...(flow.operands === undefined ? [] : [{ user: op, start: flow.operands }]),
        ...(flow.yields ?? []).flatMap((start, region) => {
          const user = blocks[region] && terminatorOf(blocks[region]);
          return start === undefined || !user ? [] : [{ user, start }];
        }),
      ];
      for (const i of holders[0]?.keys() ?? []) {
        const tensors = tensorsAmong(holders.map((list) => list[i]));
        if (tensors.length === 0) continue;
        const incoming = senders.map(({ user, start }) => ({ user, position: start + i }));
        this.carried.push({ incoming, holders: tensors });
        this.linkAll([
          ...tensors,
          ...tensorsAmong(incoming.map(({ user, position }) => user.operands[position])),
        ]);
      }
    }
  }

  private linkAll([first, ...others]: readonly Tensor[]): void {
    for (const other of others) {
      this.link(first, { to: other });
      this.link(other, { to: first });
    }
  }

  private link(from: Tensor, link: Link, all: Map<Value, Link[]> = this.links): void {
    if (this.rebuildable.has(from) || this.rebuildable.has(link.to)) return;
    const links = all.get(from);
    if (links) links.push(link);
    else all.set(from, [link]);
  }
}
