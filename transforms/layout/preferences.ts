/**
 * The layout that each tensor would best have. Pinned layouts and those that instructions need spread along
 * the graph's links, large tensors first, so that disagreements end up on small ones. What is left takes
 * the blocked layout that suits its loads and stores.
 */

import { alignmentPromise } from "../../analysis/alignment.ts";
import { encodedLayout, ScanOp, UnpackOp } from "../../dialects/tile/index.ts";
import { FollowsLeader, LayoutNeeds, type TensorNeed } from "../../interfaces/layout-needs.ts";
import { accessesOf } from "../../interfaces/memory-accesses.ts";
import { byteWidth, elementCount, IntegerAttr, type Operation, type Value } from "../../ir/index.ts";
import { blockedLayout, type RegisterLayout, sameThreads, WIDEST_ACCESS_BYTES } from "../../layout/index.ts";
import { gcd } from "../../numerics/integers.ts";
import { type Tensor, type TensorGraph, tensorsAmong } from "./tensor-graph.ts";

export class Preferences {
  private readonly layouts = new Map<Value, RegisterLayout>();
  private readonly needs = new Map<Operation, readonly TensorNeed[]>();
  /** For each shape that is loaded or stored, the narrowest element that it has there. */
  private readonly memoryBytes = new Map<string, number>();
  /** And the widest access that the alignment of any of its memories allows. */
  private readonly accessBytes = new Map<string, number>();

  constructor(private readonly graph: TensorGraph) {
    const seeds: { value: Tensor; layout: RegisterLayout; rank: number }[] = [];
    for (const op of graph.operations) {
      const needs = LayoutNeeds.of(op)?.tensors?.(graph.contextOf(op)) ?? [];
      this.needs.set(op, needs);
      for (const { value, choices } of needs) {
        // A result's layout costs nothing to follow, and an op with one choice cannot follow its neighbours.
        const rank = (choices.length > 1 ? 2 : 0) + (op.results.includes(value) ? 0 : 1);
        for (const tensor of tensorsAmong([value])) seeds.push({ value: tensor, layout: choices[0], rank });
      }
      if (accessesOf(op).length > 0 && needs.length === 0) this.noteMemoryWidths(op);
    }

    this.spread(
      graph.tensors.flatMap((value) => {
        const layout = encodedLayout(value.type);
        return layout ? [{ value, layout }] : [];
      }),
    );
    for (const rank of [0, 1]) this.spread(seeds.filter((seed) => seed.rank === rank));
    for (const seed of seeds.filter(({ rank }) => rank > 1).sort((a, b) => a.rank - b.rank))
      this.spread([seed]);
    for (const scan of graph.operations.flatMap((op) => ScanOp.match(op) ?? [])) {
      this.spread([{ value: scan.result, layout: this.blocked(scan.result, scan.dim) }]);
    }
    for (const { leader, wholeAxis } of graph.operations.flatMap((op) => FollowsLeader.of(op) ?? [])) {
      if (wholeAxis !== undefined) this.spread([{ value: leader, layout: this.blocked(leader, wholeAxis) }]);
    }
    // Packed bytes go before the elements in them, so that they are the ones moved in wide accesses.
    const packed = new Map<Value, number>(
      graph.operations
        .flatMap((op) => UnpackOp.match(op) ?? [])
        .map(({ source, result }) => [source, size(result) + 1]),
    );
    const weight = (tensor: Tensor): number => packed.get(tensor) ?? size(tensor);
    for (const value of graph.tensors.toSorted(
      (a, b) => weight(b) - weight(a) || b.type.shape.length - a.type.shape.length,
    )) {
      if (!this.layouts.has(value) && !graph.rebuildable.has(value))
        this.spread([{ value, layout: this.blocked(value) }]);
    }
  }

  /** Whether the op that makes a tensor can give it this layout's threads. */
  canBeMade(value: Tensor, layout: RegisterLayout): boolean {
    const producer = this.graph.producers.get(value);
    const need = producer && this.needsOf(producer).find((it) => it.value === value);
    return need?.choices.some((choice) => sameThreads(choice, layout)) ?? true;
  }

  of(value: Tensor): RegisterLayout {
    return this.layouts.get(value) ?? this.blocked(value);
  }

  needsOf(op: Operation): readonly TensorNeed[] {
    return this.needs.get(op) ?? [];
  }

  /** With `wholeAxis`, no two warps hold different parts of a line along that axis. */
  blocked(value: Tensor, wholeAxis?: number): RegisterLayout {
    const { shape, element } = value.type;
    const bytes = this.memoryBytes.get(shape.join()) ?? Math.min(4, byteWidth(element));
    const [{ warps }, accessBytes] = [this.graph.contextOf(value), this.accessBytes.get(shape.join())];
    return blockedLayout(shape, { warps, elementBytes: bytes, accessBytes, wholeAxis });
  }

  private noteMemoryWidths(op: Operation): void {
    // A run that has to be moved in pieces spreads each instruction over more lines.
    const widths = accessesOf(op).map(({ region }) => {
      const promise = alignmentPromise(this.graph.func, region.buffer);
      return IntegerAttr.is(promise) ? gcd(WIDEST_ACCESS_BYTES, Number(promise.value)) : WIDEST_ACCESS_BYTES;
    });
    for (const { type } of tensorsAmong([...op.operands, ...op.results])) {
      const key = type.shape.join();
      this.memoryBytes.set(key, Math.min(this.memoryBytes.get(key) ?? 8, byteWidth(type.element)));
      this.accessBytes.set(key, Math.max(this.accessBytes.get(key) ?? 0, ...widths));
    }
  }

  private spread(seeds: readonly { value: Tensor; layout: RegisterLayout }[]): void {
    // One queue for each size of tensor.
    const queues = new Map<number, { value: Tensor; layout: RegisterLayout }[]>();
    const offer = (value: Tensor, layout: RegisterLayout | undefined): void => {
      if (!layout || this.layouts.has(value) || this.graph.rebuildable.has(value)) return;
      this.layouts.set(value, layout);
      const queue = queues.get(size(value)) ?? [];
      queues.set(size(value), queue);
      queue.push({ value, layout });
    };
    for (const { value, layout } of seeds) offer(value, layout);
    while (queues.size > 0) {
      const largest = Math.max(...queues.keys());
      for (const { value, layout } of queues.get(largest) ?? []) {
        for (const { to, map } of this.graph.links.get(value) ?? []) {
          if (!this.layouts.has(to)) offer(to, map ? map(layout) : layout);
        }
      }
      queues.delete(largest);
    }
  }
}

function size(tensor: Tensor): number {
  return elementCount(tensor.type.shape);
}
