/** Within one statement of `tile.per_thread`, no barrier can order the threads that write one element. */

import { ancestorsOf } from "../../analysis/steps.ts";
import { ThreadValues, threadsSharing } from "../../analysis/thread-values.ts";
import type { GridTouches, Touch } from "../../analysis/touches.ts";
import * as memref from "../../dialects/memref/index.ts";
import { SetOp } from "../../dialects/tile/index.ts";
import { emitWarning } from "../../ir/diagnostics.ts";
import { opError } from "../../ir/index.ts";

function checkStore(touch: Touch, values: ThreadValues, { divergence }: GridTouches): void {
  const { op } = touch.step;
  const stored = SetOp.match(op)?.value ?? memref.StoreOp.match(op)?.value;
  if (!stored || !divergence.varying.has(stored)) return;
  if (ancestorsOf(touch.step).some((outer) => divergence.divergent.has(outer))) return;
  const sharing = threadsSharing(values.placesOf(touch.footprint) ?? []);
  if (sharing.length === 0) return;
  const remedy = "let one thread write it, or use an atomic";
  const written = values.of(stored);
  const rivals = written && sharing.find(([first, second]) => written[first] !== written[second]);
  if (rivals)
    throw opError(op, `writes different values to one element in threads ${rivals.join(" and ")}; ${remedy}`);
  if (written) return;
  emitWarning(
    op.location,
    `threads ${sharing[0].join(" and ")} write the same element, which is a race unless their values are equal; ${remedy}`,
  );
}

export function checkThreadStores(touches: GridTouches): void {
  for (const step of touches.steps) {
    if (step.perThread !== step) continue;
    const values = new ThreadValues(step, touches);
    for (const touch of touches.within(step)) checkStore(touch, values, touches);
  }
}
