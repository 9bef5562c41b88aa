/** Cluster launch control: a running cluster cancels one that has not started, and does its work. */
import { addressIn, takeSpace } from "../machine/addressing.ts";
import type { Cluster } from "../machine/cluster.ts";
import { coordinatesOf, volume } from "../machine/grid.ts";
import { Region } from "../machine/region.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { type Run, SLOT } from "../program/program.ts";
import { scalarType } from "../ptx/syntax.ts";
import { COMPLETES_BYTES } from "./bulk-copy.ts";
import { BulkTransfer, forEachLane, receiversOf } from "./bulk-transfer.ts";
import { laneLoop } from "./lanewise.ts";
import { barrierAt } from "./mbarrier.ts";

/** The reply is the first block's x, y and z, and then whether there is one. */
const REPLY_BYTES = 16;
const SUCCEEDED = 3 * SLOT;
const B128 = scalarType("b128");

/** One request in this many fails although clusters are left, as when another multiprocessor takes them. */
const FAILURE_ODDS = 4;
const refused = new WeakSet<Cluster>();

function tryCancel(decoder: Decoder): Run {
  for (const modifier of ["async", COMPLETES_BYTES, "b128"]) decoder.need(modifier);
  const toAll = decoder.flag("multicast::cluster::all");
  const space = takeSpace(decoder);
  const delivery = {
    address: addressIn(space, decoder.address(0)),
    barrier: addressIn(space, decoder.address(1)),
    multicast: null,
    paired: false,
  };
  return forEachLane((warp, lane) => {
    const { grid, block } = warp;
    const [offset, [[, barrier]]] = receiversOf(warp, lane, delivery, REPLY_BYTES, REPLY_BYTES);
    const reply = new Region(REPLY_BYTES);
    if (grid.nextCluster >= volume(grid.clusterCounts) || grid.random(FAILURE_ODDS) === 0)
      refused.add(block.cluster);
    if (!refused.has(block.cluster)) {
      reply.words.set([
        ...coordinatesOf(grid.nextCluster++, grid.clusterCounts).map(
          (index, axis) => index * grid.clusterShape[axis],
        ),
        1,
      ]);
    }
    for (const receiver of toAll ? block.cluster.blocks : [block]) {
      const transfer = BulkTransfer.onBarrier(
        warp,
        lane,
        barrierAt(warp, lane, receiver, barrier.offset),
        REPLY_BYTES,
      );
      transfer.noteWrite(receiver.shared, offset, REPLY_BYTES);
      transfer.move(receiver.shared, offset, reply, 0, REPLY_BYTES);
    }
  });
}

function query(decoder: Decoder): Run {
  decoder.need("b128");
  const reply = decoder.source(1, B128);
  if (decoder.flag("is_canceled")) {
    decoder.need("pred");
    return laneLoop(decoder, "p=i", (succeeded: number) => succeeded !== 0, [
      decoder.predicateResult(0),
      reply + SUCCEEDED,
    ]);
  }
  const axes = decoder.choose({
    "get_first_ctaid::x": [0],
    "get_first_ctaid::y": [1],
    "get_first_ctaid::z": [2],
    get_first_ctaid: [0, 1, 2, 3],
  });
  decoder.need("b32");
  decoder.flag("v4");
  const targets = decoder.results(0, axes.length);
  return forEachLane(({ ints }, lane) => {
    for (const [index, axis] of axes.entries())
      ints[targets[index] + lane] = ints[reply + SUCCEEDED + lane] ? ints[reply + axis * SLOT + lane] : -1;
  });
}

export const LAUNCH_CONTROL_INSTRUCTIONS: InstructionTable = {
  "clusterlaunchcontrol.try_cancel": tryCancel,
  "clusterlaunchcontrol.query_cancel": query,
};
