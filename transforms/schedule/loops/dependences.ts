/** What each op of a grid needs before it can run: operands, the control flow around it, and earlier writes. */
import { accessesOf, bufferInfo } from "../../../dialects/tile/index.ts";
import {
  type Block,
  type Builder,
  blocksOf,
  CarriesValues,
  isEffectFree,
  type Operation,
  Region,
  ScalarType,
  terminatorOf,
  Value,
  walk,
} from "../../../ir/index.ts";

export type Item = Operation | Value;

/** One value that an op passes along, and everywhere that it appears. */
interface Lane {
  readonly defined: readonly Value[];
  readonly uses: readonly { readonly op: Operation; readonly position: number }[];
}

export function lanesOf(op: Operation): Lane[] {
  const flows = CarriesValues.of(op);
  if (!flows) return [];
  const blocks = op.regions.map((region) => region.blocks.at(0));
  const terminators = blocks.map((block) => block && terminatorOf(block));
  return flows.flatMap((flow) => {
    const tail = (values: readonly Value[] | undefined, start: number | undefined): (readonly Value[])[] =>
      values && start !== undefined ? [values.slice(start)] : [];
    const definitions = [
      ...tail(op.results, flow.results),
      ...blocks.flatMap((block, i) => tail(block?.arguments, flow.arguments?.[i])),
    ];
    const starts = [flow.operands, ...blocks.map((_, i) => flow.yields?.[i])];
    return definitions[0].map((_, lane) => ({
      defined: definitions.map((values) => values[lane]),
      uses: [op, ...terminators].flatMap((user, i) => {
        const start = starts[i];
        return user && start !== undefined ? [{ op: user, position: start + lane }] : [];
      }),
    }));
  });
}

function operandsOutside(op: Operation, lanes: readonly Lane[]): readonly Value[] {
  if (lanes.length === 0) return op.operands;
  const uses = lanes.flatMap((lane) => lane.uses.filter((use) => use.op === op));
  return op.operands.filter((_, position) => !uses.some((use) => use.position === position));
}

/** The buffers that an op itself may change. One whose effects are unknown may change any that it is given. */
export function buffersWrittenBy(op: Operation): Value[] {
  const accesses = accessesOf(op);
  if (accesses.length > 0)
    return accesses.flatMap(({ kind, region }) => (kind === "read" ? [] : [region.buffer]));
  if (op.regions.length > 0 || isEffectFree(op)) return [];
  return op.operands.filter(({ type }) => bufferInfo(type));
}

export function buffersReadBy(op: Operation): Value[] {
  return accessesOf(op).flatMap(({ kind, region }) => (kind === "read" ? [region.buffer] : []));
}

const known = new WeakMap<Operation, Dependences>();

export class Dependences {
  readonly #needs = new Map<Item, readonly Item[]>();
  readonly #writers = new Map<Value, Operation[]>();

  static of(grid: Operation): Dependences {
    const dependences = known.get(grid) ?? new Dependences(grid);
    known.set(grid, dependences);
    return dependences;
  }

  private constructor(private readonly grid: Operation) {
    walk(grid, (op) => {
      for (const buffer of buffersWrittenBy(op)) this.#writers.set(buffer, [...this.writersOf(buffer), op]);
    });
  }

  writersOf(buffer: Value): readonly Operation[] {
    return this.#writers.get(buffer) ?? [];
  }

  /** The items, and all that they need in turn. The search does not go on from an item that `isGiven`. */
  sliceOf(items: readonly Item[], isGiven?: (item: Item) => boolean): Set<Item> {
    // Most passes only ask for writers, so the graph waits until it is needed.
    if (this.#needs.size === 0) for (const op of blocksOf(this.grid)[0].operations) this.#add(op);
    const slice = new Set(items);
    for (const item of slice) {
      if (isGiven?.(item)) continue;
      for (const needed of this.#needs.get(item) ?? []) slice.add(needed);
    }
    return slice;
  }

  /** Whether another warp, or the same one ahead of time, can compute the item and get the same. */
  isRepeatable(item: Item): boolean {
    if (item instanceof Value) return ScalarType.is(item.type) || bufferInfo(item.type) !== undefined;
    if (CarriesValues.has(item.definition) || isEffectFree(item)) return true;
    const accesses = accessesOf(item);
    return (
      accesses.length > 0 &&
      accesses.every(({ region }) => region.space === "global" && this.writersOf(region.buffer).length === 0)
    );
  }

  #need(item: Item, needed: readonly Item[]): void {
    this.#needs.set(item, this.#needs.get(item)?.concat(needed) ?? needed);
  }

  #add(op: Operation, parent?: Operation): void {
    const lanes = lanesOf(op);
    const blocks = blocksOf(op);
    // A shared buffer's allocation is no input: what matters is who writes it.
    const inputs = operandsOutside(op, lanes).filter(({ type }) => bufferInfo(type)?.space !== "shared");
    const conditions = blocks.flatMap((block) => operandsOutside(terminatorOf(block) ?? op, lanes));
    const writers = buffersReadBy(op).flatMap((buffer) => this.writersOf(buffer));
    this.#need(op, [...inputs, ...conditions, ...writers, ...(parent ? [parent] : [])]);
    for (const value of [...op.results, ...blocks.flatMap((block) => block.arguments)])
      this.#need(value, [op]);
    for (const { defined, uses } of lanes) {
      const sources = uses.map((use) => use.op.operands[use.position]);
      for (const value of defined) this.#need(value, [...defined, ...sources]);
    }
    for (const block of blocks) for (const nested of block.operations) this.#add(nested, op);
  }
}

/**
 * Copies those of `operations` that are in the slice, at any depth. Loops and branches keep only the values
 * that the slice needs. Where `replace` returns true, it has created what stands for the op.
 */
export function cloneSlice(
  builder: Builder,
  operations: readonly Operation[],
  slice: ReadonlySet<Item>,
  mapping: Map<Value, Value>,
  replace: (op: Operation) => boolean,
): void {
  for (const op of operations) {
    if (!slice.has(op) || builder.at(op.location, () => replace(op))) continue;
    const dropped = lanesOf(op).filter(({ defined }) => !slice.has(defined[0]));
    const operands = (user: Operation): Value[] =>
      operandsOutside(user, dropped).map((value) => mapping.get(value) ?? value);
    const define = (values: readonly Value[]): Value[] =>
      values
        .filter((value) => !dropped.some(({ defined }) => defined.includes(value)))
        .map((value) => {
          const fresh = new Value(value.type, value.name);
          mapping.set(value, fresh);
          return fresh;
        });
    const cloneBlock = (block: Block): Block =>
      builder.block(define(block.arguments), () => {
        cloneSlice(builder, block.operations, slice, mapping, replace);
        const last = terminatorOf(block);
        if (last) builder.insert(last.with({ operands: operands(last) }));
      });
    const regions = op.regions.map((region) => new Region(region.blocks.map(cloneBlock)));
    builder.insert(op.with({ operands: operands(op), regions, results: define(op.results) }));
  }
}
