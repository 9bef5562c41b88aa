/** Dead code: ops that nothing observable depends on, values that loops only pass around, unreachable blocks. */
import {
  Block,
  CarriesValues,
  dominatorTree,
  type Flow,
  hasGraphRegions,
  mapShared,
  type Operation,
  Region,
  type Value,
} from "../ir/index.ts";
import { channelsOf, findFlow } from "./flows.ts";
import { isRemovable } from "./removable.ts";
import { countStatistic } from "./statistics.ts";

function reachableBlocks(region: Region): readonly Block[] {
  if (region.blocks.length <= 1) return region.blocks;
  const reachable = new Set(dominatorTree(region).order);
  return reachable.size === region.blocks.length
    ? region.blocks
    : region.blocks.filter((block) => reachable.has(block));
}

/** Everything is dead until a backward walk finds that something needs it. */
class Liveness {
  readonly #live = new Set<Value>();

  isLive(value: Value): boolean {
    return this.#live.has(value);
  }

  isNeeded(op: Operation): boolean {
    const { results } = op;
    for (let i = 0; i < results.length; i++) if (this.#live.has(results[i])) return true;
    return !isRemovable(op);
  }

  #markAll(values: readonly Value[], end: number = values.length): void {
    for (let i = Math.min(end, values.length) - 1; i >= 0; i--) this.#live.add(values[i]);
  }

  #markOp(op: Operation): void {
    const flows = op.regions.length > 0 ? CarriesValues.of(op) : undefined;
    if (flows) {
      this.#markCarrier(op, flows);
      return;
    }
    this.#markAll(op.operands);
    if (op.regions.length > 0) this.markRegions(op);
  }

  #markOps(operations: readonly Operation[], end: number = operations.length): void {
    for (let i = end - 1; i >= 0; i--) if (this.isNeeded(operations[i])) this.#markOp(operations[i]);
  }

  markRegions(op: Operation): void {
    for (const region of op.regions) {
      const blocks = reachableBlocks(region).toReversed();
      const usesMayComeFirst =
        blocks.length > 1 ||
        (hasGraphRegions(op.definition) && blocks[0]?.operations.some(({ results }) => results.length > 0));
      let before: number;
      do {
        before = this.#live.size;
        for (const block of blocks) this.#markOps(block.operations);
      } while (usesMayComeFirst && this.#live.size > before);
    }
  }

  /** What is passed into a channel lives only once something uses what comes out of it. */
  #markCarrier(op: Operation, flows: readonly Flow[]): void {
    this.#markAll(op.operands, findFlow(flows, (flow) => flow.operands).start);
    let dead = flows.flatMap((flow) => channelsOf(op, flow));
    const markChannels = (): boolean => {
      const count = dead.length;
      dead = dead.filter(({ outputs, inputs }) => {
        if (!outputs.some((value) => this.#live.has(value))) return true;
        this.#markAll(outputs);
        this.#markAll(inputs);
        return false;
      });
      return dead.length < count;
    };
    markChannels();
    do {
      for (const [i, { blocks }] of op.regions.entries()) {
        for (const { operations } of blocks) {
          const last = operations.length - 1;
          this.#markAll(operations[last].operands, findFlow(flows, (flow) => flow.yields?.[i]).start);
          this.#markOps(operations, last);
        }
      }
    } while (markChannels());
  }
}

function dropDeadChannels(op: Operation, flows: readonly Flow[], liveness: Liveness): Operation {
  const kept = flows.map((flow) => channelsOf(op, flow).map(({ outputs }) => liveness.isLive(outputs[0])));
  const deadCount = kept.flat().filter((isKept) => !isKept).length;
  if (deadCount === 0) return op;
  countStatistic("dead carried values", deadCount);
  const prune = (values: readonly Value[], startOf: (flow: Flow) => number | undefined): Value[] => {
    const { index, start } = findFlow(flows, startOf);
    return values.filter((_, position) => position < start || kept[index][position - start]);
  };
  const pruneBlock = (block: Block, i: number): Block => {
    const terminator = block.operations[block.operations.length - 1];
    const pruned = terminator.with({ operands: prune(terminator.operands, (flow) => flow.yields?.[i]) });
    const args = prune(block.arguments, (flow) => flow.arguments?.[i]);
    return new Block(args, block.operations.with(-1, pruned), block.label);
  };
  return op.with({
    operands: prune(op.operands, (flow) => flow.operands),
    results: prune(op.results, (flow) => flow.results),
    regions: op.regions.map((region, i) => new Region(region.blocks.map((block) => pruneBlock(block, i)))),
  });
}

function sweepBlock(block: Block, liveness: Liveness): Block {
  const operations: Operation[] = [];
  let changed = false;
  for (const op of block.operations) {
    if (!liveness.isNeeded(op)) continue;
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

export function eliminateDeadCode(root: Operation): Operation {
  const liveness = new Liveness();
  liveness.markRegions(root);
  return sweepRegions(root, liveness);
}
