/**
 * A private, mutable index of one snapshot: ops in linked lists, and each value's producer and users.
 * Edits cost what they touch. Ops are rebuilt only when someone asks for them, and `current(root)`
 * gives a snapshot that shares all that did not change.
 */

import { type Block, mapShared, NOTHING, type Operation, Region, type Value } from "../ir/index.ts";
import type { Attribute } from "../ir/interned.ts";
import { constantOf } from "../ir/pattern.ts";
import { ValueTable } from "../ir/value-table.ts";

export class OpNode {
  previous: OpNode | undefined = undefined;
  next: OpNode | undefined = undefined;
  regions: readonly (readonly BlockNode[])[] = NOTHING;
  /** `op` lags behind a replaced operand or a changed block. */
  stale = false;
  erased = false;
  queued = false;
  /** Folders and patterns ask this of most operands. */
  readonly constant: Attribute | undefined;

  constructor(
    public op: Operation,
    public block: BlockNode | undefined,
  ) {
    this.constant = op.operands.length === 0 ? constantOf(op) : undefined;
  }
}

export class BlockNode {
  first: OpNode | undefined = undefined;
  last: OpNode | undefined = undefined;
  /** `snapshot` lags behind the list. If so, all enclosing blocks do. */
  stale = false;

  constructor(
    public snapshot: Block,
    readonly owner: OpNode,
    readonly regionIndex: number,
  ) {}
}

/** Shared, and never pushed to. */
const NO_USERS: OpNode[] = [];

class ValueRecord {
  /** Undefined for a value from outside the root. */
  definer: OpNode | BlockNode | undefined = undefined;
  /** One entry for each use; erased ops leave theirs behind. */
  users: OpNode[] = NO_USERS;
  useCount = 0;
  replacement: Value | undefined = undefined;

  addUser(user: OpNode): void {
    const { users } = this;
    // Most values have one or two users, and a push would make room for seventeen.
    if (users.length === 0) this.users = [user];
    else if (users.length === 1) this.users = [users[0], user];
    else users.push(user);
  }
}

export class WorkingCopy {
  readonly root: OpNode;
  readonly #records = new ValueTable<ValueRecord>();

  /** `revisit` hears of every op that is new, or whose surroundings changed. */
  constructor(
    root: Operation,
    private readonly revisit: (node: OpNode) => void,
  ) {
    this.root = new OpNode(root, undefined);
    this.#indexRegions(this.root);
  }

  #record(value: Value): ValueRecord {
    let record = this.#records.get(value);
    if (!record) {
      record = new ValueRecord();
      this.#records.set(value, record);
    }
    return record;
  }

  /** V8 puts an arrow function here in the old generation, where it keeps the whole copy alive. So this is bound. */
  readonly resolve = this.#resolve.bind(this);

  #resolve(value: Value): Value {
    let current = value;
    for (let next: Value | undefined = value; next; next = this.#records.get(next)?.replacement)
      current = next;
    return current;
  }

  #liveRecord(value: Value): ValueRecord {
    const record = this.#record(value);
    return record.replacement ? this.#record(this.#resolve(value)) : record;
  }

  definer(value: Value): OpNode | BlockNode | undefined {
    return this.#liveRecord(value).definer;
  }

  producer(value: Value): OpNode | undefined {
    const record = this.#records.get(value);
    const definer = record?.replacement ? this.definer(value) : record?.definer;
    return definer instanceof OpNode && !definer.erased ? definer : undefined;
  }

  useCount(value: Value): number {
    return this.#liveRecord(value).useCount;
  }

  users(value: Value): readonly OpNode[] {
    const record = this.#liveRecord(value);
    if (record.users.length !== record.useCount) record.users = record.users.filter((user) => !user.erased);
    return record.users;
  }

  current(node: OpNode): Operation {
    if (!node.stale) return node.op;
    node.stale = false;
    const { op } = node;
    const regions = op.regions.length > 0 ? this.#currentRegions(node) : op.regions;
    node.op = op.with({ operands: mapShared(op.operands, this.resolve), regions });
    return node.op;
  }

  #currentRegions({ op, regions }: OpNode): Region[] {
    return op.regions.map((region, i) =>
      regions[i].some((block) => block.stale) ? new Region(regions[i].map(this.#currentBlock, this)) : region,
    );
  }

  #currentBlock(block: BlockNode): Block {
    if (!block.stale) return block.snapshot;
    const operations: Operation[] = [];
    for (let node = block.first; node; node = node.next) operations.push(this.current(node));
    block.stale = false;
    block.snapshot = block.snapshot.withOperations(operations);
    return block.snapshot;
  }

  #markStale(start: BlockNode | undefined): void {
    for (let block = start; block && !block.stale; block = block.owner.block) {
      block.stale = true;
      block.owner.stale = true;
      if (block.owner.block) this.revisit(block.owner);
    }
  }

  #indexRegions(node: OpNode): void {
    node.regions = node.op.regions.map((region, regionIndex) =>
      region.blocks.map((snapshot) => {
        const block = new BlockNode(snapshot, node, regionIndex);
        for (const argument of snapshot.arguments) this.#record(argument).definer = block;
        for (const op of snapshot.operations) this.#add(op, block, block.last);
        return block;
      }),
    );
  }

  #add(op: Operation, block: BlockNode, previous: OpNode | undefined): OpNode {
    const node = new OpNode(op, block);
    link(node, block, previous);
    const { operands, results } = op;
    for (let i = 0; i < operands.length; i++) {
      let record = this.#record(operands[i]);
      if (record.replacement) {
        record = this.#liveRecord(operands[i]);
        node.stale = true;
        this.#markStale(block);
      }
      record.addUser(node);
      record.useCount++;
    }
    for (let i = 0; i < results.length; i++) this.#record(results[i]).definer = node;
    if (op.regions.length > 0) this.#indexRegions(node);
    this.revisit(node);
    return node;
  }

  #forget(node: OpNode): void {
    node.erased = true;
    for (const operand of node.op.operands) {
      const record = this.#liveRecord(operand);
      // The producer may be dead now, or may fuse with its one remaining user.
      if (--record.useCount > 1) continue;
      if (record.definer instanceof OpNode) this.revisit(record.definer);
      for (const user of this.users(operand)) this.revisit(user);
    }
    for (const region of node.regions) {
      for (const block of region)
        for (let nested = block.first; nested; nested = nested.next) this.#forget(nested);
    }
  }

  #takeOut(node: OpNode, block: BlockNode): void {
    unlink(node, block);
    // Two ops with regions that become neighbours may merge.
    if (node.next?.regions.length && node.previous?.regions.length) this.revisit(node.next);
  }

  /** Takes an op out and puts any number in its place. They may define its values again. */
  splice(node: OpNode, operations: readonly Operation[]): void {
    const { block } = node;
    if (!block) throw new TypeError(`a pattern cannot replace '${node.op.name}', the root of the rewrite`);
    let { previous } = node;
    this.#takeOut(node, block);
    this.#forget(node);
    this.#markStale(block);
    for (const op of operations) previous = this.#add(op, block, previous);
  }

  move(node: OpNode, block: BlockNode, previous: OpNode | undefined): void {
    if (node.block) this.#takeOut(node, node.block);
    this.#markStale(node.block);
    node.block = block;
    link(node, block, previous);
    this.#markStale(block);
  }

  replaceUses(from: Value, to: Value): void {
    const target = this.#resolve(to);
    const source = this.#record(from);
    if (from === target || source.replacement) return;
    const record = this.#record(target);
    for (const user of source.users) {
      if (user.erased) continue;
      user.stale = true;
      this.#markStale(user.block);
      record.addUser(user);
      this.revisit(user);
    }
    record.useCount += source.useCount;
    source.users = NO_USERS;
    source.useCount = 0;
    source.replacement = target;
    if (source.definer instanceof OpNode) this.revisit(source.definer);
  }
}

function link(node: OpNode, block: BlockNode, previous: OpNode | undefined): void {
  const next = previous ? previous.next : block.first;
  node.previous = previous;
  node.next = next;
  if (previous) previous.next = node;
  else block.first = node;
  if (next) next.previous = node;
  else block.last = node;
}

/** The node keeps its own pointers, so a stale reference to it still leads back into the list. */
function unlink({ previous, next }: OpNode, block: BlockNode): void {
  if (previous) previous.next = next;
  else block.first = next;
  if (next) next.previous = previous;
  else block.last = previous;
}
