/**
 * The IR itself. Operations, blocks and regions are frozen; a changed copy shares the rest.
 * A value knows neither its producer nor its users, and a branch names its target by label,
 * so both survive the rebuilding of whatever holds them.
 */
import type { Attributes } from "./attributes.ts";
import type { Attribute, Type, TypeConstraint } from "./interned.ts";
import type { Location } from "./location.ts";
import type { OpDefinition } from "./op-definition.ts";
import type { Trait } from "./traits.ts";

const BLANKS = [undefined];
while (BLANKS.length < 256) BLANKS.push(undefined);

export const NOTHING: readonly never[] = Object.freeze(blankList<never>(0));
export const NO_ATTRIBUTES: Attributes = Object.freeze({});

/** False from the start in the packed command, where `Object.freeze` does nothing. */
let freezes = Object.isFrozen(NOTHING);

/** While it is not, only code whose types forbid it to change the IR is running. */
export function isFreezing(): boolean {
  return freezes;
}

function frozen<T>(items: readonly T[]): readonly T[] {
  if (items.length === 0) return NOTHING;
  return freezes ? Object.freeze(items) : items;
}

function freezeOp(op: Operation): void {
  if (op.operands !== NOTHING) Object.freeze(op.operands);
  if (op.results !== NOTHING) Object.freeze(op.results);
  if (op.attributes !== NO_ATTRIBUTES) Object.freeze(op.attributes);
  if (op.regions !== NOTHING) Object.freeze(op.regions);
  if (op.successors !== NOTHING) Object.freeze(op.successors);
  Object.freeze(op);
}

function freezeTree(op: Operation): Operation {
  if (Object.isFrozen(op)) return op;
  freezeOp(op);
  for (const region of op.regions) {
    for (const block of Object.freeze(Object.freeze(region).blocks)) {
      Object.freeze(Object.freeze(block).arguments);
      for (const nested of Object.freeze(block.operations)) freezeTree(nested);
    }
  }
  return op;
}

/**
 * Runs `work` without freezing what it builds, and freezes the tree that it returns. Frozen arrays take
 * V8's slow paths, so this is for long runs of code whose types already forbid it to change them.
 */
export function freezingOnlyResult(work: () => Operation): Operation {
  const outer = freezes;
  freezes = false;
  try {
    return freezeTree(work());
  } finally {
    freezes = outer;
  }
}

/**
 * A list to fill in. V8 gives lists with holes, and empty ones, kinds of their own, and code that meets several
 * kinds is compiled again and runs slower. So an op's lists are all of the kind that this makes.
 */
export function blankList<T>(length: number): T[] {
  if (length === 1) return [undefined] as T[];
  if (length === 2) return [undefined, undefined] as T[];
  const list = BLANKS.slice(0, length);
  while (list.length < length) list.push(undefined);
  return list as T[];
}

/** `items.slice(start, end)`. On a frozen array, V8's own is some thirty times slower than this loop. */
export function sliceOf<T>(items: readonly T[], start: number, end: number = items.length): T[] {
  const part = blankList<T>(Math.max(0, Math.min(end, items.length) - start));
  for (let i = 0; i < part.length; i++) part[i] = items[start + i];
  return part;
}

let nextValueId = 0;

export class Value<T extends Type = Type> {
  /** A small integer for hashing. It depends on the order of creation, so no output may. */
  readonly id: number = nextValueId++;

  constructor(
    readonly type: T,
    /** What the printer calls it, without the `%`, unless that name is taken. */
    readonly name: string | undefined = undefined,
    /** Of a block argument. A result has the location of its op. */
    readonly location: Location | undefined = undefined,
  ) {}
}

export function hasType<T extends Type>(value: Value, constraint: TypeConstraint<T>): value is Value<T> {
  return constraint.is(value.type);
}

export function typesOf<T extends Type>(values: readonly Value<T>[]): T[] {
  return values.map((value) => value.type);
}

/** The identity of a block. */
export class BlockLabel {
  declare private readonly isLabel: true;
}

export interface OperationParts {
  readonly operands?: readonly Value[];
  readonly results?: readonly Value[];
  readonly attributes?: Attributes;
  readonly regions?: readonly Region[];
  readonly successors?: readonly BlockLabel[];
  readonly location?: Location;
}

/** Constructors take over the arrays that they are given, and freeze them. */
export class Operation {
  readonly operands: readonly Value[];
  readonly results: readonly Value[];
  /** Declared attributes (MLIR's properties) and discardable ones together. */
  readonly attributes: Attributes;
  readonly regions: readonly Region[];
  readonly successors: readonly BlockLabel[];

  constructor(
    readonly definition: OpDefinition,
    readonly location: Location,
    operands: readonly Value[],
    results: readonly Value[],
    attributes: Attributes = NO_ATTRIBUTES,
    regions: readonly Region[] = NOTHING,
    successors: readonly BlockLabel[] = NOTHING,
  ) {
    this.operands = operands.length === 0 ? NOTHING : operands;
    this.results = results.length === 0 ? NOTHING : results;
    this.attributes = attributes;
    this.regions = regions.length === 0 ? NOTHING : regions;
    this.successors = successors.length === 0 ? NOTHING : successors;
    if (freezes) freezeOp(this);
  }

  get name(): string {
    return this.definition.name;
  }

  hasTrait(trait: Trait): boolean {
    return this.definition.traits.has(trait);
  }

  /** A copy with some parts replaced. It keeps its result values unless `parts` has new ones. */
  with(parts: OperationParts): Operation {
    return new Operation(
      this.definition,
      parts.location ?? this.location,
      parts.operands ?? this.operands,
      parts.results ?? this.results,
      parts.attributes ?? this.attributes,
      parts.regions ?? this.regions,
      parts.successors ?? this.successors,
    );
  }

  /** Sets one attribute, or removes it. */
  withAttribute(name: string, attribute: Attribute | undefined): Operation {
    if (this.attributes[name] === attribute) return this;
    const { [name]: _replaced, ...others } = this.attributes;
    return this.with({ attributes: attribute ? { ...others, [name]: attribute } : others });
  }
}

export class Block {
  readonly arguments: readonly Value[];
  readonly operations: readonly Operation[];

  constructor(
    args: readonly Value[],
    operations: readonly Operation[],
    readonly label: BlockLabel = new BlockLabel(),
  ) {
    this.arguments = frozen(args);
    this.operations = frozen(operations);
    if (freezes) Object.freeze(this);
  }

  withOperations(operations: readonly Operation[]): Block {
    return new Block(this.arguments, operations, this.label);
  }
}

export class Region {
  readonly blocks: readonly Block[];

  constructor(blocks: readonly Block[]) {
    this.blocks = frozen(blocks);
    if (freezes) Object.freeze(this);
  }
}
