/** Lays a grid's points out in one row of blocks, the first axis fastest. */

import * as arith from "../../dialects/arith/index.ts";
import { SpecialOp } from "../../dialects/ptx/index.ts";
import { assertPositiveSteps } from "../../dialects/tile/grid-steps.ts";
import type { Index } from "../../dialects/tile/index.ts";
import { type Builder, i32, index, type Value } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";

/** Launchers refuse this many blocks. Capping counts here keeps their product from wrapping. */
const TOO_MANY = limits.maxDimension + 1;

export interface GridAxis {
  /** A number, or an i32 that is exact whenever a block runs. */
  readonly count: Index;
  readonly step: Index;
}

function asValue(builder: Builder, operand: Index): Value {
  return typeof operand === "number" ? arith.constant(builder, operand) : operand;
}

/** Index arithmetic that does its work at once when both sides are numbers. */
function arithmetic(builder: Builder) {
  const operation =
    (definition: arith.IntegerBinaryOp, compute: (a: number, b: number) => number, neutral?: number) =>
    (a: Index, b: Index): Index => {
      if (typeof a === "number" && typeof b === "number") return compute(a, b);
      if (b === neutral) return a;
      return builder.create(definition, { lhs: asValue(builder, a), rhs: asValue(builder, b) }).result;
    };
  return {
    times: operation(arith.MulIOp, (a, b) => a * b, 1),
    ceilDivide: operation(arith.CeilDivSIOp, (a, b) => Math.ceil(a / b), 1),
    min: operation(arith.MinSIOp, Math.min),
    max: operation(arith.MaxSIOp, Math.max),
  };
}

/** On the host: the points along each axis, and their product. */
export function countPoints(
  host: Builder,
  grid: { readonly bounds: readonly Index[]; readonly steps: readonly Index[]; readonly cluster?: number },
): { axes: GridAxis[]; blocks: Value } {
  const { times, ceilDivide, min, max } = arithmetic(host);
  assertPositiveSteps(host, grid.steps);
  let blocks: Index = 1;
  const axes = grid.bounds.map((bound, axis): GridAxis => {
    const step = grid.steps[axis];
    const cluster = axis === 0 ? (grid.cluster ?? 1) : 1;
    const points = min(max(ceilDivide(bound, max(step, 1)), 0), TOO_MANY);
    const rounded = times(ceilDivide(points, cluster), cluster);
    blocks = min(times(rounded, blocks), TOO_MANY);
    const count = max(min(rounded, limits.maxDimension), 1);
    if (typeof count === "number") return { count, step };
    return {
      count: host.create(arith.IndexCastOp, { source: count, result: i32 }, { name: `points${axis}` }).result,
      step,
    };
  });
  return { axes, blocks: asValue(host, blocks) };
}

/** In the kernel: this block's origin on each axis. */
export function blockOrigins(kernel: Builder, axes: readonly GridAxis[]): Value[] {
  const apply = (definition: arith.IntegerBinaryOp, lhs: Value, rhs: Index): Value =>
    kernel.create(definition, {
      lhs,
      rhs: typeof rhs === "number" ? arith.constant(kernel, rhs, lhs.type) : rhs,
    }).result;
  let rest: Value = kernel.create(SpecialOp, { register: "ctaid.x" }, { name: "block" }).result;
  return axes.map(({ count, step }, axis) => {
    const isLast = axis === axes.length - 1;
    // On the last axis the minimum changes nothing, but tells later passes how large the origin can be.
    const point = isLast
      ? apply(arith.MinUIOp, rest, typeof count === "number" ? count - 1 : apply(arith.SubIOp, count, 1))
      : apply(arith.RemUIOp, rest, count);
    if (!isLast) rest = apply(arith.DivUIOp, rest, count);
    const widened = kernel.create(arith.IndexCastUIOp, { source: point, result: index }).result;
    return step === 1 ? widened : apply(arith.MulIOp, widened, step);
  });
}
