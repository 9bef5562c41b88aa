/**
 * A channel is a buffer that both the consumers and the tensor cores use, with the points of the serial program
 * at which it changes hands. The tensor cores have it for a stretch: some neighbouring ops of one block that
 * use it only in MMAs.
 */

import { ForOp } from "../../../dialects/scf/index.ts";
import { Tcgen05MmaOp } from "../../../dialects/tcgen05/index.ts";
import {
  type Block,
  blocksOf,
  bodyOf,
  findOp,
  LoopLike,
  type Operation,
  type UseIndex,
  type Value,
} from "../../../ir/index.ts";

export interface Stretch {
  readonly first: Operation;
  readonly last: Operation;
  /** The consumers give the buffer up before this op, which is as early as they can in its block. */
  readonly handOver: Operation;
}

/** One allocation's use of a channel. */
export interface Life {
  readonly alloc: Operation;
  readonly buffer: Value;
  readonly stretches: readonly Stretch[];
  /** The consumers' ops that use the buffer and hold no MMA of it, in order. */
  readonly accesses: readonly Operation[];
  /** Before these ops, the consumers may not have the buffer back yet. */
  readonly takes: readonly Operation[];
  /** The tensor cores fill the buffer and then the consumers finish with it, so the next life can have another slot. */
  readonly oneWay: boolean;
  /** The consumers fill the buffer and then the tensor cores finish with it, so that the next life can too. */
  readonly feeds: boolean;
  readonly repeats: boolean;
}

/** Lives that never overlap share their storage and barriers. */
export type Channel = readonly Life[];

function holds(op: Operation, test: (op: Operation) => boolean): boolean {
  return test(op) || findOp(op, test) !== undefined;
}

export function lifeOf(alloc: Operation, uses: UseIndex): Life {
  const [buffer] = alloc.results;
  const multiplies = (op: Operation): boolean =>
    holds(op, (it) => Tcgen05MmaOp.is(it) && it.operands.includes(buffer));
  const accesses = (op: Operation): boolean =>
    holds(op, (it) => !Tcgen05MmaOp.is(it) && it.operands.includes(buffer));
  const [stretches, own, takes]: [Stretch[], Operation[], Operation[]] = [[], [], []];

  function visit(operations: readonly Operation[]): void {
    let [handOver] = operations;
    let [open, held] = [false, false];
    for (const [i, op] of operations.entries()) {
      if (accesses(op)) {
        const mixed = multiplies(op);
        if (mixed) for (const block of blocksOf(op)) visit(bodyOf(block));
        else own.push(op);
        if (!mixed && !held) takes.push(op);
        held = !mixed;
        handOver = operations[i + 1];
        open = false;
      } else if (multiplies(op)) {
        const first = open ? (stretches.pop()?.first ?? op) : op;
        stretches.push({ first, last: op, handOver });
        if (!open && !held) takes.push(handOver);
        [open, held] = [true, false];
      }
    }
  }

  const operations = uses.placeOf(alloc)?.block.operations ?? [];
  visit(operations.slice(operations.indexOf(alloc) + 1));
  const filled = stretches.length === 1 ? operations.indexOf(stretches[0].last) : -1;
  const oneWay = filled >= 0 && own.length > 0 && own.every((op) => operations.indexOf(op) > filled);
  return {
    alloc,
    buffer,
    stretches,
    accesses: own,
    takes,
    oneWay,
    feeds:
      filled >= 0 &&
      own.length > 0 &&
      own.every(
        (op) => operations.includes(op) && operations.indexOf(op) < operations.indexOf(stretches[0].first),
      ),
    repeats: uses.ancestors(alloc).some((op) => op.hasTrait(LoopLike)),
  };
}

export function channelsOf(lives: readonly Life[], uses: UseIndex): Channel[] {
  const blocksAround = ({ alloc }: Life): (Block | undefined)[] =>
    [alloc, ...uses.ancestors(alloc)].map((op) => uses.placeOf(op)?.block);
  const canShare = (a: Life, b: Life): boolean =>
    a.buffer.type === b.buffer.type &&
    a.oneWay === b.oneWay &&
    !blocksAround(a).includes(blocksAround(b)[0]) &&
    !blocksAround(b).includes(blocksAround(a)[0]);
  const channels: Life[][] = [];
  for (const life of lives) {
    const channel = channels.find((others) => others.every((other) => canShare(life, other)));
    if (channel) channel.push(life);
    else channels.push([life]);
  }
  return channels;
}

/** Whether, in each block that has lives of both, every life of one ends before that of the other starts. */
export function takeTurns(a: Channel, b: Channel, uses: UseIndex): boolean {
  const spanOf = ({
    alloc,
    buffer,
  }: Life): { readonly block?: Block; readonly first: number; readonly last: number } => {
    const block = uses.placeOf(alloc)?.block;
    const operations = block?.operations ?? [];
    return {
      block,
      first: operations.indexOf(alloc),
      last: operations.findLastIndex((op) => holds(op, (it) => it.operands.includes(buffer))),
    };
  };
  return a
    .map(spanOf)
    .every((x) => b.map(spanOf).every((y) => x.block === y.block && (x.last < y.first || y.last < x.first)));
}

/** A loop whose body starts and ends with a stretch, so that the consumers need not hold the channel in between. */
export interface Wrap {
  readonly loop: Operation;
  readonly first: Stretch;
  readonly last: Stretch;
}

export function wrapsOf(channel: Channel, uses: UseIndex): Wrap[] {
  const stretches = channel.flatMap((life) => life.stretches);
  const users = [...stretches.map(({ first }) => first), ...channel.flatMap(({ accesses }) => accesses)];
  const loops = new Set(stretches.flatMap(({ first }) => uses.ancestors(first).slice(0, 1)));
  return [...loops].flatMap((loop) => {
    const inside = users.filter((op) => uses.ancestors(op).includes(loop));
    const inOrder = ForOp.match(loop)?.body.operations.filter((op) => inside.includes(op)) ?? [];
    const [first, last] = [0, -1].map((end) => stretches.find((it) => it.first === inOrder.at(end)));
    return first && last && first !== last && inOrder.length === inside.length ? [{ loop, first, last }] : [];
  });
}

/** One channel for both, which changes hands both ways. */
export function joined(a: Channel, b: Channel): Channel {
  return [...a, ...b].map((life) => ({ ...life, oneWay: false, feeds: false }));
}
