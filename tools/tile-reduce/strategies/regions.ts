/** Strategies that simplify loops, branches and signatures. */

import { BranchOp } from "../../../dialects/cf/index.ts";
import { FuncOp, ReturnOp } from "../../../dialects/func/index.ts";
import { Branches } from "../../../ir/control-flow.ts";
import {
  Block,
  Builder,
  CarriesValues,
  channelsOf,
  functionType,
  keepChannels,
  type Operation,
  Region,
  substitute,
  UseIndex,
  type Value,
} from "../../../ir/index.ts";
import { symbolNameOf } from "../../../ir/symbols.ts";
import type { Strategy } from "../strategy.ts";
import { opsOf, replacing } from "./ops.ts";
import { standIn } from "./stand-ins.ts";

/** Puts what `build` makes in an op's place. It gives the values that replace some of the op's. */
function rebuilding(
  module: Operation,
  op: Operation,
  build: (builder: Builder) => [Value, Value | undefined][],
): Operation {
  const builder = new Builder(op.location);
  const replaced = new Map(build(builder).map(([from, to]) => [from, to ?? from]));
  const made = builder.take();
  return substitute(
    replacing(module, (other) => (other === op ? made : undefined)),
    replaced,
  );
}

/** The op's operands that start a carried value, which may be a result or a block argument. */
function initialValues(op: Operation, value: Value): Value[] {
  const channel = CarriesValues.of(op)
    ?.flatMap((flow) => channelsOf(op, flow))
    .find(({ outputs }) => outputs.includes(value));
  return channel?.inputs.filter((input) => op.operands.includes(input)) ?? [];
}

/** A loop becomes one round of its body, and a branch one of its arms. */
export const unwrapRegions: Strategy<{ readonly op: Operation; readonly block: Block }> = {
  doing: "unwrapping loops and branches",
  sites: (module) =>
    opsOf(module, (op) => op.regions.length > 0 && symbolNameOf(op) === undefined)
      .reverse()
      .flatMap((op) =>
        op.regions.flatMap(({ blocks }) => (blocks.length === 1 ? [{ op, block: blocks[0] }] : [])),
      ),
  edit: (module, [{ op, block }]) =>
    rebuilding(module, op, (builder) => {
      const args = block.arguments.map(
        (value) => standIn(value, [...initialValues(op, value), ...op.operands], builder) ?? value,
      );
      const yielded = builder.inline(block, args).slice(-op.results.length);
      return op.results.map((result, i) => [
        result,
        standIn(result, [...yielded.slice(i), ...yielded], builder),
      ]);
    }),
};

export const dropCarriedValues: Strategy<{
  readonly op: Operation;
  readonly flow: number;
  readonly position: number;
}> = {
  doing: "dropping carried values",
  sites: (module) =>
    opsOf(module, (op) => CarriesValues.has(op.definition)).flatMap((op) =>
      (CarriesValues.of(op) ?? []).flatMap((it, flow) =>
        channelsOf(op, it).map((_, position) => ({ op, flow, position })),
      ),
    ),
  edit: (module, [{ op, flow, position }]) =>
    rebuilding(module, op, (builder) => {
      const flows = CarriesValues.of(op) ?? [];
      const channels = flows.map((it) => channelsOf(op, it));
      const { outputs } = channels[flow][position];
      const value = standIn(outputs[0], initialValues(op, outputs[0]), builder);
      builder.insert(
        keepChannels(
          op,
          flows,
          channels.map((list, f) => list.map((_, p) => f !== flow || p !== position)),
        ),
      );
      return outputs.map((output) => [output, value]);
    }),
};

interface Parameter {
  readonly func: Operation;
  readonly side: "argument" | "result";
  readonly position: number;
}

/** A function that is called keeps its signature, since the edit would not verify. */
export const dropParameters: Strategy<Parameter> = {
  doing: "dropping arguments and results",
  sites: (module) =>
    opsOf(module, (op) => FuncOp.is(op)).flatMap((func) => {
      const { function_type, body } = FuncOp.view(func);
      const isUnused = (value: Value): boolean => UseIndex.of(module).users(value).length === 0;
      return [
        ...function_type.results.map((_, position): Parameter => ({ func, side: "result", position })),
        ...(body.blocks[0]?.arguments ?? []).flatMap((value, position): Parameter[] =>
          isUnused(value) ? [{ func, side: "argument", position }] : [],
        ),
      ];
    }),
  edit(module, [{ func, side, position }]) {
    const { function_type, arg_attrs, res_attrs, body } = FuncOp.view(func);
    const less = <T>(from: Parameter["side"], items: readonly T[]): T[] =>
      items.filter((_, i) => from !== side || i !== position);
    const shorten = (op: Operation): Operation =>
      ReturnOp.is(op) ? op.with({ operands: less("result", op.operands) }) : op;
    const blocks = body.blocks.map(
      (block, i) =>
        new Block(
          i === 0 ? less("argument", block.arguments) : block.arguments,
          block.operations.map(shorten),
          block.label,
        ),
    );
    const slimmer = FuncOp.update(func, {
      function_type: functionType(
        less("argument", function_type.inputs),
        less("result", function_type.results),
      ),
      arg_attrs: arg_attrs && less("argument", arg_attrs),
      res_attrs: res_attrs && less("result", res_attrs),
      body: new Region(blocks),
    });
    return replacing(module, (op) => (op === func ? [slimmer] : undefined));
  },
};

export const takeOneEdge: Strategy<{ readonly op: Operation; readonly position: number }> = {
  doing: "straightening branches",
  sites: (module) =>
    opsOf(module, (op) => op.successors.length > 1).flatMap((op) =>
      op.successors.map((_, position) => ({ op, position })),
    ),
  edit: (module, [{ op, position }]) =>
    rebuilding(module, op, (builder) => {
      builder.create(BranchOp, { dest: op.successors[position], destOperands: Branches.of(op)?.[position] });
      return [];
    }),
};
