/** Dead code: ops that nothing observable depends on, values that loops only pass around, unreachable blocks. */

import { keepChannels } from "../ir/flows.ts";
import {
  type Block,
  CarriesValues,
  channelsOf,
  dominatorTree,
  type Flow,
  mapShared,
  type Operation,
  Region,
} from "../ir/index.ts";
import { isNeeded, type Liveness, livenessIn } from "./liveness.ts";
import { countStatistic } from "./statistics.ts";

function reachableBlocks(region: Region): readonly Block[] {
  if (region.blocks.length <= 1) return region.blocks;
  const reachable = new Set(dominatorTree(region).order);
  return reachable.size === region.blocks.length
    ? region.blocks
    : region.blocks.filter((block) => reachable.has(block));
}

function dropDeadChannels(op: Operation, flows: readonly Flow[], liveness: Liveness): Operation {
  const kept = flows.map((flow) =>
    channelsOf(op, flow).map(({ outputs }) => outputs.some((value) => liveness.get(value))),
  );
  const deadCount = kept.flat().filter((isKept) => !isKept).length;
  if (deadCount === 0) return op;
  countStatistic("dead carried values", deadCount);
  return keepChannels(op, flows, kept);
}

function sweepBlock(block: Block, liveness: Liveness): Block {
  const operations: Operation[] = [];
  let changed = false;
  for (const op of block.operations) {
    if (!isNeeded(op, liveness)) continue;
    let swept = op;
    if (op.regions.length > 0) {
      const flows = CarriesValues.of(op);
      swept = sweepRegions(flows ? dropDeadChannels(op, flows, liveness) : op, liveness);
    }
    changed ||= swept !== op;
    operations.push(swept);
  }
  countStatistic("dead ops", block.operations.length - operations.length);
  return changed || operations.length < block.operations.length ? block.withOperations(operations) : block;
}

function sweepRegions(op: Operation, liveness: Liveness): Operation {
  const regions = mapShared(op.regions, (region) => {
    const blocks = mapShared(reachableBlocks(region), (block) => sweepBlock(block, liveness));
    return blocks === region.blocks ? region : new Region(blocks);
  });
  return regions === op.regions ? op : op.with({ regions });
}

/** Snapshots that are known to hold no dead code, so that the next pass need not look again. */
export const withoutDeadCode = new WeakSet<Operation>();

export function eliminateDeadCode(root: Operation): Operation {
  return withoutDeadCode.has(root) ? root : sweepRegions(root, livenessIn(root));
}
