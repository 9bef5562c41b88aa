/** Whether a kernel's tcgen05 instructions work on pairs of blocks. The hardware wants one answer for all. */

import { Tcgen05CommitOp, Tcgen05CpOp, Tcgen05MmaOp } from "../../dialects/tcgen05/index.ts";
import { type Operation, opError, walk } from "../../ir/index.ts";

export function usesPairs(grid: Operation): boolean {
  let first: { readonly op: Operation; readonly pair: boolean } | undefined;
  walk(grid, (op) => {
    const view = Tcgen05MmaOp.match(op) ?? Tcgen05CommitOp.match(op) ?? Tcgen05CpOp.match(op);
    first ??= view;
    if (view && first && view.pair !== first.pair) {
      throw opError(
        op,
        `${view.pair ? "has" : "lacks"} 'pair', but all tcgen05 ops of a kernel must agree on it`,
        [{ location: first.op.location, message: `this one ${first.pair ? "has" : "lacks"} it` }],
      );
    }
  });
  return first?.pair ?? false;
}
