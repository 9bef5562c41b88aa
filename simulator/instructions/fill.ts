/** Weak writes of one byte value over a range: `st.bulk` and `discard`. */
import { KINDS } from "../checks/access.ts";
import { addressIn, resolve, resolvedBlock, takeSpace } from "../machine/addressing.ts";
import { Allocation, POISON } from "../machine/region.ts";
import type { Warp } from "../machine/warp.ts";
import { B32, B64, type InstructionTable } from "../program/decoder.ts";
import { BYTES_PER_STEP, forEachLane } from "./bulk-transfer.ts";

const CACHE_LINE_BYTES = 128;

/** Fills a range of the region that `resolve` has just found. */
function fill(warp: Warp, lane: number, offset: number, size: number, value: number): void {
  const { order, region } = warp;
  const bytes = region.bytes.subarray(offset, offset + size);
  const unchanged = bytes.every((byte) => byte === value);
  bytes.fill(value);
  if (!unchanged) warp.grid.progress++;
  warp.charge(Math.ceil(size / BYTES_PER_STEP));
  if (!order || !region.shadow) return;
  const access = order.laneAccess(KINDS.store, warp.instruction);
  region.shadow.touch(order.focus(lane), access, offset, size, unchanged);
  region.shadow.dropReleases(offset, size);
}

export const FILL_INSTRUCTIONS: InstructionTable = {
  "st.bulk"(decoder) {
    decoder.flag("weak");
    const address = addressIn(takeSpace(decoder), decoder.address(0));
    const sizeType = decoder.registerBits(1) === 32 ? B32 : B64;
    const size = decoder.source(1, sizeType);
    decoder.immediate(2, 0, 0);
    return forEachLane((warp, lane) => {
      const bytes = warp.unsigned(size, lane, sizeType.bits);
      if (bytes % 8 !== 0) warp.fail("misaligned", lane, `the size ${bytes} is not a multiple of 8 bytes`);
      const offset = resolve(warp, lane, address, bytes, 8);
      if (resolvedBlock(warp, lane) !== warp.block)
        warp.fail("out-of-range", lane, "the address is not in this block's own memory");
      fill(warp, lane, offset, bytes, 0);
    });
  },
  // The bytes become indeterminate, so they get the value that memory has before it is written.
  discard(decoder) {
    decoder.need("L2");
    const address = addressIn(takeSpace(decoder), decoder.address(0));
    const bytes = decoder.immediate(1, CACHE_LINE_BYTES, CACHE_LINE_BYTES);
    return forEachLane((warp, lane) => {
      const offset = resolve(warp, lane, address, bytes, bytes);
      if (!(warp.region instanceof Allocation))
        warp.fail("out-of-range", lane, "the address is not in global memory");
      fill(warp, lane, offset, bytes, POISON);
    });
  },
};
