/** A grid's ops as a tree of numbered steps, for passes that reason about what can run after what. */

import { ForOp } from "../dialects/scf/index.ts";
import { PerThreadOp, RoleOp } from "../dialects/tile/index.ts";
import { roleGroups } from "../dialects/tile/scope.ts";
import { type Access, accessesOf } from "../interfaces/memory-accesses.ts";
import { type SyncEffect, syncEffectsOf } from "../interfaces/synchronization.ts";
import { type Block, blocksOf, LoopLike, mapBlocks, NOTHING, type Operation } from "../ir/index.ts";
import type { IndexFacts } from "./index-facts.ts";

export interface Step {
  readonly op: Operation;
  /** Undefined for the grid itself. */
  readonly parent: Step | undefined;
  /** The steps of the block that this one stands in. */
  readonly siblings: readonly Step[];
  readonly position: number;
  readonly blocks: readonly (readonly Step[])[];
  /** The step's number in program order, and that of the last one nested in it. */
  readonly start: number;
  readonly end: number;
  /** The enclosing role and `tile.per_thread`, or the step itself if it is one. */
  readonly role: Step | undefined;
  readonly perThread: Step | undefined;
  /** Of a role: the roles that run beside it, itself included. */
  readonly group: readonly Step[] | undefined;
  readonly accesses: readonly Access[];
  readonly effects: readonly SyncEffect[];
}

type MutableStep = { -readonly [K in keyof Step]: Step[K] };

/** Every step of a grid, indexed by `start`. The first is the grid. */
export function stepsOf(grid: Operation): readonly Step[] {
  const steps: Step[] = [];

  function add(op: Operation, parent: Step | undefined, siblings: Step[]): MutableStep {
    const step: MutableStep = {
      op,
      parent,
      siblings,
      position: siblings.length,
      blocks: NOTHING,
      start: steps.length,
      end: steps.length,
      role: parent?.role,
      perThread: parent?.perThread,
      group: undefined,
      accesses: accessesOf(op),
      effects: syncEffectsOf(op),
    };
    steps.push(step);
    siblings.push(step);
    if (op.regions.length === 0) return step;
    if (RoleOp.is(op)) step.role = step;
    if (PerThreadOp.is(op)) step.perThread = step;
    step.blocks = blocksOf(op).map((block) => addBlock(block, step));
    step.end = steps.length - 1;
    return step;
  }

  function addBlock(block: Block, parent: Step): Step[] {
    const siblings: Step[] = [];
    const roles = block.operations
      .map((op) => add(op, parent, siblings))
      .filter((step) => step.role === step);
    for (const { length } of roles.length > 0 ? roleGroups(block) : NOTHING) {
      const group = roles.splice(0, length);
      for (const role of group) role.group = group;
    }
    return siblings;
  }

  add(grid, undefined, []);
  return steps;
}

export function contains(outer: Step, inner: Step): boolean {
  return outer.start <= inner.start && inner.start <= outer.end;
}

/** Innermost first, ending with the grid. */
export function ancestorsOf(step: Step): Step[] {
  const ancestors: Step[] = [];
  for (let outer = step.parent; outer; outer = outer.parent) ancestors.push(outer);
  return ancestors;
}

export function isLoop(step: Step): boolean {
  return step.op.hasTrait(LoopLike);
}

/** The loops around a step, innermost first. */
export function loopsAround(step: Step): Step[] {
  return ancestorsOf(step).filter(isLoop);
}

/** How many times the body of a loop is sure to run. */
export function leastTrips(loop: Step, facts: IndexFacts): number {
  const counted = ForOp.match(loop.op);
  if (!counted) return 0;
  const span = facts.range(counted.upperBound).min - facts.range(counted.lowerBound).max;
  return span > 0 ? Math.max(1, Math.ceil(span / facts.range(counted.step).max)) : 0;
}

/** Whether two steps stand in different roles of one group. */
export function areSideBySide(a: Step, b: Step): boolean {
  return a.role !== b.role && a.role?.group !== undefined && a.role.group === b.role?.group;
}

export function mayRunAfter(later: Step, earlier: Step): boolean {
  if (later.start > earlier.start || areSideBySide(later, earlier)) return true;
  return loopsAround(earlier).some((loop) => contains(loop, later));
}

/** The step of `block` that holds `step`, or the first role of its group: ops can go before that one. */
export function anchorIn(block: readonly Step[], step: Step): Step | undefined {
  let outer: Step | undefined = step;
  while (outer && outer.siblings !== block) outer = outer.parent;
  return outer?.group?.[0] ?? outer;
}

/** Changes to a grid, recorded against its steps and applied together. */
export class StepEdits {
  readonly #before = new Map<Step, Operation[]>();
  readonly #replacements = new Map<Step, readonly Operation[]>();
  readonly #appended = new Map<readonly Step[], Operation[]>();

  insertBefore(step: Step, ...ops: Operation[]): void {
    this.#before.set(step, [...(this.#before.get(step) ?? NOTHING), ...ops]);
  }

  /** Adds ops at the end of a block that has no terminator. */
  append(block: readonly Step[], ...ops: Operation[]): void {
    this.#appended.set(block, [...(this.#appended.get(block) ?? NOTHING), ...ops]);
  }

  replace(step: Step, ...ops: Operation[]): void {
    this.#replacements.set(step, ops);
  }

  apply(step: Step): Operation {
    let next = 0;
    return mapBlocks(step.op, (block) => {
      const steps = step.blocks[next++];
      const operations: Operation[] = [];
      for (const nested of steps) {
        operations.push(...(this.#before.get(nested) ?? NOTHING));
        operations.push(...(this.#replacements.get(nested) ?? [this.apply(nested)]));
      }
      operations.push(...(this.#appended.get(steps) ?? NOTHING));
      const same = operations.length === steps.length && operations.every((op, i) => op === steps[i].op);
      return same ? block : block.withOperations(operations);
    });
  }
}
