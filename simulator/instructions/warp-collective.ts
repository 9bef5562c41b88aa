/** Instructions that exchange values within a warp. They bring lanes together, but order no memory. */
import { f32 } from "../../numerics/index.ts";
import { firstLane } from "../lanes.ts";
import type { Warp } from "../machine/warp.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { type Run, SLOT } from "../program/program.ts";

const exchanged = new Int32Array(32);

/** Reads the member mask, which is the operand at `index`. */
function takeMembers(decoder: Decoder, index: number): number {
  decoder.need("sync");
  decoder.members = decoder.source(index);
  return decoder.members;
}

/** Computes every lane's result before it writes any, since the target may be a source. */
function writeEach(warp: Warp, mask: number, target: number, compute: (lane: number) => number): void {
  for (let rest = mask; rest !== 0; rest &= rest - 1) exchanged[firstLane(rest)] = compute(firstLane(rest));
  for (let rest = mask; rest !== 0; rest &= rest - 1)
    warp.ints[target + firstLane(rest)] = exchanged[firstLane(rest)];
}

function lanesWhere(mask: number, holds: (lane: number) => boolean): number {
  let lanes = 0;
  for (let rest = mask; rest !== 0; rest &= rest - 1) if (holds(firstLane(rest))) lanes |= rest & -rest;
  return lanes;
}

function shuffle(decoder: Decoder): Run {
  const mode = decoder.need("up", "down", "bfly", "idx");
  decoder.type("b32");
  const [value, flag] = decoder.pair(0);
  const [source, selector, bounds] = [1, 2, 3].map((index) => decoder.source(index));
  const target = decoder.result(value);
  const inRange = decoder.predicateResult(flag);
  takeMembers(decoder, 4);
  return (warp, mask) => {
    const { ints } = warp;
    let valid = 0;
    writeEach(warp, mask, target, (lane) => {
      const step = ints[selector + lane] & 31;
      const segment = (ints[bounds + lane] >> 8) & 31;
      const limit = (lane & segment) | (ints[bounds + lane] & 31 & ~segment);
      let from = mode === "bfly" ? lane ^ step : (lane & segment) | (step & ~segment);
      if (mode === "up" || mode === "down") from = mode === "up" ? lane - step : lane + step;
      if (mode === "up" ? from < limit : from > limit) return ints[source + lane];
      valid |= 1 << lane;
      return ints[source + from];
    });
    warp.setPredicate(inRange, mask, valid);
  };
}

function vote(decoder: Decoder): Run {
  const mode = decoder.need("all", "any", "uni", "ballot");
  decoder.type(mode === "ballot" ? "b32" : "pred");
  const choice = decoder.predicate(1);
  const members = takeMembers(decoder, 2);
  if (mode === "ballot") {
    const target = decoder.result(0);
    return (warp, mask) =>
      writeEach(warp, mask, target, (lane) => warp.predicate(choice) & mask & warp.ints[members + lane]);
  }
  const target = decoder.predicateResult(0);
  return (warp, mask) => {
    const agreed = lanesWhere(mask, (lane) => {
      const voters = mask & warp.ints[members + lane];
      const yes = warp.predicate(choice) & voters;
      return mode === "any" ? yes !== 0 : yes === voters || (mode === "uni" && yes === 0);
    });
    warp.setPredicate(target, mask, agreed);
  };
}

function match(decoder: Decoder): Run {
  const needsAll = decoder.choose({ all: true, any: false });
  const type = decoder.type("b32 b64");
  const [value, flag] = decoder.pair(0);
  const source = decoder.source(1, type);
  const target = decoder.result(value);
  const allMatch = decoder.predicateResult(flag);
  const members = takeMembers(decoder, 2);
  return (warp, mask) => {
    const { ints } = warp;
    let unanimous = 0;
    writeEach(warp, mask, target, (lane) => {
      const voters = mask & ints[members + lane];
      let same = warp.lanesWith(source, ints[source + lane], voters);
      if (type.bits === 64) same = warp.lanesWith(source + SLOT, ints[source + SLOT + lane], same);
      if (same === voters) unanimous |= 1 << lane;
      return needsAll && same !== voters ? 0 : same;
    });
    warp.setPredicate(allMatch, mask, unanimous);
  };
}

function reduce(decoder: Decoder): Run {
  const { kind } = decoder.type("u32 s32 b32 f32");
  const combine = decoder.choose<(a: number, b: number) => number>({
    add: (a, b) => a + b,
    min: Math.min,
    max: Math.max,
    and: (a, b) => a & b,
    or: (a, b) => a | b,
    xor: (a, b) => a ^ b,
  });
  const takesMagnitude = decoder.flag("abs");
  const keepsNan = decoder.flag("NaN");
  const source = decoder.source(1);
  const target = decoder.result(0);
  const members = takeMembers(decoder, 2);
  const read = (word: number): number =>
    kind === "float"
      ? f32.decode(takesMagnitude ? word & 0x7fffffff : word)
      : kind === "signed"
        ? word
        : word >>> 0;
  return (warp, mask) =>
    writeEach(warp, mask, target, (lane) => {
      let total: number | undefined;
      for (let rest = mask & warp.ints[members + lane]; rest !== 0; rest &= rest - 1) {
        const value = read(warp.ints[source + firstLane(rest)]);
        if (keepsNan || !Number.isNaN(value)) total = total === undefined ? value : combine(total, value);
      }
      return kind === "float" ? f32.encode(total ?? Number.NaN) : (total ?? 0);
    });
}

export const COLLECTIVE_INSTRUCTIONS: InstructionTable = {
  shfl: shuffle,
  vote,
  match,
  redux: reduce,
  activemask(decoder) {
    const target = decoder.result(0, decoder.type("b32"));
    return (warp, mask) => writeEach(warp, mask, target, () => mask);
  },
  elect(decoder) {
    const [value, flag] = decoder.pair(0);
    const target = decoder.result(value);
    const elected = decoder.predicateResult(flag);
    const members = takeMembers(decoder, 1);
    return (warp, mask) => {
      const leader = (lane: number): number => firstLane(mask & warp.ints[members + lane]);
      warp.setPredicate(
        elected,
        mask,
        lanesWhere(mask, (lane) => leader(lane) === lane),
      );
      writeEach(warp, mask, target, leader);
    };
  },
};
