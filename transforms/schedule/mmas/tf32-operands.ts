/**
 * wgmma and tcgen05 want 32-bit operands with K contiguous. A B in registers is stored to shared memory anyway, so it may
 * as well go transposed. If A is in registers too, the order of K is also free, and one order makes an accumulator's
 * registers an A as they are: a thread holds columns 2t and 2t + 1 of each eight, where A wants t and t + 4.
 */

import { whole } from "../../../dialects/tile/index.ts";
import { type Builder, f32, hasType, TensorType, type Value } from "../../../ir/index.ts";
import type { Gemm } from "./instruction.ts";
import { Tiles } from "./tiles.ts";

const FRAGMENT_COLUMNS = 8;

/** Along the axis of K, moves the even terms of each eight ahead of the odd ones. */
export function deinterleave(builder: Builder, source: Value<TensorType>, axis: 0 | 1): Value<TensorType> {
  const { shape } = source.type;
  return new Tiles(builder).shuffle(
    source,
    shape.toSpliced(axis, 1, shape[axis] / FRAGMENT_COLUMNS, FRAGMENT_COLUMNS / 2, 2),
    axis === 0 ? [0, 2, 1, 3] : [0, 1, 3, 2],
  );
}

/** Whether A is a 32-bit tensor whose columns may be put in any order. */
export function mayReorderA({ a: { buffer }, transposeA }: Gemm): boolean {
  if (!hasType(buffer, TensorType) || transposeA) return false;
  const { element, encoding, shape } = buffer.type;
  return element === f32 && !encoding && shape[1] % FRAGMENT_COLUMNS === 0;
}

/** The same MMA, with a 32-bit B in registers rearranged for wgmma or tcgen05. */
export function withKContiguous(gemm: Gemm, builder: Builder): Gemm {
  const [a, b] = [gemm.a.buffer, gemm.b.buffer];
  if (!hasType(b, TensorType) || b.type.element !== f32 || b.type.encoding) return gemm;
  const columns = gemm.transposeB ? b : new Tiles(builder).permute(b, [1, 0]);
  return hasType(a, TensorType) && mayReorderA(gemm)
    ? {
        ...gemm,
        a: whole(deinterleave(builder, a, 1)),
        b: whole(deinterleave(builder, columns, 1)),
        transposeB: true,
      }
    : { ...gemm, b: whole(columns), transposeB: true };
}
