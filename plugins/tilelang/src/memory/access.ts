/** Reads and writes of any buffer. A view's indices and elements are turned into those of its storage here. */
import { i32, i64 } from "tile-opt";
import type { Context, Memory, Storage } from "../context.ts";
import { when } from "../control/branches.ts";
import { Affine, Axis } from "../values/affine.ts";
import { all, bits, compareIndices, constantOf, indexDatum, partsOf, select } from "../values/arithmetic.ts";
import { cast, reinterpret } from "../values/casts.ts";
import type { Datum } from "../values/emitter.ts";
import { floorMod, floorQuotient, product, refine } from "../values/integers.ts";
import { reduce } from "../values/reductions.ts";
import { bitsInMemory, rangeOfType, unsigned } from "../values/types.ts";
import { type Access, copyDirectly, insideOf, load, store } from "./addressed.ts";
import type { Buffer } from "./buffers.ts";
import { keepCopiesApart, readFragment, writeFragment } from "./fragments.ts";
import { readLocal, writeLocal } from "./locals.ts";

export interface Element {
  readonly buffer: Buffer;
  readonly indices: readonly Affine[];
}

const widthFor = (shape: readonly Affine[]): typeof i32 =>
  shape.reduce((count, extent) => count * (extent.constant ?? 1n << 31n), 1n) < 1n << 31n ? i32 : i64;

export function flatten(c: Context, indices: readonly Affine[], shape: readonly Affine[]): Affine {
  return indices.reduce(
    (sum, form, dim) => product(c, sum, shape[dim], widthFor(shape)).plus(form),
    Affine.of(0),
  );
}

/** The first index takes whatever overflows. */
export function unflatten(c: Context, flat: Affine, shape: readonly Affine[]): Affine[] {
  if (shape.length <= 1) return [flat];
  const [last, type] = [shape[shape.length - 1], widthFor(shape)];
  return [
    ...unflatten(c, floorQuotient(c, flat, last, type), shape.slice(0, -1)),
    floorMod(c, flat, last, type),
  ];
}

/** The same element under another shape. Dimensions that both have at either end are left alone. */
function reshaped(
  c: Context,
  indices: readonly Affine[],
  from: readonly Affine[],
  to: readonly Affine[],
  guards: Datum[],
): Affine[] {
  const isSame = (at: number): boolean =>
    from.length > 1 && to.length > 1 && from.at(at)?.equals(to.at(at) ?? -1) === true;
  if (isSame(-1))
    return [
      ...reshaped(c, indices.slice(0, -1), from.slice(0, -1), to.slice(0, -1), guards),
      ...indices.slice(-1),
    ];
  if (isSame(0)) return [indices[0], ...reshaped(c, indices.slice(1), from.slice(1), to.slice(1), guards)];
  guards.push(...insideOf(c, indices.slice(1), from.slice(1)));
  return unflatten(c, flatten(c, indices, from), to);
}

interface Located extends Access<Storage> {
  /** Of a wider element: the axis of its pieces. */
  readonly pieces?: Axis;
  /** Of a narrower one: its place within the storage's element. */
  readonly part?: Affine;
  /** The parts of the mask that keep a view's indices inside it. */
  readonly guards: readonly Datum[];
}

/** An index that is sure to be negative counts from the end, as in Python. */
export const fromEitherEnd = (indices: readonly Affine[], shape: readonly Affine[]): Affine[] =>
  indices.map((form, dim) => (form.range.max < 0n ? form.plus(shape[dim] ?? 0) : form));

function locate(c: Context, { buffer, indices: given }: Element): Located {
  const { storage, strides, offset, position } = buffer;
  if (given.length !== buffer.shape.length)
    c.refuse(`'${storage.name}' has ${buffer.shape.length} axes, but gets ${given.length} indices`);
  let shape = given.length > 0 ? buffer.shape : [Affine.of(1)];
  let indices = given.length > 0 ? fromEitherEnd(given, shape) : [Affine.of(0)];
  const guards: Datum[] = [];
  const ratio = bitsInMemory(buffer.type) / bitsInMemory(storage.type);
  const splitsElements = ratio < 1 && !Number.isInteger((shape[shape.length - 1].number ?? 0) * ratio);
  if (position) {
    guards.push(...insideOf(c, indices, shape));
    [indices, shape] = [[c.moved({ coordinates: indices }, () => c.form(position))], [Affine.of(0)]];
  } else if (strides.length > 0 || !offset.equals(0) || splitsElements) {
    guards.push(...insideOf(c, indices, shape));
    const terms =
      strides.length > 0
        ? indices.map((form, dim) => product(c, form, strides[dim], i64))
        : [flatten(c, indices, shape)];
    [indices, shape] = [[terms.reduce((sum, term) => sum.plus(term), offset)], [Affine.of(0)]];
  }
  const [last, extent] = [indices[indices.length - 1], shape[shape.length - 1]];
  const pieces = ratio > 1 ? new Axis(ratio) : undefined;
  const perWord = ratio < 1 ? Affine.of(1 / ratio) : undefined;
  const type = indexDatum(last).type;
  if (pieces)
    [indices, shape] = [
      indices.with(-1, last.times(ratio).plus(pieces)),
      shape.with(-1, extent.times(ratio)),
    ];
  if (perWord)
    [indices, shape] = [
      indices.with(-1, floorQuotient(c, last, perWord, type)),
      shape.with(-1, floorQuotient(c, extent, perWord, i32)),
    ];
  indices = reshaped(c, indices, shape, storage.shape, guards);
  for (const form of indices) refine(form);
  const isVariable = storage.space === "fragment" && storage.axes.every((axis) => axis.extent === 1);
  // Which thread holds an element of a fragment is not the program's to say.
  const running = storage.space === "fragment" && !isVariable ? c.position.mask : c.mask;
  const kept = storage.space === "global" ? guards : [];
  return {
    storage,
    indices,
    mask: [...running, ...kept].flatMap(partsOf),
    guards: kept,
    pieces,
    part: perWord && floorMod(c, last, perWord, type),
  };
}

function readStorage(c: Context, access: Access<Storage>): Datum {
  const { storage } = access;
  if (storage.space === "local") return readLocal(c, { ...access, storage });
  if (!c.position.kernel) c.refuse(`'${storage.name}' cannot be read outside a T.Kernel`);
  return storage.space === "fragment"
    ? readFragment(c, { ...access, storage })
    : load(c, { ...access, storage });
}

function writeStorage(c: Context, access: Access<Storage>, datum: Datum): void {
  const { storage } = access;
  keepCopiesApart(c, access, datum);
  if (storage.space === "local") writeLocal(c, { ...access, storage }, datum);
  else if (!c.position.kernel) c.refuse(`'${storage.name}' cannot be written outside a T.Kernel`);
  else if (storage.space === "fragment") writeFragment(c, { ...access, storage }, datum);
  else store(c, { ...access, storage }, datum);
}

/** The `part`th of the narrow fields in a word. */
export function field(c: Context, word: Datum, part: Affine, narrow: Datum["type"]): Datum {
  const [wide, width] = [unsigned(bitsInMemory(word.type)), bitsInMemory(narrow)];
  const shifted = bits(c, "shr", reinterpret(c, word, wide), cast(c, indexDatum(part.times(width)), wide));
  return reinterpret(c, cast(c, shifted, unsigned(width)), narrow);
}

/** The word whose fields are the lanes of an axis. */
export function joined(c: Context, fields: Datum, axis: Axis, type: Datum["type"]): Datum {
  const [wide, width] = [unsigned(bitsInMemory(type)), bitsInMemory(fields.type)];
  const shift = cast(c, indexDatum(Affine.of(axis).times(width)), wide);
  const placed = bits(c, "shl", cast(c, reinterpret(c, fields, unsigned(width)), wide), shift);
  return reinterpret(c, reduce(c, "add", placed, [axis]), type);
}

export function read(c: Context, element: Element): Datum {
  const { type } = element.buffer;
  const located = locate(c, element);
  const { pieces, part, guards } = located;
  const stored = readStorage(c, located);
  const datum = pieces
    ? joined(c, stored, pieces, type)
    : part
      ? field(c, stored, part, type)
      : reinterpret(c, stored, type);
  return select(c, all(c, guards), datum, constantOf(0, type));
}

export function write(c: Context, element: Element, value: Datum): void {
  const located = locate(c, element);
  const { storage, pieces, part, mask } = located;
  const datum = cast(c, value, element.buffer.type);
  if (!part) {
    writeStorage(
      c,
      located,
      pieces ? field(c, datum, Affine.of(pieces), storage.type) : reinterpret(c, datum, storage.type),
    );
    return;
  }
  const [axis] = part.axes;
  const fillsWords =
    axis &&
    part.equals(Affine.of(axis)) &&
    axis.extent * bitsInMemory(datum.type) === bitsInMemory(storage.type);
  if (fillsWords && !mask.some(({ axes }) => axes.includes(axis))) {
    writeStorage(c, located, joined(c, datum, axis, storage.type));
    return;
  }
  // One part at a time, so that lanes which share a word do not undo each other's writes.
  const [wide, width] = [unsigned(bitsInMemory(storage.type)), bitsInMemory(datum.type)];
  const narrow = cast(c, reinterpret(c, datum, unsigned(width)), wide);
  for (let at = 0; at * width < bitsInMemory(wide); at++) {
    when(c, compareIndices(c, "eq", part, at), () => {
      const access = {
        ...located,
        mask: [...mask, ...partsOf(compareIndices(c, "eq", part, at)).filter(({ axes }) => axes.length > 0)],
      };
      const others = constantOf(
        rangeOfType(wide).max - (((1n << BigInt(width)) - 1n) << BigInt(at * width)),
        wide,
      );
      const kept = bits(c, "and", reinterpret(c, readStorage(c, access), wide), others);
      writeStorage(
        c,
        access,
        reinterpret(
          c,
          bits(c, "or", kept, bits(c, "shl", narrow, constantOf(at * width, wide))),
          storage.type,
        ),
      );
    });
  }
}

/** Undefined unless the element lies in memory, and is one of the storage's own or a part of one. */
export function inMemory(
  c: Context,
  element: Element,
): (Access<Memory> & { readonly part?: Affine }) | undefined {
  const { storage } = element.buffer;
  if (storage.space === "fragment" || storage.space === "local") return undefined;
  const located = locate(c, element);
  const isOwn = located.part || element.buffer.type === storage.type;
  return isOwn ? { ...located, storage } : undefined;
}

export function copyElements(c: Context, from: Element, to: Element): void {
  const source = from.buffer.type === to.buffer.type ? inMemory(c, from) : undefined;
  const destination = source && inMemory(c, to);
  // Packed elements move as whole bytes if both sides hold them at the same places.
  const [a, b] = [source?.part, destination?.part];
  const movesWords =
    !a && !b
      ? true
      : a && b?.equals(a) && a.terms.size === 1 && a.axes.length === 1 && a.equals(Affine.of(a.axes[0]));
  if (!source || !destination || !movesWords || !copyDirectly(c, source, destination))
    write(c, to, read(c, from));
}
