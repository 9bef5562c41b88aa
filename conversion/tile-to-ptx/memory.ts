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
  resolveRegion,
  resolveTensorAccess,
  resolveTranspose,
  SetOp,
  StoreFlatOp,
  StoreOp,
  TransposeOp,
} from "../../dialects/tile/index.ts";
import { layoutOf } from "../../dialects/tile/layout-attrs.ts";
import { CopyRowsOp } from "../../dialects/tile/ops/memory.ts";
import { LayoutNeeds } from "../../interfaces/layout-needs.ts";
import { byteWidth, hasType, TensorType, type Value } from "../../ir/index.ts";
import { LANES, type RegisterLayout, registerLayout, SharedLayout } from "../../layout/index.ts";
import { BoundedMath } from "../thread/access/bounded.ts";
import { copyRows, readRows, rowCopyNeeds } from "../thread/access/gathers.ts";
import { addTile, convertFloat, readTile, writeTile } from "../thread/access/moves.ts";
import { forEachChunk } from "../thread/access/transfers.ts";
import { adjust, type Window, windowOf } from "../thread/access/window.ts";
import { type ThreadBuilder, threadPattern } from "../thread/index.ts";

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

LayoutNeeds.attach(CopyRowsOp, (view) => ({ tensors: (context) => rowCopyNeeds(view, context) }));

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
  threadPattern(GatherOp, ({ source, rows, result: { type } }, t) =>
    t.tensor(readRows(t, source, rows, type.shape, layoutOf(type)), type),
  ),
  threadPattern(CopyRowsOp, (view, t) => copyRows(t, view)),
];
