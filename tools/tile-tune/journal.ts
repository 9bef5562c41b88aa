/** Remembers each candidate's fate as a line of a file, so that an interrupted search can go on. */
import { createHash } from "node:crypto";
import { appendFileSync, existsSync } from "node:fs";
import type { KernelChoice } from "../../runtime/kernel-choice.ts";
import type { Journal, Trial } from "../../runtime/tuning/search.ts";
import { messageOf, readText, UsageError } from "../command-line/index.ts";

/** `context` is all else that a trial depends on. Lines of another context, and a line cut short, are ignored. */
export function openJournal(path: string, context: unknown): Journal {
  const keyOf = (candidate: KernelChoice): string =>
    createHash("sha256")
      .update(JSON.stringify([context, candidate]))
      .digest("hex");
  const lines = existsSync(path) ? [...readText(path).matchAll(/^(\w{64}) (.*) end$/gm)] : [];
  const trials = new Map<string, Trial>(lines.map(([, key, trial]) => [key, JSON.parse(trial)]));
  const append = (text: string): void => {
    try {
      appendFileSync(path, text);
    } catch (error) {
      throw new UsageError(`cannot write '${path}': ${messageOf(error)}`);
    }
  };
  append("\n");
  return {
    recall: (candidate) => trials.get(keyOf(candidate)),
    record: (candidate, trial) => append(`${keyOf(candidate)} ${JSON.stringify(trial)} end\n`),
  };
}
