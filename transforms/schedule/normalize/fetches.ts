/** A fetch is a value that comes from global memory unchanged, and so could be copied to shared memory instead. */

import * as arith from "../../../dialects/arith/index.ts";
import { buildWhen } from "../../../dialects/scf/index.ts";
import type { Index } from "../../../dialects/tile/index.ts";
import {
  bufferInfo,
  CopyOp,
  FillOp,
  GatherOp,
  GetOp,
  isAxisExtent,
  keptSizes,
  LoadOp,
  ReshapeOp,
  resolved,
  resolveTensorAccess,
  type SharedType,
  toOperand,
  whole,
} from "../../../dialects/tile/index.ts";
import { shapeOf } from "../../../dialects/tile/indexed.ts";
import { GatherNdOp, Indexes } from "../../../dialects/tile/ops/indexed.ts";
import { CopyRowsOp } from "../../../dialects/tile/ops/memory.ts";
import { axesAboveOne } from "../../../interfaces/regions.ts";
import type { ViewOf } from "../../../ir/index.ts";
import {
  type Builder,
  elementCount,
  FloatType,
  type Operation,
  type TensorType,
  type UseIndex,
  Value,
} from "../../../ir/index.ts";
import { Integers } from "../loops/integers.ts";
import { indexMatrix } from "./index-matrix.ts";

/** Keeps the code short where TMA cannot join the copies into one box again. */
const MOST_PIECES = 64;

export interface Fetch {
  /** The load or gather, then a reshape if there is one. */
  readonly operations: readonly Operation[];
  /** A tensor, or the scalar of a `tile.get`. */
  readonly result: Value;
  readonly shape: readonly number[];
  readonly memref: Value;
  /** It has run-time sizes, past which it gives zeros. */
  readonly isMasked: boolean;
  /** Fills a shared buffer of the result's shape, with or without its axes of size 1. */
  copyTo(builder: Builder, buffer: Value<SharedType>): void;
}

function gatherOf({ op, source, rows, result }: ViewOf<typeof GatherOp>): Fetch | undefined {
  if (bufferInfo(source.buffer.type)?.space !== "global" || result.type.shape.includes(1)) return undefined;
  return {
    operations: [op],
    result,
    shape: result.type.shape,
    memref: source.buffer,
    isMasked: false,
    copyTo: (builder, buffer) =>
      void builder.create(CopyRowsOp, { source, rows, destination: whole(buffer) }),
  };
}

/** A `tile.gather_nd` whose last axis runs on in memory, and which is a matrix, at least once it is reshaped. */
function indexedRowsOf(operations: readonly Operation[], result: Value<TensorType>): Fetch | undefined {
  const access = Indexes.of(operations[0]);
  const { shape, encoding } = result.type;
  if (access?.slice.space !== "global" || shape.length !== 2 || shape.includes(1) || encoding)
    return undefined;
  const rank = access.shape.length;
  const masked = access.mask ? shapeOf(access.mask.type).length : 0;
  const isByRows = access.indexedRank > 0 && Math.max(access.indexedRank, masked) < rank;
  if (!isByRows || access.shape[rank - 1] !== shape[1]) return undefined;
  const { buffer: memref, offsets } = access.slice;
  return {
    operations,
    result,
    shape,
    memref,
    isMasked: false,
    copyTo(builder, buffer) {
      const rows = indexMatrix(builder, access);
      builder.create(CopyRowsOp, { source: { buffer: memref, offsets }, rows, destination: whole(buffer) });
    },
  };
}

/** Zeros what lies past `size` along one axis of the buffer. */
function clearTail(builder: Builder, buffer: Value<SharedType>, axis: number, size: Value): void {
  const integers = new Integers(builder);
  const { shape, element } = buffer.type;
  buildWhen(builder, integers.compare("slt", size, shape[axis]), () => {
    const start = integers.max(size, 0);
    const offsets = shape.map((_, i): Index => (i === axis ? start : 0));
    const sizes = shape.map((extent, i): Index => (i === axis ? integers.subtract(extent, start) : extent));
    builder.create(FillOp, {
      destination: { buffer, offsets, sizes },
      value: arith.constant(builder, 0, element),
    });
  });
}

function loadOf({ op, source, result }: ViewOf<typeof LoadOp>): Fetch | undefined {
  const { shape } = result.type;
  const { region, tensorAxes } = resolved(resolveTensorAccess(source, shape));
  const sizes = keptSizes(region);
  if (region.space !== "global" || sizes.some(isAxisExtent)) return undefined;
  const isMasked = sizes.some((size) => typeof size !== "number");
  // The copy takes the whole tile, so that its bytes are known ahead.
  const full = region.sizes.map((size, axis) =>
    size instanceof Value ? shape[tensorAxes[region.kept.indexOf(axis)]] : size,
  );
  // A corner would take its sizes from the buffer, which may lack the axes of size 1.
  const wholeTile = isMasked || shape.includes(1) ? toOperand({ ...region, sizes: full }) : source;
  if (!wholeTile) return undefined;
  return {
    operations: [op],
    result,
    shape,
    memref: source.buffer,
    isMasked,
    copyTo(builder, buffer) {
      builder.create(CopyOp, { source: wholeTile, destination: whole(buffer) });
      const axes = axesAboveOne(buffer.type.shape);
      for (const [i, size] of sizes.entries())
        if (size instanceof Value) clearTail(builder, buffer, axes[i], size);
    },
  };
}

/** A reshape that merges a load's leading axes into rows: one copy for each run of rows. */
function reshapeOf({ op, result }: ViewOf<typeof ReshapeOp>, load: ViewOf<typeof LoadOp>): Fetch | undefined {
  const { region } = resolved(resolveTensorAccess(load.source, load.result.type.shape));
  const sizes = keptSizes(region).filter((size) => typeof size === "number");
  const [height, width] = sizes.slice(-2);
  const { shape } = result.type;
  const isWhole = sizes.length === region.kept.length && elementCount(sizes) === elementCount(shape);
  if (region.space !== "global" || !isWhole || shape.length !== 2 || shape[1] !== width) return undefined;
  const pieces = shape[0] / height;
  if (pieces > MOST_PIECES) return undefined;
  const leading = region.kept.slice(0, -2);
  return {
    operations: [load.op, op],
    result,
    shape,
    memref: region.buffer,
    isMasked: false,
    copyTo(builder, buffer) {
      const integers = new Integers(builder);
      for (let piece = 0; piece < pieces; piece++) {
        const [offsets, pieceSizes] = [[...region.offsets], [...region.sizes]];
        for (const [i, axis] of leading.entries()) {
          const position = Math.floor(piece / elementCount(sizes.slice(i + 1, -2))) % sizes[i];
          offsets[axis] = integers.offset(offsets[axis], position);
          pieceSizes[axis] = 1;
        }
        builder.create(CopyOp, {
          source: toOperand({ ...region, offsets, sizes: pieceSizes }) ?? load.source,
          destination: { buffer, offsets: [piece * height, 0], sizes: [height, width] },
        });
      }
    },
  };
}

/** A float, such as a block's scale. Integers steer loads and branches, which the producer has to follow too. */
function scalarOf({ op, source, result }: ViewOf<typeof GetOp>): Fetch | undefined {
  if (bufferInfo(source.buffer.type)?.space !== "global" || !FloatType.is(result.type)) return undefined;
  return {
    operations: [op],
    result,
    shape: [1],
    memref: source.buffer,
    isMasked: false,
    copyTo: (builder, buffer) => void builder.create(CopyOp, { source, destination: whole(buffer) }),
  };
}

/** The fetch that starts at an op, taking in a reshape that is its only use. */
export function fetchAt(op: Operation, uses: UseIndex): Fetch | undefined {
  if (GetOp.is(op)) return scalarOf(GetOp.view(op));
  const [gather, load] = [GatherOp.match(op), LoadOp.match(op)];
  if (!load && !GatherNdOp.is(op)) return gather && gatherOf(gather);
  const users = uses.users(op.results[0]);
  const reshape = users.length === 1 ? ReshapeOp.match(users[0]) : undefined;
  if (!load)
    return (
      (reshape && indexedRowsOf([op, reshape.op], reshape.result)) ??
      indexedRowsOf([op], GatherNdOp.view(op).result)
    );
  return (reshape && reshapeOf(reshape, load)) ?? loadOf(load);
}
