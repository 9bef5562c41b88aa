import type { Block, Region } from "./operation.ts";

/** Blocks that the entry cannot reach are in neither field. */
export interface DominatorTree {
  /** Reverse postorder: every block comes after those that dominate it. */
  readonly order: readonly Block[];
  /** The entry block has no immediate dominator. */
  readonly parent: ReadonlyMap<Block, Block>;
}

/** The iterative algorithm of Cooper, Harvey and Kennedy. */
export function dominatorTree({ blocks }: Region): DominatorTree {
  if (blocks.length <= 1) return { order: blocks, parent: new Map() };
  const byLabel = new Map(blocks.map((block) => [block.label, block]));
  const successorsOf = (block: Block): Block[] =>
    (block.operations.at(-1)?.successors ?? []).flatMap((label) => byLabel.get(label) ?? []);

  const order: Block[] = [];
  const predecessors = new Map<Block, Block[]>([[blocks[0], []]]);
  const stack = [{ block: blocks[0], pending: successorsOf(blocks[0]) }];
  while (stack.length > 0) {
    const { block, pending } = stack[stack.length - 1];
    const next = pending.pop();
    if (!next) {
      order.push(block);
      stack.pop();
    } else if (predecessors.has(next)) {
      predecessors.get(next)?.push(block);
    } else {
      predecessors.set(next, [block]);
      stack.push({ block: next, pending: successorsOf(next) });
    }
  }
  order.reverse();

  const rank = new Map(order.map((block, position) => [block, position]));
  const sources = order.map((block) =>
    (predecessors.get(block) ?? []).map((source) => rank.get(source) ?? 0),
  );
  const dominator = [0];
  const meet = (first: number, second: number): number => {
    let [a, b] = [first, second];
    while (a !== b) {
      if (a > b) a = dominator[a];
      else b = dominator[b];
    }
    return a;
  };
  for (let changed = true; changed; ) {
    changed = false;
    for (let i = 1; i < order.length; i++) {
      const common = sources[i].filter((source) => source < dominator.length).reduce(meet);
      changed ||= common !== dominator[i];
      dominator[i] = common;
    }
  }
  return { order, parent: new Map(order.slice(1).map((block, i) => [block, order[dominator[i + 1]]])) };
}
