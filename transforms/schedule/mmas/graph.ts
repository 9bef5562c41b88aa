/** The ops of one block as a dependence graph, in which a wgmma and its wait are one node. */

import { WgmmaOp, WgmmaWaitOp } from "../../../dialects/nvgpu/index.ts";
import { endsOf } from "../../../dialects/pipe/ends.ts";
import * as pipe from "../../../dialects/pipe/index.ts";
import { ForOp, yieldedBy } from "../../../dialects/scf/index.ts";
import { AllocOp, accessesOf, syncEffectsOf } from "../../../dialects/tile/index.ts";
import {
  type Block,
  blocksOf,
  bodyOf,
  freeValues,
  isEffectFree,
  type Operation,
  type UseIndex,
  Value,
  walk,
} from "../../../ir/index.ts";
import { buffersReadBy, buffersWrittenBy } from "../loops/dependences.ts";

export interface Node {
  readonly op: Operation;
  /** In program order. */
  readonly position: number;
  /** Of a wgmma: the wait that followed it. */
  readonly wait?: Operation;
  /** What must be issued first. */
  readonly after: Set<Node>;
  /** The MMAs among those that must also be complete. */
  readonly awaits: Set<Node>;
}

/** The wait that `tile-select-mmas` put straight after a wgmma. */
export function waitAfter(operations: readonly Operation[], position: number): Operation | undefined {
  const [mma, wait] = [WgmmaOp.match(operations[position]), WgmmaWaitOp.match(operations[position + 1])];
  return mma && wait?.pending === 0 && wait.accumulators.length === 1 && wait.accumulators[0] === mma.result
    ? wait.op
    : undefined;
}

/**
 * A consumer's wait or release on a pipe that another role fills. Within one run of a block the producer needs nothing
 * back, so these may pass the ops of other pipes.
 */
export function consumedPipe(op: Operation, uses: UseIndex): Value<pipe.PipeType> | undefined {
  const ring = (pipe.WaitOp.match(op) ?? pipe.ReleaseOp.match(op))?.pipe;
  const create = ring && uses.definingOp(ring);
  return create && !endsOf(create, uses).isLocal ? ring : undefined;
}

interface Footprint {
  readonly reads: ReadonlySet<Value>;
  readonly writes: ReadonlySet<Value>;
  /** It synchronises, or has effects that no buffer accounts for, so nothing with an effect may pass it. */
  readonly isFence: boolean;
  /** It holds MMAs or waits of its own, before which all earlier MMAs must be complete. */
  readonly drains: boolean;
}

function footprintOf(root: Operation, uses: UseIndex): Footprint {
  const footprint = { reads: new Set<Value>(), writes: new Set<Value>(), isFence: false, drains: false };
  const note = (op: Operation): void => {
    if (op === root && consumedPipe(op, uses)) return;
    for (const buffer of buffersReadBy(op)) footprint.reads.add(buffer);
    for (const buffer of buffersWrittenBy(op)) footprint.writes.add(buffer);
    if (op === root && WgmmaOp.is(op)) return;
    const isPlain = op.regions.length > 0 || accessesOf(op).length > 0 || isEffectFree(op) || AllocOp.is(op);
    footprint.isFence ||= !isPlain || syncEffectsOf(op).length > 0;
    footprint.drains ||=
      WgmmaOp.is(op) ||
      WgmmaWaitOp.is(op) ||
      (op !== root && pipe.WaitOp.is(op)) ||
      (op !== root && pipe.ReleaseOp.is(op));
  };
  note(root);
  for (const block of blocksOf(root)) walk(block, note);
  return footprint;
}

/** `loop` is the op whose body the block is, if it repeats. */
export function graphOf(block: Block, loop: Operation | undefined, uses: UseIndex): Node[] {
  const operations = bodyOf(block);
  const nodes: Node[] = [];
  const producers = new Map<Value, Node>();
  const footprints = new Map<Node, Footprint>();
  const need = (node: Node, earlier: Node, complete: boolean): void => {
    node.after.add(earlier);
    if (complete && earlier.wait) node.awaits.add(earlier);
  };
  for (const [position, op] of operations.entries()) {
    if (op === nodes.at(-1)?.wait) continue;
    const node: Node = {
      op,
      position,
      wait: waitAfter(operations, position),
      after: new Set(),
      awaits: new Set(),
    };
    const accumulator = node.wait && WgmmaOp.view(op).c;
    for (const value of freeValues(op)) {
      const producer = producers.get(value);
      // MMAs run in order, so one can add to another's accumulator while that is in flight.
      if (producer)
        need(
          node,
          producer,
          value !== accumulator || uses.users(value).length > 1 || WgmmaOp.view(op).a.buffer === value,
        );
    }
    if (!isEffectFree(op)) {
      const own = footprintOf(op, uses);
      const ring = consumedPipe(op, uses);
      const slot = pipe.ReleaseOp.match(op)?.slot;
      for (const [earlier, theirs] of footprints) {
        const conflicts =
          [...own.writes].some((buffer) => theirs.reads.has(buffer) || theirs.writes.has(buffer)) ||
          [...own.reads].some((buffer) => theirs.writes.has(buffer));
        const readsSlot = slot instanceof Value && freeValues(earlier.op).includes(slot);
        const sharesPipe =
          ring &&
          ring === consumedPipe(earlier.op, uses) &&
          (ring.type.slots === 1 || op.definition === earlier.op.definition);
        if (conflicts || readsSlot || own.drains) need(node, earlier, true);
        else if (own.isFence || theirs.isFence || sharesPipe) need(node, earlier, false);
      }
      footprints.set(node, own);
    }
    for (const result of (node.wait ?? op).results) producers.set(result, node);
    nodes.push(node);
  }

  // ptxas serialises the MMAs if the registers of an A are given their next value while it is in flight.
  const carried = loop && ForOp.is(loop) ? block.arguments.slice(1) : [];
  for (const mma of nodes.filter(({ wait }) => wait)) {
    const { a, metadata = a.buffer } = WgmmaOp.view(mma.op);
    for (const held of [a.buffer, metadata]) {
      const next = producers.get(yieldedBy(block)[carried.indexOf(held)]);
      if (next && next.position > mma.position) need(next, mma, true);
    }
  }
  return nodes;
}
