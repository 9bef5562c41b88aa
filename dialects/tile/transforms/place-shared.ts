/** Gives shared buffers and mbarriers their offsets. Buffers that are never live together share bytes. */
import { IntegerAttr, integerAttr, type Note, type Operation } from "../../../ir/index.ts";
import { DoesNotFitError, definePass } from "../../../pass-manager/index.ts";
import { type Target, targets } from "../../../targets/index.ts";
import { FuncOp } from "../../func/index.ts";
import { MBARRIER_BYTES, MbarrierAllocOp } from "../../mbarrier/index.ts";
import { type Lifetime, lifetimesOf, livesOverlap } from "../analysis/lifetimes.ts";
import { mapGrids } from "../analysis/scope.ts";
import { type Step, StepEdits, stepsOf } from "../analysis/steps.ts";
import { AllocOp, sharedType } from "../index.ts";
import { type Packable, type Packing, pack } from "../support/packing.ts";
import { sharedLayoutOf } from "../support/shared-layout.ts";
import { targetOption } from "../support/target-option.ts";

/** The grid attribute that says how much dynamic shared memory a block needs. */
export const SHARED_BYTES = "shared_bytes";
/** Sharing so few bytes is not worth the barrier that it may cost. */
const MAX_UNSHARED_BYTES = 16;
const MAX_LISTED_BUFFERS = 12;

interface Allocation extends Packable {
  readonly step: Step;
  /** Undefined: its bytes are its own for the whole kernel. */
  readonly lifetime: Lifetime | undefined;
}

function allocationsOf(steps: readonly Step[]): Allocation[] {
  const buffers = steps.filter(({ op }) => AllocOp.is(op));
  const lifetimes = lifetimesOf(steps, buffers, false);
  const allocations: Allocation[] = buffers.map((step, i) => {
    const { bytes, alignment } = sharedLayoutOf(step.op.results[0].type);
    const keepsBytes = lifetimes[i].remote || bytes <= MAX_UNSHARED_BYTES;
    return { step, size: bytes, alignment, lifetime: keepsBytes ? undefined : lifetimes[i] };
  });
  for (const step of steps) {
    const size = MbarrierAllocOp.match(step.op)?.result.type.size;
    if (size)
      allocations.push({ step, size: size * MBARRIER_BYTES, alignment: MBARRIER_BYTES, lifetime: undefined });
  }
  return allocations;
}

function clash(a: Allocation, b: Allocation): boolean {
  return !a.lifetime || !b.lifetime || livesOverlap(a.lifetime, b.lifetime);
}

/** Offsets that are all present are kept, once they are seen to be sound. */
function givenPacking(allocations: readonly Allocation[]): Packing<Allocation> | undefined {
  const offsets = new Map<Allocation, number>();
  let total = 0;
  for (const allocation of allocations) {
    const { offset } = allocation.step.op.attributes;
    if (!IntegerAttr.is(offset)) return undefined;
    const begin = Number(offset.value);
    const overlaps = ([other, at]: [Allocation, number]): boolean =>
      at < begin + allocation.size && begin < at + other.size && clash(allocation, other);
    if (begin < 0 || begin % allocation.alignment !== 0 || [...offsets].some(overlaps)) return undefined;
    offsets.set(allocation, begin);
    total = Math.max(total, begin + allocation.size);
  }
  return { offsets, total };
}

function describe({ step: { op }, size }: Allocation): Note {
  const { type } = op.results[0];
  const buffer = AllocOp.match(op)?.result.type;
  const plain = buffer ? sharedType(buffer.shape, buffer.element) : type;
  return { location: op.location, message: `${plain} takes ${size} bytes` };
}

export function doesNotFitError(
  grid: Operation,
  bytes: number,
  target: Target,
  notes: Note[] = [],
): DoesNotFitError {
  const limit = `${target.name} has ${target.sharedBytesPerBlock} for a block`;
  const message = `the kernel does not fit in shared memory: it needs ${bytes} bytes, but ${limit}`;
  return new DoesNotFitError(grid.location, message, notes);
}

function placeShared(grid: Operation, target: Target): Operation {
  const steps = stepsOf(grid);
  const isAlloc = ({ op }: Step): boolean => AllocOp.is(op) || MbarrierAllocOp.is(op);
  if (grid.attributes[SHARED_BYTES] && steps.filter(isAlloc).every(({ op }) => op.attributes.offset))
    return grid;
  const allocations = allocationsOf(steps);
  const { offsets, total } =
    givenPacking(allocations) ?? pack(allocations, clash, target.sharedBytesPerBlock);
  if (total > target.sharedBytesPerBlock) {
    const largest = allocations.toSorted((a, b) => b.size - a.size).slice(0, MAX_LISTED_BUFFERS);
    throw doesNotFitError(grid, total, target, largest.map(describe));
  }
  const edits = new StepEdits();
  for (const [{ step }, offset] of offsets)
    edits.replace(step, step.op.withAttribute("offset", integerAttr(offset)));
  return edits.apply(steps[0]).withAttribute(SHARED_BYTES, integerAttr(total));
}

export const placeSharedPass = definePass({
  name: "tile-place-shared",
  summary: "Places shared buffers and mbarriers, reusing the bytes of buffers that are no longer live.",
  anchor: FuncOp,
  options: { target: targetOption },
  run: (func, { target }) => mapGrids(func, ({ op }) => placeShared(op, targets[target])),
});
