/** Moves between registers, and conversions between address spaces. */
import { ALL_LANES, firstLane } from "../lanes.ts";
import { OFFSET_MASK, RANK_SHIFT, WINDOWS } from "../machine/address-map.ts";
import { takeSpace } from "../machine/addressing.ts";
import { B32, type Decoder, type InstructionTable } from "../program/decoder.ts";
import { type Run, SLOT } from "../program/program.ts";
import { type Operand, type ScalarType, scalarType } from "../ptx/syntax.ts";
import { inSequence, laneLoop, lanewise } from "./lanewise.ts";
import { wide } from "./wide.ts";

const CLOCKS = /^%(clock|clock64|clock_hi|globaltimer|globaltimer_lo|globaltimer_hi)$/;

function copyWord(to: number, from: number): Run {
  return ({ ints }, mask) => {
    if (mask === ALL_LANES) for (let lane = 0; lane < 32; lane++) ints[to + lane] = ints[from + lane];
    else
      for (let rest = mask; rest !== 0; rest &= rest - 1)
        ints[to + firstLane(rest)] = ints[from + firstLane(rest)];
  };
}

export function copyWords(to: number, from: number, bits: number): Run[] {
  return Array.from({ length: Math.ceil(bits / 32) }, (_, word) =>
    copyWord(to + word * SLOT, from + word * SLOT),
  );
}

/** What fills the upper word when `ld` or `cvt` puts a narrower value in a 64-bit register. */
export function extendResult(decoder: Decoder, target: Operand, type: ScalarType): Run[] {
  if (type.bits > 32 || decoder.registerBits(target) !== 64) return [];
  const slot = decoder.result(target, type);
  const signed = type.kind === "signed";
  return [laneLoop(decoder, "i=i", (low: number) => (signed ? low >> 31 : 0), [slot + SLOT, slot], "extend")];
}

function partType(decoder: Decoder, whole: ScalarType, parts: number): ScalarType {
  const bits = whole.bits / parts;
  if (![8, 16, 32, 64].includes(bits))
    decoder.invalid(`${whole.bits} bits do not split into ${parts} registers`);
  return scalarType(`b${bits}`);
}

function pack(decoder: Decoder, type: ScalarType, parts: readonly Operand[]): Run {
  const part = partType(decoder, type, parts.length);
  const { bits } = part;
  const sources = parts.map((operand) => decoder.source(operand, part));
  const target = decoder.result(0, type);
  if (bits >= 32)
    return inSequence(
      ...sources.flatMap((slot, index) => copyWords(target + (index * bits * SLOT) / 32, slot, bits)),
    );
  const perWord = Math.min(32 / bits, parts.length);
  const signature = `i=${(bits === 16 ? "h" : "b").repeat(perWord)}`;
  const compute =
    bits === 16
      ? (a: number, b: number): number => a | (b << 16)
      : (a: number, b: number, c: number = 0, d: number = 0): number => a | (b << 8) | (c << 16) | (d << 24);
  const words = Array.from({ length: parts.length / perWord }, (_, word) => word);
  return inSequence(
    ...words.map((word) =>
      laneLoop(decoder, signature, compute, [
        target + word * SLOT,
        ...sources.slice(word * perWord, (word + 1) * perWord),
      ]),
    ),
  );
}

function unpack(decoder: Decoder, type: ScalarType, parts: readonly Operand[]): Run {
  const part = partType(decoder, type, parts.length);
  const source = decoder.source(1, type);
  return inSequence(
    ...parts.flatMap((operand, index) => {
      const start = index * part.bits;
      const from = source + (start >> 5) * SLOT;
      const to = decoder.result(operand, part);
      if (start % 32 === 0) return copyWords(to, from, part.bits);
      return [
        laneLoop(
          decoder,
          "i=ii",
          (word: number, shift: number) => word >> shift,
          [to, from, decoder.constant(start % 32)],
          "unpack",
        ),
      ];
    }),
  );
}

/** Time is the number of steps that the cluster has taken. */
function readClock(decoder: Decoder, type: ScalarType, name: string): Run {
  const unit = name.endsWith("_hi") ? 2 ** 32 : 1;
  const target = decoder.result(0, type);
  return (warp, mask) => {
    warp.charge(1);
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      warp.ints[target + firstLane(rest)] = warp.block.cluster.steps / unit;
      if (type.bits === 64) warp.ints[target + SLOT + firstLane(rest)] = warp.block.cluster.steps / 2 ** 32;
    }
  };
}

function move(decoder: Decoder): Run {
  const length = decoder.choose({ v2: 2, v4: 4 }, 1);
  const type = decoder.type();
  if (type.kind === "predicate") {
    const target = decoder.predicateResult(0);
    const from = decoder.operand(1);
    if (from.kind === "name" && from.name === "%is_explicit_cluster")
      return (warp, mask) => warp.setPredicate(target, mask, warp.grid.explicitCluster ? ALL_LANES : 0);
    const source = decoder.predicate(1);
    return (warp, mask) => warp.setPredicate(target, mask, warp.predicate(source));
  }
  const targets = decoder.list(0, length > 1 ? length : undefined);
  const sources = decoder.list(1, length > 1 ? length : undefined);
  if (length === 1 && targets.length !== 1) return unpack(decoder, type, targets);
  if (length === 1 && sources.length !== 1) return pack(decoder, type, sources);
  const [first] = sources;
  if (first.kind === "name" && CLOCKS.test(first.name)) return readClock(decoder, type, first.name);
  decoder.isCopy = length === 1 && decoder.registerBits(first) > 0 && !decoder.isSink(targets[0]);
  return inSequence(
    ...targets.flatMap((target, index) =>
      copyWords(decoder.result(target, type), decoder.source(sources[index], type), type.bits),
    ),
  );
}

/** The window of the instruction's state space; 0 for global memory, whose addresses are generic already. */
function takeWindow(decoder: Decoder): number {
  const space = takeSpace(decoder);
  if (space === "generic") decoder.invalid("the state space is missing");
  return space === "global" ? 0 : WINDOWS[space === "cluster" ? "shared" : space];
}

export const MOVE_INSTRUCTIONS: InstructionTable = {
  mov: move,
  cvta(decoder) {
    const toSpace = decoder.flag("to");
    const window = takeWindow(decoder);
    decoder.type("u64");
    return lanewise(decoder, "l=l", (low: number, high: number) =>
      wide(low, window === 0 ? high : toSpace ? 0 : window),
    );
  },
  isspacep(decoder) {
    const window = takeWindow(decoder);
    return lanewise(decoder, "p=l", (_: number, high: number) =>
      window === 0 ? high > WINDOWS.param : high === window,
    );
  },
  mapa(decoder) {
    decoder.flag("shared::cluster");
    const type = decoder.type("u32 u64");
    const source = decoder.source(1, type);
    const rank = decoder.source(2);
    const target = decoder.result(0, type);
    return (warp, mask) => {
      const { ints } = warp;
      for (let rest = mask; rest !== 0; rest &= rest - 1) {
        const lane = firstLane(rest);
        // A rank outside the cluster is an error only if the address is used.
        ints[target + lane] = (ints[source + lane] & OFFSET_MASK) | (ints[rank + lane] << RANK_SHIFT);
        if (type.bits === 64) ints[target + SLOT + lane] = ints[source + SLOT + lane];
      }
    };
  },
  getctarank(decoder) {
    decoder.flag("shared::cluster");
    const source = decoder.source(1, decoder.type("u32 u64"));
    return laneLoop(decoder, "i=i", (address: number) => address >>> RANK_SHIFT, [
      decoder.result(0, B32),
      source,
    ]);
  },
};
