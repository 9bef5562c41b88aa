/**
 * Lowers the cost of a kernel's layouts. Where two ops disagree, either side's layout may spread into the other: as
 * far as it can, or only to a tensor that is cheaper to convert, being smaller, narrower or outside a loop. The best of
 * those is kept if the whole kernel gets cheaper, starting with the dearest disagreement.
 */

import { encodedLayout } from "../../dialects/tile/index.ts";
import { bitWidth, elementCount, type Value } from "../../ir/index.ts";
import { type RegisterLayout, sameThreads } from "../../layout/index.ts";
import { costOf, type Disagreement, type PlanCost } from "./costs.ts";
import { LayoutPlan } from "./plan.ts";
import { Preferences } from "./preferences.ts";
import type { Tensor, TensorGraph } from "./tensor-graph.ts";

/** Each trial plans the whole kernel again, so a kernel of many ops gets fewer. */
const MAX_TRIALS = 32;
const MAX_OPS_IN_TRIALS = 16_000;
/** The costs are estimates, so a change must save this share of the disagreement that prompted it. */
const LEAST_GAIN = 0.1;
/** Costs leave out spills, so no tensor grows beyond this many registers. */
const MAX_GROWN_REGISTERS = 16;

type Changes = ReadonlyMap<Value, RegisterLayout>;

interface Trial {
  readonly preferences: Preferences;
  readonly changes: Changes;
  readonly plan: LayoutPlan;
  readonly cost: PlanCost;
}

function trial(graph: TensorGraph, preferences: Preferences, changes: Changes): Trial {
  const plan = new LayoutPlan(graph, preferences, changes);
  return { preferences, changes, plan, cost: costOf(plan, graph) };
}

/** The tensors that change if `start` has `layout` and its neighbours follow. */
function spread(
  graph: TensorGraph,
  { preferences, plan }: Trial,
  start: Tensor,
  layout: RegisterLayout,
  stopsEarly: boolean,
): Changes {
  const bulk = (tensor: Tensor): number =>
    graph.frequencyOf(tensor) * elementCount(tensor.type.shape) * bitWidth(tensor.type.element);
  const current = (tensor: Tensor): RegisterLayout => plan.produced.get(tensor) ?? preferences.of(tensor);
  const mayTake = (tensor: Tensor, to: RegisterLayout): boolean =>
    !encodedLayout(tensor.type) &&
    to.size("register") <= Math.max(MAX_GROWN_REGISTERS, current(tensor).size("register")) &&
    preferences.canBeMade(tensor, to);

  const changes = new Map<Value, RegisterLayout>();
  if (!sameThreads(layout, current(start))) {
    if (!mayTake(start, layout)) return changes;
    changes.set(start, layout);
  }
  const reached = new Map([[start, layout]]);
  for (const [tensor, own] of reached) {
    const isLast = stopsEarly && bulk(tensor) < bulk(start);
    for (const { to, map } of [...(graph.links.get(tensor) ?? []), ...(graph.guesses.get(tensor) ?? [])]) {
      const isEarlier = graph.precedes(to, tensor);
      if (reached.has(to) || (isEarlier ? stopsEarly && bulk(to) < bulk(start) : isLast)) continue;
      const next = map ? map(own) : own;
      if (!next || sameThreads(next, current(to)) || !mayTake(to, next)) continue;
      reached.set(to, next);
      changes.set(to, next);
    }
  }
  return changes;
}

function movesFor(graph: TensorGraph, best: Trial, { value, wanted }: Disagreement): Changes[] {
  return [wanted, best.plan.produced.get(value) ?? wanted].flatMap((layout) =>
    [false, true].map((stopsEarly) => spread(graph, best, value, layout, stopsEarly)),
  );
}

export function cheapestPlan(graph: TensorGraph): LayoutPlan {
  let best = trial(graph, new Preferences(graph), new Map());
  const seen = new Set<Value>();
  const tried = new Set<string>();
  const trials = Math.min(MAX_TRIALS, Math.ceil(MAX_OPS_IN_TRIALS / graph.operations.length));
  while (tried.size < trials && seen.size < MAX_TRIALS) {
    const open = best.cost.disagreements.filter(({ value }) => !seen.has(value));
    if (open.length === 0) break;
    const dearest = open.reduce((a, b) => (b.cycles > a.cycles ? b : a));
    seen.add(dearest.value);
    const { preferences, changes: earlier, cost } = best;
    for (const changes of movesFor(graph, best, dearest)) {
      const key = JSON.stringify([...changes].map(([{ id }, { digits }]) => [id, digits]).sort());
      if (changes.size === 0 || tried.has(key) || tried.size === trials) continue;
      tried.add(key);
      const next = trial(graph, preferences, new Map([...earlier, ...changes]));
      if (next.cost.cycles < Math.min(best.cost.cycles, cost.cycles - LEAST_GAIN * dearest.cycles))
        best = next;
    }
  }
  return best.plan;
}
