import type { Attribute } from "./interned.ts";
import type { OpDefinition, OpView } from "./op-definition.ts";
import { type Block, NOTHING, type Operation, type Value } from "./operation.ts";
import { constantOf, type ProducerLookup } from "./pattern.ts";
import { blocksOf } from "./walk.ts";

/** A block and the op that holds it. */
export interface Place {
  readonly parent: Operation;
  readonly block: Block;
}

const indexes = new WeakMap<Operation, UseIndex>();

/** Producers, users and parents within one snapshot. */
export class UseIndex implements ProducerLookup {
  readonly #producers = new Map<Value, Operation>();
  readonly #users = new Map<Value, Operation[]>();
  readonly #places = new Map<Operation | Value, Place>();

  /** Built once for each snapshot. */
  static of(root: Operation): UseIndex {
    let index = indexes.get(root);
    if (!index) {
      index = new UseIndex(root);
      indexes.set(root, index);
    }
    return index;
  }

  private constructor(root: Operation) {
    this.#add(root);
  }

  #add(op: Operation): void {
    for (const result of op.results) this.#producers.set(result, op);
    for (const operand of op.operands) {
      const users = this.#users.get(operand);
      if (users) users.push(op);
      else this.#users.set(operand, [op]);
    }
    if (op.regions.length === 0) return;
    for (const block of blocksOf(op)) {
      const place = { parent: op, block };
      for (const argument of block.arguments) this.#places.set(argument, place);
      for (const nested of block.operations) {
        this.#places.set(nested, place);
        this.#add(nested);
      }
    }
  }

  definingOp(value: Value): Operation | undefined {
    return this.#producers.get(value);
  }

  producer<V extends OpView, F extends object>(value: Value, definition: OpDefinition<V, F>): V | undefined {
    return definition.match(this.#producers.get(value));
  }

  constant(value: Value): Attribute | undefined {
    return constantOf(this.#producers.get(value));
  }

  /** In program order, once for each use. */
  users(value: Value): readonly Operation[] {
    return this.#users.get(value) ?? NOTHING;
  }

  /** Where an op stands, or where a result or block argument is defined. */
  placeOf(item: Operation | Value): Place | undefined {
    const producer = "type" in item ? this.#producers.get(item) : undefined;
    return this.#places.get(producer ?? item);
  }

  parent(item: Operation | Value): Operation | undefined {
    return this.placeOf(item)?.parent;
  }

  /** Innermost first. */
  ancestors(item: Operation | Value): Operation[] {
    const found: Operation[] = [];
    for (let op = this.parent(item); op; op = this.parent(op)) found.push(op);
    return found;
  }

  /** The innermost ancestor of one kind. */
  enclosing<V extends OpView, F extends object>(
    item: Operation | Value,
    definition: OpDefinition<V, F>,
  ): V | undefined {
    return definition.match(this.ancestors(item).find((op) => definition.is(op)));
  }
}
