/** `tile.gemm` by fused multiply-adds: exact for f32, and right for every shape, type and layout. */

import * as arith from "../../dialects/arith/index.ts";
import { FmaOp } from "../../dialects/math/index.ts";
import { GemmOp, type ResolvedRegion, resolved, resolveProblem } from "../../dialects/tile/index.ts";
import { layoutOf } from "../../dialects/tile/layout-attrs.ts";
import { bitWidth, FloatType, f32, index, type Value } from "../../ir/index.ts";
import { type RegisterLayout, registerOffsets, removeAxis } from "../../layout/index.ts";
import { BoundedMath } from "../thread/access/bounded.ts";
import { convertFloat, readTile } from "../thread/access/moves.ts";
import { narrow, windowOf } from "../thread/access/window.ts";
import { threadPattern } from "../thread/index.ts";
import { lookup } from "./rearrangements.ts";

/** How many values of k one iteration takes, so that operands load as vectors; fewer when registers are short. */
function stepAlongK(k: number, accumulators: number): number {
  return [4, 2].find((step) => k % step === 0 && accumulators * step <= 256) ?? 1;
}

export const lowerGemmToFmas = threadPattern(GemmOp, (view, t) => {
  const { c, result } = view;
  const { a, b, k } = resolved(resolveProblem({ ...view, d: c.type.shape }));
  if (!a || !b)
    return t.fail(
      "an MMA without tensor cores needs both operands in shared memory; run tile-select-instructions first",
    );
  const math = new BoundedMath(t);
  const layout = layoutOf(result.type);
  const offsets = registerOffsets(layout);
  const step = stepAlongK(k, offsets.length);
  const { element } = result.type;
  const sumType = FloatType.is(element) && bitWidth(element) < 32 ? f32 : element;
  const widen = (value: Value): Value =>
    FloatType.is(sumType) ? convertFloat(t, value, sumType) : t.cast(value, sumType);
  const multiplyAdd = (x: Value, y: Value, sum: Value): Value =>
    FloatType.is(sumType)
      ? t.create(FmaOp, { a: x, b: y, c: sum }).result
      : t.binary(arith.AddIOp, t.binary(arith.MulIOp, x, y), sum);

  const sums = t.loop(t.constant(k, index), step, t.registers(c).map(widen), (counter, carried) => {
    /** The operand's elements for this thread's rows or columns, with k in place of the accumulator's `axis`. */
    const load = (region: ResolvedRegion, transposed: boolean, axis: number): ReturnType<typeof lookup> => {
      const window = windowOf(t, region, transposed ? region.kept.toReversed() : region.kept);
      const slab = narrow(
        t,
        window,
        axis,
        math.make(0, k - step, step, () => counter),
        math.of(step),
      );
      const held: RegisterLayout = removeAxis(layout, axis).insertAxis(axis).repeat("register", axis, step);
      return lookup(readTile(t, slab, held).map(widen), held);
    };
    const [rows, columns] = [load(a, view.transposeA, 1), load(b, view.transposeB, 0)];
    let partial = carried;
    for (let depth = 0; depth < step; depth++) {
      partial = partial.map((sum, register) => {
        const [row, column] = offsets[register];
        const [x, y] = [rows([row, depth]), columns([depth, column])];
        return x && y ? multiplyAdd(x, y, sum) : sum;
      });
    }
    return partial;
  });
  return t.tensor(
    sums.map((sum) => (FloatType.is(element) ? convertFloat(t, sum, element) : sum)),
    result.type,
  );
});
