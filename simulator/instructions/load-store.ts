/** `ld` and `st`. */
import { KINDS, strongKind } from "../checks/access.ts";
import { firstLane } from "../lanes.ts";
import { addressIn, addressValue, resolve, takeSpace } from "../machine/addressing.ts";
import type { Region } from "../machine/region.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { type Run, SLOT } from "../program/program.ts";
import type { ScalarType } from "../ptx/syntax.ts";
import { inSequence } from "./lanewise.ts";
import { FlagAccess, pollMemory, takeCacheHints, takeScope, takeSemantics } from "./memory-order.ts";
import { extendResult } from "./move.ts";

/** The steps that a memory instruction counts for, beyond the first. */
export const MEMORY_STEPS = 15;
/** The same for a barrier, an arrival or a wait, whose cost is in the checker's clocks. */
export const SYNC_STEPS = 100;

/** The registers of one access, cut into units of one, two or four bytes in the order of their addresses. */
export class Transfer {
  readonly slots: Int32Array;
  readonly size: number;
  private readonly unit: number;
  /** How far to shift a loaded unit up and down again to extend its sign. */
  private readonly signShift: number;

  constructor(type: ScalarType, registers: Int32Array) {
    const words = Math.ceil(type.bits / 32);
    this.slots = Int32Array.from(
      [...registers].flatMap((slot) => Array.from({ length: words }, (_, word) => slot + word * SLOT)),
    );
    this.unit = Math.min(type.bits / 8, 4);
    this.size = this.unit * this.slots.length;
    this.signShift = type.kind === "signed" ? 32 - 8 * this.unit : 0;
  }

  load(ints: Int32Array, lane: number, region: Region, offset: number): void {
    const { slots, unit, signShift } = this;
    if (unit === 4) {
      const { words } = region;
      for (let index = 0, at = offset >>> 2; index < slots.length; index++)
        ints[slots[index] + lane] = words[at + index];
      return;
    }
    for (let index = 0; index < slots.length; index++) {
      const value = unit === 2 ? region.halves[(offset >>> 1) + index] : region.bytes[offset + index];
      ints[slots[index] + lane] = (value << signShift) >> signShift;
    }
  }

  /** Returns whether the memory held the same values already. */
  store(ints: Int32Array, lane: number, region: Region, offset: number): boolean {
    const { slots, unit } = this;
    let difference = 0;
    if (unit === 4) {
      const { words } = region;
      for (let index = 0, at = offset >>> 2; index < slots.length; index++, at++) {
        difference |= words[at] ^ ints[slots[index] + lane];
        words[at] = ints[slots[index] + lane];
      }
      return difference === 0;
    }
    const units = unit === 2 ? region.halves : region.bytes;
    for (let index = 0, at = offset / unit; index < slots.length; index++, at++) {
      const before = units[at];
      units[at] = ints[slots[index] + lane];
      difference |= before ^ units[at];
    }
    return difference === 0;
  }
}

export function takeVectorLength(decoder: Decoder): number {
  return decoder.choose({ v2: 2, v4: 4, v8: 8 }, 1);
}

export const MEMORY_TYPES = "b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64";

function load(decoder: Decoder): Run {
  const semantics = takeSemantics(decoder, "weak");
  const strong = semantics !== "weak";
  const scope = takeScope(decoder);
  const weakKind = decoder.flag("nc") ? KINDS.nonCoherentLoad : KINDS.load;
  takeCacheHints(decoder, 2);
  const address = addressIn(takeSpace(decoder), decoder.address(1));
  const length = takeVectorLength(decoder);
  const type = decoder.type(MEMORY_TYPES);
  const transfer = new Transfer(type, decoder.results(0, length, type));
  const { size } = transfer;
  const kind = strong ? strongKind("read", scope, type.bits / 8) : weakKind;
  const run: Run = (warp, mask) => {
    const { order, ints } = warp;
    const access = order?.laneAccess(kind, warp.instruction);
    const flags = strong && order ? new FlagAccess(order, 0, semantics, scope) : null;
    const polled = strong ? addressValue(warp, firstLane(mask), address) : 0;
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      const offset = resolve(warp, lane, address, size, size);
      const { region } = warp;
      transfer.load(ints, lane, region, offset);
      if (!order || !access || region.shadow === null) continue;
      region.shadow.touch(order.focus(lane), access, offset, size);
      flags?.read(region.shadow, offset, lane);
    }
    warp.charge(MEMORY_STEPS);
    flags?.finish();
    if (strong && warp.region !== warp.local) pollMemory(warp, mask, polled);
  };
  return inSequence(run, ...decoder.list(0).flatMap((target) => extendResult(decoder, target, type)));
}

function store(decoder: Decoder): Run {
  const semantics = takeSemantics(decoder, "weak");
  const strong = semantics !== "weak";
  const scope = takeScope(decoder);
  takeCacheHints(decoder, 2);
  const address = addressIn(takeSpace(decoder), decoder.address(0));
  const length = takeVectorLength(decoder);
  const type = decoder.type(MEMORY_TYPES);
  const transfer = new Transfer(type, decoder.sources(1, length, type));
  const { size } = transfer;
  const kind = strong ? strongKind("write", scope, type.bits / 8) : KINDS.store;
  return (warp, mask) => {
    const { order, ints, grid } = warp;
    const access = order?.laneAccess(kind, warp.instruction);
    const flags = strong && order ? new FlagAccess(order, mask, semantics, scope) : null;
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      const offset = resolve(warp, lane, address, size, size);
      const { region } = warp;
      if (region === grid.parameters) warp.fail("illegal", lane, "a kernel's parameters are read-only");
      const unchanged = transfer.store(ints, lane, region, offset);
      if (!unchanged && region !== warp.local) {
        grid.progress++;
        if (strong) grid.signals++;
      }
      if (!order || !access || region.shadow === null) continue;
      region.shadow.touch(order.focus(lane), access, offset, size, unchanged);
      if (flags) flags.write(region.shadow, offset, lane, false);
      else if (region.shadow.releases.size > 0) region.shadow.releases.delete(offset);
    }
    warp.charge(MEMORY_STEPS);
  };
}

export const LOAD_STORE_INSTRUCTIONS: InstructionTable = { ld: load, ldu: load, st: store };
