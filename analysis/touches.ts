/** Everything that the steps of a grid do to memory and to barriers, in one form that can be compared. */

import * as memref from "../dialects/memref/index.ts";
import { ForOp } from "../dialects/scf/index.ts";
import { AllocOp, bufferInfo, resolved, resolveRegion, whole } from "../dialects/tile/index.ts";
import { sharedLayoutOf } from "../dialects/tile/shared-layout.ts";
import { TmemViewOp } from "../dialects/tmem/index.ts";
import { Placement } from "../interfaces/buffers.ts";
import { type Access, MemoryAccesses } from "../interfaces/memory-accesses.ts";
import type { BarrierSlot, SyncEffect } from "../interfaces/synchronization.ts";
import { effectsOf, NOTHING, type Operation, UseIndex, type Value } from "../ir/index.ts";
import { AffineForms, type Recurrence } from "./affine.ts";
import { Completions } from "./completions.ts";
import { type Divergence, divergenceOf } from "./divergence.ts";
import { type Footprint, Footprints } from "./footprint.ts";
import type { IndexFacts } from "./index-facts.ts";
import { type Step, stepsOf } from "./steps.ts";
import { tmemColumns } from "./tmem/columns.ts";

function elementAccess(kind: Access["kind"], buffer: Value, offsets: readonly Value[]): Access[] {
  return [{ kind, region: resolved(resolveRegion({ buffer, offsets })) }];
}

MemoryAccesses.attach(memref.LoadOp, (load) => elementAccess("read", load.memref, load.indices));
MemoryAccesses.attach(memref.StoreOp, (store) => elementAccess("write", store.memref, store.indices));

Placement.attach(AllocOp, ({ offset, result }) =>
  offset === undefined ? undefined : { begin: offset, end: offset + sharedLayoutOf(result.type).bytes },
);

Placement.attach(TmemViewOp, ({ column, result }) => ({
  begin: column,
  end: column + tmemColumns(result.type),
}));

export interface Touch {
  readonly step: Step;
  readonly footprint: Footprint;
  /** On a barrier: `write` initialises or ends it, and `signal` is whatever can advance its phase. */
  readonly kind: Access["kind"] | "wait" | "signal";
  /** Only the role's leader thread does it. */
  readonly leader: boolean;
  /** Of an arrival: the unit whose threads must all have finished their earlier accesses. */
  readonly publishes?: "thread" | "warp" | "warpgroup" | "role";
  /** It goes on after its op, until one of the user's waits sees it end. */
  readonly inFlight?: boolean;
  /** It began at an earlier op, and is seen to end here. */
  readonly completed?: boolean;
  readonly access?: Access;
}

export function touchesConflict(a: Touch["kind"], b: Touch["kind"]): boolean {
  return (
    a === "write" || b === "write" || (a === "atomic" && b === "read") || (a === "read" && b === "atomic")
  );
}

/** An op that says nothing of its effects may write every buffer that it is given. */
function undeclaredAccesses({ op, blocks, accesses }: Step): readonly Access[] {
  if (accesses.length > 0 || blocks.length > 0) return accesses;
  const buffers = op.operands.filter((operand) => bufferInfo(operand.type));
  if (buffers.length === 0 || effectsOf(op)) return NOTHING;
  return buffers.map((buffer) => ({ kind: "write", region: resolved(resolveRegion(whole(buffer))) }));
}

export class GridTouches {
  readonly steps: readonly Step[];
  readonly footprints: Footprints;
  readonly divergence: Divergence;
  readonly #touches: (readonly Touch[])[];

  /** `facts` may be those of an earlier snapshot, if the ops added since define no integers. */
  constructor(
    readonly grid: Operation,
    readonly facts: IndexFacts,
  ) {
    this.steps = stepsOf(grid);
    this.divergence = divergenceOf(this.steps);
    const { varying, divergent } = this.divergence;
    const forms = new AffineForms(facts);
    for (const { op } of divergent) {
      const loop = ForOp.match(op);
      if (loop && varying.has(loop.lowerBound)) forms.unfoldCounter(op);
    }
    this.footprints = new Footprints(forms, varying);

    const accesses = this.steps.map(undeclaredAccesses);
    const written = new Set(
      accesses.flat().flatMap(({ kind, region }) => (kind === "read" ? [] : [region.buffer])),
    );
    // Nothing can conflict with a read of a tensor that the grid never writes.
    const matters = ({ region }: Access): boolean => region.space !== "global" || written.has(region.buffer);
    this.#touches = this.steps.map((step, i) => {
      if (accesses[i].length === 0 && step.effects.length === 0) return NOTHING;
      const own = accesses[i].filter(matters).map((access) => this.#ofAccess(step, access));
      return [
        ...own,
        ...this.#signalsOf(step),
        ...step.effects.flatMap((effect) => this.#ofEffect(step, effect)),
      ];
    });
    this.#addCompletions();
  }

  /** A thread that drains a queue sees only its own work end, so for the others the access happens there. */
  #addCompletions(): void {
    const completions = new Completions(this.steps);
    for (const { step, footprint, kind, leader, access } of this.#touches.flat()) {
      if (!access?.completion || !("queue" in access.completion)) continue;
      const { buffer, space } = footprint;
      for (const drain of completions.drainsOf(step, access.completion.queue, access.kind)) {
        const known = this.of(drain);
        if (
          known.some((other) => other.completed && other.footprint.buffer === buffer && other.kind === kind)
        )
          continue;
        const touch = { step: drain, footprint: { buffer, space }, kind, leader, completed: true, access };
        this.#touches[drain.start] = [...known, touch];
      }
    }
  }

  /** Enough of `touches` to tell whether one of each kind can follow a given step on some memory. */
  lastOfEach(touches: readonly Touch[]): Touch[] {
    const keyOf = ({ footprint, kind, step, access }: Touch): string =>
      [this.footprints.memoryKey(footprint), kind, step.role?.start, access?.remote].join();
    return [...new Map(touches.map((touch) => [keyOf(touch), touch])).values()];
  }

  of(step: Step): readonly Touch[] {
    return this.#touches[step.start];
  }

  /** Of a step and all that it holds. */
  within(step: Step): Touch[] {
    return this.#touches.slice(step.start, step.end + 1).flat();
  }

  recurrenceOf(loop: Step): Recurrence {
    const uses = UseIndex.of(this.grid);
    return { loop: loop.op, definesValue: (value) => uses.ancestors(value).includes(loop.op) };
  }

  #ofAccess(step: Step, access: Access): Touch {
    const footprint = this.footprints.ofRegion(access.region);
    const inFlight = access.completion !== undefined;
    return { step, footprint, kind: access.kind, leader: access.issuer === "leader", inFlight, access };
  }

  #signal(step: Step, barrier: BarrierSlot, leader: boolean): Touch {
    return { step, footprint: this.footprints.ofBarrier(barrier), kind: "signal", leader };
  }

  #signalsOf(step: Step): Touch[] {
    for (const { completion, issuer } of step.accesses) {
      if (completion && "barrier" in completion)
        return [this.#signal(step, completion.barrier, issuer === "leader")];
    }
    return [];
  }

  #ofEffect(step: Step, effect: SyncEffect): Touch[] {
    switch (effect.kind) {
      case "init":
      case "invalidate":
        return [{ step, footprint: { buffer: effect.group, space: "barrier" }, kind: "write", leader: true }];
      case "wait":
        return [{ step, footprint: this.footprints.ofBarrier(effect.barrier), kind: "wait", leader: false }];
      case "arrive":
        if (step.perThread) return [this.#signal(step, effect.barrier, false)];
        return [{ ...this.#signal(step, effect.barrier, effect.per === "role"), publishes: effect.per }];
      case "commit":
        return effect.barrier ? [this.#signal(step, effect.barrier, true)] : [];
      default:
        return [];
    }
  }
}
