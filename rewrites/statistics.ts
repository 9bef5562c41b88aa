/** What passes count. The pass manager listens when it is asked for statistics or a trace. */

export type Statistics = Map<string, number>;

let current: Statistics | undefined;

/** Adds to a counter of the running pass. The drivers count each pattern under its name. */
export function countStatistic(name: string, amount: number = 1): void {
  if (current && amount !== 0) current.set(name, (current.get(name) ?? 0) + amount);
}

/** Runs the synchronous `work`, which counts into `statistics`. */
export function withStatistics<T>(statistics: Statistics | undefined, work: () => T): T {
  const outer = current;
  current = statistics;
  try {
    return work();
  } finally {
    current = outer;
  }
}
