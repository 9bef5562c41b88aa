/** Threads, roles and blocks are generators that take turns. One yields only to wait. */
import type { Note } from "../ir/index.ts";

export interface Wait {
  ready(): boolean;
  /** Who waits where, and for what. */
  explain(): Note[];
}

export type Task<Result = void> = Generator<Wait, Result, undefined>;

/** Lets the others have a turn. */
export const pause: Wait = { ready: () => true, explain: () => [] };

/**
 * Runs tasks side by side until all have ended. It waits only when every one of them does.
 * Given their `progress`, only the hindmost take a step, so that each statement follows the one before.
 */
export function* together(tasks: readonly Task[], progress?: readonly Progress[]): Task {
  let running = tasks.map((task, i) => ({ task, wait: pause, place: progress?.[i] }));
  while (running.length > 0) {
    const behind = (a: Progress | undefined, b: Progress | undefined): number => (a && b ? a.compare(b) : 0);
    const ready = running.filter(({ wait }) => wait.ready());
    const last = ready.reduce((a, b) => (behind(b.place, a.place) < 0 ? b : a), ready[0]);
    const due = new Set(ready.filter(({ place }) => behind(place, last.place) === 0));
    running = running.filter((entry) => {
      if (!due.has(entry)) return true;
      const step = entry.task.next();
      if (!step.done) entry.wait = step.value;
      return !step.done;
    });
    const waits = running.map(({ wait }) => wait);
    if (waits.length === 0) return;
    yield {
      ready: () => waits.some((wait) => wait.ready()),
      explain: () => waits.flatMap((wait) => wait.explain()),
    };
  }
}

/** A barrier for a set of members. Those that have left no longer count. */
export class Rendezvous {
  /** How many times it has opened. */
  round = 0;
  #arrived = 0;

  constructor(private members: number) {}

  get missing(): number {
    return this.members - this.#arrived;
  }

  /** Gives the round that this arrival belongs to. */
  arrive(): number {
    const { round } = this;
    this.#arrived++;
    this.#openIfFull();
    return round;
  }

  leave(): void {
    this.members--;
    this.#openIfFull();
  }

  #openIfFull(): void {
    if (this.#arrived === 0 || this.missing > 0) return;
    this.#arrived = 0;
    this.round++;
  }
}

/** Where a thread stands: for each enclosing op, its position in its block and how many blocks it has run. */
export class Progress {
  readonly #path: number[] = [];

  enterBlock(): number {
    const depth = this.#path.length;
    if (depth > 0) this.#path[depth - 1]++;
    return depth;
  }

  /** Passes over the first blocks of a branch, so that the threads that take those go first. */
  skipBlocks(count: number): void {
    this.#path[this.#path.length - 1] += count;
  }

  reach(depth: number, position: number): void {
    this.#path.length = depth;
    this.#path.push(position, 0);
  }

  leaveBlock(depth: number): void {
    this.#path.length = depth;
  }

  /** Negative if this thread is behind the other. */
  compare(other: Progress): number {
    const differs = this.#path.findIndex((step, i) => step !== other.#path[i]);
    if (differs < 0 || differs >= other.#path.length) return this.#path.length - other.#path.length;
    return this.#path[differs] - other.#path[differs];
  }
}
