import type { Flow } from "./control-flow.ts";
import { Block, type Operation, Region, sliceOf, type Value } from "./operation.ts";
import { terminatorOf } from "./traits.ts";

/** The values at one position of a flow's lists. */
export interface Channel {
  /** Results and block arguments. */
  readonly outputs: readonly Value[];
  /** Operands of the op and of its terminators. */
  readonly inputs: readonly Value[];
}

export function channelsOf(op: Operation, flow: Flow): Channel[] {
  const outputs: (readonly Value[])[] = [];
  const inputs: (readonly Value[])[] = [];
  if (flow.results !== undefined) outputs.push(sliceOf(op.results, flow.results));
  if (flow.operands !== undefined) inputs.push(sliceOf(op.operands, flow.operands));
  for (let i = 0; i < op.regions.length; i++) {
    const entry: Block | undefined = op.regions[i].blocks[0];
    const last = entry && terminatorOf(entry);
    const firstArgument = flow.arguments?.[i];
    const firstYield = flow.yields?.[i];
    if (entry && firstArgument !== undefined) outputs.push(sliceOf(entry.arguments, firstArgument));
    if (last && firstYield !== undefined) inputs.push(sliceOf(last.operands, firstYield));
  }
  return (outputs[0] ?? []).map((_, position) => {
    const pick = (list: readonly Value[]): Value => list[position];
    return { outputs: outputs.map(pick), inputs: inputs.map(pick) };
  });
}

/** The flow that a list belongs to, and where in the list it starts. */
export function findFlow(
  flows: readonly Flow[],
  startOf: (flow: Flow) => number | undefined,
): { readonly index: number; readonly start: number } {
  for (let index = 0; index < flows.length; index++) {
    const start = startOf(flows[index]);
    if (start !== undefined) return { index, start };
  }
  return { index: -1, start: Number.POSITIVE_INFINITY };
}

/** The op with only some of its channels: `kept` marks them, flow by flow. The others' outputs must be unused. */
export function keepChannels(
  op: Operation,
  flows: readonly Flow[],
  kept: readonly (readonly boolean[])[],
): Operation {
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
