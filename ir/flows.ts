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
  const from = (values: readonly Value[] | undefined, start: number | undefined): (readonly Value[])[] =>
    values && start !== undefined ? [sliceOf(values, start)] : [];
  const entries = op.regions.map((region) => region.blocks.at(0));
  const outputs = [
    ...from(op.results, flow.results),
    ...entries.flatMap((block, i) => from(block?.arguments, flow.arguments?.[i])),
  ];
  const inputs = [
    ...from(op.operands, flow.operands),
    ...entries.flatMap((block, i) => from(block && terminatorOf(block)?.operands, flow.yields?.[i])),
  ];
  return (outputs[0] ?? []).map((_, position) => ({
    outputs: outputs.map((list) => list[position]),
    inputs: inputs.map((list) => list[position]),
  }));
}

/** The flow that a list belongs to, and where in the list it starts. */
export function findFlow(
  flows: readonly Flow[],
  startOf: (flow: Flow) => number | undefined,
): { readonly index: number; readonly start: number } {
  const index = flows.findIndex((flow) => startOf(flow) !== undefined);
  return { index, start: (index < 0 ? undefined : startOf(flows[index])) ?? Number.POSITIVE_INFINITY };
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
