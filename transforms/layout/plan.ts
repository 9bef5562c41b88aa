/** Settles, op by op, the layout that each tensor is made in and the one that each use takes. */

import { isExchange } from "../../analysis/rearrange.ts";
import { BitcastOp, encodedLayout, ScanOp } from "../../dialects/tile/index.ts";
import type { LeadingTensor } from "../../interfaces/layout-needs.ts";
import { FollowsLeader, LayoutTransfer, layoutBeside } from "../../interfaces/layout-needs.ts";
import { hasType, type Operation, TensorType, type Value } from "../../ir/index.ts";
import { type RegisterLayout, sameThreads } from "../../layout/index.ts";
import type { Preferences } from "./preferences.ts";
import { keepsLayout, type Tensor, type TensorGraph, tensorsAmong } from "./tensor-graph.ts";

export class LayoutPlan {
  /** How each tensor comes out of its op. */
  readonly produced = new Map<Value, RegisterLayout>();
  /** What each op takes, by operand position. */
  readonly taken = new Map<Operation, (RegisterLayout | undefined)[]>();
  /** For each tensor, the layouts that its users take, each with the first such user. */
  readonly demands = new Map<Tensor, { layout: RegisterLayout; user: Operation }[]>();

  /** `changes` take the place of some preferences. */
  constructor(
    private readonly graph: TensorGraph,
    private readonly preferences: Preferences,
    private readonly changes: ReadonlyMap<Value, RegisterLayout>,
  ) {
    for (const { holders, incoming } of graph.carried) {
      const layout = this.wish(holders.find(({ type }) => encodedLayout(type)) ?? holders[0]);
      for (const holder of holders) this.produced.set(holder, layout);
      for (const { user, position } of incoming) this.slotsOf(user)[position] = layout;
    }
    for (const op of graph.operations) {
      if (!graph.rebuildable.has(op.results[0])) this.settle(op);
    }
    for (const [user, layouts] of this.taken) {
      for (const [position, value] of user.operands.entries()) {
        const layout = layouts[position];
        if (!layout || !hasType(value, TensorType)) continue;
        const known = this.demands.get(value) ?? [];
        if (!known.some((it) => it.layout.equals(layout)))
          this.demands.set(value, [...known, { layout, user }]);
      }
    }
  }

  private wish(value: Tensor): RegisterLayout {
    return this.changes.get(value) ?? this.preferences.of(value);
  }

  /** The layout that a tensor's users find it in: a pinned one, whatever its op makes. */
  private available(value: Tensor): RegisterLayout {
    return encodedLayout(value.type) ?? this.produced.get(value) ?? this.wish(value);
  }

  private slotsOf(op: Operation): (RegisterLayout | undefined)[] {
    const slots = this.taken.get(op) ?? [];
    this.taken.set(op, slots);
    return slots;
  }

  private settle(op: Operation): void {
    const operands = tensorsAmong(op.operands);
    const results = tensorsAmong(op.results);
    if (operands.length + results.length === 0) return;
    const rule = FollowsLeader.of(op);
    if (rule) {
      this.follow(op, rule);
      return;
    }
    const agreed =
      results.length > 0 && operands.length > 0 ? this.agree(op, operands[0], results[0]) : undefined;

    // A value that an op uses twice may be needed in two layouts; needs are listed in operand order.
    const needs = [...this.preferences.needsOf(op)];
    const choose = (value: Tensor, wish: RegisterLayout): RegisterLayout => {
      const at = needs.findIndex((need) => need.value === value);
      if (at < 0) return wish;
      const [{ choices }] = needs.splice(at, 1);
      return (
        choices.find((choice) => choice.equals(wish)) ??
        choices.find((choice) => sameThreads(choice, wish)) ??
        choices[0]
      );
    };
    const slots = this.slotsOf(op);
    for (const [position, value] of op.operands.entries()) {
      if (hasType(value, TensorType))
        slots[position] ??= agreed?.operand ?? choose(value, this.available(value));
    }
    for (const result of results) {
      if (!this.produced.has(result))
        this.produced.set(result, agreed?.result ?? choose(result, this.wish(result)));
    }
  }

  private follow(op: Operation, rule: LeadingTensor): void {
    const wish = this.available(rule.leader);
    const leading =
      (rule.accepts?.(wish) ?? true) ? wish : this.preferences.blocked(rule.leader, rule.wholeAxis);
    for (const [position, value] of op.operands.entries()) {
      if (hasType(value, TensorType)) this.slotsOf(op)[position] = layoutBeside(rule, value, leading);
    }
    for (const result of tensorsAmong(op.results))
      this.produced.set(result, layoutBeside(rule, result, leading));
  }

  /** Layouts for an op whose operands' layout follows from its result's, or the other way round. */
  private agree(
    op: Operation,
    operand: Tensor,
    result: Tensor,
  ): { operand: RegisterLayout; result: RegisterLayout } | undefined {
    const wish = this.wish(result);
    if (keepsLayout(op)) {
      const dim = ScanOp.match(op)?.dim;
      const spansWarps = dim !== undefined && wish.digitsAlong(dim).some(({ input }) => input === "warp");
      const layout = spansWarps ? this.preferences.blocked(result, dim) : wish;
      return { operand: layout, result: layout };
    }
    const transfer = LayoutTransfer.of(op);
    if (!transfer) return undefined;
    const given = this.available(operand);
    const wanted = transfer.backward?.(wish);
    const followsResult = wanted && (this.graph.rebuildable.has(operand) || sameThreads(wanted, given));
    const movesItself = isExchange(op) && this.changes.has(result);
    const made = followsResult || movesItself ? undefined : transfer.forward?.(given);
    if (made) return { operand: given, result: made };
    // Slices, reshapes and concatenations go through shared memory by themselves, in any two layouts.
    const mustAgree = followsResult || !transfer.forward || BitcastOp.is(op);
    return { operand: (mustAgree && wanted) || given, result: wish };
  }
}
