/**
 * Decides which values share a register. ptxas allocates the real ones, but it serialises wgmma as soon
 * as an accumulator is moved, so a chain of tied operands and block arguments must stay in one.
 */

import * as llvm from "../../dialects/llvm/index.ts";
import type { Instruction } from "../../dialects/ptx/instruction.ts";
import { type Block, type Operation, opError, type Value } from "../../ir/index.ts";
import { disjointUnion, type Life, type LiveRange, newLife, rangeOf, traceLives } from "./liveness.ts";

/** From the most to the least harmful, if a `mov` remains. */
const copyKinds = ["tied", "back edge", "edge", "cast"] as const;

/** A value that is copied or is a copy. Those that share a register form a tree, whose root speaks for all. */
interface Node {
  readonly value: Value;
  readonly life: Life;
  parent: Node | undefined;
  range: LiveRange | undefined;
  inFlight: boolean;
  /** Hardware reads it after its last use, so no later value may be computed straight into it. */
  held: boolean;
}

interface Copy {
  readonly kind: (typeof copyKinds)[number];
  readonly op: Operation;
  readonly from: Node;
  readonly to: Node;
  /** Whether the copy of a value in flight is no longer in flight. */
  readonly lands: boolean;
}

type Instructions = ReadonlyMap<Operation, Instruction>;

class CopyGraph {
  readonly nodes = new Map<Value, Node>();
  readonly copies: Copy[] = [];

  constructor(
    blocks: readonly Block[],
    instructions: Instructions,
    private readonly constants: ReadonlyMap<Value, unknown>,
  ) {
    const order = new Map(blocks.map((block, position) => [block.label, position]));
    for (const [op, { tied, flight, heldAfterIssue }] of instructions) {
      this.#addCopies("tied", op, tied, op.results, flight === "ends");
      if (flight === "starts") for (const result of op.results) this.#node(result).inFlight = true;
      for (const value of heldAfterIssue) this.#node(value).held = true;
    }
    blocks.forEach(({ operations }, position) => {
      for (const op of operations)
        if (llvm.BitcastOp.is(op)) this.#addCopies("cast", op, op.operands, op.results);
      const op = operations[operations.length - 1];
      for (const { label, values } of llvm.edgesOf(op)) {
        const target = order.get(label) ?? 0;
        this.#addCopies(target <= position ? "back edge" : "edge", op, values, blocks[target].arguments);
      }
    });
    for (let changed = true; changed; ) {
      changed = false;
      for (const { from, to, lands } of this.copies) {
        if (!from.inFlight || lands || to.inFlight) continue;
        to.inFlight = true;
        changed = true;
      }
    }
  }

  #node(value: Value): Node {
    let node = this.nodes.get(value);
    if (!node) {
      node = { value, life: newLife(), parent: undefined, range: undefined, inFlight: false, held: false };
      this.nodes.set(value, node);
    }
    return node;
  }

  #addCopies(
    kind: Copy["kind"],
    op: Operation,
    from: readonly Value[],
    to: readonly Value[],
    lands = false,
  ): void {
    for (let i = 0; i < from.length; i++) {
      if (!this.constants.has(from[i]))
        this.copies.push({ kind, op, from: this.#node(from[i]), to: this.#node(to[i]), lands });
    }
  }
}

function rootOf(node: Node): Node {
  let root = node;
  while (root.parent) root = root.parent;
  if (root !== node) node.parent = root;
  return root;
}

/** Whether both ends of the copy now share a register. */
function merge({ kind, from, to }: Copy): boolean {
  const a = rootOf(from);
  const b = rootOf(to);
  if (a === b) return true;
  if (kind !== "tied" && (a.held || b.held)) return false;
  a.range ??= rangeOf(a.life);
  b.range ??= rangeOf(b.life);
  const range = disjointUnion(a.range, b.range);
  if (!range) return false;
  a.range = range;
  a.held ||= b.held;
  b.parent = a;
  return true;
}

/** Gives, for each value, one representative of those that share its register. */
export function coalesce(
  blocks: readonly Block[],
  instructions: Instructions,
  constants: ReadonlyMap<Value, unknown>,
): (value: Value) => Value {
  const { nodes, copies } = new CopyGraph(blocks, instructions, constants);
  // Guarded results are cleared, and tied ones copied, before the instruction itself. Tied operands come first.
  const firstLate = (op: Operation): number => {
    const instruction = instructions.get(op);
    return instruction?.tied.length || (instruction?.guard ? 0 : op.operands.length);
  };
  traceLives(blocks, (value) => nodes.get(value)?.life, firstLate);
  // Waits go last, since what they give back may be held.
  const flying = copies.filter(({ from }) => from.inFlight);
  for (const copy of [...flying.filter(({ lands }) => !lands), ...flying.filter(({ lands }) => lands)]) {
    if (!merge(copy)) {
      throw opError(
        copy.op,
        "would copy an accumulator that is still in flight; pass it through a wait first",
      );
    }
  }
  const others = copies.filter(({ from }) => !from.inFlight);
  for (const kind of copyKinds) for (const copy of others) if (copy.kind === kind) merge(copy);
  return (value) => {
    const node = nodes.get(value);
    return node ? rootOf(node).value : value;
  };
}
