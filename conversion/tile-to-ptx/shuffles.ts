/** Moves a tensor's elements between the lanes of each warp. */

import * as arith from "../../dialects/arith/index.ts";
import type { Value } from "../../ir/index.ts";
import type { Shuffles } from "../../layout/exchange.ts";
import { registerAt, registerOffsets } from "../../layout/index.ts";
import { type Field, isButterfly, shuffledRegister, type Warp } from "../../layout/shuffles.ts";
import { Int, type ThreadBuilder } from "../thread/index.ts";
import { exchange, shuffle } from "../thread/warp.ts";

/** Both functions find a thread's element by its offset from the thread's first: one before the move, one after. */
export function shuffled(
  t: ThreadBuilder,
  { axis, parts, from, to, plan }: Shuffles,
  element: (offset: readonly number[]) => Value,
): (offset: readonly number[]) => Value {
  const digit = ({ place, size }: Field): Int => t.rem(t.div(t.thread, place), size);
  const sender = plan.laneByThread.reduce(
    (lane, { from, place }) => lane.plus(digit(from).times(place)),
    Int.of(0),
  );
  const warp: Warp<Value> = {
    select: (by, options) =>
      options.reduce((chosen, option, value) => t.select(t.equal(digit(by), value), option, chosen)),
    shuffle: (word, mask) =>
      isButterfly(plan)
        ? exchange(t, word, mask)
        : shuffle(t, word, "idx", mask ? t.binary(arith.XOrIOp, t.i32(sender), mask) : t.i32(sender)),
  };
  const elements = registerOffsets(from).map((offset) =>
    Array.from({ length: parts }, (_, part) =>
      element(offset.map((at, i) => (i === axis ? at * parts + part : at))),
    ),
  );
  const words = elements.map((neighbours) => t.pack(neighbours));
  const results = registerOffsets(to).map((_, register) =>
    t.unpack(shuffledRegister(plan, words, register, warp), elements[0][0].type),
  );
  return (offset) => {
    const word = registerAt(
      to,
      offset.map((at, i) => (i === axis ? Math.floor(at / parts) : at)),
    );
    return results[word ?? 0][(offset[axis] ?? 0) % parts];
  };
}
