import type { Attribute } from "./interned.ts";
import type { OpDefinition, OpView } from "./op-definition.ts";
import { type Block, NOTHING, type Operation, type Value } from "./operation.ts";
import { constantOf, type ProducerLookup } from "./pattern.ts";
import { blocksOf, walk } from "./walk.ts";

/** A block and the op that holds it. */
export interface Place {
  readonly parent: Operation;
  readonly block: Block;
}

const indexes = new WeakMap<Operation, UseIndex>();

function indexProducers(root: Operation): Map<Value, Operation> {
  const producers = new Map<Value, Operation>();
  walk(root, (op) => {
    for (let i = 0; i < op.results.length; i++) producers.set(op.results[i], op);
  });
  return producers;
}

function indexUsers(root: Operation): Map<Value, Operation[]> {
  const users = new Map<Value, Operation[]>();
  walk(root, (op) => {
    for (let i = 0; i < op.operands.length; i++) {
      const known = users.get(op.operands[i]);
      if (known) known.push(op);
      else users.set(op.operands[i], [op]);
    }
  });
  return users;
}

function indexPlaces(root: Operation): Map<Operation | Value, Place> {
  const places = new Map<Operation | Value, Place>();
  walk(root, (parent) => {
    if (parent.regions.length === 0) return;
    for (const block of blocksOf(parent)) {
      const place = { parent, block };
      for (const argument of block.arguments) places.set(argument, place);
      for (const op of block.operations) places.set(op, place);
    }
  });
  return places;
}

/** Producers, users and parents within one snapshot. Each table is built when it is first asked. */
export class UseIndex implements ProducerLookup {
  #producers: Map<Value, Operation> | undefined;
  #users: Map<Value, Operation[]> | undefined;
  #places: Map<Operation | Value, Place> | undefined;

  /** Built once for each snapshot. */
  static of(root: Operation): UseIndex {
    let index = indexes.get(root);
    if (!index) {
      index = new UseIndex(root);
      indexes.set(root, index);
    }
    return index;
  }

  private constructor(private readonly root: Operation) {}

  definingOp(value: Value): Operation | undefined {
    this.#producers ??= indexProducers(this.root);
    return this.#producers.get(value);
  }

  producer<V extends OpView, F extends object>(value: Value, definition: OpDefinition<V, F>): V | undefined {
    return definition.match(this.definingOp(value));
  }

  constant(value: Value): Attribute | undefined {
    return constantOf(this.definingOp(value));
  }

  /** In program order, once for each use. */
  users(value: Value): readonly Operation[] {
    this.#users ??= indexUsers(this.root);
    return this.#users.get(value) ?? NOTHING;
  }

  /** Where an op stands, or where a result or block argument is defined. */
  placeOf(item: Operation | Value): Place | undefined {
    const producer = "type" in item ? this.definingOp(item) : undefined;
    this.#places ??= indexPlaces(this.root);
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
