import { type Block, dominatorTree, hasGraphRegions, type Operation, type Region } from "../ir/index.ts";

/** Whether a walk in dominance order can meet a use before its definition: in a graph, or in unreachable code. */
export function isUnordered(parent: Operation, region: Region): boolean {
  const { blocks } = region;
  if (blocks.length > 1) return dominatorTree(region).order.length < blocks.length;
  return (
    hasGraphRegions(parent.definition) && blocks[0]?.operations.some(({ results }) => results.length > 0)
  );
}

/**
 * Changes a region's blocks, each after those that dominate it, and keeps their order in the region.
 * `leave` is called for a block once all that it dominates are done. Unreachable blocks come last.
 */
export function mapBlocksInDominanceOrder(
  region: Region,
  enter: (block: Block) => Block,
  leave: () => void = () => {},
): readonly Block[] {
  const { blocks } = region;
  if (blocks.length === 1) {
    const only = enter(blocks[0]);
    leave();
    return only === blocks[0] ? blocks : [only];
  }
  const tree = dominatorTree(region);
  const children = new Map<Block | undefined, Block[]>(tree.order.map((block) => [block, []]));
  for (const block of tree.order) children.get(tree.parent.get(block))?.push(block);
  const changed = new Map<Block, Block>();
  const pending: (Block | "leave")[] = blocks.filter((block, i) => i === 0 || !children.has(block)).reverse();
  for (let next = pending.pop(); next; next = pending.pop()) {
    if (next === "leave") {
      leave();
      continue;
    }
    changed.set(next, enter(next));
    pending.push("leave", ...(children.get(next) ?? []).toReversed());
  }
  return blocks.every((block) => changed.get(block) === block)
    ? blocks
    : blocks.map((block) => changed.get(block) ?? block);
}
