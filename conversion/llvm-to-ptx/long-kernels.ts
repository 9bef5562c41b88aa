/** ptxas's time grows faster than a kernel's length. */
import { emitWarning } from "../../ir/diagnostics.ts";
import { ConstantLike, type Location, type Operation, walk } from "../../ir/index.ts";

const SLOW_INSTRUCTIONS = 50_000;

/** Warns at the source op that most of the instructions come from. */
export function warnIfLong(kernel: Operation): void {
  const counts = new Map<Location, number>();
  let total = 0;
  walk(kernel, (op) => {
    if (op.hasTrait(ConstantLike)) return;
    total++;
    counts.set(op.location, (counts.get(op.location) ?? 0) + 1);
  });
  if (total < SLOW_INSTRUCTIONS) return;
  const [location, count] = [...counts].reduce((most, entry) => (entry[1] > most[1] ? entry : most));
  emitWarning(
    location,
    `this unrolls to ${count} of the kernel's ${total} instructions, so ptxas may take minutes; loop over smaller tiles, or use more warps`,
  );
}
