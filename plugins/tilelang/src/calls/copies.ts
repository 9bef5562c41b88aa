/** Copies, fills and transposes. Each is a parallel loop over one of its regions. */
import { i1, i32, type Value } from "tile-opt";
import type { Context } from "../context.ts";
import { choose, when } from "../control/branches.ts";
import { inParallel } from "../control/parallel.ts";
import { warpsHoldRows } from "../control/tmem-lanes.ts";
import { copyElements, type Element, read, write } from "../memory/access.ts";
import { insideOf } from "../memory/addressed.ts";
import { advanced, describe, pointee, type Region, regionOf, spanned, within } from "../memory/regions.ts";
import type { Call } from "../tree.ts";
import { Affine } from "../values/affine.ts";
import { all, constantOf, TRUE } from "../values/arithmetic.ts";
import { cast, reinterpret } from "../values/casts.ts";
import { floorMod, floorQuotient, product } from "../values/integers.ts";
import { bitsInMemory, unsigned } from "../values/types.ts";
import { axisOfVector } from "../values/vectors.ts";
import type { CallRule, CallRules } from "./rule.ts";

const LEVELS = { global: 0, shared: 1, tmem: 1, fragment: 2, local: 2 };

/** Runs a body for each position in the first region. The others have as many extents that are not 1. */
export function overRegions(
  c: Context,
  regions: readonly Region[],
  body: (position: readonly Affine[]) => void,
): void {
  const dimensions = spanned(regions[0]).map((extent, at) => {
    const onChip = regions.filter(({ buffer }) => buffer.storage.space !== "global");
    const limits = onChip.flatMap(
      ({ buffer, extents }) => buffer.shape.filter((_, dim) => !extents[dim].equals(1))[at]?.number ?? [],
    );
    return {
      extent,
      limit: extent.constant === undefined && limits.length > 0 ? Math.max(...limits) : undefined,
    };
  });
  const spaces = regions.map(({ buffer }) => buffer.storage.space);
  const diverges =
    c.position.mask.length > 0 || regions.some(({ indices }) => indices.some(({ axes }) => axes.length > 0));
  const isPerThread =
    spaces.includes("local") || (diverges && !spaces.includes("fragment") && !spaces.includes("tmem"));
  const localBits = Math.max(
    ...regions.map(({ buffer }) => (buffer.storage.space === "local" ? bitsInMemory(buffer.type) : 0)),
  );
  const isWhole = isPerThread || regions.some(({ buffer }) => buffer.storage.space !== "global");
  const [{ buffer, extents }] = regions;
  const isOnLanes = warpsHoldRows(c, buffer.declaration) && !extents[0].equals(1);
  inParallel(c, { dimensions, isWhole, isPerThread, isOnLanes, localBits }, body);
}

/** The bounds of a buffer on the chip that a region is sure to pass. Global memory guards itself. */
function overrun(c: Context, { buffer, indices }: Element): ReturnType<typeof all> {
  if (buffer.storage.space === "global") return TRUE;
  const known = indices.flatMap((form, dim) => (form.uniform.constant === undefined ? [] : [dim]));
  return all(
    c,
    insideOf(
      c,
      known.map((dim) => indices[dim]),
      known.map((dim) => buffer.shape[dim]),
    ),
  );
}

/** As in TileLang, the region that is nearer to the registers gives the extents, and the other only a corner. */
export function pairOf(
  c: Context,
  { args, name }: Call,
): { source: Region; destination: Region; leading: Region } {
  const [source, destination] = args.slice(0, 2).map((region) => regionOf(c, region));
  const leading =
    LEVELS[source.buffer.storage.space] >= LEVELS[destination.buffer.storage.space] ? source : destination;
  const [from, to, led] = [source, destination, leading].map(spanned);
  if (from.length !== to.length || from.some((extent, at) => led[at].minus(extent).range.max < 0n))
    c.refuse(`T.${name} cannot pair ${describe(source)} with ${describe(destination)}`);
  return { source, destination, leading };
}

export function copy(c: Context, call: Call): void {
  const unknown = ["is_gather4", "is_scatter4", "dst_block", "cluster_mask"].find((name) =>
    call.keywords.has(name),
  );
  if (unknown) c.refuse(`T.copy with '${unknown}' has no counterpart in tile-opt`);
  const { source, destination, leading } = pairOf(c, call);
  overRegions(c, [leading, source, destination], (position) => {
    const [from, to] = [source, destination].map((region) => within(region, position));
    const readable = overrun(c, from);
    when(c, overrun(c, to), () => {
      if (readable.constant === 1) copyElements(c, from, to);
      else
        write(
          c,
          to,
          choose(
            c,
            readable,
            () => read(c, from),
            () => constantOf(0, from.buffer.type),
          ),
        );
    });
  });
}

function fill(c: Context, { args }: Call): void {
  const [region, value] = [regionOf(c, args[0]), c.evaluate(args[1])];
  overRegions(c, [region], (position) => {
    const element = within(region, position);
    when(c, overrun(c, element), () => write(c, element, value));
  });
}

function transpose(c: Context, { args }: Call): void {
  const [source, destination] = args.map((region) => regionOf(c, region));
  const swapped = <T>(items: readonly T[]): T[] => [...items.slice(0, -2), ...items.slice(-2).toReversed()];
  const turned = {
    ...destination,
    indices: swapped(destination.indices),
    extents: swapped(destination.extents),
  };
  const [from, to] = [source, turned].map(spanned);
  if (from.length !== to.length || from.some((extent, at) => (extent.minus(to[at]).constant ?? 0n) !== 0n))
    c.refuse(`T.transpose cannot turn ${describe(source)} into ${describe(destination)}`);
  overRegions(
    c,
    [source, { ...turned, buffer: { ...turned.buffer, shape: swapped(turned.buffer.shape) } }],
    (position) =>
      write(
        c,
        { buffer: destination.buffer, indices: swapped(within(turned, position).indices) },
        read(c, within(source, position)),
      ),
  );
}

/** Row m of the tile is an output pixel, and column k a channel of one tap of the window. The image is NHWC. */
function im2col(c: Context, { args }: Call): void {
  const [image, tile] = args.slice(0, 2).map((region) => regionOf(c, region));
  const [rowStep, columnStep, window, stride, dilation, padding] = args.slice(2).map((arg) => c.form(arg));
  const [rows, columns] = tile.extents.slice(-2);
  const [, height, width, channels] = image.buffer.shape;
  const times = (a: Affine, b: Affine): Affine => product(c, a, b, i32);
  const split = (a: Affine, b: Affine): Affine[] => [floorQuotient(c, a, b, i32), floorMod(c, a, b, i32)];
  const outputs = (size: Affine): Affine =>
    split(
      size
        .plus(padding.times(2))
        .minus(times(window.minus(1), dilation))
        .minus(1),
      stride,
    )[0].plus(1);
  overRegions(c, [tile], (position) => {
    const element = within(tile, position);
    const [i, j] = element.indices.slice(-2).map((form, at) => form.minus(tile.indices.slice(-2)[at]));
    const [line, x] = split(times(rowStep, rows).plus(i), outputs(width));
    const [n, y] = split(line, outputs(height));
    const [tap, channel] = split(times(columnStep, columns).plus(j), channels);
    const [h, w] = split(tap, window).map((offset, at) =>
      times([y, x][at], stride).plus(times(offset, dilation)).minus(padding),
    );
    copyElements(c, { buffer: image.buffer, indices: [n, h, w, channel] }, element);
  });
}

/** Its count is in elements. It is complete at once, so the waits for it have nothing left to do. */
function copyOfThread(c: Context, { args }: Call): void {
  const [to, from] = args.slice(0, 2).map((pointer) => pointee(c, pointer));
  const wanted = args[3] ? cast(c, c.evaluate(args[3]), i1) : TRUE;
  inParallel(c, { dimensions: [{ extent: c.form(args[2]) }], isWhole: true, isPerThread: true }, ([lane]) =>
    write(
      c,
      advanced(to, lane),
      choose(
        c,
        wanted,
        () => read(c, advanced(from, lane)),
        () => constantOf(0, from.buffer.type),
      ),
    ),
  );
}

/** The 32-bit words at a pointer. */
function words(c: Context, pointer: Value, type: Value["type"]): Element {
  const { buffer, indices } = pointee(c, pointer);
  const [last, bits] = [indices.length - 1, bitsInMemory(buffer.type)];
  const scaled = (form: Affine): Affine => floorQuotient(c, form.times(bits), Affine.of(32), i32);
  if (buffer.strides.length > 0 || ((buffer.shape[last].number ?? 0) * bits) % 32 !== 0)
    c.refuse(`the rows of '${buffer.storage.name}' are not whole words`);
  const view = { ...buffer, type: unsigned(32), shape: buffer.shape.with(last, scaled(buffer.shape[last])) };
  return { buffer: view, indices: indices.with(last, scaled(indices[last]).plus(axisOfVector(type) ?? 0)) };
}

const enabled = (c: Context, predicate: Value | undefined): ReturnType<typeof all> =>
  predicate ? cast(c, c.evaluate(predicate), i1) : TRUE;

const loadWords: CallRule = (c, { args, result }) =>
  choose(
    c,
    enabled(c, args[1]),
    () => read(c, words(c, args[0], result.type)),
    () => constantOf(0, unsigned(32)),
  );

const storeWords: CallRule = (c, { args }) =>
  when(c, enabled(c, args[2]), () =>
    write(c, words(c, args[0], args[1].type), reinterpret(c, c.evaluate(args[1]), unsigned(32))),
  );

const WIDTHS = [32, 64, 128, 256];

export const copyRules: CallRules = {
  copy,
  async_copy: copy,
  fill,
  transpose,
  im2col,
  c2d_im2col: im2col,
  ptx_cp_async: copyOfThread,
  ptx_commit_group: () => undefined,
  ptx_wait_group: () => undefined,
  ...Object.fromEntries(
    WIDTHS.flatMap((width) => [
      [`ldg${width}`, loadWords],
      [`lds${width}`, loadWords],
      [`stg${width}`, storeWords],
      [`sts${width}`, storeWords],
    ]),
  ),
};
