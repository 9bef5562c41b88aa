/** What a plan's layouts cost, in cycles of an SM for each warp. Work that no layout changes is left out. */

import { exchangeOf, isExchange } from "../../analysis/rearrange.ts";
import { LoadOp, ReduceOp, ScanOp, SliceOp } from "../../dialects/tile/index.ts";
import { LayoutNeeds, LayoutTransfer } from "../../interfaces/layout-needs.ts";
import { accessesOf } from "../../interfaces/memory-accesses.ts";
import { bitWidth, type Operation, type Value } from "../../ir/index.ts";
import { accessCycles } from "../../layout/access-cost.ts";
import { CYCLES, cheapestRoute, roundTripCycles, wordsOf } from "../../layout/exchange.ts";
import { type RegisterLayout, removeAxis, sameThreads, sizeOf } from "../../layout/index.ts";
import type { LayoutPlan } from "./plan.ts";
import { type Tensor, type TensorGraph, tensorsAmong } from "./tensor-graph.ts";

/** A tensor whose elements must change threads for one of its users. */
export interface Disagreement {
  readonly value: Tensor;
  readonly wanted: RegisterLayout;
  readonly cycles: number;
}

export interface PlanCost {
  readonly cycles: number;
  readonly disagreements: readonly Disagreement[];
}

/** Instructions for each element of a `math` op, beside one for any other op. */
const MATH_INSTRUCTIONS = 4;

const bytesOf = ({ type }: Tensor): number => Math.ceil(bitWidth(type.element) / 8);

function memoryCycles(op: Operation, tensor: Tensor, layout: RegisterLayout): number {
  const regions = accessesOf(op).map(({ region }) => region);
  return accessCycles(layout, {
    elementBytes: bytesOf(tensor),
    isShared: regions.every(({ space }) => space === "shared"),
    isContiguous: regions.every(({ kept, sizes }) => kept.at(-1) === sizes.length - 1),
  });
}

/** A tensor gets a second layout by a conversion, or by loading it again if that is cheaper. */
export function cheapestCopy(
  value: Tensor,
  producer: Operation | undefined,
  from: RegisterLayout,
  to: RegisterLayout,
): { cycles: number; reloads: boolean } {
  if (sameThreads(from, to)) return { cycles: 0, reloads: false };
  const { shape, element } = value.type;
  const offsets = shape.map(() => 0);
  const { cycles } = cheapestRoute({ from, to, shape, offsets, elementBits: bitWidth(element) });
  const mayRepeat = producer && LoadOp.is(producer) && !LayoutNeeds.of(producer)?.tensors;
  const reload = mayRepeat ? memoryCycles(producer, value, to) : cycles;
  return { cycles: Math.min(cycles, reload), reloads: reload < cycles };
}

/** Lanes combine by butterflies, and warps through shared memory. */
function combiningCycles(layout: RegisterLayout, dim: number, isScan: boolean): number {
  const [lanes, warps] = [layout.digits.lane, layout.digits.warp].map((digits) =>
    sizeOf(digits.filter(({ axis }) => axis === dim)),
  );
  const lines = (isScan ? layout : removeAxis(layout, dim)).size("register");
  const inWarp = lines * Math.log2(lanes) * (CYCLES.word + CYCLES.alu);
  return inWarp + (warps > 1 ? lines * (1 + warps) * CYCLES.word + 2 * CYCLES.barrier : 0);
}

export function costOf(plan: LayoutPlan, graph: TensorGraph): PlanCost {
  const disagreements: Disagreement[] = [];
  const stored = new Set<Value>();

  /** For an op that moves its operand's elements to other threads by itself. */
  function exchangeCycles(op: Operation, source: Tensor, from: RegisterLayout, to: RegisterLayout): number {
    const exchange = exchangeOf(op, from, to);
    if (exchange === "none") return 0;
    const bits = bitWidth(source.type.element);
    const route = exchange ? cheapestRoute(exchange) : { cycles: roundTripCycles(from, to, bits) };
    if (route.shuffles || !SliceOp.is(op)) return route.cycles;
    // The slices of one tensor share its trip to shared memory.
    if (stored.has(source)) return wordsOf(to, bits) * CYCLES.word;
    stored.add(source);
    return route.cycles;
  }

  function ownCycles(op: Operation): number {
    const taken = op.operands.map((_, position) => plan.taken.get(op)?.[position]);
    const layouts = [...taken, ...op.results.map((result) => plan.produced.get(result))];
    const held = layouts.filter((layout) => layout !== undefined);
    const tensors = tensorsAmong([...op.operands, ...op.results]);
    if (held.length === 0) return 0;
    const [first, last] = [held[0], held[held.length - 1]];
    if (isExchange(op)) return exchangeCycles(op, tensors[0], first, last);
    if (accessesOf(op).length > 0) return memoryCycles(op, tensors[tensors.length - 1], last);
    const registers = Math.max(...held.map((layout) => layout.size("register")));
    const dim = (ReduceOp.match(op) ?? ScanOp.match(op))?.dim;
    const instructions = registers * (op.definition.dialect === "math" ? MATH_INSTRUCTIONS : 1);
    return instructions * CYCLES.alu + (dim === undefined ? 0 : combiningCycles(first, dim, ScanOp.is(op)));
  }

  let cycles = 0;
  for (const op of graph.operations) {
    const own = graph.frequencyOf(op) * ownCycles(op);
    cycles += own;
    const [source] = isExchange(op) && own > 0 ? tensorsAmong(op.operands) : [];
    const made = source && plan.produced.get(op.results[0]);
    const wanted = made && (LayoutTransfer.of(op)?.backward?.(made) ?? plan.produced.get(source));
    if (wanted) disagreements.push({ value: source, wanted, cycles: own });
  }
  for (const [value, uses] of plan.demands) {
    const from = plan.produced.get(value);
    if (!from) continue;
    for (const { layout: wanted } of uses) {
      const copy = cheapestCopy(value, graph.producers.get(value), from, wanted);
      const often = copy.cycles * graph.frequencyOf(value);
      if (often > 0) disagreements.push({ value, wanted, cycles: often });
      cycles += often;
    }
  }
  return { cycles, disagreements };
}
