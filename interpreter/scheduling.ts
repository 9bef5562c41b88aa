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

/** Runs tasks side by side until all have ended. It waits only when every one of them does. */
export function* together(tasks: readonly Task[]): Task {
  let running = tasks.map((task) => ({ task, wait: pause }));
  while (running.length > 0) {
    running = running.filter((entry) => {
      if (!entry.wait.ready()) return true;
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
