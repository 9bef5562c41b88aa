/** What attention's two directions share: the arguments, the sequences, and which keys a query sees. */
import * as t from "../../../frontend/index.ts";
import { alignUp } from "../../../numerics/integers.ts";
import { count, elementTypes, flag, floatType, stages, type ValuesOf, warps } from "../../definition.ts";
import type { Call } from "../operator.ts";
import { type Segment, Segments, SegmentTiles } from "../segments.ts";
import { type Arguments, demand, dense, type Signature, strided, type TensorArgument } from "../signature.ts";

export const attentionParameters = {
  type: floatType,
  dim: count(128, "the extent of a head of Q and K"),
  valueDim: count(0, "that of V and O; 0 means dim", 0),
  causal: flag(false, "a query sees no key after its own position"),
  window: flag(false, "a query sees the keys from `left` before its position to `right` after it"),
  alignEnds: flag(false, "the last query has the last key's position, and not the first the first's"),
  softcap: flag(false, "scores become cap * tanh(score / cap)"),
  packed: flag(false, "the batch is one, and holds sequences that offsets divide"),
};

export const attentionSettings = {
  tileM: count(128, "queries in a tile"),
  tileN: count(128, "keys in a tile"),
  warps: warps(8),
  stages,
};

export type Attention = ValuesOf<typeof attentionParameters>;
export type TiledAttention = Attention & ValuesOf<typeof attentionSettings>;

export function checkHeads({ dim, valueDim }: Pick<Attention, "dim" | "valueDim">): string | undefined {
  return [dim, valueDim].every((extent) => extent % 8 === 0 && extent <= 256)
    ? undefined
    : "dim and valueDim must be multiples of 8, up to 256";
}

/** Heads are padded with zeros to a width that the MMAs and the swizzles like. */
export const tileWidth = (dim: number): number => alignUp(dim, dim <= 128 ? 32 : 64);

export function tileWidths({ dim, valueDim }: Attention): [key: number, value: number] {
  return [tileWidth(dim), tileWidth(valueDim || dim)];
}

export function attentionTensors(p: Attention): Record<"Q" | "K" | "V" | "O" | "logSumExp", TensorArgument> {
  const element = elementTypes[p.type];
  const batch = p.packed ? 1 : "batch";
  return {
    Q: strided([batch, "heads", "queries", p.dim], element),
    K: strided([batch, "keyHeads", "keys", p.dim], element),
    V: strided([batch, "keyHeads", "keys", p.valueDim || p.dim], element),
    O: strided([batch, "heads", "queries", p.valueDim || p.dim], element),
    logSumExp: dense([batch, "heads", "queries"], t.f32, 4),
  };
}

export function attentionOptions(p: Attention): Signature {
  const offsets = p.packed && dense(["offsets"], t.i32, 4);
  const reach = p.window && t.i32;
  return {
    queryOffsets: offsets,
    keyOffsets: offsets,
    scale: t.f32,
    left: reach,
    right: reach,
    cap: p.softcap && t.f32,
  };
}

/** Query heads for each key head. */
export function headGroup({ sizes: { heads, keyHeads } }: Arguments): t.Expr {
  const group = heads.div(keyHeads.max(1));
  demand(group.mul(keyHeads).eq(heads), "the heads of argument 'K' must divide those of 'Q'");
  return group.max(1);
}

/** One sequence's queries and keys. */
export class Sequence {
  readonly batch: t.IndexLike;
  readonly queries: Segment;
  readonly keys: Segment;
  /** A query at i sees the keys from i + lowest to i + highest. */
  readonly lowest?: t.Expr;
  readonly highest?: t.Expr;

  constructor(
    private readonly p: Attention,
    { tensors, scalars, sizes }: Arguments,
    readonly position: t.Expr,
  ) {
    const zero = t.constant(0, t.index);
    this.batch = p.packed ? 0 : position;
    this.queries = p.packed
      ? new Segments(tensors.queryOffsets, true).at(position)
      : { start: zero, length: sizes.queries };
    this.keys = p.packed
      ? new Segments(tensors.keyOffsets, true).at(position)
      : { start: zero, length: sizes.keys };
    const shift = p.alignEnds ? this.keys.length.sub(this.queries.length) : zero;
    if (p.window) this.lowest = shift.sub(scalars.left.to(t.index));
    if (p.causal || p.window) this.highest = p.causal ? shift : shift.add(scalars.right.to(t.index));
  }

  /** The corner of some rows of one head. A load may run on into the next sequence. */
  rows(tensor: t.Buffer, side: "queries" | "keys", head: t.Expr, first: t.Expr): t.Region {
    return tensor.at(
      this.batch,
      head,
      this[side].start.add(first),
      ...(tensor.shape.length === 4 ? [0] : []),
    );
  }

  /** Stores rows of one head, up to the sequence's end. */
  store(tensor: t.Buffer, side: "queries" | "keys", head: t.Expr, first: t.Expr, tile: t.Expr): void {
    const corner = this.rows(tensor, side, head, first);
    (this.p.packed ? corner.sized(1, 1, this[side].length.sub(first), ...tile.shape.slice(1)) : corner).store(
      tile,
    );
  }

  /** For a tile of scores that has the keys from `n` along `keyAxis`, and the queries from `m` along the other. */
  visible(shape: readonly number[], keyAxis: number, m: t.Expr, n: t.Expr): t.Expr {
    const key = t.iota(shape, keyAxis, n);
    const bound = (offset: t.Expr): t.Expr => t.iota(shape, 1 - keyAxis, m.add(offset));
    let visible = key.lt(this.keys.length.to(t.i32));
    if (this.highest) visible = visible.and(key.le(bound(this.highest)));
    return this.lowest ? visible.and(key.ge(bound(this.lowest))) : visible;
  }
}

/** A grid over the tiles of one side of all sequences, and over `heads`. */
export function forEachTile(
  p: Attention,
  call: Call,
  grid: Pick<t.GridOptions, "warps" | "attributes"> & {
    side: "queries" | "keys";
    rows: number;
    heads: t.Expr;
    tiles?: SegmentTiles;
  },
  body: (sequence: Sequence, head: t.Expr, first: t.Expr) => void,
): void {
  const { side, rows, heads, warps, attributes } = grid;
  if (!p.packed) {
    const to = [call.sizes[side], heads, call.sizes.batch];
    t.grid({ to, step: [rows, 1, 1], warps, attributes }, (first, head, b) =>
      body(new Sequence(p, call, b), head, first),
    );
    return;
  }
  const tiles = grid.tiles ?? packedTiles(call, side, rows);
  t.grid({ to: [tiles.count, heads], warps, attributes }, (tile, head) => {
    const { segment, position } = tiles.at(tile);
    body(new Sequence(p, call, segment), head, position.mul(rows));
  });
}

export function packedTiles(
  { tensors, sizes }: Arguments,
  side: "queries" | "keys",
  rows: number,
): SegmentTiles {
  return new SegmentTiles(
    new Segments(side === "queries" ? tensors.queryOffsets : tensors.keyOffsets, true),
    sizes[side],
    rows,
  );
}

/** Turns Q·Kᵀ into scores: times `factor`, they are exponents in base 2. Under a soft cap they lie between -1 and 1. */
export function scoring(
  p: Pick<Attention, "type" | "softcap">,
  { scalars: { scale, cap } }: Arguments,
): { factor: t.Expr; scores(raw: t.Expr): t.Expr } {
  if (!p.softcap) return { factor: scale.mul(Math.LOG2E), scores: (raw) => raw };
  const inner = scale.div(cap);
  const flags = p.type === "f32" ? [] : (["afn"] as const);
  return { factor: cap.mul(Math.LOG2E), scores: (raw) => raw.mul(inner).tanh(...flags) };
}
