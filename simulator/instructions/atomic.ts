/** `atom` and `red`. */
import { strongKind } from "../checks/access.ts";
import { firstLane } from "../lanes.ts";
import { addressIn, addressValue, resolve, takeSpace } from "../machine/addressing.ts";
import { Region } from "../machine/region.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { type Run, SLOT } from "../program/program.ts";
import type { ScalarType } from "../ptx/syntax.ts";
import { MEMORY_STEPS, Transfer, takeVectorLength } from "./load-store.ts";
import { FlagAccess, pollMemory, takeCacheHints, takeScope, takeSemantics } from "./memory-order.ts";
import { REDUCTIONS, reducerFor } from "./reduction.ts";

/** The bytes before the update. */
const before = new Region(32);

type Update = (ints: Int32Array, lane: number, region: Region, offset: number) => void;

function compareAndSwap(decoder: Decoder, type: ScalarType, index: number): Update {
  const expected = new Transfer(type, decoder.sources(index, 1, type));
  const replacement = new Transfer(type, decoder.sources(index + 1, 1, type));
  const probe = new Region(16);
  return (ints, lane, region, offset) => {
    probe.bytes.set(before.bytes.subarray(0, expected.size));
    if (expected.store(ints, lane, probe, 0)) replacement.store(ints, lane, region, offset);
  };
}

function decodeUpdate(
  decoder: Decoder,
  name: "cas" | "exch" | (typeof REDUCTIONS)[number],
  type: ScalarType,
  length: number,
  index: number,
): Update {
  if (name === "cas") return compareAndSwap(decoder, type, index);
  const values = decoder.sources(index, length, type);
  if (name === "exch") {
    const replacement = new Transfer(type, values);
    return (ints, lane, region, offset) => replacement.store(ints, lane, region, offset);
  }
  const reducer = reducerFor(name, type) ?? decoder.unsupported(`.${name} on .${type.name}`);
  const bytes = type.bits / 8;
  return (ints, lane, region, offset) => {
    for (let element = 0; element < length; element++) {
      const slot = values[element] + lane;
      reducer(region, offset + element * bytes, ints[slot], bytes === 8 ? ints[slot + SLOT] : 0);
    }
  };
}

function atomic(decoder: Decoder, hasResult: boolean): Run {
  const semantics = takeSemantics(decoder, "relaxed");
  const scope = takeScope(decoder);
  decoder.flag("noftz");
  const first = hasResult ? 1 : 0;
  const name = decoder.need(...REDUCTIONS, "exch", "cas");
  takeCacheHints(decoder, first + 2);
  const address = addressIn(takeSpace(decoder), decoder.address(first));
  const length = takeVectorLength(decoder);
  const type = decoder.type("b16 b32 b64 b128 u32 u64 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64");
  const size = (length * type.bits) / 8;
  if (size > 16) decoder.invalid("an atomic has at most 16 bytes");
  const update = decodeUpdate(decoder, name, type, length, first + 1);
  const targets = hasResult && !decoder.isSink(0) ? decoder.results(0, length, type) : new Int32Array(0);
  const result = new Transfer(type, targets);
  // The halves of a packed type are updated one by one.
  const kind = strongKind("update", scope, type.name.endsWith("x2") ? 2 : type.bits / 8);
  const { readSlots } = decoder.context.storage;
  return (warp, mask) => {
    const { order, ints, grid } = warp;
    // A thread that ignores the old value cannot tell what came before it, so it gains no ordering.
    const observes = targets.some((slot) => readSlots.has(slot));
    const access = order?.laneAccess(kind, warp.instruction);
    const flags = order && new FlagAccess(order, mask, semantics, scope);
    const polled = addressValue(warp, firstLane(mask), address);
    let changed = false;
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      const offset = resolve(warp, lane, address, size, size);
      const { region } = warp;
      if (region === grid.parameters) warp.fail("illegal", lane, "a kernel's parameters are read-only");
      for (let byte = 0; byte < size; byte++) before.bytes[byte] = region.bytes[offset + byte];
      update(ints, lane, region, offset);
      for (let byte = 0; byte < size; byte++) changed ||= before.bytes[byte] !== region.bytes[offset + byte];
      result.load(ints, lane, before, 0);
      if (!order || !access || region.shadow === null) continue;
      region.shadow.touch(order.focus(lane), access, offset, size);
      if (observes) flags?.read(region.shadow, offset, lane);
      flags?.write(region.shadow, offset, lane, true);
    }
    warp.charge(2 * MEMORY_STEPS);
    flags?.finish();
    if (changed) {
      grid.signals++;
      grid.progress++;
    } else if (observes) pollMemory(warp, mask, polled);
  };
}

export const ATOMIC_INSTRUCTIONS: InstructionTable = {
  atom: (decoder) => atomic(decoder, true),
  red: (decoder) => atomic(decoder, false),
};
