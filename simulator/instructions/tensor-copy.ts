/** TMA: copies between a box of a global tensor and shared memory. */

import { f32, tf32 } from "../../numerics/index.ts";
import { hex } from "../diagnostics.ts";
import {
  type Address,
  addressIn,
  resolve,
  resolveGlobal,
  sharedRange,
  takeSpace,
} from "../machine/addressing.ts";
import type { Region } from "../machine/region.ts";
import { SWIZZLES, type Swizzle, swizzled } from "../machine/swizzle.ts";
import type { DecodedTensorMap } from "../machine/tensor-map.ts";
import {
  cornerBits,
  decodeTensorMap,
  isPadded,
  sharedElementBytes,
  TENSOR_MAP_BYTES,
  TENSOR_MAP_TYPES,
} from "../machine/tensor-map.ts";
import { filterBounds, gatheredRows, im2colRows, tiledRows } from "../machine/tensor-rows.ts";
import type { Warp } from "../machine/warp.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { B16 } from "../program/decoder.ts";
import type { Run } from "../program/program.ts";
import { alignUp } from "../program/storage.ts";
import { scalarType } from "../ptx/syntax.ts";
import { COMPLETES_BYTES, takeDelivery } from "./bulk-copy.ts";
import { BulkTransfer, forEachLane, type Reduction, receiversOf } from "./bulk-transfer.ts";
import { takeCacheHints } from "./memory-order.ts";
import { REDUCTIONS, reducerFor } from "./reduction.ts";

const CHUNK = 16;
const SHARED_ALIGNMENT = 128;
/** What the hardware puts in every 16 bits of an element outside the tensor, when asked for NaN. */
const NAN_FILL = 0x7ff77ff7;

/** `[map, {coordinates}]`. */
interface BoxOperand {
  readonly map: Address;
  readonly rank: number;
  readonly coordinates: Int32Array;
  /** The coordinates of `.tile::gather4` and `.tile::scatter4` are a column and four rows. */
  readonly mode: "tile" | "four rows" | "im2col";
  /** The pixel within the filter, for an im2col load. */
  readonly offsets: Int32Array;
}

/** One box, as rows along the innermost axis that follow each other in shared memory. */
interface Box {
  readonly map: DecodedTensorMap;
  readonly swizzle: Swizzle;
  readonly rowBytes: number;
  /** The bytes in global memory for each in shared memory. */
  readonly density: number;
  /** The global address of each row's first element, or NaN if the whole row is outside the tensor. */
  readonly rows: readonly number[];
  /** The bytes of a row that are inside the tensor. */
  readonly first: number;
  readonly end: number;
}

function takeBoxOperand(decoder: Decoder, index: number): BoxOperand {
  const rank = decoder.choose({ "1d": 1, "2d": 2, "3d": 3, "4d": 4, "5d": 5 });
  const hasOffsets = decoder.flag("im2col");
  const mode = decoder.choose<BoxOperand["mode"]>(
    { tile: "tile", "tile::gather4": "four rows", "tile::scatter4": "four rows", im2col_no_offs: "im2col" },
    hasOffsets ? "im2col" : "tile",
  );
  const offsets = hasOffsets && index === 1 ? decoder.sources(3, rank - 2, B16) : new Int32Array(0);
  const operand = decoder.operand(index);
  if (operand.kind !== "address" || !operand.coordinates)
    return decoder.invalid("expected [tensor map, {coordinates}]");
  const map = addressIn("generic", decoder.address(index));
  return {
    map,
    rank,
    mode,
    offsets,
    coordinates: decoder.sources(operand.coordinates, mode === "four rows" ? 5 : rank),
  };
}

function rowsOf(
  warp: Warp,
  lane: number,
  operand: BoxOperand,
  map: DecodedTensorMap,
  origin: number,
  corner: readonly number[],
): number[] {
  if (operand.mode === "tile") return tiledRows(map, origin, corner);
  const outer = corner.slice(1);
  if (operand.mode === "four rows") return gatheredRows(map, origin, outer);
  for (const [axis, [first, last]] of filterBounds(map).entries()) {
    if (outer[axis] < first || outer[axis] > last)
      warp.fail(
        "illegal",
        lane,
        `the filter's base is at ${"WHD"[axis]} = ${outer[axis]}, outside its bounds of ${first} to ${last}`,
      );
  }
  const offsets = Array.from(operand.offsets, (slot) => warp.ints[slot + lane] & 0xffff);
  const bound = 2 ** cornerBits(operand.rank);
  if (offsets.some((offset) => offset >= bound))
    warp.fail("illegal", lane, `the im2col offsets {${offsets.join(", ")}} are not all below ${bound}`);
  return im2colRows(map, origin, outer, offsets);
}

/** No box that is larger fits in shared memory. */
const MAX_BOX_ELEMENTS = 2 ** 21;

function readBox(warp: Warp, lane: number, operand: BoxOperand, isStore: boolean): Box {
  const offset = resolve(warp, lane, operand.map, TENSOR_MAP_BYTES, 64);
  warp.grid.tensorMapFences?.checkUse(warp, lane, offset);
  const map = decodeTensorMap(warp.region.bytes, offset);
  if (typeof map === "string")
    return warp.fail("illegal", lane, `the address does not point at a tensor map: ${map}`);
  if (isStore && isPadded(map.dtype))
    warp.fail("unsupported", lane, `a store of ${map.dtype} is not modelled`);
  if (map.dims.length !== operand.rank)
    warp.fail("illegal", lane, `the tensor map has rank ${map.dims.length}, not ${operand.rank}`);
  if ((operand.mode === "im2col") !== (map.im2col !== undefined))
    warp.fail(
      "illegal",
      lane,
      `the instruction's mode does not suit ${map.im2col ? "an im2col" : "a tiled"} tensor map`,
    );
  if (map.box.reduce((a, b) => a * b) > MAX_BOX_ELEMENTS)
    warp.fail("out-of-range", lane, `the box [${map.box.join(", ")}] is larger than shared memory`);
  const corner = Array.from(operand.coordinates, (slot) => warp.ints[slot + lane]);
  const elementBytes = sharedElementBytes(map.dtype);
  const density = TENSOR_MAP_TYPES[map.dtype] / elementBytes;
  const rowBytes = map.box[0] * elementBytes;
  const start = corner[0] * elementBytes;
  const swizzle = SWIZZLES[map.swizzle];
  if ((start * density) % CHUNK !== 0)
    warp.fail(
      "misaligned",
      lane,
      `the innermost coordinate ${corner[0]} is ${start * density} bytes, which is no multiple of 16`,
    );
  if (isStore && corner.some((coordinate) => coordinate < 0))
    warp.fail("illegal", lane, `a store may not start at the negative coordinates {${corner.join(", ")}}`);
  if (map.swizzle !== "none" && rowBytes !== swizzle.width) {
    warp.fail(
      "unsupported",
      lane,
      `a box whose rows of ${rowBytes} bytes are narrower than its ${map.swizzle} swizzle is not modelled`,
    );
  }
  const rows = rowsOf(warp, lane, operand, map, map.address + start * density, corner);
  return {
    map,
    swizzle,
    rowBytes,
    density,
    rows,
    first: Math.max(0, -start),
    end: Math.min(rowBytes, map.dims[0] * elementBytes - start),
  };
}

function checkSwizzleAlignment(warp: Warp, lane: number, { swizzle, map, rows }: Box, offset: number): void {
  const period = swizzle.width * swizzle.rows;
  if (!warp.order || map.swizzle === "none" || offset % period === 0 || rows.length < swizzle.rows) return;
  warp.grid.reporter.departure("swizzle-alignment", "misaligned", warp.instruction, () => ({
    message: `${warp.describe(lane)}: a tile with the ${map.swizzle} swizzle must start at a multiple of ${period} bytes, not at shared address ${hex(offset)}`,
  }));
}

/** Calls `visit` for the runs of shared memory that the box fills. The swizzle stays within lines of 128 bytes. */
function forEachSharedRun(
  { rows, rowBytes, swizzle }: Box,
  offset: number,
  visit: (offset: number, bytes: number) => void,
): void {
  const bytes = rows.length * rowBytes;
  const whole = bytes - (bytes % SHARED_ALIGNMENT);
  visit(offset, whole);
  for (let at = whole; at < bytes; at += CHUNK) visit(swizzled(offset + at, swizzle), CHUNK);
}

function roundToTf32({ words }: Region, offset: number, bytes: number): void {
  for (let at = offset >> 2; at < (offset + bytes) >> 2; at++) words[at] = tf32.encode(f32.decode(words[at]));
}

function loadBox(
  warp: Warp,
  lane: number,
  box: Box,
  transfer: BulkTransfer,
  shared: Region,
  offset: number,
): void {
  const { rows, rowBytes, first, end, swizzle, map, density } = box;
  const fill = map.oobFill === "nan" ? NAN_FILL : 0;
  forEachSharedRun(box, offset, (start, bytes) => {
    transfer.noteWrite(shared, start, bytes);
    shared.words.fill(fill, start >> 2, (start + bytes) >> 2);
  });
  for (let row = 0; row < rows.length && first < end; row++) {
    if (Number.isNaN(rows[row])) continue;
    const from = resolveGlobal(warp, lane, rows[row] + first * density, (end - first) * density, CHUNK);
    const global = warp.region;
    transfer.noteRead(global, from, (end - first) * density);
    for (let at = first; at < end; at += CHUNK) {
      const to = swizzled(offset + row * rowBytes + at, swizzle);
      transfer.move(shared, to, global, from + (at - first) * density, Math.min(CHUNK, end - at) * density);
      if (map.dtype === "tf32") roundToTf32(shared, to, Math.min(CHUNK, end - at));
    }
  }
}

/** The hardware clips a store in whole chunks, so a row that ends inside one is overrun. Loads clip exactly. */
function storeBox(
  warp: Warp,
  lane: number,
  box: Box,
  transfer: BulkTransfer,
  shared: Region,
  offset: number,
): void {
  const { rows, rowBytes, swizzle } = box;
  const end = alignUp(box.end, CHUNK);
  for (let row = 0; row < rows.length && end > 0; row++) {
    if (Number.isNaN(rows[row])) continue;
    if (warp.order && end !== box.end) {
      warp.grid.reporter.departure("tma-store-overrun", "out-of-range", warp.instruction, () => ({
        message: `${warp.describe(lane)} writes ${end - box.end} bytes past the end of each row: a TMA store clips only at multiples of 16 bytes`,
      }));
    }
    const to = resolveGlobal(warp, lane, rows[row], end, CHUNK);
    const global = warp.region;
    transfer.noteWrite(global, to, end);
    for (let at = 0; at < end; at += CHUNK) {
      const from = swizzled(offset + row * rowBytes + at, swizzle);
      transfer.noteRead(shared, from, CHUNK);
      transfer.move(global, to + at, shared, from, CHUNK);
    }
  }
}

function load(decoder: Decoder, to: Address): Run {
  decoder.need(COMPLETES_BYTES);
  const operand = takeBoxOperand(decoder, 1);
  const delivery = takeDelivery(decoder, to, 2, operand.offsets.length > 0 ? 4 : 3);
  return forEachLane((warp, lane) => {
    const box = readBox(warp, lane, operand, false);
    const bytes = box.rows.length * box.rowBytes;
    const [offset, receivers] = receiversOf(warp, lane, delivery, bytes, SHARED_ALIGNMENT);
    checkSwizzleAlignment(warp, lane, box, offset);
    for (const [block, barrier] of receivers) {
      forEachSharedRun(box, offset, (start, size) => sharedRange(warp, lane, block, start, size, CHUNK));
      loadBox(
        warp,
        lane,
        box,
        BulkTransfer.onBarrier(warp, lane, barrier, bytes * box.density),
        block.shared,
        offset,
      );
    }
  });
}

function store(decoder: Decoder, reduces: boolean): Run {
  decoder.need("bulk_group");
  const operand = takeBoxOperand(decoder, 0);
  const from = addressIn("shared", decoder.address(1));
  const operation = reduces ? decoder.need(...REDUCTIONS) : null;
  return forEachLane((warp, lane) => {
    const box = readBox(warp, lane, operand, true);
    const { dtype } = box.map;
    const offset = resolve(warp, lane, from, box.rows.length * box.rowBytes, SHARED_ALIGNMENT);
    const shared = warp.region;
    checkSwizzleAlignment(warp, lane, box, offset);
    let reduction: Reduction | null = null;
    if (operation) {
      const reducer =
        (TENSOR_MAP_TYPES[dtype] < 1 ? undefined : reducerFor(operation, scalarType(dtype))) ??
        warp.fail("illegal", lane, `a tensor of ${dtype} has no .${operation} reduction`);
      reduction = { reducer, elementBytes: TENSOR_MAP_TYPES[dtype] };
    }
    storeBox(warp, lane, box, BulkTransfer.inGroup(warp, lane, reduction), shared, offset);
  });
}

function tensorCopy(decoder: Decoder, reduces: boolean): Run {
  if (decoder.match(/^im2col::w/)) decoder.unsupported("the wide im2col mode");
  const [to, from] = [takeSpace(decoder), takeSpace(decoder)];
  takeCacheHints(decoder, decoder.operandCount - 1);
  if (to === "global" && from === "shared") return store(decoder, reduces);
  if (reduces || from !== "global" || (to !== "shared" && to !== "cluster"))
    decoder.unsupported("this pair of state spaces");
  return load(decoder, addressIn(to, decoder.address(0)));
}

export const TENSOR_COPY_INSTRUCTIONS: InstructionTable = {
  "cp.async.bulk.tensor": (decoder) => tensorCopy(decoder, false),
  "cp.reduce.async.bulk.tensor": (decoder) => tensorCopy(decoder, true),
};
