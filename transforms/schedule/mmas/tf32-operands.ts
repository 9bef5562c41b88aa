/**
 * wgmma reads 32-bit operands only with K contiguous. A B in registers is stored to shared memory anyway, so it may as
 * well go transposed. If A is in registers too, the order of K is also free, and one order makes an accumulator's
 * registers an A as they are: a thread holds columns 2t and 2t + 1 of each eight, where A wants t and t + 4.
 */

import { whole } from "../../../dialects/tile/index.ts";
import { type Builder, f32, hasType, TensorType, type Value } from "../../../ir/index.ts";
import type { Gemm } from "./instruction.ts";
import { Tiles } from "./tiles.ts";

const FRAGMENT_COLUMNS = 8;

/** Moves the even columns of each eight ahead of the odd ones. */
function deinterleave(builder: Builder, source: Value<TensorType>): Value<TensorType> {
  const [rows, columns] = source.type.shape;
  return new Tiles(builder).shuffle(
    source,
    [rows, columns / FRAGMENT_COLUMNS, FRAGMENT_COLUMNS / 2, 2],
    [0, 1, 3, 2],
  );
}

/** The same MMA, with a 32-bit B in registers rearranged for wgmma. */
export function withKContiguous(gemm: Gemm, builder: Builder): Gemm {
  const [a, b] = [gemm.a.buffer, gemm.b.buffer];
  if (!hasType(b, TensorType) || b.type.element !== f32 || b.type.encoding) return gemm;
  const columns = gemm.transposeB ? b : new Tiles(builder).permute(b, [1, 0]);
  const reorders =
    hasType(a, TensorType) &&
    !a.type.encoding &&
    !gemm.transposeA &&
    a.type.shape[1] % FRAGMENT_COLUMNS === 0;
  return reorders
    ? {
        ...gemm,
        a: whole(deinterleave(builder, a)),
        b: whole(deinterleave(builder, columns)),
        transposeB: true,
      }
    : { ...gemm, b: whole(columns), transposeB: true };
}
