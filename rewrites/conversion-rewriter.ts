import {
  type Attribute,
  Block,
  Builder,
  constantOf,
  mapOperands,
  NOTHING,
  type OpDefinition,
  Operation,
  type OpView,
  Type,
  UnrealizedConversionCastOp,
  UseIndex,
  Value,
  ValueTable,
} from "../ir/index.ts";
import type { ConversionRewriter, TypeConversion } from "./conversion-types.ts";
import { moveBlockInto } from "./pattern-set.ts";

/** Caches a type conversion, and gives undefined for a type that stays. */
export function memoizeConversion(
  convert: TypeConversion | undefined,
): (type: Type) => readonly Type[] | undefined {
  const known = new Map<Type, readonly Type[] | undefined>();
  return (type) => {
    if (!known.has(type)) {
      const converted = convert?.(type);
      const types = converted instanceof Type ? [converted] : converted;
      known.set(type, types?.length === 1 && types[0] === type ? undefined : types);
    }
    return known.get(type);
  };
}

function haveTypes(values: readonly Value[], types: readonly Type[]): boolean {
  return values.length === types.length && values.every((value, position) => value.type === types[position]);
}

/** What a conversion knows about the values that its walk has passed. */
export class WalkRewriter extends Builder implements ConversionRewriter {
  /** Outermost first. */
  readonly path: Operation[] = [];
  readonly #producers = new ValueTable<Operation>();
  /** Producers wait to be indexed until a pattern asks for one; most ask only for constants. */
  readonly #seen: Operation[] = [];
  #indexed = 0;
  readonly #constants = new Map<Value, Attribute | undefined>();
  /** The casts among the producers. A replaced op's value keeps its original producer and gains a cast. */
  readonly casts = new Map<Value, Operation>();
  readonly replacements = new Map<Value, Value>();
  /** Replacements that wait for the pattern to match. */
  readonly pending: [Value, Value][] = [];
  readonly #convert: (type: Type) => readonly Type[] | undefined;

  constructor(
    private readonly root: Operation,
    convertType: TypeConversion | undefined,
  ) {
    super();
    this.#convert = memoizeConversion(convertType);
  }

  /** Bound, for the reason that `WorkingCopy` gives. */
  readonly resolve = this.#resolve.bind(this);

  #resolve(value: Value): Value {
    const next = this.replacements.get(value);
    return next ? this.#resolve(next) : value;
  }

  withCurrentOperands(op: Operation): Operation {
    const { replacements } = this;
    const { operands } = op;
    if (replacements.size === 0) return op;
    for (let i = 0; i < operands.length; i++)
      if (replacements.has(operands[i])) return mapOperands(op, this.resolve);
    return op;
  }

  noteProducer(op: Operation): void {
    const { results } = op;
    if (op.definition === UnrealizedConversionCastOp) {
      for (let i = 0; i < results.length; i++) this.casts.set(results[i], op);
    } else if (results.length > 0) {
      this.#seen.push(op);
      if (op.operands.length === 0) this.#constants.set(results[0], constantOf(op));
    }
  }

  override insert(op: Operation): Operation {
    this.noteProducer(op);
    return super.insert(op);
  }

  definingOp(value: Value): Operation | undefined {
    const seen = this.#seen;
    const producers = this.#producers;
    for (let at = this.#indexed; at < seen.length; at++) {
      const { results } = seen[at];
      for (let i = 0; i < results.length; i++) producers.set(results[i], seen[at]);
    }
    this.#indexed = seen.length;
    const current = this.resolve(value);
    return producers.get(current) ?? this.casts.get(current);
  }

  producer<V extends OpView, F extends object>(value: Value, definition: OpDefinition<V, F>): V | undefined {
    return definition.match(this.definingOp(value)) ?? definition.match(this.casts.get(this.resolve(value)));
  }

  constant(value: Value): Attribute | undefined {
    return this.#constants.get(this.resolve(value));
  }

  users(value: Value): readonly Operation[] {
    return UseIndex.of(this.root).users(value);
  }

  get ancestors(): readonly Operation[] {
    return this.path.toReversed();
  }

  enclosing<V extends OpView, F extends object>(definition: OpDefinition<V, F>): V | undefined {
    return definition.match(this.path.findLast((op) => definition.is(op)));
  }

  moveBlock(block: Block, args: readonly Value[]): Value[] {
    return moveBlockInto(this, block, args);
  }

  replaceUses(from: Value, to: Value): void {
    this.pending.push([from, to]);
  }

  convertType(type: Type): readonly Type[] {
    return this.#convert(type) ?? [type];
  }

  /** Values of `types` that `values` are, or were cast from. */
  lookThroughCasts(start: readonly Value[], types: readonly Type[]): readonly Value[] | undefined {
    let values = start;
    // The bound is for graph regions, where casts can form a cycle.
    for (let hops = this.casts.size; !haveTypes(values, types); hops--) {
      const cast = this.casts.get(values[0]);
      const isWholeCast =
        cast?.results.length === values.length && cast.results.every((result, i) => result === values[i]);
      if (!isWholeCast || hops === 0) return undefined;
      values = cast.operands.map(this.resolve);
    }
    return values;
  }

  castOp(inputs: readonly Value[], outputs: readonly Value[]): Operation {
    return new Operation(UnrealizedConversionCastOp, this.location, [...inputs], [...outputs]);
  }

  #castTo(values: readonly Value[], types: readonly Type[]): readonly Value[] {
    if (types.length === 0) return NOTHING;
    const known = this.lookThroughCasts(values.map(this.resolve), types);
    if (known) return known;
    const outputs = types.map((type) => new Value(type));
    return this.insert(this.castOp(values, outputs)).results;
  }

  converted(value: Value, types: readonly Type[] = this.convertType(value.type)): readonly Value[] {
    return this.#castTo([value], types);
  }

  convertedOne(value: Value, type?: Type): Value {
    const parts = this.converted(value, type && [type]);
    if (parts.length !== 1) throw new TypeError(`${value.type} converts to ${parts.length} values, not one`);
    return parts[0];
  }

  cast(parts: readonly Value[], type: Type): Value {
    return this.#castTo(parts, [type])[0];
  }

  convertSignature(block: Block): Block {
    const casts: Operation[] = [];
    const args = block.arguments.flatMap((argument) => {
      const parts = this.#convert(argument.type)?.map(
        (type) => new Value(type, argument.name, argument.location),
      );
      if (parts) casts.push(this.castOp(parts, [argument]));
      return parts ?? [argument];
    });
    return casts.length === 0 ? block : new Block(args, [...casts, ...block.operations], block.label);
  }
}
