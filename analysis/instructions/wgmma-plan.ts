/** Whether wgmma can compute an MMA, and how the warpgroups share it. */

import { type MmaTypes, mmaTypes } from "../../dialects/nvgpu/mma-types.ts";
import { METADATA_SPAN } from "../../dialects/tile/index.ts";
import {
  accumulatorFragment,
  lhsFragment,
  metadataFragment,
  type RegisterLayout,
} from "../../layout/index.ts";
import { gcd } from "../../numerics/index.ts";
import { limits, registerShare } from "../../targets/index.ts";
import type { IndexFacts } from "../index-facts.ts";
import { SCALAR_REGISTERS } from "../register-pressure.ts";
import {
  depthOf,
  type MatrixOperand,
  type MmaProblem,
  majors,
  operandsObjection,
  pieces,
} from "./matrix-operand.ts";

/** The rows of one instruction. */
export const WGMMA_ROWS = 64;
const MAX_COLUMNS = 256;

export interface RoleWarps {
  readonly warps: number;
  readonly firstWarp: number;
  /** ptxas sizes an instruction by the registers that the whole block starts with. Default: `warps`. */
  readonly blockWarps?: number;
}

/** Warpgroup g takes the blocks of 64 rows that equal g modulo `alongM`, and share g / `alongM` of the columns. */
export interface WarpgroupSplit {
  readonly alongM: number;
  readonly alongN: number;
}

export interface WgmmaPlan extends WarpgroupSplit {
  readonly types: MmaTypes;
  /** The start and width of each instruction within a warpgroup's columns. */
  readonly columns: readonly (readonly [number, number])[];
  readonly a?: MatrixOperand;
  readonly b: MatrixOperand;
}

export function splitWarpgroups(m: number, n: number, warps: number): WarpgroupSplit | string {
  const warpgroups = warps / limits.warpsPerWarpgroup;
  if (!Number.isInteger(warpgroups))
    return `wgmma runs on whole warpgroups of 4 warps, but there are ${warps} warps`;
  if (m % WGMMA_ROWS !== 0) return `wgmma needs M to be a multiple of ${WGMMA_ROWS}, but it is ${m}`;
  const alongM = gcd(warpgroups, m / WGMMA_ROWS);
  const alongN = warpgroups / alongM;
  if (n % (8 * alongN) === 0) return { alongM, alongN };
  return `wgmma on ${warps} warps needs N to be a multiple of ${8 * alongN} when M is ${m}, but it is ${n}`;
}

export function accumulatorLayout(m: number, n: number, { alongM, alongN }: WarpgroupSplit): RegisterLayout {
  return accumulatorFragment
    .repeat("warp", 0, limits.warpsPerWarpgroup * alongM)
    .cover("register", 1, n / alongN)
    .repeat("warp", 1, alongN)
    .cover("register", 0, m);
}

/** Of an A in registers. Warpgroups that share rows each hold a copy. */
export function lhsLayout({ m, k, transposeA }: MmaProblem, plan: WgmmaPlan): RegisterLayout {
  const layout = lhsFragment(plan.types.inputBytes)
    .repeat("warp", 0, limits.warpsPerWarpgroup * plan.alongM)
    .replicate("warp", plan.alongN)
    .cover("register", 1, k)
    .cover("register", 0, m);
  return transposeA ? layout.permute([1, 0]) : layout;
}

/** Of the metadata of a sparse A. */
export function metadataLayout({ m, k }: MmaProblem, plan: WgmmaPlan): RegisterLayout {
  return metadataFragment(plan.types.inputBytes)
    .repeat("warp", 0, limits.warpsPerWarpgroup * plan.alongM)
    .replicate("warp", plan.alongN)
    .cover("register", 1, k / METADATA_SPAN)
    .cover("register", 0, m);
}

/** The widest instruction whose accumulators fit in the registers that so many warps can have. */
function widestInstruction(warps: number): number {
  const registers = registerShare(warps);
  let columns = MAX_COLUMNS;
  while (columns / 2 + SCALAR_REGISTERS > registers) columns -= WGMMA_ROWS;
  return columns;
}

export function planWgmma(
  product: MmaProblem,
  { warps, firstWarp, blockWarps = warps }: RoleWarps,
): WgmmaPlan | string {
  const { m, n, k, elements } = product;
  const types = mmaTypes(elements.a, elements.b, elements.d);
  if (typeof types === "string") return types;
  if (!product.b) return "wgmma reads B from shared memory";
  if (firstWarp % limits.warpsPerWarpgroup !== 0) {
    return `wgmma runs on warpgroups, which start at multiples of 4, but the role starts at warp ${firstWarp}`;
  }
  const split = splitWarpgroups(m, n, warps);
  if (typeof split === "string") return split;
  const step = depthOf(product);
  if (k % step !== 0) return `wgmma needs K to be a multiple of ${step} for ${elements.a}, but it is ${k}`;
  const major = majors(product);
  if (types.inputBytes !== 2 && (major.b === "mn" || (product.a && major.a === "mn"))) {
    return `wgmma reads ${elements.a} only with K contiguous: A as MxK, and B as NxK with transpose_b`;
  }
  const width = n / split.alongN;
  const columns = pieces(width, widestInstruction(blockWarps));
  if (types.d === "s32" && columns.some(([, size]) => size > 32 && size % 16 !== 0)) {
    return `wgmma on i8 needs a multiple of 16 columns for each warpgroup, but they have ${width}`;
  }
  const stepB = gcd(split.alongN > 1 ? width : 0, columns[1]?.[0] ?? 0);
  const a = product.a && { name: "A", region: product.a, major: major.a, step: WGMMA_ROWS };
  return {
    ...split,
    types,
    columns,
    a,
    b: { name: "B", region: product.b, major: major.b, step: stepB, isDeep: product.sparse },
  };
}

/** Why wgmma cannot compute an MMA on these warps, if it cannot. */
export function wgmmaObjection(product: MmaProblem, role: RoleWarps, facts: IndexFacts): string | undefined {
  const plan = planWgmma(product, role);
  return typeof plan === "string" ? plan : operandsObjection([plan.a, plan.b], facts);
}
