/** Where each register of a tile lies in a window, whether it lies inside, and how wide an access can be. */

import * as arith from "../../../dialects/arith/index.ts";
import { LaunchAddressOp, LaunchStrideOp } from "../../../dialects/launch/index.ts";
import { sharedLayoutOf } from "../../../dialects/tile/shared-layout.ts";
import { byteWidth, DYNAMIC, i32, i64, MemRefType, stridesOf, type Value } from "../../../ir/index.ts";
import {
  contiguousRun,
  type Digit,
  type RegisterLayout,
  type SharedLayout,
  WIDEST_ACCESS_BYTES,
} from "../../../layout/index.ts";
import { type Direction, planSkew, type Skew } from "../../../layout/skew.ts";
import { Int } from "../int.ts";
import { type Condition, MAX_INT } from "../scalars.ts";
import type { ThreadBuilder } from "../thread-builder.ts";
import { type Bounded, BoundedMath, isKnown } from "./bounded.ts";
import type { Window } from "./window.ts";

export interface Address {
  readonly address: Value;
  readonly offset: number;
}

/** The coordinates of an axis that are touched: from `low` up to `high`. */
interface Span {
  readonly low: Bounded;
  readonly high: Bounded;
}

export class Accessor {
  readonly elementBytes: number;
  /** The tile axis along which elements are neighbours in memory. */
  readonly inner: number | undefined;
  private readonly math: BoundedMath;
  private readonly origin: readonly Int[];
  private readonly spans: readonly Span[];
  private readonly shared: SharedLayout | undefined;
  /** Of a global buffer's axes, in bytes. */
  private readonly strides: readonly Bounded[];

  constructor(
    private readonly t: ThreadBuilder,
    readonly window: Window,
    readonly layout: RegisterLayout,
  ) {
    const math = new BoundedMath(t);
    this.math = math;
    this.elementBytes = byteWidth(window.element);
    this.origin = t.origin(layout);
    this.shared =
      window.space === "shared" ? (window.layout ?? sharedLayoutOf(window.buffer.type)) : undefined;
    this.strides = this.shared ? [] : this.globalStrides();

    const extents = layout.extents;
    this.spans = window.axes.map(({ offset, size, clip }, axis) => {
      const reach = extents[window.pairs.indexOf(axis)] ?? 1;
      const end = clip ? math.min(size, math.subtract(clip, offset)) : size;
      return {
        low: clip ? math.clamp(math.subtract(math.of(0), offset), reach) : math.of(0),
        high: math.clamp(end, reach),
      };
    });
    const dense = this.shared
      ? window.axes.length - 1
      : this.strides.findLastIndex((stride) => isKnown(stride) && stride.min === this.elementBytes);
    this.inner = window.pairs.includes(dense) ? window.pairs.indexOf(dense) : undefined;
  }

  /** Whether every thread's every register lies inside. */
  get isWhole(): boolean {
    const extents = this.layout.extents;
    return (
      this.spans.every(
        ({ low, high }, axis) => low.max === 0 && high.min >= (extents[this.window.pairs.indexOf(axis)] ?? 1),
      ) && this.window.pairs.every((axis, tileAxis) => axis !== undefined || extents[tileAxis] === 1)
    );
  }

  /** The most elements that the layout lets one access move. */
  get widest(): number {
    if (this.inner === undefined) return 1;
    return Math.min(contiguousRun(this.layout, this.inner), WIDEST_ACCESS_BYTES / this.elementBytes);
  }

  /** Whether groups of `width` elements are aligned and never straddle an edge: known, or a test to run. */
  fits(width: number): boolean | (() => Value) {
    if (width === 1) return true;
    const axis = this.window.pairs[this.inner ?? -1];
    if (axis === undefined) return false;
    const { t, math } = this;
    const bytes = width * this.elementBytes;
    const { low, high } = this.spans[axis];
    const counts = [this.window.axes[axis].offset, low, high];
    if (this.shared?.slabBytes === 0 && this.window.axes.length > 1)
      counts.push(math.of(this.shared.shape[axis]));
    const lengths = [
      ...counts.map((count) => math.multiply(count, math.of(this.elementBytes))),
      ...this.strides.filter((_, at) => at !== axis),
    ];
    const doubts = lengths.filter(({ divisor }) => divisor % bytes !== 0);
    if (doubts.some(isKnown)) return false;
    const baseInDoubt = !this.shared && t.scope.alignmentOf(this.window.buffer) < bytes;
    if (doubts.length === 0 && !baseInDoubt) return true;
    return () => {
      const values = [...doubts.map((doubt) => doubt.value()), ...(baseInDoubt ? [this.globalBase()] : [])];
      const bits = values
        .map((value) => t.cast(value, i32))
        .reduce((all, value) => t.binary(arith.OrIOp, all, value));
      return t.compare("eq", t.binary(arith.AndIOp, bits, bytes - 1), 0);
    };
  }

  /** Whether the element at `offset` from the thread's first lies inside. */
  inside(offset: readonly number[]): Condition {
    const { pairs } = this.window;
    const conditions = this.spans.map((span, axis) => {
      const tileAxis = pairs.indexOf(axis);
      return tileAxis < 0
        ? this.within(span, Int.of(0), 0)
        : this.within(span, this.origin[tileAxis], offset[tileAxis]);
    });
    for (const [tileAxis, axis] of pairs.entries()) {
      if (axis === undefined)
        conditions.push(
          this.within(
            { low: this.math.of(0), high: this.math.of(1) },
            this.origin[tileAxis],
            offset[tileAxis],
          ),
        );
    }
    return this.t.all(conditions);
  }

  address(offset: readonly number[]): Address {
    return this.shared ? this.sharedAddress(this.shared, offset) : this.globalAddress(offset);
  }

  /** How the lanes can keep out of each other's banks, in groups that start at the places of `starts`. */
  skew(starts: readonly Digit[], width: number, direction: Direction): Skew | undefined {
    const { shared, window, layout } = this;
    if (!shared || !this.isWhole) return undefined;
    const addressOf = (at: readonly number[]): number =>
      shared.byteOffset(window.axes.map((_, axis) => at[window.pairs.indexOf(axis)] ?? 0));
    return planSkew(layout, starts, width * this.elementBytes, direction, addressOf);
  }

  private within({ low, high }: Span, start: Int, offset: number): Condition {
    const { t } = this;
    if (offset >= high.max || start.max + offset < low.min) return false;
    // The thread's part moves to the other side, so that each register needs only a comparison with a constant.
    const room = (edge: Bounded): Value => {
      const end = t.cast(edge.value(), i32);
      return start.max === 0 ? end : t.binary(arith.SubIOp, end, t.i32(start));
    };
    return t.all([
      start.max + offset < high.min || t.compare("sgt", room(high), offset),
      offset >= low.max || t.compare("sle", room(low), offset),
    ]);
  }

  private sharedAddress(layout: SharedLayout, offset: readonly number[]): Address {
    const { buffer, axes, pairs } = this.window;
    const coordinates = axes.map((axis, at) => {
      const start = this.math.toInt(axis.offset, layout.shape[at] - 1);
      const tileAxis = pairs.indexOf(at);
      return tileAxis < 0 ? start : start.plus(this.origin[tileAxis]).plus(offset[tileAxis]);
    });
    const { base, offset: immediate } = this.t.split(this.t.sharedAddress(buffer, coordinates, { layout }));
    return { address: base, offset: immediate };
  }

  private globalAddress(offset: readonly number[]): Address {
    const { t, math } = this;
    const { axes, pairs } = this.window;
    const advance = (address: Value, bytes: Bounded): Value =>
      bytes.divisor === 0 ? address : t.binary(arith.AddIOp, address, t.cast(bytes.value(), i64));
    const sum = (parts: Bounded[]): Bounded =>
      parts.reduce((total, part) => math.add(total, part), math.of(0));
    const along = (tileAxis: number, count: Bounded): Bounded => {
      const axis = pairs[tileAxis];
      return axis === undefined ? math.of(0) : math.multiply(count, this.strides[axis]);
    };
    // The thread's own part comes first: unlike the window's corner, it is the same in every iteration of a loop.
    const own = advance(
      this.globalBase(),
      sum(this.origin.map((start, tileAxis) => along(tileAxis, math.fromInt(start)))),
    );
    const first = advance(own, sum(axes.map((axis, at) => math.multiply(axis.offset, this.strides[at]))));
    const steps = offset.map((count, tileAxis) => along(tileAxis, math.of(count)));
    const fixed = sum(steps.filter(isKnown));
    const address = advance(first, sum(steps.filter((step) => !isKnown(step))));
    return isKnown(fixed) && Math.abs(fixed.min) <= MAX_INT
      ? { address, offset: fixed.min }
      : { address: advance(address, fixed), offset: 0 };
  }

  private globalBase(): Value {
    const { buffer } = this.window;
    const align = Math.min(WIDEST_ACCESS_BYTES, this.t.scope.alignmentOf(buffer));
    // Single elements rely on no promise, so a launcher need not refuse a buffer that breaks it.
    const relied = this.widest > 1 ? Math.min(align, this.widest * this.elementBytes) : this.elementBytes;
    return this.t.once(
      `base ${buffer.id} ${relied}`,
      () => this.t.create(LaunchAddressOp, { buffer, align: relied }).result,
    );
  }

  private globalStrides(): Bounded[] {
    const { t, math } = this;
    const { buffer } = this.window;
    const strides = MemRefType.is(buffer.type) ? stridesOf(buffer.type)?.strides : undefined;
    if (!strides) return t.fail(`${buffer.type} is neither row-major nor strided`);
    return strides.map((stride, axis) => {
      if (stride !== DYNAMIC) return math.of(stride * this.elementBytes);
      const promised =
        axis < strides.length - 1 ? Math.max(1, t.scope.alignmentOf(buffer) / this.elementBytes) : 1;
      const elements = math.make(Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY, promised, () =>
        t.once(`stride ${buffer.id} ${axis}`, () => t.create(LaunchStrideOp, { buffer, axis }).result),
      );
      return math.multiply(elements, math.of(this.elementBytes));
    });
  }
}
