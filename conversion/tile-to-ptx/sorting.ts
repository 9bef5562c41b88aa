/** A sorting network within a warp. A position's partner lies in another register, another lane, or both. */

import * as arith from "../../dialects/arith/index.ts";
import { CompareExchangeOp } from "../../dialects/tile/index.ts";
import { layoutOf } from "../../dialects/tile/layout-attrs.ts";
import type { Value } from "../../ir/index.ts";
import { bitWidth } from "../../ir/types.ts";
import { registerAt, registerOffsets } from "../../layout/registers.ts";
import type { ThreadBuilder } from "../thread/index.ts";
import { threadPattern } from "../thread/patterns.ts";
import type { Condition } from "../thread/scalars.ts";
import { exchange } from "../thread/warp.ts";
import { requireOneWarp } from "./reductions.ts";

type Key = readonly Value[];

function isLess(t: ThreadBuilder, [a, ...restOfA]: Key, [b, ...restOfB]: Key): Value {
  const less = t.compare("slt", a, b);
  return restOfA.length === 0
    ? less
    : t.binary(arith.OrIOp, less, t.and(t.compare("eq", a, b), isLess(t, restOfA, restOfB)));
}

/** The lesser or the greater of two keys. */
function pick(t: ThreadBuilder, wantsLesser: Condition, a: Key, b: Key): Key {
  if (a.length === 1) {
    const extreme = (lesser: boolean): Value => t.binary(lesser ? arith.MinSIOp : arith.MaxSIOp, a[0], b[0]);
    return [
      typeof wantsLesser === "boolean"
        ? extreme(wantsLesser)
        : t.select(wantsLesser, extreme(true), extreme(false)),
    ];
  }
  const less = isLess(t, a, b);
  if (wantsLesser === false) return a.map((word, i) => t.select(less, b[i], word));
  const keeps = wantsLesser === true ? less : t.compare("eq", less, wantsLesser);
  return a.map((word, i) => t.select(keeps, word, b[i]));
}

export const lowerCompareExchange = threadPattern(
  CompareExchangeOp,
  ({ keys: tensors, dim, masks, results }, t) => {
    requireOneWarp(t, tensors[0], dim);
    const layout = layoutOf(tensors[0].type);
    const extent = tensors[0].type.shape[dim];
    const offsets = registerOffsets(layout);
    const start = t.origin(layout)[dim];
    const lanes = layout.digitsAlong(dim).filter(({ input }) => input === "lane");
    const laneBits = lanes.reduce((bits, { size, stride }) => bits | ((size - 1) * stride), 0);

    // Padding holds the greatest key, so a real partner of it stays where it is.
    const columns = tensors.map((tensor) => t.registers(tensor));
    let keys = offsets.map((offset, register): Key => {
      const isReal = start.max + offset[dim] < extent || t.less(start, extent - offset[dim]);
      return columns.map(({ [register]: word }) =>
        t.select(isReal, word, t.constant(2n ** BigInt(bitWidth(word.type) - 1) - 1n, word.type)),
      );
    });
    for (const mask of masks) {
      const laneMask = lanes.reduce(
        (bits, { size, stride, place }) => bits | ((Math.floor(mask / stride) % size) * place),
        0,
      );
      const top = 2 ** (31 - Math.clz32(mask));
      const before = keys;
      keys = offsets.map((offset, register) => {
        const partner = registerAt(layout, offset.with(dim, offset[dim] ^ (mask & ~laneBits)));
        if (partner === undefined) return before[register];
        const isFirst =
          top & laneBits
            ? t.compare("eq", t.binary(arith.AndIOp, t.i32(start), top), 0)
            : (offset[dim] & top) === 0;
        if (laneMask === 0)
          return pick(t, isFirst, before[Math.min(register, partner)], before[Math.max(register, partner)]);
        return pick(
          t,
          isFirst,
          before[register],
          before[partner].map((word) => exchange(t, word, laneMask)),
        );
      });
    }
    return results.map(({ type }, i) =>
      t.tensor(
        keys.map((key) => key[i]),
        type,
      ),
    );
  },
);
