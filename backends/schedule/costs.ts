/** The work that one op, with its layouts, gives each unit of an SM. */

import { keepsElements } from "../../analysis/element-bounds.ts";
import type { MmaProblem } from "../../analysis/instructions/matrix-operand.ts";
import { problemOf } from "../../analysis/instructions/matrix-operand.ts";
import * as arith from "../../dialects/arith/index.ts";
import { fastMath } from "../../dialects/arith/index.ts";
import { MmaSyncOp, WgmmaOp } from "../../dialects/nvgpu/index.ts";
import { Tcgen05MmaOp } from "../../dialects/tcgen05/index.ts";
import {
  accessesOf,
  layoutOf,
  PartialReduceOp,
  ReduceOp,
  ScanOp,
  UnpackOp,
  whole,
} from "../../dialects/tile/index.ts";
import {
  bitWidth,
  Elementwise,
  elementCount,
  hasType,
  type Operation,
  TensorType,
  type UseIndex,
  type Value,
} from "../../ir/index.ts";
import { registerOffsets } from "../../layout/index.ts";
import type { Rates } from "../../targets/rates.ts";
import { dotProductPin, polynomialPin } from "../../transforms/schedule/loops/pins.ts";

/** Cycles of the first four; the rest are counts. */
export const MEASURES = ["tensor", "shared", "alu", "sfu", "flops", "loaded", "stored"] as const;
export type Work = Readonly<Record<(typeof MEASURES)[number], number>>;

export function combine(
  works: readonly Work[],
  merge: (values: number[], measure: keyof Work) => number,
): Work {
  const entries = MEASURES.map((measure) => [
    measure,
    merge(
      works.map((work) => work[measure]),
      measure,
    ),
  ]);
  return Object.fromEntries(entries);
}

export const total = (works: readonly Work[]): Work =>
  combine(works, (values) => values.reduce((a, b) => a + b, 0));
const NOTHING = total([]);

export function handlesTensors({ operands, results }: Operation): boolean {
  return [...operands, ...results].some(({ type }) => TensorType.is(type));
}

export interface Mma {
  readonly instruction: "wgmma" | "mma.sync" | "tcgen05.mma";
  readonly product: MmaProblem;
  /** The CTAs whose tensor cores share it. */
  readonly ctas: number;
}

export function mmaOf(op: Operation): Mma | undefined {
  const wgmma = WgmmaOp.match(op);
  if (wgmma) return { instruction: "wgmma", product: problemOf(wgmma, wgmma.result.type), ctas: 1 };
  const tcgen05 = Tcgen05MmaOp.match(op);
  if (tcgen05)
    return { instruction: "tcgen05.mma", product: problemOf(tcgen05, tcgen05.d), ctas: tcgen05.pair ? 2 : 1 };
  const sync = MmaSyncOp.match(op);
  const operands = sync && { ...sync, a: whole(sync.a), b: whole(sync.b) };
  return operands && { instruction: "mma.sync", product: problemOf(operands, operands.result.type), ctas: 1 };
}

const WGMMA_ROWS = 64;
const WIDEST_ACCESS_BYTES = 16;
/** What `math` ops cost in ALU instructions beside the SFU's one, by whether they may use its estimate. */
const ESTIMATE_INSTRUCTIONS = 1;
const EXACT_INSTRUCTIONS = 12;
const POLYNOMIAL_INSTRUCTIONS = 5.5;
const PAIRED = /^(arith\.(add|sub|mul)f|math\.fma|tile\.reduce)$/;
const PLAIN_MATH = /^math\.(fma|abs[fi]|copysign)$/;

function mmaWork({ instruction, product, ctas }: Mma, rates: Rates): Work {
  const { m, n, k, elements, a, b, sparse } = product;
  const stored = sparse ? k / 2 : k;
  const flops = 2 * m * n * stored;
  const rate =
    ((instruction === "mma.sync" ? rates.mmaSyncFlops : rates.tensorFlops) * 16) / bitWidth(elements.a);
  // Each wgmma reads all of B for its own rows.
  const readsOfB = instruction === "wgmma" ? m / WGMMA_ROWS : 1 / ctas;
  const bits =
    (a?.space === "shared" ? m * stored * bitWidth(elements.a) : 0) +
    (b ? readsOfB * n * k * bitWidth(elements.b) : 0);
  return { ...NOTHING, flops, tensor: flops / rate, shared: bits / 8 / rates.sharedBytes };
}

/** Copies of an element in several threads count, since each of them computes it. */
function lanesOf({ type }: Value, threads: number): number {
  return TensorType.is(type) ? registerOffsets(layoutOf(type)).length * threads : 0;
}

function memoryWork(op: Operation, threads: number, rates: Rates): Work {
  const accesses = accessesOf(op);
  const moved = [...op.operands, ...op.results].find(({ type }) => TensorType.is(type));
  const counts = accesses.flatMap(({ region }) =>
    region.sizes.every((size) => typeof size === "number") ? [elementCount(region.sizes)] : [],
  );
  const works = accesses.map(({ region, kind, completion }): Work => {
    // A gather names its whole buffer, so go by the tensor or by the smaller side.
    const byThreads =
      !completion && moved && hasType(moved, TensorType) ? elementCount(moved.type.shape) : undefined;
    const elements = byThreads ?? (counts.length > 0 ? Math.min(...counts) : 0);
    const bytes = (elements * bitWidth(region.element)) / 8;
    if (region.space === "global") return { ...NOTHING, [kind === "read" ? "loaded" : "stored"]: bytes };
    const copied = byThreads && moved ? (lanesOf(moved, threads) * bitWidth(region.element)) / 8 : bytes;
    // Threads that read the same word share one access, though each still issues its instruction.
    const alu = byThreads ? copied / WIDEST_ACCESS_BYTES / rates.aluLanes : 0;
    return { ...NOTHING, alu, shared: region.space === "shared" ? bytes / rates.sharedBytes : 0 };
  });
  return total(works);
}

/** The products of one `mma.sync` of 16x8x16 that count: those on its two diagonals. */
const DOT_PRODUCTS_PER_MMA = 256;
const FLOPS_PER_MMA = 2 * 16 * 8 * 16;

/** Whether an op only widens the factors of a product with `tile.dot_product`, or sums it. */
function isInDotProduct(op: Operation, uses: UseIndex): boolean {
  const leadsTo = (it: Operation): boolean =>
    uses
      .users(it.results[0])
      .every((user) => dotProductPin.of(user) || (keepsElements(user) && leadsTo(user)));
  const comesFrom = (it: Operation): boolean => {
    const producer = uses.definingOp(it.operands[0]);
    return (
      producer !== undefined &&
      (dotProductPin.of(producer) || (keepsElements(producer) && comesFrom(producer)))
    );
  };
  return arith.ExtFOp.is(op) ? leadsTo(op) : (ReduceOp.is(op) || PartialReduceOp.is(op)) && comesFrom(op);
}

export function workOf(op: Operation, threads: number, rates: Rates, uses: UseIndex): Work {
  if (isInDotProduct(op, uses)) return NOTHING;
  if (dotProductPin.of(op)) {
    const mmas = lanesOf(op.results[0], threads) / DOT_PRODUCTS_PER_MMA;
    return { ...NOTHING, tensor: (mmas * FLOPS_PER_MMA) / rates.mmaSyncFlops };
  }
  const mma = mmaOf(op);
  if (mma) return mmaWork(mma, rates);
  if (accessesOf(op).length > 0) return memoryWork(op, threads, rates);
  const combines = ReduceOp.is(op) || PartialReduceOp.is(op) || ScanOp.is(op);
  if (!combines && !UnpackOp.is(op) && !op.hasTrait(Elementwise)) return NOTHING;
  const lanes = Math.max(0, ...[...op.operands, ...op.results].map((value) => lanesOf(value, threads)));
  const isSpecial = arith.DivFOp.is(op) || (op.definition.dialect === "math" && !PLAIN_MATH.test(op.name));
  // One conversion packs two results.
  const isPaired = arith.TruncFOp.is(op) || (rates.pairsFloats && PAIRED.test(op.name));
  if (!isSpecial) return { ...NOTHING, alu: (isPaired ? lanes / 2 : lanes) / rates.aluLanes };
  const period = rates.pairsFloats ? polynomialPin.of(op) : 0;
  if (period)
    return {
      ...NOTHING,
      sfu: (lanes - lanes / period) / rates.sfuLanes,
      alu: (lanes + (lanes * POLYNOMIAL_INSTRUCTIONS) / period) / rates.aluLanes,
    };
  const { fastmath } = op.attributes;
  const isEstimate =
    fastMath.definition.is(fastmath) && fastmath.flags.some((flag) => flag === "afn" || flag === "arcp");
  const instructions = isEstimate ? ESTIMATE_INSTRUCTIONS : EXACT_INSTRUCTIONS;
  return { ...NOTHING, sfu: lanes / rates.sfuLanes, alu: (lanes * instructions) / rates.aluLanes };
}
