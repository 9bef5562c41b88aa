/**
 * Decides which values share a register. ptxas allocates the real ones, but it serialises wgmma as soon
 * as an accumulator is moved, so a chain of tied operands and block arguments must stay in one.
 */

import * as llvm from "../../dialects/llvm/index.ts";
import type { Instruction } from "../../dialects/ptx/instruction.ts";
import { type Block, ConstantLike, type Operation, opError, type Value } from "../../ir/index.ts";
import { disjointUnion, type LiveRange, liveRanges } from "./liveness.ts";

/** From the most to the least harmful, if a `mov` remains. */
const copyKinds = ["tied", "back edge", "edge", "cast"] as const;

interface Copy {
  readonly kind: (typeof copyKinds)[number];
  readonly op: Operation;
  readonly from: Value;
  readonly to: Value;
}

interface Group {
  readonly members: Value[];
  range: LiveRange;
  /** Hardware reads it after its last use, so no later value may be computed straight into it. */
  held: boolean;
}

type Instructions = ReadonlyMap<Operation, Instruction>;

function findCopies(blocks: readonly Block[], instructions: Instructions): Copy[] {
  const copies: Copy[] = [];
  const constants = new Set<Value>();
  const order = new Map(blocks.map((block, position) => [block.label, position]));
  blocks.forEach((block, position) => {
    for (const op of block.operations) {
      if (op.hasTrait(ConstantLike)) constants.add(op.results[0]);
      else if (llvm.BitcastOp.is(op))
        copies.push({ kind: "cast", op, from: op.operands[0], to: op.results[0] });
      else
        for (const [i, from] of instructions.get(op)?.tied.entries() ?? []) {
          copies.push({ kind: "tied", op, from, to: op.results[i] });
        }
    }
    const op = block.operations[block.operations.length - 1];
    for (const { label, values } of llvm.edgesOf(op)) {
      const target = order.get(label) ?? 0;
      const kind = target <= position ? "back edge" : "edge";
      for (const [i, from] of values.entries())
        copies.push({ kind, op, from, to: blocks[target].arguments[i] });
    }
  });
  return copies.filter(({ from }) => !constants.has(from));
}

function valuesInFlight(copies: readonly Copy[], instructions: Instructions): Set<Value> {
  const inFlight = new Set<Value>();
  for (const [op, { flight }] of instructions) {
    if (flight === "starts") for (const result of op.results) inFlight.add(result);
  }
  for (let known = 0; known < inFlight.size; ) {
    known = inFlight.size;
    for (const { op, from, to } of copies) {
      if (inFlight.has(from) && instructions.get(op)?.flight !== "ends") inFlight.add(to);
    }
  }
  return inFlight;
}

/** Maps each value that shares its register to one representative of those that do. */
export function coalesce(blocks: readonly Block[], instructions: Instructions): Map<Value, Value> {
  const copies = findCopies(blocks, instructions);
  const inFlight = valuesInFlight(copies, instructions);
  const held = new Set([...instructions.values()].flatMap(({ heldAfterIssue }) => heldAfterIssue));
  const related = new Set<Value>();
  for (const { from, to } of copies) related.add(from).add(to);
  // Guarded results are cleared, and tied ones copied, before the instruction itself. Tied operands come first.
  const outlasts = (op: Operation, operand: number): boolean => {
    const instruction = instructions.get(op);
    const tied = instruction?.tied.length ?? 0;
    return tied > 0 ? operand >= tied : instruction?.guard !== undefined;
  };
  const groups = new Map<Value, Group>();
  for (const [value, range] of liveRanges(blocks, related, outlasts)) {
    groups.set(value, { members: [value], range, held: held.has(value) });
  }

  const merge = ({ kind, from, to }: Copy): boolean => {
    const a = groups.get(from);
    const b = groups.get(to);
    if (!a || !b || a === b) return true;
    const range = kind !== "tied" && (a.held || b.held) ? undefined : disjointUnion(a.range, b.range);
    if (!range) return false;
    const [kept, absorbed] = a.members.length >= b.members.length ? [a, b] : [b, a];
    kept.range = range;
    kept.held ||= absorbed.held;
    for (const member of absorbed.members) {
      kept.members.push(member);
      groups.set(member, kept);
    }
    return true;
  };

  for (const copy of copies) {
    if (inFlight.has(copy.from) && !merge(copy)) {
      throw opError(
        copy.op,
        "would copy an accumulator that is still in flight; pass it through a wait first",
      );
    }
  }
  for (const kind of copyKinds) for (const copy of copies) if (copy.kind === kind) merge(copy);
  const representatives = new Map<Value, Value>();
  for (const [value, { members }] of groups) representatives.set(value, members[0]);
  return representatives;
}
