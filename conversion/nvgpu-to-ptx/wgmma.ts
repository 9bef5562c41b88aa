/**
 * One op becomes one straight run, with nothing but descriptor arithmetic between its instructions:
 *
 *     fence;  for each K step, block of 64 rows and piece of the columns: wgmma;  commit
 *
 * Every accumulator register is tied through all of them, so that the emitter updates it in place.
 */

import { depthOf, type MmaProblem, problemOf } from "../../analysis/instructions/matrix-operand.ts";
import {
  accumulatorLayout,
  lhsLayout,
  metadataLayout,
  planWgmma,
  type RoleWarps,
  splitWarpgroups,
  WGMMA_ROWS,
  type WgmmaPlan,
} from "../../analysis/instructions/wgmma-plan.ts";
import * as arith from "../../dialects/arith/index.ts";
import { AccumulatorType, WgmmaBeginOp, WgmmaOp, WgmmaWaitOp } from "../../dialects/nvgpu/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { densityOf, withLayout } from "../../dialects/tile/index.ts";
import { distributedType, LayoutNeeds, type TensorNeed } from "../../interfaces/layout-needs.ts";
import { i32, type Operation, opError, tensorType, type Value, type ViewOf } from "../../ir/index.ts";
import type { RegisterLayout } from "../../layout/index.ts";
import { limits } from "../../targets/index.ts";
import { type ThreadBuilder, threadPattern } from "../thread/index.ts";
import { checkMatrices, matrixNeeds, wgmmaDescriptor } from "../thread/shared-operands.ts";
import { metadataAt } from "./fragments.ts";

/** The words of A that one instruction takes from each thread. */
const LHS_WORDS = 4;
/** Each takes two of 63 uniform registers. With more at hand, ptxas moves a whole loop's scalars to vector registers. */
const MOST_DESCRIPTORS_AHEAD = 24;

function layoutOfAccumulator([m, n]: readonly number[], warps: number): RegisterLayout | string {
  const split = splitWarpgroups(m, n, warps);
  return typeof split === "string" ? split : accumulatorLayout(m, n, split);
}

export const distributedAccumulator = distributedType({
  tensorOf(type, warps) {
    if (!AccumulatorType.is(type)) return undefined;
    const layout = layoutOfAccumulator(type.shape, warps);
    return typeof layout === "string" ? undefined : withLayout(tensorType(type.shape, type.element), layout);
  },
});

/** For the tensors among `values`, which are about to be accumulators or just were. */
function accumulatorNeeds(
  op: Operation,
  values: readonly Value<{ shape: readonly number[] } & Value["type"]>[],
  warps: number,
): TensorNeed[] {
  return values.flatMap((value) => {
    const layout = layoutOfAccumulator(value.type.shape, warps);
    if (typeof layout === "string") throw opError(op, `cannot be lowered: ${layout}`);
    return AccumulatorType.is(value.type) ? [] : [{ value, choices: [layout] }];
  });
}

function planOf(view: ViewOf<typeof WgmmaOp>, role: RoleWarps): [MmaProblem, WgmmaPlan] {
  const product = problemOf(view, view.c.type);
  const plan = planWgmma(product, role);
  if (typeof plan === "string") throw opError(view.op, `cannot be lowered: ${plan}`);
  return [product, plan];
}

LayoutNeeds.attach(WgmmaOp, (view) => ({
  tensors({ warps }) {
    const [product, plan] = planOf(view, { warps, firstWarp: 0 });
    const a = plan.a ? [] : [{ value: view.a.buffer, choices: [lhsLayout(product, plan)] }];
    const metadata = view.metadata
      ? [{ value: view.metadata, choices: [metadataLayout(product, plan)] }]
      : [];
    return [...accumulatorNeeds(view.op, [view.c], warps), ...a, ...metadata];
  },
  shared({ warps, facts }) {
    const [, plan] = planOf(view, { warps, firstWarp: 0 });
    return matrixNeeds([plan.a, plan.b], facts);
  },
}));
LayoutNeeds.attach(WgmmaBeginOp, ({ op, source }) => ({
  tensors: ({ warps }) => accumulatorNeeds(op, [source], warps),
}));
LayoutNeeds.attach(WgmmaWaitOp, ({ op, results }) => ({
  tensors: ({ warps }) => accumulatorNeeds(op, results, warps),
}));

/** Whether the first K step adds to C. A constant zero is not worth reading, or even writing. */
function readsC(t: ThreadBuilder, { c, accumulate }: ViewOf<typeof WgmmaOp>): Value {
  if (arith.uniformConstant(c, t.builder) === 0 || arith.uniformConstant(c, t.builder) === 0n)
    return t.predicate(false);
  return accumulate ?? t.predicate(true);
}

const multiply = threadPattern(WgmmaOp, (view, t) => {
  const [product, plan] = planOf(view, t.scope);
  const { m, n, k } = product;
  const { types, alongM, alongN } = plan;
  checkMatrices(t, view.op, [plan.a, plan.b]);
  const warpgroup = t.div(t.warp, limits.warpsPerWarpgroup);
  const width = n / alongN;
  const [firstRow, firstColumn] = [
    t.rem(warpgroup, alongM).times(WGMMA_ROWS),
    t.div(warpgroup, alongM).times(width),
  ];
  const stepK = depthOf(product);
  const [steps, blocks] = [k / stepK, m / WGMMA_ROWS / alongM];
  const wordsPerColumn = types.d === "f16" ? 1 / 4 : 1 / 2;
  const lhs = plan.a
    ? []
    : t.words(view.a.buffer).map((word) => (types.a === "tf32" ? ownRegister(t, word) : word));

  // Whatever is not descriptor arithmetic, such as the shuffle behind the warp's number, precedes the fence.
  const descriptors = steps * (plan.columns.length + (plan.a ? blocks : 0));
  const ahead = (make: () => Value): (() => Value) => {
    const made = descriptors > MOST_DESCRIPTORS_AHEAD ? undefined : make();
    return () => made ?? make();
  };
  const instructions = Array.from({ length: steps * blocks }, (_, i) => {
    const [step, block] = [Math.floor(i / blocks), i % blocks];
    const row = firstRow.plus(block * alongM * WGMMA_ROWS);
    const firstWord = (block * steps + step) * LHS_WORDS;
    const { a: matrix } = plan;
    const shared =
      matrix && ahead(() => wgmmaDescriptor(t, matrix, [row, (step * stepK) / densityOf(view).a]));
    const a = (): Value[] => (shared ? [shared()] : lhs.slice(firstWord, firstWord + LHS_WORDS));
    const accumulate = step === 0 ? readsC(t, view) : t.predicate(true);
    const sparsity =
      view.metadata && metadataAt(t, view.metadata, types, [block * alongM * WGMMA_ROWS, step * stepK]);
    return plan.columns.map(([start, size]) => {
      const b = ahead(() => wgmmaDescriptor(t, plan.b, [firstColumn.plus(start), step * stepK]));
      return { a, b, accumulate, ...sparsity, n: size, at: (block * width + start) * wordsPerColumn };
    });
  }).flat();

  if (view.inOrder) t.create(ptx.PmeventOp, {});
  const words = [...t.create(ptx.WgmmaFenceOp, { registers: t.words(view.c) }).results];
  for (const { at, a, b, ...instruction } of instructions) {
    const { d } = t.create(ptx.WgmmaOp, {
      ...instruction,
      a: a(),
      b: b(),
      c: words.slice(at, at + instruction.n * wordsPerColumn),
      aType: types.a,
      bType: types.b,
      dType: types.d,
      transposeA: plan.a?.major === "mn",
      transposeB: plan.b.major === "mn",
    });
    words.splice(at, d.length, ...d);
  }
  t.create(ptx.WgmmaCommitOp, {});
  return t.tensorOfWords(words, view.result.type);
});

/** The selector with which `prmt` copies its first operand. */
const SAME_BYTES = 0x3210;

/** ptxas serialises a loop (C7515) whose accumulators come straight out of a branch, and sees through a `mov`. */
const begin = threadPattern(WgmmaBeginOp, ({ source, result }, t) => {
  const redefine = (word: Value): Value => {
    const a = word.type === i32 ? word : t.create(arith.BitcastOp, { source: word, result: i32 }).result;
    const copy = t.create(ptx.PrmtOp, { a, b: t.constant(0), selector: t.constant(SAME_BYTES) }).result;
    return word.type === i32 ? copy : t.create(arith.BitcastOp, { source: copy, result: word.type }).result;
  };
  const isConstant = arith.uniformConstant(source, t.builder) !== undefined;
  return t.tensorOfWords(isConstant ? t.words(source) : t.words(source).map(redefine), result.type);
});

const wait = threadPattern(WgmmaWaitOp, ({ pending, accumulators, results }, t) => {
  const lists = accumulators.map((accumulator) => t.words(accumulator));
  const done = [
    ...t.create(ptx.WgmmaWaitOp, {
      pending: Math.min(pending, limits.pendingWgmmaGroups),
      registers: lists.flat(),
    }).results,
  ];
  return results.map((result, i) => t.tensorOfWords(done.splice(0, lists[i].length), result.type));
});

export const wgmmaPatterns = [multiply, begin, wait];

/** The bits of an f32 that the tensor cores read. */
const TF32_MASK = -(2 ** 13);

/** ptxas would shuffle an accumulator's registers into an A between the wgmmas, and serialise them (C7511). */
function ownRegister(t: ThreadBuilder, word: Value): Value {
  const masked = t.binary(arith.AndIOp, t.unpack(word, i32)[0], TF32_MASK);
  return t.unpack(masked, word.type)[0];
}
