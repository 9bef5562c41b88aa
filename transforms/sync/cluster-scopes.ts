/**
 * An mbarrier orders memory only within its CTA, unless both the arrival and the wait have cluster scope. That
 * scope costs a GPU-wide MEMBAR, so it goes only to the remote arrivals that hand this CTA's writes to a peer.
 */

import {
  anchorIn,
  areSideBySide,
  loopsAround,
  mayRunAfter,
  type Step,
  type StepEdits,
} from "../../analysis/steps.ts";
import type { GridTouches } from "../../analysis/touches.ts";
import { MbarrierArriveOp, MbarrierWaitOp } from "../../dialects/mbarrier/index.ts";
import { stringAttr, type Value } from "../../ir/index.ts";

/** Where a thread learns of something: at a group of mbarriers, or at any named barrier. */
type Channel = Value | "named";

function signalledBy({ effects }: Step): Channel[] {
  return effects.flatMap((effect): Channel[] =>
    effect.kind === "arrive" ? [effect.barrier.group] : effect.kind === "named" ? ["named"] : [],
  );
}

function awaitedBy({ effects }: Step): Channel[] {
  return effects.flatMap((effect): Channel[] =>
    effect.kind === "wait"
      ? [effect.barrier.group]
      : effect.kind === "named" && effect.waits
        ? ["named"]
        : [],
  );
}

/** The arrivals that can carry news of a local write to shared memory which a peer's op reaches. */
function carryingArrivals(touches: GridTouches): Step[] {
  const { steps, footprints } = touches;
  const shared = touches.within(steps[0]).filter(({ footprint }) => footprint.space === "shared");
  const remote = touches.lastOfEach(shared.filter(({ access }) => access?.remote));
  const writes = shared.filter(
    ({ kind, access, footprint, step }) =>
      kind !== "read" &&
      !access?.remote &&
      remote.some(
        (later) => footprints.shareMemory(footprint, later.footprint) && mayRunAfter(later.step, step),
      ),
  );
  const clusterBarriers = steps.filter(({ effects }) =>
    effects.some((effect) => effect.kind === "barrier" && effect.scope === "cluster" && !effect.relaxed),
  );
  const carries = (arrival: Step, source: Step): boolean => {
    if (areSideBySide(arrival, source))
      return source.role !== undefined && loopsAround(source.role).length > 0;
    const isPublished = clusterBarriers.some(
      (barrier) =>
        source.start < barrier.start && barrier.start < arrival.start && anchorIn(barrier.siblings, source),
    );
    return mayRunAfter(arrival, source) && !isPublished;
  };

  // The steps after which a thread knows of such a write. The set grows while it is walked.
  const informed = new Set<Step>();
  const inform = (channel: Channel): void => {
    for (const step of steps) if (awaitedBy(step).includes(channel)) informed.add(step);
  };
  for (const { step, inFlight, access } of writes) {
    if (!inFlight) informed.add(step);
    else if (access?.completion && "barrier" in access.completion) inform(access.completion.barrier.group);
  }
  const arrivals = steps.filter((step) => signalledBy(step).length > 0);
  const carrying = new Set<Step>();
  for (const source of informed) {
    for (const arrival of arrivals) {
      if (carrying.has(arrival) || !carries(arrival, source)) continue;
      carrying.add(arrival);
      signalledBy(arrival).forEach(inform);
    }
  }
  return [...carrying];
}

export function widenScopes(touches: GridTouches, edits: StepEdits): void {
  const { steps } = touches;
  const isRemote = ({ op }: Step): boolean => MbarrierArriveOp.match(op)?.remote !== undefined;
  if (!steps.some(isRemote)) return;
  const asked = steps.filter(({ op }) => MbarrierArriveOp.match(op)?.scope);
  const arrivals = [...carryingArrivals(touches).filter(isRemote), ...asked];
  const groups = new Set(arrivals.flatMap(signalledBy));
  const waits = steps.filter(({ op }) => MbarrierWaitOp.is(op) && groups.has(MbarrierWaitOp.view(op).group));
  for (const step of [...arrivals, ...waits])
    edits.replace(step, step.op.withAttribute("scope", stringAttr("cluster")));
}
