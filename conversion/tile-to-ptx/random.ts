/** Philox gives four words at once, and a thread's four neighbouring elements mostly want just those. */

import * as arith from "../../dialects/arith/index.ts";
import { RandomOp } from "../../dialects/tile/index.ts";
import { layoutOf } from "../../dialects/tile/layout-attrs.ts";
import { index, TensorType, type Value } from "../../ir/index.ts";
import { contiguousRun } from "../../layout/registers.ts";
import { Elements } from "../../transforms/expand/elements.ts";
import { philoxBlock, philoxWord, randomOfType } from "../../transforms/expand/random.ts";
import { groupsOf } from "../thread/access/groups.ts";
import type { ThreadBuilder } from "../thread/index.ts";
import { threadPattern } from "../thread/patterns.ts";

const BLOCK_WORDS = 4;

function wordsFor(t: ThreadBuilder, seed: Value, offsets: readonly Value[]): readonly Value[] {
  const e = new Elements(t.builder);
  const [first] = offsets;
  if (offsets.length === 1) return [philoxWord(e, seed, first)];
  const start = t.binary(arith.AndIOp, first, -BLOCK_WORDS);
  const areOneBlock = t.all(
    offsets.map((offset, i) => t.compare("eq", offset, t.binary(arith.AddIOp, start, i))),
  );
  const oneByOne = (): readonly Value[] =>
    // A loop keeps this rare path short: the offsets queue up at one end, and their words at the other.
    t
      .loop(
        t.constant(BLOCK_WORDS, index),
        1,
        [...offsets, ...offsets.map(() => t.constant(0))],
        (_, [next, ...rest]) => [
          ...rest.slice(0, BLOCK_WORDS - 1),
          next,
          ...rest.slice(BLOCK_WORDS),
          philoxWord(e, seed, next),
        ],
      )
      .slice(BLOCK_WORDS);
  return t.choose(t.predicate(areOneBlock), () => philoxBlock(e, seed, first), oneByOne);
}

export const lowerRandom = threadPattern(RandomOp, ({ seed, offsets, result: { type } }, t) => {
  if (!TensorType.is(type)) return t.fail("run tile-expand before lowering to threads");
  const layout = layoutOf(type);
  const axis = type.shape.findLastIndex((_, at) => contiguousRun(layout, at) >= BLOCK_WORDS);
  const counters = t.registers(offsets);
  const numbers = new Array<Value>(counters.length);
  for (const { registers } of groupsOf(layout, Math.max(axis, 0), axis < 0 ? 1 : BLOCK_WORDS)) {
    const words = wordsFor(
      t,
      seed,
      registers.map((register) => counters[register]),
    );
    for (const [i, register] of registers.entries())
      numbers[register] = randomOfType(new Elements(t.builder), words[i], type.element);
  }
  return t.tensor(numbers, type);
});
