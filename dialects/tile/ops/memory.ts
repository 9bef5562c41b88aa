/** The ops that allocate, read and write buffers. */

import { bufferInfo } from "../../../interfaces/buffers.ts";
import { type Access, MemoryAccesses } from "../../../interfaces/memory-accesses.ts";
import {
  isCorner,
  type RegionOperand,
  type ResolvedRegion,
  resolveCopy,
  resolved,
  resolveFrom,
  resolveRegion,
  resolveTensorAccess,
  resolveTranspose,
  resolveWith,
  sizesText,
} from "../../../interfaces/regions.ts";
import {
  anyOf,
  attr,
  defineOp,
  type Effect,
  elementTypeOf,
  FloatType,
  IntegerOrIndexType,
  ScalarType,
  type TensorType,
  type Type,
  typeConstraint,
  type Value,
  type VerifyContext,
} from "../../../ir/index.ts";
import { keptSizes } from "../index.ts";
import { isValueOperand, MemoryRegion } from "../operands.ts";
import { isStorable, SharedType, TileType } from "../types.ts";
import { Collective } from "./structure.ts";

const AnyRegion = MemoryRegion();
const AddressableRegion = MemoryRegion(["global", "shared"]);

/** Points whoever wrote a scalar to the op that takes one. */
function tileRatherThan(scalarOp: string): typeof TileType {
  return typeConstraint(
    `a tensor with static, positive extents ('${scalarOp}' moves one scalar)`,
    TileType.is,
  );
}

/** The answer of a `resolve` function, or else its complaint as the op's error. */
export function checked<T extends object>(answer: T | string, context: VerifyContext): T {
  return typeof answer === "string" ? context.error(answer) : answer;
}

/** Of a region, or of the tensor or scalar in its place. */
export function elementOf({ buffer }: RegionOperand): Type {
  return bufferInfo(buffer.type)?.element ?? elementTypeOf(buffer.type);
}

/** The effect of reading or writing the named operand, unless it is a value. */
export function effectOn(kind: "read" | "write", operand: string, region: RegionOperand): Effect[] {
  return isValueOperand(region) ? [] : [{ kind, operand, value: region.buffer }];
}

const readsSource = ({ source }: { source: RegionOperand }): Effect[] => effectOn("read", "source", source);
const writesDestination = ({ destination }: { destination: RegionOperand }): Effect[] =>
  effectOn("write", "destination", destination);

export function requireElement(region: ResolvedRegion, element: Type, context: VerifyContext): void {
  if (region.element !== element) {
    context.error(`has ${element} elements, but ${region.buffer.type} holds ${region.element}`);
  }
  if (!isStorable(element)) context.error(`moves integers or floats of 8 to 64 bits, but got ${element}`);
}

function resolveElement(operand: RegionOperand): ResolvedRegion | string {
  const rank = bufferInfo(operand.buffer.type)?.shape.length;
  if (operand.sizes || operand.offsets.length !== rank) {
    return `needs one index for each axis of ${operand.buffer.type}, and no sizes`;
  }
  return resolveRegion(operand);
}

function access(kind: Access["kind"], region: ResolvedRegion | undefined): Access[] {
  return region ? [{ kind, region }] : [];
}

/** The access of an op that loads or stores a tensor. */
export function tensorAccess(kind: "read" | "write", operand: RegionOperand, tensor: TensorType): Access[] {
  return [{ kind, region: resolved(resolveTensorAccess(operand, tensor.shape)).region, tensor }];
}

export const AllocOp = defineOp({
  name: "tile.alloc",
  summary: "A shared buffer, fresh each time the op runs. Placement gives it its `offset` in bytes.",
  attributes: { offset: attr.int.optional() },
  results: { result: SharedType },
  traits: [Collective],
  effects: ({ result }) => [{ kind: "allocate", value: result }],
  format: "(`offset` `(` $offset^ `)`)? attr-dict `:` type($result)",
  verify({ offset }, context) {
    if (offset !== undefined && offset < 0) context.error(`offset must not be negative, but got ${offset}`);
  },
});

export const FillOp = defineOp({
  name: "tile.fill",
  summary: "Sets every element of a region to a scalar.",
  operands: { destination: AnyRegion, value: ScalarType },
  traits: [Collective],
  effects: writesDestination,
  format: "$destination `with` $value attr-dict",
  verify({ destination, value }, context) {
    requireElement(checked(resolveRegion(destination), context), value.type, context);
  },
});
MemoryAccesses.attach(FillOp, ({ destination }) => access("write", resolved(resolveRegion(destination))));

function defineTransfer(name: string, summary: string, resolve: typeof resolveCopy) {
  const definition = defineOp({
    name,
    summary,
    operands: { source: AnyRegion, destination: AnyRegion },
    traits: [Collective],
    effects: (view) => [...readsSource(view), ...writesDestination(view)],
    format: "$source `to` $destination attr-dict",
    verify(view, context) {
      const { source, destination } = checked(resolve(view.source, view.destination), context);
      if (FloatType.is(source.element) && FloatType.is(destination.element)) return;
      if (source.element !== destination.element) {
        context.error(
          `converts only between float types, but got ${source.element} and ${destination.element}`,
        );
      }
      requireElement(destination, source.element, context);
    },
  });
  MemoryAccesses.attach(definition, (view) => {
    const { source, destination } = resolved(resolve(view.source, view.destination));
    return [...access("read", source), ...access("write", destination)];
  });
  return definition;
}

export const CopyOp = defineTransfer(
  "tile.copy",
  "Copies the overlap of two regions in any memories, converting between float types.",
  resolveCopy,
);

export const TransposeOp = defineTransfer(
  "tile.transpose",
  "Copies a region with its last two axes swapped.",
  resolveTranspose,
);

export const LoadOp = defineOp({
  name: "tile.load",
  summary: "Reads a region into registers. Elements outside the overlap are zero.",
  operands: { source: AnyRegion },
  results: { result: tileRatherThan("tile.get") },
  traits: [Collective],
  effects: readsSource,
  format: "$source attr-dict `:` type($result)",
  verify({ source, result: { type } }, context) {
    requireElement(checked(resolveTensorAccess(source, type.shape), context).region, type.element, context);
  },
});
MemoryAccesses.attach(LoadOp, ({ source, result }) => tensorAccess("read", source, result.type));

export const StoreOp = defineOp({
  name: "tile.store",
  summary: "Writes a tensor to a region.",
  operands: { value: tileRatherThan("tile.set"), destination: AnyRegion },
  traits: [Collective],
  effects: writesDestination,
  format: "$value `to` $destination attr-dict",
  verify({ value: { type }, destination }, context) {
    requireElement(
      checked(resolveTensorAccess(destination, type.shape), context).region,
      type.element,
      context,
    );
  },
});
MemoryAccesses.attach(StoreOp, ({ value, destination }) => tensorAccess("write", destination, value.type));

export const AtomicAddOp = defineOp({
  name: "tile.atomic_add",
  summary: "Atomically adds a region, a tensor or a scalar to each element of a region.",
  description: "Inside `tile.per_thread`, each thread adds its own scalar to one element.",
  operands: { source: MemoryRegion(undefined, anyOf(TileType, ScalarType)), destination: AddressableRegion },
  effects: (view) => [
    ...readsSource(view),
    ...effectOn("read", "destination", view.destination),
    ...writesDestination(view),
  ],
  format: "$source `to` $destination attr-dict",
  verify({ op, source, destination }, context) {
    const region = checked(resolveFrom(source, destination), context).destination;
    requireElement(region, elementOf(source), context);
    if (!ScalarType.is(source.buffer.type) || region.kept.length > 0) Collective.verify?.(op, context);
  },
});
MemoryAccesses.attach(AtomicAddOp, (view) => {
  const { source, destination } = resolved(resolveFrom(view.source, view.destination));
  return [...access("read", source), ...access("atomic", destination)];
});

export const GetOp = defineOp({
  name: "tile.get",
  summary: "Reads one element. Outside a global tensor it is zero.",
  operands: { source: AddressableRegion },
  results: { result: ScalarType },
  inferResults: ({ source }) => ({ result: elementOf(source) }),
  effects: readsSource,
  format: "$source attr-dict `:` type($result)",
  verify({ source }, context) {
    requireElement(checked(resolveElement(source), context), elementOf(source), context);
  },
});
MemoryAccesses.attach(GetOp, ({ source }) => access("read", resolved(resolveElement(source))));

export const SetOp = defineOp({
  name: "tile.set",
  summary: "Writes one element. Outside a global tensor the write is dropped.",
  operands: { value: ScalarType, destination: AddressableRegion },
  effects: writesDestination,
  format: "$value `to` $destination attr-dict",
  verify({ value, destination }, context) {
    requireElement(checked(resolveElement(destination), context), value.type, context);
  },
});
MemoryAccesses.attach(SetOp, ({ destination }) => access("write", resolved(resolveElement(destination))));

/** The first row that a gather could read: `kept` is the axis that its indices move along, then the column axis. */
export function resolveGather(source: RegionOperand, columns: number): ResolvedRegion | string {
  if (!isCorner(source)) return `needs one offset for each axis of ${source.buffer.type}, and no sizes`;
  return resolveWith(source, [1, columns], 2);
}

export const GatherOp = defineOp({
  name: "tile.gather",
  summary: "Loads rows chosen by a tensor of indices.",
  description:
    "Row r of the result starts at the given corner, moved by `rows[r]` along the last axis but one. " +
    "Elements outside the buffer are zero.",
  operands: { source: AddressableRegion, rows: TileType },
  results: { result: TileType },
  traits: [Collective],
  effects: readsSource,
  format: "$source `rows` `(` $rows `)` attr-dict `:` type($result)",
  verify({ source, rows, result }, context) {
    const { shape, element } = result.type;
    if (shape.length !== 2) context.error(`gives a tensor of rank 2, but got ${result.type}`);
    if (!IntegerOrIndexType.is(rows.type.element) || sizesText(rows.type.shape) !== sizesText([shape[0]])) {
      context.error(`needs one integer for each of ${shape[0]} rows, but got ${rows.type}`);
    }
    requireElement(checked(resolveGather(source, shape[1]), context), element, context);
  },
});
MemoryAccesses.attach(GatherOp, ({ source, rows, result }) =>
  access("read", anyRowOf(resolved(resolveGather(source, result.type.shape[1])), rows)),
);

/** The axes of a buffer of this rank along which `rows` moves a corner. A matrix has a column for each of them. */
export function indexedAxes(rows: Value<TensorType>, rank: number): number[] {
  return rows.type.shape.length === 1 ? [rank - 2] : [...Array(rank - 1).keys()];
}

/** All that a gather from this corner may read. */
export function anyRowOf(first: ResolvedRegion, rows: Value<TensorType>): ResolvedRegion {
  const axes = indexedAxes(rows, first.shape.length);
  const all = resolved(resolveRegion({ buffer: first.buffer, offsets: [] })).sizes;
  return {
    ...first,
    offsets: first.offsets.map((offset, axis) => (axes.includes(axis) ? 0 : offset)),
    sizes: first.sizes.map((size, axis) => (axes.includes(axis) ? all[axis] : size)),
  };
}

export interface RowCopy {
  readonly source: RegionOperand;
  readonly destination: RegionOperand;
  readonly rows: Value<TensorType>;
}

export function verifyRowCopy({ source, destination, rows }: RowCopy, context: VerifyContext): void {
  checked(resolveGather(source, 1), context);
  const pair = checked(resolveCopy(source, destination), context);
  const sizes = keptSizes(pair.destination);
  if (sizes.length !== 2 || sizes.some((size) => typeof size !== "number"))
    context.error(`fills a region of rank 2 and static sizes, but got ${sizesText(sizes)}`);
  const leading = pair.source.shape.length - 1;
  const shapes = [[sizes[0]], [sizes[0], leading]].map(sizesText);
  if (!IntegerOrIndexType.is(rows.type.element) || !shapes.includes(sizesText(rows.type.shape)))
    context.error(
      `needs one integer for each of ${sizes[0]} rows, or ${shapes[1]} of them, but got ${rows.type}`,
    );
  requireElement(pair.source, pair.destination.element, context);
}

export const CopyRowsOp = defineOp({
  name: "tile.copy_rows",
  summary: "Gathers rows of global memory into shared memory.",
  description:
    "The rows are those that `tile.gather` would load. `rows` may also be a matrix, whose columns move the corner along " +
    "every axis but the last. Elements outside the source are zero.",
  operands: { source: MemoryRegion(["global"]), destination: MemoryRegion(["shared"]), rows: TileType },
  traits: [Collective],
  effects: ({ source, destination }) => [
    { kind: "read", operand: "source", value: source.buffer },
    { kind: "write", operand: "destination", value: destination.buffer },
  ],
  format: "$source `rows` `(` $rows `)` `to` $destination attr-dict",
  verify: verifyRowCopy,
});
MemoryAccesses.attach(CopyRowsOp, (view) => {
  const { source, destination } = resolved(resolveCopy(view.source, view.destination));
  return [...access("read", anyRowOf(source, view.rows)), ...access("write", destination)];
});
