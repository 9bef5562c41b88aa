/** Loads, stores, copies and atomics on global and shared memory. */

import * as memref from "../../dialects/memref/index.ts";
import {
  AtomicAddOp,
  CopyOp,
  FillOp,
  GatherOp,
  GetOp,
  LoadFlatOp,
  LoadOp,
  type RegionOperand,
  type RegionPair,
  resolveCopy,
  resolved,
  resolveFrom,
  resolveGather,
  resolveRegion,
  resolveTensorAccess,
  resolveTranspose,
  SetOp,
  StoreFlatOp,
  StoreOp,
  TransposeOp,
} from "../../dialects/tile/index.ts";
import { layoutOf } from "../../dialects/tile/layout-attrs.ts";
import { byteWidth, hasType, index, TensorType, type Value } from "../../ir/index.ts";
import {
  LANES,
  type RegisterLayout,
  registerAt,
  registerLayout,
  registerOffsets,
  removeAxis,
  SharedLayout,
} from "../../layout/index.ts";
import { BoundedMath } from "../thread/access/bounded.ts";
import { addTile, convertFloat, readTile, writeTile } from "../thread/access/moves.ts";
import { forEachChunk } from "../thread/access/transfers.ts";
import { adjust, type Window, windowOf } from "../thread/access/window.ts";
import { type ThreadBuilder, threadPattern } from "../thread/index.ts";
import { assemble, lookup } from "./rearrangements.ts";

type Write = typeof writeTile;

function tensorWindow(t: ThreadBuilder, operand: RegionOperand, { shape }: TensorType): Window {
  const { region, tensorAxes } = resolved(resolveTensorAccess(operand, shape));
  const math = new BoundedMath(t);
  const window = windowOf(
    t,
    region,
    shape.map((_, axis) => region.kept[tensorAxes.indexOf(axis)]),
  );
  return shape.reduce(
    (clipped, extent, axis) =>
      adjust(clipped, axis, ({ size }) => ({ size: math.min(size, math.of(extent)) })),
    window,
  );
}

function writeTensor(
  t: ThreadBuilder,
  write: Write,
  value: Value<TensorType>,
  destination: RegionOperand,
): void {
  write(t, tensorWindow(t, destination, value.type), layoutOf(value.type), t.registers(value));
}

function writeRegion(t: ThreadBuilder, write: Write, { source, destination }: RegionPair): void {
  forEachChunk(t, [windowOf(t, source), windowOf(t, destination)], ([from, to], layout) => {
    write(
      t,
      to,
      layout,
      readTile(t, from, layout).map((value) => convertFloat(t, value, to.element)),
    );
  });
}

/** Every thread holds the one element. */
function scalarLayout(t: ThreadBuilder): RegisterLayout {
  return registerLayout(0).replicate("lane", LANES).replicate("warp", t.warps);
}

function writeScalar(t: ThreadBuilder, write: Write, value: Value, destination: RegionOperand): void {
  forEachChunk(t, [windowOf(t, resolved(resolveRegion(destination)))], ([chunk], layout) => {
    write(t, chunk, layout, new Array<Value>(layout.size("register")).fill(value));
  });
}

function readScalar(t: ThreadBuilder, source: RegionOperand): Value {
  return readTile(t, windowOf(t, resolved(resolveRegion(source))), scalarLayout(t))[0];
}

/** Views a one-axis buffer as a tile of `shape` in row-major order. */
function flatWindow(t: ThreadBuilder, buffer: Value, { shape, element }: TensorType): Window {
  const math = new BoundedMath(t);
  const axes = shape.map((extent) => ({ offset: math.of(0), size: math.of(extent) }));
  return {
    buffer,
    space: "shared",
    element,
    axes,
    pairs: [...shape.keys()],
    layout: new SharedLayout(shape, byteWidth(element), 0),
  };
}

const lowerGather = threadPattern(GatherOp, ({ source, rows, result: { type } }, t) => {
  const math = new BoundedMath(t);
  const layout = layoutOf(type);
  const rowLayout = removeAxis(layout, 0);
  const region = resolved(resolveGather(source, type.shape[1]));
  const [rowAxis, columnAxis] = region.kept;
  const first = windowOf(t, region, [columnAxis]);
  const start = t.origin(layout)[0];
  const indices = t.registers(rows);
  const loaded = registerOffsets(layoutOf(rows.type)).map(([row], register) => {
    const shift = math.make(-Infinity, Infinity, 1, () => t.cast(indices[register], index));
    const { offset, clip = math.of(region.shape[rowAxis]) } = first.axes[rowAxis];
    // A row of padding has no index, so it gets size 0.
    const size = math.clamp(math.subtract(math.of(type.shape[0] - row), math.fromInt(start)), 1);
    const axes = first.axes.with(rowAxis, { offset: math.add(offset, shift), size, clip });
    return lookup(readTile(t, { ...first, axes }, rowLayout), rowLayout);
  });
  return assemble(t, type, ([row, column]) =>
    loaded[registerAt(layoutOf(rows.type), [row]) ?? -1]?.([column]),
  );
});

export const memoryPatterns = [
  threadPattern(LoadOp, ({ source, result: { type } }, t) =>
    t.tensor(readTile(t, tensorWindow(t, source, type), layoutOf(type)), type),
  ),
  threadPattern(StoreOp, ({ value, destination }, t) => writeTensor(t, writeTile, value, destination)),
  threadPattern(CopyOp, ({ source, destination }, t) =>
    writeRegion(t, writeTile, resolved(resolveCopy(source, destination))),
  ),
  threadPattern(TransposeOp, ({ source, destination }, t) =>
    writeRegion(t, writeTile, resolved(resolveTranspose(source, destination))),
  ),
  threadPattern(FillOp, ({ value, destination }, t) => writeScalar(t, writeTile, value, destination)),
  threadPattern(AtomicAddOp, (view, t) => {
    const { buffer: value } = view.source;
    const { source, destination } = resolved(resolveFrom(view.source, view.destination));
    if (source) writeRegion(t, addTile, { source, destination });
    else if (hasType(value, TensorType)) writeTensor(t, addTile, value, view.destination);
    else writeScalar(t, addTile, value, view.destination);
  }),
  threadPattern(GetOp, ({ source }, t) => readScalar(t, source)),
  threadPattern(SetOp, ({ value, destination }, t) => writeScalar(t, writeTile, value, destination)),
  threadPattern(memref.LoadOp, (view, t) => readScalar(t, { buffer: view.memref, offsets: view.indices })),
  threadPattern(memref.StoreOp, (view, t) =>
    writeScalar(t, writeTile, view.value, { buffer: view.memref, offsets: view.indices }),
  ),
  threadPattern(LoadFlatOp, ({ buffer, result: { type } }, t) =>
    t.tensor(readTile(t, flatWindow(t, buffer, type), layoutOf(type)), type),
  ),
  threadPattern(StoreFlatOp, ({ value, buffer }, t) =>
    writeTile(t, flatWindow(t, buffer, value.type), layoutOf(value.type), t.registers(value)),
  ),
  lowerGather,
];
