/** Ways to get a changed copy of a tree. All but `cloneOp` return the same object where nothing changed. */
import { Block, BlockLabel, Operation, Region, sliceOf, Value } from "./operation.ts";

export type ValueMapping = Map<Value, Value>;

/** `items.map(change)`, but the same array if every item is the same. */
export function mapShared<T>(items: readonly T[], change: (item: T) => T): readonly T[] {
  let copy: T[] | undefined;
  for (let i = 0; i < items.length; i++) {
    const item = change(items[i]);
    if (item === items[i]) continue;
    copy ??= sliceOf(items, 0);
    copy[i] = item;
  }
  return copy ?? items;
}

export function sameItems<T>(a: readonly T[], b: readonly T[]): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}

/** Changes the blocks directly inside `op`. */
export function mapBlocks(op: Operation, change: (block: Block) => Block): Operation {
  if (op.regions.length === 0) return op;
  const regions = mapShared(op.regions, (region) => {
    const blocks = mapShared(region.blocks, change);
    return blocks === region.blocks ? region : new Region(blocks);
  });
  return regions === op.regions ? op : op.with({ regions });
}

/** Replaces each op directly in `block` by any number of ops. Undefined keeps it. */
export function flatMapBlock(
  block: Block,
  change: (op: Operation) => Operation | readonly Operation[] | undefined,
): Block {
  const originals = block.operations;
  // Most sweeps change nothing in most blocks, so the copy begins at the first change.
  let operations: Operation[] | undefined;
  for (let i = 0; i < originals.length; i++) {
    const op = originals[i];
    const changed = change(op) ?? op;
    if (changed === op) operations?.push(op);
    else {
      operations ??= sliceOf(originals, 0, i);
      if (changed instanceof Operation) operations.push(changed);
      else for (let j = 0; j < changed.length; j++) operations.push(changed[j]);
    }
  }
  return operations ? withOperationsShared(block, operations) : block;
}

/** `block.withOperations(operations)`, but the same block if every op is the same. */
export function withOperationsShared(block: Block, operations: readonly Operation[]): Block {
  return sameItems(operations, block.operations) ? block : block.withOperations(operations);
}

/** `flatMapBlock` at every depth below `root`, children first. */
export function mapOps(
  root: Operation,
  change: (op: Operation) => Operation | readonly Operation[] | undefined,
): Operation {
  return mapBlocks(root, (block) =>
    flatMapBlock(block, (op) => {
      const updated = op.regions.length > 0 ? mapOps(op, change) : op;
      return change(updated) ?? updated;
    }),
  );
}

export function mapOperands(op: Operation, change: (value: Value) => Value): Operation {
  const operands = mapShared(op.operands, change);
  if (operands === op.operands) return op;
  return new Operation(
    op.definition,
    op.location,
    operands,
    op.results,
    op.attributes,
    op.regions,
    op.successors,
  );
}

/** Replaces uses in `op` and below it. Definitions stay. */
export function substitute(op: Operation, mapping: ReadonlyMap<Value, Value>): Operation {
  if (mapping.size === 0) return op;
  const replace = (value: Value): Value => mapping.get(value) ?? value;
  return mapOps(mapOperands(op, replace), (nested) => mapOperands(nested, replace));
}

function freshen(values: readonly Value[], mapping: ValueMapping): Value[] {
  return values.map((value) => {
    const fresh = new Value(value.type, value.name, value.location);
    mapping.set(value, fresh);
    return fresh;
  });
}

function copyOp(
  op: Operation,
  results: Value[],
  mapping: ValueMapping,
  labels?: Map<BlockLabel, BlockLabel>,
): Operation {
  return op.with({
    operands: mapShared(op.operands, (value) => mapping.get(value) ?? value),
    results,
    regions: mapShared(op.regions, (region) => cloneRegion(region, mapping)),
    successors: mapShared(op.successors, (label) => labels?.get(label) ?? label),
  });
}

/** A deep copy with fresh values and labels. */
export function cloneRegion(region: Region, mapping: ValueMapping = new Map()): Region {
  const labels = new Map(region.blocks.map(({ label }) => [label, new BlockLabel()]));
  // All definitions come first, since a block may use the values of a later one.
  const args = region.blocks.map((block) => freshen(block.arguments, mapping));
  const results = region.blocks.map((block) => block.operations.map((op) => freshen(op.results, mapping)));
  return new Region(
    region.blocks.map((block, b) => {
      const operations = block.operations.map((op, i) => copyOp(op, results[b][i], mapping, labels));
      return new Block(args[b], operations, labels.get(block.label));
    }),
  );
}

/** A deep copy with fresh values. Operands go through `mapping`, which gains every value defined. */
export function cloneOp(op: Operation, mapping: ValueMapping = new Map()): Operation {
  return copyOp(op, freshen(op.results, mapping), mapping);
}
