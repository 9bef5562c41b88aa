/** Flat bulk copies and reductions, and the asynchronous stores to another block. */
import { type Address, addressIn, resolve, takeSpace } from "../machine/addressing.ts";
import { Region } from "../machine/region.ts";
import { B16, type Decoder, type InstructionTable } from "../program/decoder.ts";
import type { Run } from "../program/program.ts";
import { BulkTransfer, type Delivery, forEachLane, type Reduction, receiversOf } from "./bulk-transfer.ts";
import { commitGroup, MAX_PENDING_GROUPS, waitForGroups } from "./cp-async.ts";
import { MEMORY_TYPES, Transfer, takeVectorLength } from "./load-store.ts";
import { takeCacheHints, takeScope, takeSemantics } from "./memory-order.ts";
import { REDUCTIONS, reducerFor } from "./reduction.ts";

export const COMPLETES_BYTES = "mbarrier::complete_tx::bytes";

/** Reads the mbarrier operand at `index`, and the multicast mask. */
export function takeDelivery(
  decoder: Decoder,
  address: Address,
  index: number,
  maskIndex: number = index + 1,
): Delivery {
  const paired = decoder.choose({ "cta_group::1": false, "cta_group::2": true }, false);
  const barrier = addressIn(
    address.space === "shared" && paired ? "cluster" : address.space,
    decoder.address(index),
  );
  return {
    address,
    barrier,
    paired,
    multicast: decoder.flag("multicast::cluster") ? decoder.source(maskIndex, B16) : null,
  };
}

function takeReduction(decoder: Decoder): Reduction {
  const name = decoder.need(...REDUCTIONS);
  decoder.flag("noftz");
  const type = decoder.type("b32 b64 u32 u64 s32 s64 f16 bf16 f32 f64");
  return {
    reducer: reducerFor(name, type) ?? decoder.unsupported(`.${name} on .${type.name}`),
    elementBytes: type.bits / 8,
  };
}

/** The runs of bytes that a mask, with a bit for each byte of every 16, lets through. */
function maskedRuns(mask: number, bytes: number): [start: number, length: number][] {
  const runs: [number, number][] = [];
  for (let byte = 0; byte < bytes; byte++) {
    if (!((mask >> (byte % 16)) & 1)) continue;
    const last = runs.at(-1);
    if (last && last[0] + last[1] === byte) last[1]++;
    else runs.push([byte, 1]);
  }
  return runs;
}

function flatCopy(decoder: Decoder, reduces: boolean): Run {
  const to = addressIn(takeSpace(decoder), decoder.address(0));
  const from = addressIn(takeSpace(decoder), decoder.address(1));
  if (from.space !== "shared" && (from.space !== "global" || to.space === "global"))
    decoder.unsupported("this pair of state spaces");
  const size = decoder.source(2);
  const reduction = reduces ? takeReduction(decoder) : null;
  takeCacheHints(decoder, decoder.operandCount - 1);
  decoder.need(to.space === "global" ? "bulk_group" : COMPLETES_BYTES);
  const delivery = to.space === "global" ? null : takeDelivery(decoder, to, 3);
  const byteMask =
    !delivery && !reduces && decoder.flag("cp_mask") ? decoder.source(decoder.operandCount - 1, B16) : null;
  return forEachLane((warp, lane) => {
    const bytes = warp.ints[size + lane] >>> 0;
    if (bytes % 16 !== 0) warp.fail("misaligned", lane, `the size ${bytes} is not a multiple of 16 bytes`);
    const sourceOffset = resolve(warp, lane, from, bytes, 16);
    const source = warp.region;
    const deliver = (transfer: BulkTransfer, target: Region, offset: number): void => {
      const runs = byteMask === null ? [[0, bytes]] : maskedRuns(warp.ints[byteMask + lane], bytes);
      for (const [start, length] of runs) {
        transfer.noteRead(source, sourceOffset + start, length);
        transfer.noteWrite(target, offset + start, length);
        transfer.move(target, offset + start, source, sourceOffset + start, length);
      }
    };
    if (delivery) {
      const [offset, receivers] = receiversOf(warp, lane, delivery, bytes, 16);
      for (const [block, barrier] of receivers)
        deliver(BulkTransfer.onBarrier(warp, lane, barrier, bytes, reduction), block.shared, offset);
    } else {
      const offset = resolve(warp, lane, to, bytes, 16);
      deliver(BulkTransfer.inGroup(warp, lane, reduction), warp.region, offset);
    }
  });
}

/** `st.async` and `red.async`: registers go to shared memory, and their bytes count on an mbarrier there. */
function storeAsync(decoder: Decoder, reduces: boolean): Run {
  takeSemantics(decoder, "weak");
  takeScope(decoder);
  decoder.need(COMPLETES_BYTES);
  const delivery = takeDelivery(decoder, addressIn(takeSpace(decoder), decoder.address(0)), 2);
  const length = takeVectorLength(decoder);
  const type = decoder.peekType() ?? decoder.type();
  const reduction = reduces ? takeReduction(decoder) : null;
  if (!reduces) decoder.type(MEMORY_TYPES);
  const values = new Transfer(type, decoder.sources(1, length, type));
  const staging = new Region(values.size);
  return forEachLane((warp, lane) => {
    const [offset, [[block, barrier]]] = receiversOf(warp, lane, delivery, values.size, values.size);
    const transfer = BulkTransfer.onBarrier(warp, lane, barrier, values.size, reduction);
    values.store(warp.ints, lane, staging, 0);
    transfer.noteWrite(block.shared, offset, values.size);
    transfer.move(block.shared, offset, staging, 0, values.size);
  });
}

export const BULK_COPY_INSTRUCTIONS: InstructionTable = {
  "cp.async.bulk": (decoder) => flatCopy(decoder, false),
  "cp.reduce.async.bulk": (decoder) => flatCopy(decoder, true),
  "st.async": (decoder) => storeAsync(decoder, false),
  "red.async": (decoder) => storeAsync(decoder, true),
  "cp.async.bulk.commit_group": () => commitGroup("bulkRead", "bulkWrite"),
  "cp.async.bulk.wait_group"(decoder) {
    const pending = decoder.immediate(0, 0, MAX_PENDING_GROUPS);
    return decoder.flag("read")
      ? waitForGroups(pending, "bulkRead")
      : waitForGroups(pending, "bulkRead", "bulkWrite");
  },
};
