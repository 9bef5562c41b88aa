/** Strategies that remove functions and ops. */
import {
  Builder,
  blocksOf,
  ConstantLike,
  flatMapBlock,
  IsolatedFromAbove,
  mapBlocks,
  mapOperands,
  type Operation,
  substitute,
  symbolsOf,
  Terminator,
  UseIndex,
  type Value,
  walk,
} from "../../../ir/index.ts";
import type { Strategy } from "../strategy.ts";
import { standIn } from "./stand-ins.ts";

/** Later ops first: once they are gone, earlier ones may be unused. */
export function opsOf(module: Operation, test: (op: Operation) => boolean): Operation[] {
  const found: Operation[] = [];
  walk(module, (op) => op !== module && test(op) && found.push(op));
  return found.reverse();
}

/** Puts other ops in the place of some, which are those of the given snapshot. */
export function replacing(
  root: Operation,
  change: (op: Operation) => readonly Operation[] | undefined,
): Operation {
  return mapBlocks(root, (block) => flatMapBlock(block, (op) => change(op) ?? replacing(op, change)));
}

/** A result that has no stand-in, such as a buffer, takes its users with it. */
function without(module: Operation, chosen: readonly Operation[]): Operation {
  const uses = UseIndex.of(module);
  const removed = new Set(chosen);
  const standIns = new Map<Value, Value>();
  const lost = new Set<Value>();
  const current = (value: Value): Value => standIns.get(value) ?? value;
  const rest = replacing(module, (op) => {
    if (!removed.has(op) && !op.operands.some((value) => lost.has(value))) return undefined;
    const builder = new Builder(op.location);
    const nearby = mapOperands(op, current).operands.filter((value) => !lost.has(value));
    for (const result of op.results.filter((value) => uses.users(value).length > 0)) {
      const value = standIn(result, nearby, builder);
      if (value) standIns.set(result, value);
      else lost.add(result);
    }
    return builder.take();
  });
  return substitute(rest, standIns);
}

export const removeSymbols: Strategy<Operation> = {
  doing: "removing functions",
  inBulk: true,
  sites: (module) => [...symbolsOf(module).values()].reverse(),
  edit: without,
};

export const removeOps: Strategy<Operation> = {
  doing: "removing ops",
  inBulk: true,
  sites(module) {
    const uses = UseIndex.of(module);
    const isUsedConstant = (op: Operation): boolean =>
      op.hasTrait(ConstantLike) && uses.users(op.results[0]).length > 0;
    return opsOf(module, (op) => !op.hasTrait(Terminator) && !isUsedConstant(op));
  },
  edit: without,
};

const RIVALS_TRIED = 6;

interface Reuse {
  readonly op: Operation;
  readonly value: Value;
}

function reusesIn(parent: Operation, outer: readonly Value[], found: Reuse[]): Reuse[] {
  for (const block of blocksOf(parent)) {
    const visible = [...(parent.hasTrait(IsolatedFromAbove) ? [] : outer), ...block.arguments];
    for (const op of block.operations) {
      const rivals: Value[] = [];
      for (let i = visible.length - 1; op.results.length === 1 && i >= 0 && rivals.length < RIVALS_TRIED; i--)
        if (visible[i].type === op.results[0].type) rivals.push(visible[i]);
      for (const value of rivals.reverse()) found.push({ op, value });
      reusesIn(op, visible, found);
      for (const result of op.results) visible.push(result);
    }
  }
  return found;
}

export const reuseValues: Strategy<Reuse> = {
  doing: "reusing earlier values",
  sites: (module) => reusesIn(module, [], []).reverse(),
  edit: (module, [{ op, value }]) =>
    substitute(
      replacing(module, (other) => (other === op ? [] : undefined)),
      new Map([[op.results[0], value]]),
    ),
};
