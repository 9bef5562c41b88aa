/** The parts of control flow that a conversion of types cannot change by itself. */

import * as arith from "../../dialects/arith/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import {
  bitWidth,
  i32,
  i64,
  index,
  noMatch,
  type Operation,
  replaceWith,
  updateTo,
  Value,
  type ViewOf,
} from "../../ir/index.ts";
import { type ConversionRewriter, defineConversion } from "../../rewrites/index.ts";

/** The loop with its bounds in another type. `restore` gives the body its old counter from the new one. */
export function withCounter(
  loop: ViewOf<typeof scf.ForOp>,
  rewriter: ConversionRewriter,
  convert: (bound: Value) => Value,
  restore: (counter: Value) => Value,
): Operation {
  const [lowerBound, upperBound, step] = [loop.lowerBound, loop.upperBound, loop.step].map(convert);
  const [old, ...carried] = loop.body.arguments;
  const body = rewriter.block([new Value(step.type, old.name, old.location), ...carried], ([counter]) => {
    rewriter.replaceUses(old, restore(counter));
    rewriter.insertAll(loop.body.operations);
  });
  return scf.ForOp.update(loop.op, { lowerBound, upperBound, step, body });
}

const retypeCounter = defineConversion({
  name: "retype-loop-counter",
  root: scf.ForOp,
  rewrite(loop, rewriter) {
    const { type } = loop.step;
    if (type === i32 || type === i64) return noMatch("it counts in a whole register");
    if (type !== index) {
      const extension = loop.unsignedCmp ? arith.ExtUIOp : arith.ExtSIOp;
      const result = bitWidth(type) < 32 ? i32 : i64;
      const extend = (source: Value): Value => rewriter.create(extension, { source, result }).result;
      const truncate = (source: Value): Value =>
        rewriter.create(arith.TruncIOp, { source, result: type }).result;
      return bitWidth(type) < 64
        ? updateTo(withCounter(loop, rewriter, extend, truncate))
        : noMatch("it is too wide");
    }
    const restore = (counter: Value): Value => rewriter.cast([counter], index);
    return updateTo(withCounter(loop, rewriter, (bound) => rewriter.convertedOne(bound), restore));
  },
});

/** A switch can only be on an index, so it becomes a chain of branches. */
const switchToBranches = defineConversion({
  name: "switch-to-branches",
  root: scf.IndexSwitchOp,
  rewrite({ arg, cases, caseBlocks, defaultBlock }, rewriter) {
    const from = (position: number): readonly Value[] => {
      if (position === cases.length) return rewriter.moveBlock(defaultBlock, []);
      const rhs = arith.constant(rewriter, cases[position]);
      const { result } = rewriter.create(arith.CmpIOp, { predicate: "eq", lhs: arg, rhs });
      return scf.buildIf(
        rewriter,
        result,
        () => rewriter.moveBlock(caseBlocks[position], []),
        () => from(position + 1),
      );
    };
    return replaceWith(from(0));
  },
});

export const structuralPatterns = [retypeCounter, switchToBranches];
