/** `nvgpu.mma_sync`: an MMA of tensors as a grid of m16n8 instructions in each warp. */

import { MmaSyncOp } from "../../dialects/nvgpu/index.ts";
import { K_STEP_BYTES, mmaTypes } from "../../dialects/nvgpu/mma-types.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { layoutOf } from "../../dialects/tile/layout-attrs.ts";
import { type LayoutContext, LayoutNeeds } from "../../interfaces/layout-needs.ts";
import { byteWidth, FloatType, f32, type TensorType, type Value, type ViewOf } from "../../ir/index.ts";
import {
  accumulatorFragment,
  lhsFragment,
  type RegisterLayout,
  registerAt,
  registerOffsets,
  rhsFragment,
} from "../../layout/index.ts";
import { convertFloat } from "../thread/access/moves.ts";
import { type ThreadBuilder, threadPattern } from "../thread/index.ts";

const ROWS = 16;
const COLUMNS = 8;
const SWAP = [1, 0];

function extentsOf({ a, c, transposeA }: ViewOf<typeof MmaSyncOp>): { m: number; n: number; k: number } {
  return { m: c.type.shape[0], n: c.type.shape[1], k: a.type.shape[transposeA ? 0 : 1] };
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
    const { m, n, k } = extentsOf(view);
    const bytes = byteWidth(view.a.type.element);
    const alongM = warpsAlongM(m, n, context);
    const alongN = context.warps / alongM;
    const columns = Math.ceil(n / (COLUMNS * alongN));
    const a = lhsFragment(bytes)
      .cover("register", 1, k)
      .repeat("warp", 0, alongM)
      .replicate("warp", alongN)
      .cover("register", 0, m);
    const b = rhsFragment(bytes)
      .repeat("register", 1, columns)
      .cover("register", 0, k)
      .replicate("warp", alongM)
      .repeat("warp", 1, alongN);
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
    ];
  },
}));

/** The registers that hold `fragment` when it stands at `corner`. */
function fragmentRegisters(
  t: ThreadBuilder,
  layout: RegisterLayout,
  fragment: readonly (readonly number[])[],
  corner: readonly number[],
): number[] {
  return fragment.map(
    ([row, column]) =>
      registerAt(layout, [corner[0] + row, corner[1] + column]) ??
      t.fail("an operand of 'nvgpu.mma_sync' is not laid out in the instruction's fragments"),
  );
}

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
  const types = mmaTypes(view.a.type.element, view.b.type.element, sumType);
  if (typeof types === "string") return t.fail(types);
  const { k } = extentsOf(view);
  const depth = K_STEP_BYTES / types.inputBytes;
  const a = operandWords(t, view.a, view.transposeA, lhsFragment(types.inputBytes), 1, k);
  const b = operandWords(t, view.b, view.transposeB, rhsFragment(types.inputBytes), 0, k);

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
        a: a([row, step]),
        b: b([step, column]),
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
