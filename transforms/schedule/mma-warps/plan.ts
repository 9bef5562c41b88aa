/** What it takes to move the MMAs of a grid's consumers to warps of their own, or why they cannot move. */

import { tmemColumnAlignment, tmemColumns } from "../../../analysis/tmem/columns.ts";
import * as pipe from "../../../dialects/pipe/index.ts";
import {
  Tcgen05CommitOp,
  Tcgen05CpOp,
  type Tcgen05Mma,
  Tcgen05MmaOp,
} from "../../../dialects/tcgen05/index.ts";
import { accessesOf, elementOf, RoleOp } from "../../../dialects/tile/index.ts";
import type { Grid, Role } from "../../../dialects/tile/scope.ts";
import { TmemAllocOp, TmemBufferType } from "../../../dialects/tmem/index.ts";
import type { Block, OpView } from "../../../ir/index.ts";
import {
  collect,
  findOp,
  type Operation,
  ScalarType,
  UseIndex,
  type Value,
  type ViewOf,
} from "../../../ir/index.ts";
import { alignUp } from "../../../numerics/index.ts";
import { limits } from "../../../targets/index.ts";
import { Dependences, type Item } from "../loops/dependences.ts";
import { type Channel, channelsOf, joined, lifeOf, takeTurns } from "./channels.ts";

type ScaleCopy = ViewOf<typeof Tcgen05CpOp>;

/** Buffers that the producer fills, with their pipe. */
export interface Ring {
  readonly pipe: Value;
  readonly loads: readonly ViewOf<typeof pipe.CopyOp>[];
  readonly waits: readonly Operation[];
  readonly releases: readonly Operation[];
  /** An op other than an MMA reads it. */
  readonly readByConsumers: boolean;
}

export interface MmaWarp {
  readonly products: readonly Tcgen05Mma[];
  /** Of their scales, from rings to TMEM. */
  readonly copies: readonly ScaleCopy[];
  readonly channels: readonly Channel[];
  readonly rings: readonly Ring[];
  /** All of the consumers' program that it repeats. */
  readonly slice: ReadonlySet<Item>;
}

export interface IssuePlan {
  readonly consumers: Role;
  /** The last role with work to do. The MMA warps take the warps after it, in the same warpgroup. */
  readonly lastHelper: Role;
  readonly rings: readonly Ring[];
  readonly mmaWarps: readonly MmaWarp[];
  readonly slots: ReadonlyMap<Channel, number>;
  /** The commits and waits by which the consumers have so far waited for each MMA. */
  readonly waiting: ReadonlySet<Operation>;
}

function buffersOf({ op }: OpView): Value[] {
  return accessesOf(op).map(({ region }) => region.buffer);
}

function ringsOf(producer: Role, uses: UseIndex): Ring[] {
  const copies = collect(producer.op, pipe.CopyOp);
  return [...new Set(copies.map((copy) => copy.pipe))].map((ring) => {
    const loads = copies.filter((copy) => copy.pipe === ring);
    const readers = loads.flatMap(({ destination }) => uses.users(destination.buffer));
    return {
      pipe: ring,
      loads,
      waits: uses.users(ring).filter((op) => pipe.WaitOp.is(op)),
      releases: uses.users(ring).filter((op) => pipe.ReleaseOp.is(op)),
      readByConsumers: readers.some(
        (op) => !pipe.CopyOp.is(op) && !Tcgen05MmaOp.is(op) && !Tcgen05CpOp.is(op),
      ),
    };
  });
}

/** MMAs that share a channel must be issued in order; any others can run ahead of each other. */
function groupChannels(
  channels: readonly Channel[],
  products: readonly Tcgen05Mma[],
  most: number,
): Channel[][] {
  let groups = channels.map((channel) => [channel]);
  for (const buffers of products.map(buffersOf)) {
    const joined = groups.filter((group) => group.flat().some(({ buffer }) => buffers.includes(buffer)));
    groups = groups.flatMap((group) =>
      group === joined[0] ? [joined.flat()] : joined.includes(group) ? [] : [group],
    );
  }
  const count = Math.min(groups.length, most);
  return Array.from({ length: count }, (_, mmaWarp) => groups.filter((_, i) => i % count === mmaWarp).flat());
}

function mmaWarpOf(
  channels: readonly Channel[],
  all: readonly Tcgen05Mma[],
  allRings: readonly Ring[],
  consumers: Role,
  grid: Grid,
): MmaWarp | undefined {
  const uses = UseIndex.of(grid.op);
  const dependences = Dependences.of(grid.op);
  const products = all.filter(({ d }) => channels.flat().some(({ buffer }) => buffer === d.buffer));
  const copies = collect(consumers.op, Tcgen05CpOp).filter(({ destination }) =>
    products.flatMap(buffersOf).includes(destination.buffer),
  );
  const buffers = [...products, ...copies].flatMap(buffersOf);
  const rings = allRings.filter(({ loads }) =>
    loads.some(({ destination }) => buffers.includes(destination.buffer)),
  );
  const own = [
    ...[...products, ...copies].map(({ op }) => op),
    ...rings.flatMap(({ waits, releases }) => [...waits, ...releases]),
  ];
  const inputs = own.flatMap((op) => [
    ...op.operands.filter(({ type }) => ScalarType.is(type)),
    ...uses.ancestors(op).slice(0, 1),
  ]);
  const isWait = (item: Item): boolean => rings.some(({ waits }) => waits.some((op) => op === item));
  const slice = dependences.sliceOf(
    inputs,
    (item) => item === consumers.op || item === grid.op || isWait(item),
  );
  const repeatable = [...slice].every(
    (item) => !uses.ancestors(item).includes(consumers.op) || isWait(item) || dependences.isRepeatable(item),
  );
  return repeatable ? { products, copies, channels, rings, slice: new Set([...slice, ...own]) } : undefined;
}

/** Only MMAs of one kind into one accumulator are ordered without a wait. */
function needsWaitBetween(first: Tcgen05Mma, second: Tcgen05Mma): boolean {
  const sameSum = first.d.buffer === second.d.buffer;
  return first.d.buffer === second.a.buffer || (sameSum && elementOf(first.a) !== elementOf(second.a));
}

const columnsOf = ({ type }: Value): number =>
  TmemBufferType.is(type) ? alignUp(tmemColumns(type), tmemColumnAlignment(type)) : 0;
const columnsOfChannel = (channel: Channel): number =>
  Math.max(...channel.map(({ buffer }) => columnsOf(buffer)));

/**
 * The channels with their slots. Where TMEM is short, some that are never live together become one; while it lasts,
 * those that go one way get a second slot. Undefined if they cannot be made to fit.
 */
function fitChannels(
  channels: readonly Channel[],
  room: number,
  uses: UseIndex,
): Map<Channel, number> | undefined {
  let free = channels.reduce((left, channel) => left - columnsOfChannel(channel), room);
  if (free < 0) {
    const savingOf = (both: readonly Channel[]): number => Math.min(...both.map(columnsOfChannel));
    const candidates = channels
      .flatMap((a, i) => channels.slice(i + 1).map((b) => [a, b]))
      .filter((both) => savingOf(both) > 0 && takeTurns(both[0], both[1], uses))
      .sort((x, y) => savingOf(x) - savingOf(y));
    const both = candidates.find((it) => savingOf(it) >= -free) ?? candidates.at(-1);
    return (
      both &&
      fitChannels([...channels.filter((it) => !both.includes(it)), joined(both[0], both[1])], room, uses)
    );
  }
  const slots = new Map(channels.map((channel) => [channel, 1]));
  for (const way of ["oneWay", "feeds"] as const) {
    for (const channel of channels) {
      const columns = columnsOfChannel(channel);
      if (
        !channel.every((life) => life[way]) ||
        !channel.some(({ repeats }) => repeats) ||
        columns === 0 ||
        columns > free
      )
        continue;
      free -= columns;
      slots.set(channel, 2);
    }
  }
  return slots;
}

export function planMmaWarps(grid: Grid): IssuePlan | string {
  const uses = UseIndex.of(grid.op);
  const roles = collect(grid.op, RoleOp);
  const consumers = roles.find(({ op }) => findOp(op, (it) => Tcgen05MmaOp.is(it)));
  const producer = roles.find((role) => role !== consumers && findOp(role.op, (it) => pipe.CopyOp.is(it)));
  if (!consumers || !producer) return "the grid has no producer";
  const lastHelper = roles.findLast(({ body }) => body.operations.length > 0) ?? producer;
  const spareWarps = producer.firstWarp + limits.warpsPerWarpgroup - lastHelper.endWarp;
  if (spareWarps < 1) return "the producer's warpgroup has no warp to spare";
  const products = collect(consumers.op, Tcgen05MmaOp);
  if (products.some((first) => products.some((second) => needsWaitBetween(first, second)))) {
    return "one MMA must be complete before another starts";
  }
  const rings = ringsOf(producer, uses);
  const loaded = rings.flatMap(({ loads }) => loads.map(({ destination }) => destination.buffer));
  if (
    loaded.some((buffer) =>
      Dependences.of(grid.op)
        .writersOf(buffer)
        .some((op) => !pipe.CopyOp.is(op)),
    )
  )
    return "the consumers patch an operand after it is loaded";
  const copies = collect(consumers.op, Tcgen05CpOp);
  const blockOf = (op: Operation): Block | undefined => uses.placeOf(op)?.block;
  const isOncePerSlot = ({ op, source }: ScaleCopy): boolean =>
    rings.some(
      ({ loads, waits }) =>
        loads.some(({ destination }) => destination.buffer === source.buffer) &&
        waits.every((wait) => blockOf(wait) === blockOf(op)),
    );
  if (!copies.every(isOncePerSlot)) return "scales would be copied over those that an MMA still reads";
  const filled = [...loaded, ...copies.map(({ destination }) => destination.buffer)];
  const handed = [...new Set(products.flatMap(buffersOf))].filter((buffer) => !filled.includes(buffer));
  const isAsynchronous = (op: Operation): boolean =>
    !Tcgen05MmaOp.is(op) && accessesOf(op).some(({ completion }) => completion);
  if (
    handed.some(
      (buffer) => uses.users(buffer).some(isAsynchronous) || !uses.ancestors(buffer).includes(consumers.op),
    )
  ) {
    return "the consumers copy an operand asynchronously";
  }
  const lives = handed.flatMap((buffer) => uses.definingOp(buffer) ?? []).map((alloc) => lifeOf(alloc, uses));
  const others = collect(grid.op, TmemAllocOp).flatMap(({ result }) =>
    handed.includes(result) ? [] : [result],
  );
  const slots = fitChannels(
    channelsOf(lives, uses),
    others.reduce((left, buffer) => left - columnsOf(buffer), Number(limits.tmemColumns)),
    uses,
  );
  if (!slots) return "TMEM cannot hold all their operands at once";
  const mmaWarps = groupChannels([...slots.keys()], products, spareWarps).map((group) =>
    mmaWarpOf(group, products, rings, consumers, grid),
  );
  if (!mmaWarps.every((mmaWarp) => mmaWarp !== undefined))
    return "their control flow depends on what the consumers compute";
  const waiting = new Set(collect(consumers.op, Tcgen05CommitOp).flatMap(({ group }) => uses.users(group)));
  return { consumers, lastHelper, rings, mmaWarps, slots, waiting };
}
