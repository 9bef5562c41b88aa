import type { Attributes } from "./attributes.ts";
import type { Type } from "./interned.ts";
import { type Location, unknownLocation } from "./location.ts";
import type { OpDefinition, OpView } from "./op-definition.ts";
import { Block, type BlockLabel, type Operation, Value } from "./operation.ts";
import { bodyOf, terminatorOf } from "./traits.ts";
import { cloneOp, type ValueMapping } from "./transform.ts";

export interface CreateOptions {
  readonly location?: Location;
  /** Discardable attributes. */
  readonly attributes?: Attributes;
  /** A name for the results. */
  readonly name?: string;
}

/** Collects a list of ops. While a callback builds a nested block, the same builder appends to that block. */
export class Builder {
  #operations: Operation[] = [];

  /** New ops get `location`. */
  constructor(public location: Location = unknownLocation) {}

  insert(op: Operation): Operation {
    this.#operations.push(op);
    return op;
  }

  insertAll(operations: readonly Operation[]): void {
    for (const op of operations) this.insert(op);
  }

  create<V extends OpView, F extends object>(
    definition: OpDefinition<V, F>,
    fields: NoInfer<F>,
    options?: CreateOptions,
  ): V {
    const name = options?.name;
    const buildOptions = name ? { ...options, makeResult: (type: Type) => new Value(type, name) } : options;
    return definition.view(
      this.insert(definition.build(fields, options?.location ?? this.location, buildOptions)),
    );
  }

  /** Runs `build` with another current location. */
  at<T>(location: Location, build: () => T): T {
    const outer = this.location;
    this.location = location;
    try {
      return build();
    } finally {
      this.location = outer;
    }
  }

  /** The ops that `build` creates, which are kept out of the current list. */
  capture(build: () => void): Operation[] {
    const outer = this.#operations;
    const captured: Operation[] = [];
    this.#operations = captured;
    try {
      build();
    } finally {
      this.#operations = outer;
    }
    return captured;
  }

  /** A block of the ops that `build` creates. Each argument is a type, or a value to adopt. */
  block(args: readonly (Type | Value)[], build: (args: readonly Value[]) => void, label?: BlockLabel): Block {
    const values = args.map((arg) => (arg instanceof Value ? arg : new Value(arg)));
    const operations = this.capture(() => build(values));
    return new Block(values, operations, label);
  }

  /** Inserts a deep copy with fresh values. Operands go through `mapping`, which gains the new results. */
  clone(op: Operation, mapping: ValueMapping = new Map()): Operation {
    return this.insert(cloneOp(op, mapping));
  }

  /** Inserts a copy of a block's ops with `args` for its arguments. Gives its terminator's operands. */
  inline(block: Block, args: readonly Value[], mapping: ValueMapping = new Map()): Value[] {
    for (const [position, argument] of block.arguments.entries()) mapping.set(argument, args[position]);
    for (const op of bodyOf(block)) this.clone(op, mapping);
    return terminatorOf(block)?.operands.map((value) => mapping.get(value) ?? value) ?? [];
  }

  get isEmpty(): boolean {
    return this.#operations.length === 0;
  }

  /** Hands over the ops collected so far, and starts an empty list. */
  take(): Operation[] {
    return this.#operations.length === 0 ? [] : this.#operations.splice(0);
  }
}
