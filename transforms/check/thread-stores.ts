import { ThreadValues } from "../../analysis/thread-values.ts";
import type { GridTouches, Touch } from "../../analysis/touches.ts";
import * as memref from "../../dialects/memref/index.ts";
import { SetOp } from "../../dialects/tile/index.ts";
import { emitWarning } from "../../ir/diagnostics.ts";
import { opError } from "../../ir/index.ts";

function checkStore(touch: Touch, values: ThreadValues, { divergence }: GridTouches): void {
  const { op } = touch.step;
  const stored = SetOp.match(op)?.value ?? memref.StoreOp.match(op)?.value;
  if (!stored || !divergence.varying.has(stored)) return;
  const present = values.threadsAt(touch.step);
  const keys = values.keysOf(stored);
  const sharing = values.sharing(touch.footprint, present?.threads ?? []);
  const rivals = sharing.find(([first, second]) => keys[first] !== keys[second])?.join(" and ");
  if (!rivals) return;
  const remedy = "let one thread write it, or use an atomic";
  if (present?.areSure && values.of(stored))
    throw opError(op, `writes different values to one element in threads ${rivals}; ${remedy}`);
  emitWarning(
    op.location,
    `threads ${rivals} write the same element, which is a race unless their values are equal; ${remedy}`,
  );
}

export function checkThreadStores(touches: GridTouches): void {
  for (const step of touches.steps) {
    if (step.perThread !== step) continue;
    const values = new ThreadValues(step, touches);
    for (const touch of touches.within(step)) checkStore(touch, values, touches);
  }
}
