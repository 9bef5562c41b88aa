import type { Flow } from "./control-flow.ts";
import { type Operation, sliceOf, type Value } from "./operation.ts";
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
