/** Constants, func, scf, cf and memref. */

import { ConstantOp, elementsOf } from "../../dialects/arith/index.ts";
import { AssertOp, BranchOp, CondBranchOp, casesOf, SwitchOp } from "../../dialects/cf/index.ts";
import { CallIndirectOp, CallOp, ConstantOp as FunctionConstantOp } from "../../dialects/func/index.ts";
import { LaunchClearOp } from "../../dialects/launch/index.ts";
import * as memref from "../../dialects/memref/index.ts";
import {
  ExecuteRegionOp,
  ForallOp,
  ForOp,
  forallRanges,
  IfOp,
  IndexSwitchOp,
  ParallelOp,
  ReduceOp,
  WhileOp,
  writesSharedOutputs,
} from "../../dialects/scf/index.ts";
import { PoisonOp } from "../../dialects/ub/index.ts";
import {
  type BlockLabel,
  bitWidth,
  DYNAMIC,
  FloatType,
  type Operation,
  opError,
  ScalarType,
  ShapedType,
  symbolsOf,
  terminatorOf,
  type Value,
} from "../../ir/index.ts";
import { isStaticShape, TensorType } from "../../ir/types.ts";
import { Agent, defineRule } from "../agent.ts";
import { defined, Poisoned, PoisonFault } from "../poison.ts";
import { Window } from "../regions.ts";
import { pause, type Task } from "../scheduling.ts";
import { ArrayMemory, elementName, Fault, type RuntimeValue, Tile } from "../values.ts";

const MAX_CALL_DEPTH = 200;
const ROUNDS_PER_TURN = 16;

defineRule(ConstantOp, ({ value, result: { type } }) => {
  const scalars = elementsOf(value);
  if (!scalars) throw new Fault(`has a value that the interpreter does not model: ${value}`);
  if (!ShapedType.is(type)) return [scalars[0].value];
  if (scalars.length !== 1) return [Tile.generate(type, (i) => scalars[i].value)];
  return [new Tile(type.shape, Tile.zeros(type).elements.fill(scalars[0].value))];
});

defineRule(ForOp, function* ({ lowerBound, upperBound, step, inits, unsignedCmp, body }, agent) {
  const width = bitWidth(step.type);
  const read = (value: Value): bigint =>
    (unsignedCmp ? BigInt.asUintN : BigInt.asIntN)(width, BigInt(agent.scalar(value)));
  const [from, to, by] = [lowerBound, upperBound, step].map(read);
  if (by <= 0n) throw new Fault(`has step ${by}, which is not positive`);
  let carried = inits.map((init) => agent.get(init));
  // Narrower counters are compiled in more bits, so they cannot wrap.
  const end = width >= 32 ? 1n << BigInt(unsignedCmp ? width : width - 1) : Infinity;
  for (let i = from; i < to; i += by) {
    carried = yield* agent.run(body, [BigInt.asIntN(width, i), ...carried]);
    if (i + by >= end)
      throw new Fault(`steps its counter from ${i} to ${i + by}, which ${step.type} cannot hold`);
  }
  return carried;
});

defineRule(WhileOp, function* ({ inits, before, after }, agent) {
  for (let carried = inits.map((init) => agent.get(init)), round = 1; ; round++) {
    const [proceeds, ...values] = yield* agent.run(before, carried);
    if (!defined(proceeds)) return values;
    carried = yield* agent.run(after, values);
    // The loop may be polling for what another role writes.
    if (round % ROUNDS_PER_TURN === 0) yield pause;
  }
});

/** The points of a nest of loops, in order. A range is a lower bound, an upper bound and a step. */
function* pointsOf([range, ...inner]: readonly (readonly number[])[]): Generator<bigint[]> {
  if (!range) {
    yield [];
    return;
  }
  const backwards = [range, ...inner].find(([, , by]) => by <= 0);
  if (backwards) throw new Fault(`has step ${backwards[2]}, which is not positive`);
  const [from, to, by] = range;
  for (let i = from; i < to; i += by) for (const rest of pointsOf(inner)) yield [BigInt(i), ...rest];
}

defineRule(ParallelOp, function* ({ lowerBounds, upperBounds, steps, inits, body }, agent) {
  const { reductions } = ReduceOp.view(body.operations[body.operations.length - 1]);
  const ranges = steps.map((step, i) => [lowerBounds[i], upperBounds[i], step].map((it) => agent.index(it)));
  const totals = inits.map((init) => agent.get(init));
  for (const point of pointsOf(ranges)) {
    const values = yield* agent.run(body, point);
    for (const [i, block] of reductions.entries())
      [totals[i]] = yield* agent.run(block, [totals[i], values[i]]);
  }
  return totals;
});

defineRule(ForallOp, function* (loop, agent) {
  if (writesSharedOutputs(loop)) throw new Fault("has shared outputs, which the interpreter does not model");
  const ranges = forallRanges(loop).map((range) => range.map((bound) => agent.index(bound)));
  for (const point of pointsOf(ranges)) yield* agent.run(loop.body, point);
  return [];
});

// Any value is right. This is the one that the standard pipeline chooses.
defineRule(PoisonOp, ({ result: { type } }) => {
  if (TensorType.is(type) && isStaticShape(type.shape)) return [Tile.zeros(type)];
  if (!ScalarType.is(type)) throw new Fault(`is of type ${type}, which the interpreter does not model`);
  return [FloatType.is(type) ? 0 : 0n];
});

defineRule(IfOp, ({ condition, thenBlock, elseBlock }, agent) => {
  const block = agent.scalar(condition) ? thenBlock : elseBlock;
  if (block === elseBlock) agent.place.thread?.progress.skipBlocks(1);
  return block && agent.run(block);
});

defineRule(IndexSwitchOp, ({ arg, cases, caseBlocks, defaultBlock }, agent) => {
  const chosen = cases.indexOf(agent.index(arg));
  agent.place.thread?.progress.skipBlocks(chosen < 0 ? cases.length : chosen);
  return agent.run(caseBlocks[chosen] ?? defaultBlock);
});

defineRule(ExecuteRegionOp, ({ op }, agent) => runFunction(agent, op, []));

defineRule(AssertOp, ({ arg, msg }, agent) => {
  if (!agent.scalar(arg)) throw new Fault(`failed: ${msg}`);
});

/** For a terminator, or a function's results: no rule runs there that a fault could be located at. */
export function requireDefinedAt(op: Operation, values: readonly RuntimeValue[]): void {
  const poisoned = values.find((value) => value instanceof Poisoned);
  if (poisoned) throw opError(op, new PoisonFault(poisoned.firstCause).message);
}

/** Where a branch goes, given the value of its first operand. */
function edgeTaken(
  branch: Operation | undefined,
  selector: RuntimeValue,
): [BlockLabel, readonly Value[]] | undefined {
  if (branch && branch.successors.length > 0 && !BranchOp.is(branch)) requireDefinedAt(branch, [selector]);
  const choice = CondBranchOp.match(branch);
  if (choice)
    return selector === 0n
      ? [choice.falseDest, choice.falseDestOperands]
      : [choice.trueDest, choice.trueDestOperands];
  const table = SwitchOp.match(branch);
  const taken = table && casesOf(table).find(({ value }) => value === selector);
  if (table) return taken ? [taken.dest, taken.operands] : [table.defaultDest, table.defaultOperands];
  const jump = BranchOp.match(branch);
  return jump && [jump.dest, jump.destOperands];
}

/** Follows the branches between the blocks of a function, or of another op with one region, until it ends. */
export function* runFunction(
  agent: Agent,
  owner: Operation,
  args: readonly RuntimeValue[],
): Task<RuntimeValue[]> {
  const { blocks } = owner.regions[0];
  for (let [block, values] = [blocks[0], args]; ; ) {
    const operands = yield* agent.run(block, values);
    const edge = edgeTaken(terminatorOf(block), operands[0]);
    if (!edge) return operands;
    const [label, passed] = edge;
    values = passed.map((value) => agent.get(value));
    block = blocks.find((candidate) => candidate.label === label) ?? block;
  }
}

class FunctionValue {
  constructor(readonly name: string) {}
}

function call(agent: Agent, callee: string, args: readonly Value[]): Task<RuntimeValue[]> {
  const { machine, place } = agent;
  const func = symbolsOf(machine.module).get(callee);
  if (!func?.regions[0].blocks.length) throw new Fault(`calls @${callee}, which has no body`);
  if (place.callDepth >= MAX_CALL_DEPTH) throw new Fault(`nests more than ${MAX_CALL_DEPTH} calls`);
  const values = args.map((value) => agent.get(value));
  return runFunction(new Agent(machine, { ...place, callDepth: place.callDepth + 1 }), func, values);
}

defineRule(CallOp, ({ callee, args }, agent) => call(agent, callee, args));
defineRule(FunctionConstantOp, ({ value }) => [new FunctionValue(value)]);
defineRule(CallIndirectOp, ({ callee, args }, agent) =>
  call(agent, agent.object(callee, FunctionValue).name, args),
);

defineRule(memref.AllocOp, ({ dynamicSizes, result: { type } }, agent) => {
  const sizes = dynamicSizes.map((size) => agent.index(size));
  const shape = type.shape.flatMap((extent) => (extent === DYNAMIC ? sizes.splice(0, 1) : extent));
  if (shape.some((extent) => extent < 0)) {
    throw new Fault(`cannot allocate ${shape.join("x")} elements`);
  }
  return [ArrayMemory.allocate(elementName(type.element), shape)];
});

defineRule(memref.DeallocOp, (view, agent) => {
  agent.memory(view.memref).freed = true;
});

defineRule(memref.DimOp, ({ source, axis }, agent) => {
  const extent = agent.memory(source).shape[agent.index(axis)];
  if (extent === undefined) throw new Fault(`names axis ${agent.index(axis)}, which ${source.type} lacks`);
  return [BigInt(extent)];
});

/** Unlike the tile ops, memref's accesses must be in bounds. */
function elementAt(agent: Agent, buffer: Value, indices: readonly Value[]): Window {
  const memory = agent.memory(buffer);
  const offsets = indices.map((index) => agent.index(index));
  if (offsets.some((offset, axis) => offset < 0 || offset >= memory.shape[axis])) {
    throw new Fault(`touches [${offsets.join(", ")}], outside a tensor of ${memory.shape.join("x")}`);
  }
  return new Window(memory, offsets, [], []);
}

defineRule(memref.LoadOp, (view, agent) => [elementAt(agent, view.memref, view.indices).read()[0]]);
defineRule(memref.StoreOp, (view, agent) => {
  elementAt(agent, view.memref, view.indices).fill(agent.scalar(view.value));
});

defineRule(LaunchClearOp, ({ buffer }, agent) => {
  const memory = agent.memory(buffer);
  const origin = memory.shape.map(() => 0);
  new Window(memory, origin, [...origin.keys()], memory.shape).fill(
    FloatType.is(buffer.type.element) ? 0 : 0n,
  );
});
