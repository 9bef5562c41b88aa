/** Runs a schedule on a snapshot. */

import {
  type Diagnostic,
  DiagnosticError,
  emitDiagnostic,
  flatMapBlock,
  IsolatedFromAbove,
  mapBlocks,
  mapShared,
  type Operation,
  type Registry,
  unknownLocation,
  verify,
  withDiagnosticHandler,
} from "../ir/index.ts";
import { type Statistics, withStatistics } from "../rewrites/index.ts";
import { now } from "./clock.ts";
import { messageOf } from "./errors.ts";
import { DoesNotFitError, type PassContext } from "./pass.ts";
import { ANY_OP, type Schedule, type ScheduledPass } from "./schedule.ts";

/** One run of one pass on one op. Snapshots make it safe to look at later. */
export interface PassRun {
  readonly step: ScheduledPass;
  readonly before: Operation;
  /** Undefined if the pass failed before it had a result. */
  readonly after: Operation | undefined;
  /** The ops around `before`, innermost first. */
  readonly ancestors: readonly Operation[];
  readonly failed: boolean;
  readonly milliseconds: number;
  readonly statistics: Statistics;
  /** The whole module at that time, with `op` in the place of `before`. */
  moduleWith(op: Operation): Operation;
}

export interface PassObserver {
  /** Hears of every start at once, also in an attempt that is dropped later. */
  passStarted?(step: ScheduledPass): void;
  /** Hears of each run that counts towards the result, in order. */
  passRan?(run: PassRun): void;
  /** Hears of an attempt that did not fit, in place of the runs in it. */
  attemptDropped?(error: DoesNotFitError, milliseconds: number): void;
}

export interface RunOptions {
  readonly registry: Registry;
  /** Verify after each pass that changes something, or only at the end. Default: true. */
  readonly verifyEach?: boolean;
  readonly observers?: readonly PassObserver[];
}

interface Place {
  /** Innermost first. */
  readonly ancestors: readonly Operation[];
  moduleWith(op: Operation): Operation;
}

class Runner {
  /** While an attempt may still be dropped, what it has to report waits here. */
  #held: (() => void)[] | undefined;

  constructor(private readonly options: RunOptions) {}

  #report(deliver: () => void): void {
    if (this.#held) this.#held.push(deliver);
    else deliver();
  }

  #notify(tell: (observer: PassObserver) => void): void {
    for (const observer of this.options.observers ?? []) this.#report(() => tell(observer));
  }

  runSteps(steps: Schedule, root: Operation, place: Place): Operation {
    let op = root;
    for (const step of steps) {
      if (step.kind === "pass") op = this.#runPass(step, op, place);
      else if (step.kind === "alternatives") op = this.#runFirstThatFits(step.attempts, op, place);
      else {
        const matches = (child: Operation): boolean =>
          step.anchor === ANY_OP ? child.hasTrait(IsolatedFromAbove) : child.name === step.anchor;
        op = mapChildren(op, place, matches, (child, inner) => this.runSteps(step.steps, child, inner));
      }
    }
    return op;
  }

  #runPass(step: ScheduledPass, before: Operation, { ancestors, moduleWith }: Place): Operation {
    const { registry, observers = [], verifyEach = true } = this.options;
    for (const observer of observers) observer.passStarted?.(step);
    const statistics: Statistics = new Map();
    const start = now();
    let after: Operation | undefined;
    let milliseconds: number | undefined;
    let failed = true;
    try {
      after = withStatistics(observers.length > 0 ? statistics : undefined, () =>
        runWhereAnchored(step, before, { registry, ancestors }),
      );
      milliseconds = now() - start;
      if (verifyEach && after !== before) verifyResult(step, after, ancestors);
      failed = false;
      return after;
    } catch (error) {
      if (error instanceof Error && isBug(error))
        error.message = `in pass '${step.pass.name}': ${messageOf(error)}`;
      throw error;
    } finally {
      milliseconds ??= now() - start;
      const run = { step, before, after, ancestors, failed, milliseconds, statistics, moduleWith };
      this.#notify((observer) => observer.passRan?.(run));
    }
  }

  #runFirstThatFits(attempts: readonly Schedule[], snapshot: Operation, place: Place): Operation {
    let op = snapshot;
    for (let index = 0; index < attempts.length; ) {
      const outer = this.#held;
      let held: (() => void)[] = [];
      const hold = (diagnostic: Diagnostic): void => this.#report(() => emitDiagnostic(diagnostic));
      const start = now();
      this.#held = held;
      try {
        return withDiagnosticHandler(hold, () => this.runSteps(attempts[index], op, place));
      } catch (error) {
        if (!(error instanceof DoesNotFitError)) throw error;
        const revised = error.revise?.(op) ?? op;
        if (revised === op && ++index === attempts.length) throw error;
        op = revised;
        const milliseconds = now() - start;
        held = this.#held = [];
        this.#notify((observer) => observer.attemptDropped?.(error, milliseconds));
      } finally {
        this.#held = outer;
        for (const deliver of held) this.#report(deliver);
      }
    }
    return op;
  }
}

function runWhereAnchored(step: ScheduledPass, op: Operation, context: PassContext): Operation {
  const { anchor, name } = step.pass;
  if (anchor && !anchor.is(op)) {
    if (op.regions.length === 0) return op;
    const inner = { ...context, ancestors: [op, ...context.ancestors] };
    return mapBlocks(op, (block) => flatMapBlock(block, (child) => runWhereAnchored(step, child, inner)));
  }
  const result = step.pass.run(op, step.options, context);
  if (result?.definition !== op.definition) throw new TypeError(`'${name}' must return a '${op.name}'`);
  return result;
}

/** Errors of the language itself, as against those that a pass throws to speak to the user. */
function isBug(error: Error): boolean {
  return [Error, TypeError, RangeError, ReferenceError].some((type) => error.constructor === type);
}

/** Changes the chosen ops directly inside `parent`, one after another. */
function mapChildren(
  parent: Operation,
  place: Place,
  isChosen: (child: Operation) => boolean,
  change: (child: Operation, place: Place) => Operation,
): Operation {
  const ancestors = [parent, ...place.ancestors];
  const finished = new Map<Operation, { readonly order: number; readonly op: Operation }>();
  const rebuild = (replace: (child: Operation) => Operation): Operation =>
    mapBlocks(parent, (block) => {
      const operations = mapShared(block.operations, replace);
      return operations === block.operations ? block : block.withOperations(operations);
    });
  return rebuild((child) => {
    if (!isChosen(child)) return child;
    const order = finished.size;
    const asOfNow = (other: Operation): Operation => {
      const done = finished.get(other);
      return done && done.order < order ? done.op : other;
    };
    const moduleWith = (op: Operation): Operation =>
      place.moduleWith(rebuild((other) => (other === child ? op : asOfNow(other))));
    const op = change(child, { ancestors, moduleWith });
    finished.set(child, { order, op });
    return op;
  });
}

function verifyResult(step: ScheduledPass, op: Operation, ancestors: readonly Operation[]): void {
  try {
    verify(op, ancestors);
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    const note = { location: unknownLocation, message: `the IR became invalid in pass '${step.pass.name}'` };
    throw new DiagnosticError(
      error.location,
      error.message,
      [...error.notes, note],
      error.diagnostics.slice(1),
    );
  }
}

/** Runs a schedule on a module that verifies. The result verifies too. */
export function runSchedule(module: Operation, steps: Schedule, options: RunOptions): Operation {
  const top: Place = { ancestors: [], moduleWith: (op) => op };
  if (options.verifyEach ?? true) return new Runner(options).runSteps(steps, module, top);
  try {
    const result = new Runner(options).runSteps(steps, module, top);
    if (result !== module) verify(result);
    return result;
  } catch (error) {
    // The cause may be invalid IR from an earlier pass. The input is intact, so a careful run can name it.
    const careful = new Runner({ registry: options.registry, verifyEach: true });
    if (!(error instanceof DoesNotFitError))
      withDiagnosticHandler(
        () => {},
        () => careful.runSteps(steps, module, top),
      );
    throw error;
  }
}
