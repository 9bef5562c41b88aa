import {
  type Attribute,
  type Block,
  Builder,
  constantOf,
  type OpDefinition,
  type Operation,
  type OpView,
  type Rewriter,
  Value,
} from "../ir/index.ts";
import { moveBlockInto } from "./pattern-set.ts";
import { BlockNode, type OpNode, type WorkingCopy } from "./working-copy.ts";

/** Answers a pattern's questions from the working copy, and holds its edits until it has matched. */
export class GreedyRewriter extends Builder implements Rewriter {
  #root: OpNode;
  readonly #created = new Map<Value, Operation>();
  /** The ops handed to the pattern, which it may name in an edit. */
  readonly #nodes = new Map<Operation, OpNode>();
  readonly #edits: (() => void)[] = [];

  constructor(private readonly copy: WorkingCopy) {
    super();
    this.#root = copy.root;
  }

  /** Drops what the last attempt left, and starts one at `root`. */
  begin(root: OpNode): void {
    this.#root = root;
    this.location = root.op.location;
    if (this.#nodes.size > 0) this.#nodes.clear();
    if (this.#created.size > 0) this.#created.clear();
    if (this.#edits.length > 0) this.#edits.length = 0;
    if (!this.isEmpty) this.take();
  }

  /** Replaces the root by the created ops and `replacement`, then makes the other edits. */
  commit(replacement?: Operation): void {
    const operations = this.take();
    if (replacement) operations.push(replacement);
    this.copy.splice(this.#root, operations);
    for (const edit of this.#edits) edit();
  }

  override insert(op: Operation): Operation {
    for (const result of op.results) this.#created.set(result, op);
    return super.insert(op);
  }

  #handOut(node: OpNode): Operation {
    const op = this.copy.current(node);
    if (op.results.length === 0) this.#nodes.set(op, node);
    return op;
  }

  #nodeOf(op: Operation): OpNode {
    const known = op.results.length > 0 ? this.copy.producer(op.results[0]) : this.#nodes.get(op);
    const node = op === this.#root.op ? this.#root : known;
    if (!node) throw new TypeError(`this '${op.name}' did not come from the rewriter`);
    return node;
  }

  definingOp(value: Value): Operation | undefined {
    const node = this.copy.producer(value);
    return node ? this.copy.current(node) : this.#created.get(value);
  }

  producer<V extends OpView, F extends object>(value: Value, definition: OpDefinition<V, F>): V | undefined {
    const node = this.copy.producer(value);
    if (!node) return definition.match(this.#created.get(value));
    return definition.is(node.op) ? definition.view(this.copy.current(node)) : undefined;
  }

  constant(value: Value): Attribute | undefined {
    const node = this.copy.producer(value);
    return node ? node.constant : constantOf(this.#created.get(value));
  }

  users(value: Value): readonly Operation[] {
    return this.copy.users(value).map((node) => this.#handOut(node));
  }

  useCount(value: Value): number {
    return this.copy.useCount(value);
  }

  #ancestorNodes(): OpNode[] {
    const nodes: OpNode[] = [];
    for (let block = this.#root.block; block; block = block.owner.block) nodes.push(block.owner);
    return nodes;
  }

  get ancestors(): readonly Operation[] {
    return this.#ancestorNodes().map((node) => this.#handOut(node));
  }

  enclosing<V extends OpView, F extends object>(definition: OpDefinition<V, F>): V | undefined {
    const node = this.#ancestorNodes().find(({ op }) => definition.is(op));
    return node && definition.view(this.#handOut(node));
  }

  parentOf(item: Operation | Value): Operation | undefined {
    const definer = item instanceof Value ? this.copy.definer(item) : this.#nodeOf(item);
    const block = definer instanceof BlockNode ? definer : definer?.block;
    return block && this.#handOut(block.owner);
  }

  nextOp(op: Operation): Operation | undefined {
    const { next } = this.#nodeOf(op);
    return next && this.#handOut(next);
  }

  previousOp(op: Operation): Operation | undefined {
    const { previous } = this.#nodeOf(op);
    return previous && this.#handOut(previous);
  }

  moveBlock(block: Block, args: readonly Value[]): Value[] {
    return moveBlockInto(this, block, args);
  }

  replaceUses(from: Value, to: Value): void {
    this.#edits.push(() => this.copy.replaceUses(from, to));
  }

  #splice(op: Operation, operations: readonly Operation[]): void {
    const node = this.#nodeOf(op);
    this.#edits.push(() => node.erased || this.copy.splice(node, operations));
  }

  replaceOp(op: Operation, values: readonly Value[]): void {
    this.#splice(op, []);
    for (const [position, value] of values.entries()) this.replaceUses(op.results[position], value);
  }

  eraseOp(op: Operation): void {
    this.#splice(op, []);
  }

  updateOp(op: Operation, changed: Operation): void {
    this.#splice(op, [changed]);
    for (const [position, result] of op.results.entries())
      this.replaceUses(result, changed.results[position]);
  }
}
