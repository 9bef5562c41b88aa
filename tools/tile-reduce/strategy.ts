import type { Operation } from "../../ir/index.ts";

/** One way to make a module smaller. Its edits may give invalid IR, or throw; the search sees to that. */
export interface Strategy<Site = unknown> {
  /** For the progress report. */
  readonly doing: string;
  /** Where it could edit, in the order to try. */
  sites(module: Operation): readonly Site[];
  /** Whether one edit can take many sites. */
  readonly inBulk?: boolean;
  /** Gives a module, or its text. */
  edit(module: Operation, sites: readonly Site[]): Operation | string;
}
