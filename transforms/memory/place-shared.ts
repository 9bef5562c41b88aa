/** Gives shared buffers and mbarriers their offsets. Buffers that are never live together share bytes. */

import { type Lifetime, lifetimesOf, livesOverlap } from "../../analysis/lifetimes.ts";
import { type Step, StepEdits, stepsOf } from "../../analysis/steps.ts";
import { MBARRIER_BYTES, MbarrierAllocOp } from "../../dialects/mbarrier/index.ts";
import { AllocOp, sharedType } from "../../dialects/tile/index.ts";
import { sharedLayoutOf } from "../../dialects/tile/shared-layout.ts";
import { IntegerAttr, integerAttr, type Note, type Operation } from "../../ir/index.ts";
import { alignUp } from "../../numerics/integers.ts";
import { DoesNotFitError, definePass } from "../../pass-manager/index.ts";
import { type Target, targets } from "../../targets/index.ts";
import { placeEachGrid, withRevision } from "../schedule/budgets.ts";
import { targetOption } from "../target-option.ts";
import { type Packable, type Packing, pack } from "./packing.ts";

/** The grid attribute that says how much dynamic shared memory a block needs. */
export const SHARED_BYTES = "shared_bytes";
/** Sharing so few bytes is not worth the barrier that it may cost. */
const MAX_UNSHARED_BYTES = 16;
const MAX_SMALL_BYTES = 1024;
const MAX_LISTED_BUFFERS = 12;

interface Buffer extends Packable {
  readonly alloc: Step;
  /** Undefined: its bytes are its own for the whole kernel. */
  readonly lifetime: Lifetime | undefined;
}

function buffersOf(steps: readonly Step[]): Buffer[] {
  const allocs = steps.filter(({ op }) => AllocOp.is(op));
  const wholeKernel = { first: 0, last: steps[0].end };
  return lifetimesOf(steps, allocs, false).map((live, i) => {
    const { bytes, alignment } = sharedLayoutOf(allocs[i].op.results[0].type);
    const lifetime = live.remote || bytes <= MAX_UNSHARED_BYTES ? undefined : live;
    const span = (lifetime?.local ?? lifetime)?.span ?? wholeKernel;
    return { alloc: allocs[i], size: bytes, alignment, lifetime, owner: lifetime?.local?.role, span };
  });
}

function clash(a: Buffer, b: Buffer): boolean {
  return !a.lifetime || !b.lifetime || livesOverlap(a.lifetime, b.lifetime);
}

/** A small buffer that lies on a large one costs both of them barriers and fences. It moves off, if that costs no CTA its place. */
function packSmallApart(buffers: readonly Buffer[], room: number, target: Target): Packing<Buffer> {
  const tight = pack(buffers, clash, room);
  const small = buffers.filter(({ size, lifetime }) => lifetime && size <= MAX_SMALL_BYTES);
  const large = buffers.filter((buffer) => !small.includes(buffer));
  if (small.length === 0 || !large.some(({ lifetime }) => lifetime) || tight.total > room) return tight;
  const [first, rest] = [large, small].map((part) => pack(part, clash, Infinity));
  const start = alignUp(first.total, Math.max(...small.map(({ alignment }) => alignment)));
  const total = start + rest.total;
  const ctasAt = (bytes: number): number =>
    Math.min(
      target.blocksPerSm,
      Math.floor(target.sharedBytesPerSm / (bytes + target.sharedBytesPerSm - room)),
    );
  if (total > room || ctasAt(total) < ctasAt(tight.total)) return tight;
  const moved = [...rest.offsets].map(([buffer, offset]) => [buffer, start + offset] as const);
  return { offsets: new Map([...first.offsets, ...moved]), total };
}

function describe({ alloc: { op }, size }: Buffer): Note {
  const { shape, element } = AllocOp.view(op).result.type;
  return { location: op.location, message: `${sharedType(shape, element)} takes ${size} bytes` };
}

export function doesNotFitError(
  grid: Operation,
  bytes: number,
  target: Target,
  notes: Note[] = [],
): DoesNotFitError {
  const limit = `${target.name} has ${target.sharedBytesPerBlock} for a block`;
  const message = `the kernel does not fit in shared memory: it needs ${bytes} bytes, but ${limit}`;
  const sharedBytes = bytes - target.sharedBytesPerBlock;
  return withRevision(new DoesNotFitError(grid.location, message, notes), grid, { sharedBytes });
}

function placeShared(grid: Operation, target: Target): Operation {
  const steps = stepsOf(grid);
  const placed = grid.attributes[SHARED_BYTES];
  const lacksOffset = ({ op }: Step): boolean =>
    (AllocOp.is(op) || MbarrierAllocOp.is(op)) && !op.attributes.offset;
  if (IntegerAttr.is(placed) && !steps.some(lacksOffset)) {
    if (placed.value > target.sharedBytesPerBlock) throw doesNotFitError(grid, Number(placed.value), target);
    return grid;
  }
  const buffers = buffersOf(steps);
  const barriers = steps.filter(({ op }) => MbarrierAllocOp.is(op));
  const bytesOf = ({ op }: Step): number => MbarrierAllocOp.view(op).result.type.size * MBARRIER_BYTES;
  const room = barriers.reduce((left, step) => left - bytesOf(step), target.sharedBytesPerBlock);
  const packing = packSmallApart(buffers, room, target);

  const edits = new StepEdits();
  const place = (step: Step, offset: number): void =>
    edits.replace(step, step.op.withAttribute("offset", integerAttr(offset)));
  for (const [{ alloc }, offset] of packing.offsets) place(alloc, offset);
  let { total } = packing;
  for (const step of barriers) {
    total = alignUp(total, MBARRIER_BYTES);
    place(step, total);
    total += bytesOf(step);
  }
  if (total > target.sharedBytesPerBlock) {
    const largest = buffers.toSorted((a, b) => b.size - a.size).slice(0, MAX_LISTED_BUFFERS);
    throw doesNotFitError(grid, total, target, largest.map(describe));
  }
  return edits.apply(steps[0]).withAttribute(SHARED_BYTES, integerAttr(total));
}

export const placeSharedPass = definePass({
  name: "tile-place-shared",
  summary: "Places shared buffers and mbarriers, reusing the bytes of buffers that are no longer live.",
  options: { target: targetOption },
  run: (root, { target }) => placeEachGrid(root, (grid) => placeShared(grid, targets[target])),
});
