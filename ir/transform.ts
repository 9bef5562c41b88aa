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
  const operations: Operation[] = [];
  for (let i = 0; i < block.operations.length; i++) {
    const op = block.operations[i];
    const changed = change(op) ?? op;
    if (changed instanceof Operation) operations.push(changed);
    else for (const replacement of changed) operations.push(replacement);
  }
  const same =
    operations.length === block.operations.length && operations.every((op, i) => op === block.operations[i]);
  return same ? block : block.withOperations(operations);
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
  return operands === op.operands ? op : op.with({ operands });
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
