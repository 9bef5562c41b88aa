import { type Timeline, timelinesOf } from "../../../backends/schedule/timeline.ts";
import { GridOp } from "../../../dialects/tile/index.ts";
import { collect, type Operation, sourcePosition } from "../../../ir/index.ts";
import type { Target } from "../../../targets/index.ts";
import { SYNCHRONIZED } from "../../../transforms/sync/insert-syncs.ts";
import type { TimelinePicture } from "./data.ts";
import { originsOf } from "./listings.ts";

function pictureOf(
  { func, at, isLoop, prediction, roles }: Timeline,
  target: Target,
  file: string,
): TimelinePicture {
  const line = sourcePosition(at.location)?.line ?? "?";
  const part = isLoop
    ? `an iteration of the loop at line ${line}`
    : `a tile of the grid at line ${line}, outside its loops`;
  return {
    title: `@${func}: ${part}`,
    summary: `With its units overlapped: about ${Math.round(prediction.cycles)} cycles on ${target.name}, bound by ${prediction.bound}.`,
    roles: roles.map(({ firstWarp, endWarp, bars }) => ({
      name: `warps ${firstWarp} to ${endWarp}`,
      bars: bars.map(({ op, ...bar }) => ({ ...bar, op: op.name, origins: originsOf(op.location, file) })),
    })),
  };
}

function isScheduled(module: Operation): boolean {
  const grids = collect(module, GridOp);
  return grids.length > 0 && grids.every(({ op }) => op.attributes[SYNCHRONIZED]);
}

/** From the first of a run's snapshots that has all its barriers. Later ones are on their way to threads. */
export function timelinePictures(
  snapshots: readonly Operation[],
  target: Target,
  file: string,
): TimelinePicture[] {
  const scheduled = snapshots.find(isScheduled);
  return scheduled ? timelinesOf(scheduled, target).map((timeline) => pictureOf(timeline, target, file)) : [];
}
