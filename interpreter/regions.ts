/** Reading and writing regions, with their offsets and sizes known. */
import type { RegionPair, ResolvedRegion, TensorAccess } from "../dialects/tile/index.ts";
import type { Type } from "../ir/index.ts";
import { countElements, elementCodec, isIntegerElement, type Scalar } from "../numerics/index.ts";
import type { Agent } from "./agent.ts";
import { ArrayMemory, type Elements, Fault, type Memory, Tile, zeros } from "./values.ts";

/** A box of a memory. Elements outside the memory read as zero and drop writes. */
export class Window {
  /** `extents[i]` runs along the memory's axis `axes[i]`. */
  constructor(
    readonly memory: Memory,
    readonly offsets: readonly number[],
    readonly axes: readonly number[],
    readonly extents: readonly number[],
  ) {}

  /** The first `extents` elements along each axis, at most. */
  limitedTo(extents: readonly number[]): Window {
    const limited = this.extents.map((extent, i) => Math.min(extent, extents[i]));
    return new Window(this.memory, this.offsets, this.axes, limited);
  }

  /** Without what lies beyond the memory's end. */
  clipped(): Window {
    return this.limitedTo(this.axes.map((axis) => Math.max(0, this.memory.shape[axis] - this.offsets[axis])));
  }

  read(): Elements {
    const elements = zeros(isIntegerElement(this.memory.type), countElements(this.extents));
    this.#forEachRun((first, stride, count, at) => this.memory.readRun(first, stride, count, elements, at));
    return elements;
  }

  write(elements: Elements): void {
    this.#forEachRun((first, stride, count, at) => this.memory.writeRun(first, stride, count, elements, at));
  }

  fill(value: Scalar): void {
    const { memory } = this;
    const longest = Math.min(this.extents.at(-1) ?? 1, memory.shape[this.axes[this.axes.length - 1]] ?? 1);
    const row = zeros(typeof value === "bigint", longest).fill(value);
    this.#forEachRun((first, stride, count) => memory.writeRun(first, stride, count, row, 0));
  }

  /** Of one value for each of the window's elements, those that lie inside the memory. */
  inside(elements: Elements): Scalar[] {
    const kept: Scalar[] = [];
    this.#forEachRun((_first, _stride, count, at) => {
      for (let i = at; i < at + count; i++) kept.push(elements[i]);
    });
    return kept;
  }

  /** Visits the rows that lie inside the memory. `at` is a row's place among the window's elements. */
  #forEachRun(visit: (first: number, stride: number, count: number, at: number) => void): void {
    const { offsets, axes, extents } = this;
    const { shape, strides } = this.memory;
    if (offsets.some((offset, axis) => !axes.includes(axis) && (offset < 0 || offset >= shape[axis]))) return;
    const descend = (level: number, position: number, at: number): void => {
      const axis = axes[level];
      const start = Math.max(0, -offsets[axis]);
      const end = Math.min(extents[level], shape[axis] - offsets[axis]);
      if (level < axes.length - 1) {
        for (let i = start; i < end; i++)
          descend(level + 1, position + i * strides[axis], (at + i) * extents[level + 1]);
      } else if (start < end) visit(position + start * strides[axis], strides[axis], end - start, at + start);
    };
    const corner = offsets.reduce((sum, offset, axis) => sum + offset * strides[axis], 0);
    if (axes.length === 0) visit(corner, 1, 1, 0);
    else descend(0, corner, 0);
  }
}

export function windowOf(agent: Agent, region: ResolvedRegion): Window {
  const memory = agent.memory(region.buffer);
  const offsets = region.offsets.map((offset) => agent.index(offset));
  const extents = region.kept.map((axis) => {
    const size = region.sizes[axis];
    const clips = region.space !== "global" && typeof size !== "number";
    return Math.max(0, Math.min(agent.index(size), clips ? memory.shape[axis] - offsets[axis] : Infinity));
  });
  return new Window(memory, offsets, region.kept, extents);
}

/** Only global tensors may be overrun. */
export function checked(window: Window, region: ResolvedRegion): Window {
  if (region.space === "global" || window.extents.includes(0)) return window;
  for (const [axis, offset] of window.offsets.entries()) {
    const size = window.extents[window.axes.indexOf(axis)] ?? 1;
    if (offset >= 0 && offset + size <= window.memory.shape[axis]) continue;
    throw new Fault(`overruns ${region.buffer.type}: it takes ${size} from ${offset} on axis ${axis}`);
  }
  return window;
}

export function wholeWindow(agent: Agent, region: ResolvedRegion): Window {
  return checked(windowOf(agent, region), region);
}

export type Combine = (old: Scalar, given: Scalar) => Scalar;

/** Writes `elements`, or combines them with what is there. They are rounded to the memory's type if `convert`. */
function deliver(window: Window, elements: Elements, convert: boolean, combine?: Combine): void {
  const { fit } = elementCodec(window.memory.type);
  if (combine) {
    const sums = window.read();
    for (let i = 0; i < sums.length; i++) sums[i] = fit(combine(sums[i], elements[i]));
    window.write(sums);
    return;
  }
  if (convert) for (let i = 0; i < elements.length; i++) elements[i] = fit(elements[i]);
  window.write(elements);
}

/** Copies the overlap of two regions. `receiver` sees the destination, which may be in another block. */
export function transfer(agent: Agent, pair: RegionPair, combine?: Combine, receiver: Agent = agent): void {
  const [source, destination] = [windowOf(agent, pair.source), windowOf(receiver, pair.destination)];
  const to = checked(destination.limitedTo(source.extents), pair.destination).clipped();
  const from = checked(source.limitedTo(to.extents), pair.source);
  deliver(to, from.read(), from.memory.type !== to.memory.type, combine);
}

/** The corner of a tile that pairs with a region's window. */
function overlapOf(tile: Tile, { tensorAxes }: TensorAccess, window: Window): Window {
  const memory = new ArrayMemory(window.memory.type, tile.shape, tile.elements);
  return new Window(memory, Array<number>(tile.shape.length).fill(0), tensorAxes, window.extents);
}

function accessWindow(agent: Agent, { region, tensorAxes }: TensorAccess, shape: readonly number[]): Window {
  return checked(windowOf(agent, region).limitedTo(tensorAxes.map((axis) => shape[axis])), region);
}

export function loadTile(
  agent: Agent,
  access: TensorAccess,
  type: { shape: readonly number[]; element: Type },
): Tile {
  const window = accessWindow(agent, access, type.shape);
  if (countElements(window.extents) === countElements(type.shape)) return new Tile(type.shape, window.read());
  const tile = Tile.zeros(type);
  overlapOf(tile, access, window).write(window.read());
  return tile;
}

/** The row-major positions of the elements that a store of a tensor does not drop. */
export function storedPositions(agent: Agent, access: TensorAccess, shape: readonly number[]): Scalar[] {
  const window = accessWindow(agent, access, shape);
  const positions = new ArrayMemory(
    "f64",
    shape,
    Float64Array.from({ length: countElements(shape) }, (_, i) => i),
  );
  return window.inside(
    new Window(
      positions,
      shape.map(() => 0),
      access.tensorAxes,
      window.extents,
    ).read(),
  );
}

export function storeTile(agent: Agent, access: TensorAccess, tile: Tile, combine?: Combine): void {
  const window = accessWindow(agent, access, tile.shape);
  deliver(window, overlapOf(tile, access, window).read(), false, combine);
}
