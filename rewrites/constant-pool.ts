import { type Attribute, ExecutionBorder, IsolatedFromAbove } from "../ir/index.ts";
import { areEquivalent } from "./equivalence.ts";
import type { BlockNode, OpNode, WorkingCopy } from "./working-copy.ts";

interface Pool {
  readonly byValue: Map<Attribute, OpNode[]>;
  /** The last of the constants that open the block. */
  end: OpNode | undefined;
}

/** The entry block that a constant in `start` may rise to. */
function homeOf(start: BlockNode): BlockNode {
  let block = start;
  while (block.owner.block) {
    const { definition } = block.owner.op;
    const { traits } = definition;
    if (!definition.registered || traits.has(IsolatedFromAbove) || traits.has(ExecutionBorder)) break;
    block = block.owner.block;
  }
  return block.owner.regions[block.regionIndex][0];
}

/** Keeps one copy of each constant, at the top of its function or of the nearest execution border. */
export class ConstantPools {
  readonly #pools = new Map<BlockNode, Pool>();

  constructor(private readonly copy: WorkingCopy) {}

  add(node: OpNode): void {
    if (!node.block) return;
    const home = homeOf(node.block);
    const pool = this.#pools.get(home) ?? { byValue: new Map<Attribute, OpNode[]>(), end: undefined };
    this.#pools.set(home, pool);
    const { op } = node;
    const alike = pool.byValue.get(op.attributes.value)?.filter((other) => !other.erased) ?? [];
    const same = alike.find((other) => areEquivalent(other.op, op));
    if (same === node) return;
    if (same) {
      this.copy.splice(node, []);
      this.copy.replaceUses(op.results[0], same.op.results[0]);
      return;
    }
    pool.byValue.set(op.attributes.value, [...alike, node]);
    while (pool.end?.erased) pool.end = pool.end.previous;
    if (node.block !== home || node.previous !== pool.end) this.copy.move(node, home, pool.end);
    pool.end = node;
  }
}
