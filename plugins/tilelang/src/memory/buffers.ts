/** Declarations of buffers, and the storage behind each. */
import {
  type Attribute,
  DictionaryAttr,
  DYNAMIC,
  elementCount,
  FloatAttr,
  FloatType,
  f16,
  f64,
  IntegerAttr,
  i8,
  i32,
  i64,
  index,
  MemRefType,
  memrefType,
  StringAttr,
  type Type,
  type Value,
  VectorType,
  type ViewOf,
} from "tile-opt";
import { memref, tile, tmem } from "tile-opt/dialects";
import type { Context, Storage } from "../context.ts";
import { BufferOp } from "../dialect.ts";
import { callOf } from "../tree.ts";
import { Affine, Axis } from "../values/affine.ts";
import { constantOf } from "../values/arithmetic.ts";
import { cast } from "../values/casts.ts";
import type { Datum } from "../values/emitter.ts";
import { floorQuotient } from "../values/integers.ts";
import type { Combiner } from "../values/reductions.ts";
import { bitsInMemory, heldAs, isFp4, isInteger, unsigned } from "../values/types.ts";
import { storedType } from "./addressed.ts";
import { sharedMemory } from "./fragments.ts";

export type Declaration = ViewOf<typeof BufferOp>;

/** A buffer as the program sees it, which may be another shape and type over the same storage. */
export interface Buffer {
  readonly declaration: Value;
  readonly storage: Storage;
  readonly type: Type;
  readonly shape: readonly Affine[];
  readonly strides: readonly Affine[];
  readonly offset: Affine;
  /** Of a global tensor with a layout: the expression that places an element. */
  readonly position?: Value;
}

export const SCALE_BLOCK = { rows: 128, columns: 4 } as const;
const MOST_LOCAL_ELEMENTS = 4096;
const REDUCERS: Readonly<Record<string, Combiner>> = {
  sum: "add",
  max: "max",
  min: "min",
  bitand: "and",
  bitor: "or",
  bitxor: "xor",
};

export const isLocalScope = (scope: string): boolean => scope === "local" || scope === "local.var";
export const isFragmentScope = (scope: string): boolean =>
  scope === "local.fragment" || scope === "local.reducer";
export const isBarrierScope = (scope: string): boolean =>
  scope === "shared.barrier" || scope === "shared.cluster_barrier";

export function literalOf(c: Context, literal: Attribute | undefined, type: Type): Datum | undefined {
  if (!IntegerAttr.is(literal) && !FloatAttr.is(literal)) return undefined;
  if (isFp4(type)) return cast(c, constantOf(literal.value, f64), type);
  if (!isInteger(type)) return constantOf(literal.value, type);
  return cast(
    c,
    constantOf(typeof literal.value === "number" ? Math.trunc(literal.value) : literal.value, i64),
    type,
  );
}

function elementOf(c: Context, { result, name }: Declaration): Type {
  const { element } = result.type;
  if (VectorType.is(element) || !(isInteger(element) || FloatType.is(element) || bitsInMemory(element) === 8))
    c.refuse(`'${name}' holds ${element}, which has no counterpart in tile-opt`);
  return element;
}

/** In memory, elements narrower than a byte are packed along the last axis. */
function packed(c: Context, declaration: Declaration): { type: Type; shape: Affine[] } {
  const type = elementOf(c, declaration);
  const shape =
    declaration.shape.length > 0 ? declaration.shape.map((extent) => c.form(extent)) : [Affine.of(1)];
  const perByte = 8 / bitsInMemory(type);
  if (perByte <= 1) return { type, shape };
  if ((shape[shape.length - 1].number ?? 0) % perByte !== 0)
    c.refuse(`the rows of '${declaration.name}' do not fill whole bytes`);
  return {
    type: unsigned(8),
    shape: shape.with(-1, floorQuotient(c, shape[shape.length - 1], Affine.of(perByte), i32)),
  };
}

function staticShape(c: Context, shape: readonly Affine[], name: string): number[] {
  return shape.map(({ number }) =>
    number !== undefined && number > 0 ? number : c.refuse(`'${name}' needs constant, positive extents`),
  );
}

function reducerOf({ op }: Declaration): Combiner | undefined {
  const kind = DictionaryAttr.is(op.attributes.reducer) ? op.attributes.reducer.entries.op : undefined;
  return StringAttr.is(kind) ? REDUCERS[kind.value] : undefined;
}

function inRegisters(c: Context, declaration: Declaration): Storage {
  const { name, scope, result, op } = declaration;
  const type = elementOf(c, declaration);
  const shape = declaration.shape.map((extent) => c.form(extent));
  const extents = staticShape(c, shape, name);
  const initial = literalOf(c, op.attributes.initial, type) ?? constantOf(0, type);
  if (isFragmentScope(scope) && !c.position.kernel?.decisions.perThread.has(result)) {
    const cell = { name, fragment: result };
    c.assign(cell, initial);
    return {
      space: "fragment",
      name,
      type,
      shape,
      cell,
      axes: extents.map((extent) => new Axis(extent)),
      reducer: reducerOf(declaration),
    };
  }
  if (elementCount(extents) > MOST_LOCAL_ELEMENTS)
    c.refuse(`'${name}' has more than ${MOST_LOCAL_ELEMENTS} elements for each thread`);
  const cells = Array.from({ length: elementCount(extents) }, () => ({ name }));
  for (const cell of cells) c.assign(cell, initial);
  return { space: "local", name, type, shape, cells };
}

function newStorage(c: Context, declaration: Declaration): Storage {
  const { name, scope, result } = declaration;
  const decisions = c.position.kernel?.decisions;
  const isSpilled = decisions?.spilled.has(result) && !decisions.perThread.has(result);
  if (isLocalScope(scope) || (isFragmentScope(scope) && !isSpilled)) return inRegisters(c, declaration);
  const { type, shape } = packed(c, declaration);
  const element = heldAs(storedType(type));
  if (scope === "global") {
    const dynamicSizes = shape
      .filter(({ number }) => number === undefined)
      .map((extent) => c.integer(extent, index));
    const workspace = memrefType(
      shape.map(({ number }) => number ?? DYNAMIC),
      element,
    );
    return {
      space: "global",
      name,
      type,
      shape,
      value: c.create(memref.AllocOp, { dynamicSizes, symbolOperands: [], result: workspace }, { name })
        .result,
    };
  }
  if (!c.position.kernel) c.refuse(`'${name}' must be allocated inside a T.Kernel`);
  const extents = staticShape(c, shape, name);
  if (scope === "shared.tmem") {
    const scales = c.tree.uses.users(result).some((user) => callOf(user)?.name === "ptx_tcgen05_cp_warpx4");
    const rows = (extents[extents.length - 1] / SCALE_BLOCK.columns) * SCALE_BLOCK.rows;
    const buffer = tmem.TmemBufferType.get(
      scales
        ? { shape: [rows, SCALE_BLOCK.columns], element: i8, scales }
        : { shape: extents, element, scales, unpacked: element === f16 && c.tree.isAccumulator(result) },
    );
    return {
      space: "tmem",
      name,
      type,
      shape,
      value: c.create(tmem.TmemAllocOp, { result: buffer }, { name }).result,
    };
  }
  if (!isSpilled && scope !== "shared" && scope !== "shared.dyn")
    c.refuse(`the scope '${scope}' of '${name}' has no counterpart in tile-opt`);
  const storage = sharedMemory(c, name, extents, type);
  // Registers may be read before they are written, as by an MMA that then discards what it read.
  if (isSpilled)
    c.emit(tile.FillOp, {
      destination: { buffer: storage.value, offsets: [] },
      value: c.literal(0, element),
    });
  return { ...storage, reducer: reducerOf(declaration), spilled: isSpilled ? result : undefined };
}

export function allocate(c: Context, declaration: Declaration): void {
  c.storages.set(
    declaration.result,
    c.at(declaration.op.location, () => newStorage(c, declaration)),
  );
}

function storageOf(c: Context, owner: Declaration): Storage {
  const { data, name, op } = owner;
  if (!data || !MemRefType.is(data.type))
    return c.storages.get(owner.result) ?? c.refuse(`'${name}' cannot be accessed like a buffer`);
  const { type, shape } = packed(c, owner);
  // The argument may leave out axes of one element before the last, so that its rows can be gathered.
  while (shape.length > data.type.shape.length) shape.splice(-2, 1);
  return {
    space: "global",
    name,
    type,
    shape,
    value: data,
    outside: literalOf(c, op.attributes.safe_value, type),
  };
}

export function bufferOf(c: Context, value: Value): Buffer {
  const [declaration, owner] = [c.tree.uses.producer(value, BufferOp), c.tree.owner(value)];
  if (!declaration || !owner) return c.refuse("a buffer is needed here");
  const [shape, strides] = [declaration.shape, declaration.strides].map((sizes) =>
    sizes.map((size) => c.form(size)),
  );
  const offset = declaration.offset ? c.form(declaration.offset) : Affine.of(0);
  return {
    declaration: value,
    storage: storageOf(c, owner),
    type: elementOf(c, declaration),
    shape,
    strides,
    offset,
    position: declaration.position,
  };
}
