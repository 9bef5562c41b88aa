/**
 * What a region operand means, worked out once for verifiers, the interpreter and every lowering.
 *
 *   %ring[%slot]            fewer offsets than axes: selects along the leading ones
 *   %A[%m, %k]              a corner: the other side's extents on its last axes, 1 on the rest
 *   %X[%r, 0][1, %length]   explicit sizes
 *
 * Axes whose size is the literal 1 drop out, and the others pair up in order. Each `resolve` function
 * gives its answer, or a string that says what is wrong.
 */
import { DYNAMIC, TensorType, Value } from "../ir/index.ts";
import { type BufferInfo, bufferInfo } from "./buffers.ts";

export type Index = Value | number;

/** `%buffer`, `%buffer[offsets]` or `%buffer[offsets][sizes]`. */
export interface RegionOperand {
  readonly buffer: Value;
  readonly offsets: readonly Index[];
  readonly sizes?: readonly Index[];
}

/** All of a buffer. Also wraps the tensor or scalar that some ops take in a region's place. */
export function whole(buffer: Value): RegionOperand {
  return { buffer, offsets: [] };
}

/** The run-time extent of an axis of a memref. */
export interface AxisExtent {
  readonly extentOf: Value;
  readonly axis: number;
}

/** A literal, a run-time value (negative counts as zero), or a whole dynamic axis. */
export type Size = Index | AxisExtent;

export function isAxisExtent(size: Size): size is AxisExtent {
  return typeof size !== "number" && !(size instanceof Value);
}

export interface ResolvedRegion extends BufferInfo {
  readonly buffer: Value;
  /** One for each axis of the buffer, as are `sizes`. */
  readonly offsets: readonly Index[];
  readonly sizes: readonly Size[];
  /** The buffer's axes that pair up with the other side's, in order. All others have size 1. */
  readonly kept: readonly number[];
}

/** `source.kept[i]` pairs with `destination.kept[i]`; the op covers the smaller size of each pair. */
export interface RegionPair {
  readonly source: ResolvedRegion;
  readonly destination: ResolvedRegion;
}

/** `region.kept[i]` pairs with the tensor's axis `tensorAxes[i]`. Its other axes have extent 1. */
export interface TensorAccess {
  readonly region: ResolvedRegion;
  readonly tensorAxes: readonly number[];
}

/** The answer for an op that has been verified. */
export function resolved<T extends object>(answer: T | string): T {
  if (typeof answer === "string") throw new Error(`a region of an unverified op: ${answer}`);
  return answer;
}

function infoOf(buffer: Value): BufferInfo {
  const info = bufferInfo(buffer.type);
  if (!info) throw new TypeError(`${buffer.type} is not a buffer`);
  return info;
}

export function isCorner({ buffer, offsets, sizes }: RegionOperand): boolean {
  return !sizes && offsets.length > 0 && offsets.length === infoOf(buffer).shape.length;
}

/** The extents of a region that is not a corner. Selected axes have none. */
export function extentsOf({ buffer, offsets, sizes }: RegionOperand): Size[] {
  const given = sizes?.map((size) => (typeof size === "number" ? Math.max(size, 0) : size)) ?? [];
  const rest = infoOf(buffer).shape.map((extent, axis) =>
    extent === DYNAMIC ? { extentOf: buffer, axis } : extent,
  );
  return [...given, ...rest.slice(offsets.length)];
}

/** `128x?`, for messages. */
export function sizesText(sizes: readonly Size[]): string {
  return sizes.map((size) => (typeof size === "number" ? size : "?")).join("x") || "1";
}

export function axesAboveOne(sizes: readonly Size[]): number[] {
  return sizes.flatMap((size, axis) => (size === 1 ? [] : [axis]));
}

/** Fits extents to a rank: adds 1s in front, or drops 1s, leftmost first, that are not among the last `keep`. */
function fitToRank(extents: readonly Size[], rank: number, keep: number): Size[] | undefined {
  const fitted = [...Array<Size>(Math.max(0, rank - extents.length)).fill(1), ...extents];
  while (fitted.length > rank) {
    const unit = fitted.indexOf(1);
    if (unit < 0 || unit >= fitted.length - keep) return undefined;
    fitted.splice(unit, 1);
  }
  return fitted;
}

/** Why a region cannot lie inside its shared or TMEM buffer, judging by literals alone. */
function overrun({ buffer, space, shape, offsets, sizes }: ResolvedRegion): string | undefined {
  if (space === "global") return undefined;
  for (let axis = 0; axis < shape.length; axis++) {
    const extent = shape[axis];
    const offset = offsets[axis];
    const size = sizes[axis];
    const start = typeof offset === "number" ? offset : 0;
    if (start >= 0 && start + (typeof size === "number" ? size : 0) <= extent) continue;
    const parts = [
      typeof offset === "number" && `offset ${offset}`,
      typeof size === "number" && `size ${size}`,
    ];
    return `overruns ${buffer.type}: axis ${axis} has extent ${extent}, but the region has ${parts.filter(Boolean).join(" and ")}`;
  }
  return undefined;
}

/** Resolves one side. A corner borrows `borrowed`; the last `keep` axes are kept whatever their size. */
export function resolveWith(
  operand: RegionOperand,
  borrowed: readonly Size[],
  keep = 0,
): ResolvedRegion | string {
  const { buffer } = operand;
  const { space, shape, element } = infoOf(buffer);
  const rank = shape.length;
  const extents = isCorner(operand) ? borrowed : extentsOf(operand);
  if (rank < keep) return `needs a buffer with at least ${keep} axes, but got ${buffer.type}`;
  const sizes = fitToRank(extents, rank, keep);
  if (!sizes)
    return `cannot lay ${sizesText(extents)} elements on a corner of ${buffer.type}, which has too few axes`;
  const offsets = shape.map((_, axis) => operand.offsets[axis] ?? 0);
  const kept = sizes.map((_, axis) => axis).filter((axis) => sizes[axis] !== 1 || axis >= rank - keep);
  const region = { space, shape, element, buffer, offsets, sizes, kept };
  return overrun(region) ?? region;
}

/** A region with no other side. A corner is one element. */
export function resolveRegion(operand: RegionOperand): ResolvedRegion | string {
  return resolveWith(operand, []);
}

export function keptSizes(region: ResolvedRegion): Size[] {
  return region.kept.map((axis) => region.sizes[axis]);
}

function canPair(a: readonly Size[], b: readonly Size[]): boolean {
  const differ = (size: Size, i: number): boolean =>
    typeof size === "number" && typeof b[i] === "number" && size !== b[i];
  return a.length === b.length && !a.some(differ);
}

function swapLastTwo<T>(items: readonly T[]): T[] {
  return [...items.slice(0, -2), ...items.slice(-2).reverse()];
}

function resolvePair(from: RegionOperand, to: RegionOperand, transposed: boolean): RegionPair | string {
  if (isCorner(from) && isCorner(to))
    return "has a corner on both sides, so nothing gives its extents; add sizes to one";
  const turn = <T>(items: readonly T[]): readonly T[] => (transposed ? swapLastTwo(items) : items);
  const keep = transposed ? 2 : 0;
  const extents = extentsOf(isCorner(from) ? to : from);
  const lent = turn(extents.length < keep ? [1, ...extents] : extents);
  const source = resolveWith(from, lent, keep);
  if (typeof source === "string") return source;
  const unturned = resolveWith(to, lent, keep);
  if (typeof unturned === "string") return unturned;
  const destination = { ...unturned, kept: turn(unturned.kept) };
  if (canPair(keptSizes(source), keptSizes(destination))) return { source, destination };
  const [has, got] = [sizesText(keptSizes(source)), sizesText(keptSizes(unturned))];
  if (!transposed) return `cannot pair a source of ${has} elements with a destination of ${got}`;
  return `turns ${has} elements into ${sizesText(turn(keptSizes(source)))}, but the destination has ${got}`;
}

export function resolveCopy(source: RegionOperand, destination: RegionOperand): RegionPair | string {
  return resolvePair(source, destination, false);
}

/** The swap shows in the order of `destination.kept`, so the pair can be treated as a copy's. */
export function resolveTranspose(source: RegionOperand, destination: RegionOperand): RegionPair | string {
  return resolvePair(source, destination, true);
}

export function resolveTensorAccess(operand: RegionOperand, shape: readonly number[]): TensorAccess | string {
  const region = resolveWith(operand, shape);
  if (typeof region === "string") return region;
  const tensorAxes = axesAboveOne(shape);
  const extents = tensorAxes.map((axis) => shape[axis]);
  if (canPair(keptSizes(region), extents)) return { region, tensorAxes };
  return `cannot pair a region of ${sizesText(keptSizes(region))} elements with a tensor of ${sizesText(shape)}`;
}

/** The destination of an op whose source is a region, a tensor or a scalar, with the source if it is a region. */
export function resolveFrom(
  source: RegionOperand,
  destination: RegionOperand,
): { readonly source?: ResolvedRegion; readonly destination: ResolvedRegion } | string {
  const { type } = source.buffer;
  if (bufferInfo(type)) return resolveCopy(source, destination);
  const answer = TensorType.is(type)
    ? resolveTensorAccess(destination, type.shape)
    : resolveRegion(destination);
  if (typeof answer === "string") return answer;
  return { destination: "region" in answer ? answer.region : answer };
}

export function staticSize(region: ResolvedRegion, axis: number): number | undefined {
  const size = region.sizes[axis];
  return typeof size === "number" ? size : undefined;
}

/** The most elements that an axis can have. A run-time size is clipped to a shared or TMEM buffer. */
export function sizeBound(region: ResolvedRegion, axis: number): number | undefined {
  const literal = staticSize(region, axis);
  if (literal !== undefined || region.space === "global") return literal;
  const offset = region.offsets[axis];
  return region.shape[axis] - (typeof offset === "number" ? offset : 0);
}

/** An operand for the same elements. Undefined if it would have to spell a memref's run-time extent. */
export function toOperand({ buffer, offsets, sizes }: ResolvedRegion): RegionOperand | undefined {
  const spelled = sizes.flatMap((size) => (isAxisExtent(size) ? [] : [size]));
  return spelled.length === sizes.length ? { buffer, offsets, sizes: spelled } : undefined;
}
