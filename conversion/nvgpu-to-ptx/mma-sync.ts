/** `nvgpu.mma_sync`: an MMA of tensors as a grid of m16n8 instructions in each warp. */

import type { MmaProblem } from "../../analysis/instructions/matrix-operand.ts";
import { depthOf, problemOf } from "../../analysis/instructions/matrix-operand.ts";
import { MmaSyncOp } from "../../dialects/nvgpu/index.ts";
import { mmaTypes } from "../../dialects/nvgpu/mma-types.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { densityOf, layoutOf } from "../../dialects/tile/index.ts";
import type { TensorNeed } from "../../interfaces/layout-needs.ts";
import { type LayoutContext, LayoutNeeds } from "../../interfaces/layout-needs.ts";
import { whole } from "../../interfaces/regions.ts";
import type { FieldsOf } from "../../ir/index.ts";
import { byteWidth, FloatType, f32, type TensorType, type Value, type ViewOf } from "../../ir/index.ts";
import {
  accumulatorFragment,
  lhsFragment,
  metadataFragment,
  type RegisterLayout,
  registerOffsets,
  rhsFragment,
  scaleFragments,
} from "../../layout/index.ts";
import { convertFloat } from "../thread/access/moves.ts";
import { type ThreadBuilder, threadPattern } from "../thread/index.ts";
import { fragmentRegisters, fragmentWord, metadataAt } from "./fragments.ts";

const ROWS = 16;
const COLUMNS = 8;
const SWAP = [1, 0];

function problemOfMma(view: ViewOf<typeof MmaSyncOp>): MmaProblem {
  return problemOf({ ...view, a: whole(view.a), b: whole(view.b) }, view.c.type);
}

/** How many warps go along M: the split with the fewest instructions, counting the loads of both operands. */
function warpsAlongM(m: number, n: number, { warps, keepRowsWhole }: LayoutContext): number {
  if (keepRowsWhole && m >= ROWS * warps) return warps;
  const cost = (alongM: number): number => {
    const [rows, columns] = [Math.ceil(m / (ROWS * alongM)), Math.ceil((n * alongM) / (COLUMNS * warps))];
    return rows * columns + 2 * rows + columns;
  };
  const divisors = Array.from({ length: warps }, (_, i) => warps - i).filter((count) => warps % count === 0);
  return divisors.reduce((best, count) => (cost(count) < cost(best) ? count : best));
}

LayoutNeeds.attach(MmaSyncOp, (view) => ({
  tensors(context) {
    const { m, n, k } = problemOfMma(view);
    const density = densityOf(view);
    const bytes = byteWidth(view.a.type.element);
    const alongM = warpsAlongM(m, n, context);
    const alongN = context.warps / alongM;
    const columns = Math.ceil(n / (COLUMNS * alongN));
    const likeA = (fragment: RegisterLayout, depth: number): RegisterLayout =>
      fragment
        .cover("register", 1, depth)
        .repeat("warp", 0, alongM)
        .replicate("warp", alongN)
        .cover("register", 0, m);
    const likeB = (fragment: RegisterLayout, depth: number): RegisterLayout =>
      fragment
        .repeat("register", 1, columns)
        .cover("register", 0, depth)
        .replicate("warp", alongM)
        .repeat("warp", 1, alongN);
    const [a, b] = [likeA(lhsFragment(bytes), k / density.a), likeB(rhsFragment(bytes), k / density.b)];
    const beside = (
      value: Value<TensorType> | undefined,
      layout: (depth: number) => RegisterLayout,
    ): TensorNeed[] => (value ? [{ value, choices: [layout(value.type.shape[1])] }] : []);
    const c = accumulatorFragment
      .repeat("register", 1, columns)
      .repeat("warp", 0, alongM)
      .repeat("warp", 1, alongN)
      .cover("register", 0, m);
    return [
      { value: view.a, choices: [view.transposeA ? a.permute(SWAP) : a] },
      { value: view.b, choices: [view.transposeB ? b.permute(SWAP) : b] },
      { value: view.c, choices: [c] },
      { value: view.result, choices: [c] },
      ...beside(view.scaleA, (depth) => likeA(scaleFragments[0], depth)),
      ...beside(view.scaleB, (depth) => likeB(scaleFragments[1].permute(SWAP), depth).permute(SWAP)),
      ...beside(view.metadata, (depth) => likeA(metadataFragment(bytes), depth)),
    ];
  },
}));

/** An operand, as a function from a fragment's corner to its words. Padding along K counts as zero. */
function operandWords(
  t: ThreadBuilder,
  tensor: Value<TensorType>,
  transposed: boolean,
  fragment: RegisterLayout,
  kAxis: number,
  k: number,
): (corner: readonly number[]) => readonly Value[] {
  const layout = transposed ? layoutOf(tensor.type).permute(SWAP) : layoutOf(tensor.type);
  const start = t.origin(layout)[kAxis];
  const offsets = registerOffsets(layout);
  const registers = t.registers(tensor).map((value, register) => {
    const left = k - offsets[register][kAxis];
    return start.max < left
      ? value
      : t.select(left > 0 && t.less(start, left), value, t.constant(0, value.type));
  });
  const elements = registerOffsets(fragment);
  return (corner) =>
    t.packAll(fragmentRegisters(t, layout, elements, corner).map((register) => registers[register]));
}

export const lowerMmaSync = threadPattern(MmaSyncOp, (view, t) => {
  const { c, result } = view;
  const { element } = result.type;
  const sumType = FloatType.is(element) ? f32 : element;
  const problem = problemOfMma(view);
  const types = mmaTypes(problem.elements.a, problem.elements.b, sumType);
  if (typeof types === "string") return t.fail(types);
  const { k } = problem;
  const [depth, density, bytes] = [depthOf(problem), densityOf(view), byteWidth(view.a.type.element)];
  const a = operandWords(t, view.a, view.transposeA, lhsFragment(bytes), 1, k / density.a);
  const b = operandWords(
    t,
    view.b,
    view.transposeB,
    rhsFragment(bytes).cover("register", 0, depth / density.b),
    0,
    k / density.b,
  );
  const scaling = (row: number, column: number, step: number): Partial<FieldsOf<typeof ptx.MmaOp>> => {
    if (!view.scaleA || !view.scaleB) return {};
    const span = k / view.scaleA.type.shape[1];
    const selector = (step / span) % scaleFragments[0].extents[1];
    return {
      scaleA: fragmentWord(t, view.scaleA, scaleFragments[0], [row, step / span - selector]),
      scaleB: fragmentWord(t, view.scaleB, scaleFragments[1], [column, step / span - selector]),
      selector,
      scaleVector: ptx.scaleVectorOf(depth / span),
    };
  };

  const layout = layoutOf(result.type);
  const elements = registerOffsets(accumulatorFragment);
  const corners = registerOffsets(layout).filter(
    ([row, column]) => row % ROWS === 0 && column % COLUMNS === 0,
  );
  const tiles = corners
    .toSorted((p, q) => p[1] - q[1] || p[0] - q[0])
    .map((corner) => ({ corner, registers: fragmentRegisters(t, layout, elements, corner) }));
  const sums = t.registers(c).map((value) => convertFloat(t, value, sumType));
  for (let step = 0; step < k; step += depth) {
    for (const {
      corner: [row, column],
      registers,
    } of tiles) {
      const operands = {
        ...scaling(row, column, step),
        ...(view.metadata && metadataAt(t, view.metadata, types, [row, step])),
        a: a([row, step / density.a]),
        b: b([step / density.b, column]),
        c: registers.map((register) => sums[register]),
      };
      const { d } = t.create(ptx.MmaOp, {
        ...operands,
        k: depth,
        aType: types.a,
        bType: types.b,
        dType: types.d,
      });
      for (const [i, register] of registers.entries()) sums[register] = d[i];
    }
  }
  return t.tensor(
    sums.map((sum) => convertFloat(t, sum, element)),
    result.type,
  );
});
