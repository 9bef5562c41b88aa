/** Release and acquire patterns on a flag in memory. The two ends synchronise only within the scope of both. */
import { type Actor, Scope } from "./access.ts";
import { type FlagChain, join, joinFlags, type Knowledge, NO_KNOWLEDGE } from "./knowledge.ts";

/** Some knowledge for each `Scope`. */
export type ByScope = readonly [block: Knowledge, cluster: Knowledge, grid: Knowledge];
export const NOTHING_BY_SCOPE: ByScope = [NO_KNOWLEDGE, NO_KNOWLEDGE, NO_KNOWLEDGE];

/** Adds what `added` holds for the scopes up to `widest`. */
export function joinByScope(held: ByScope, added: ByScope, widest: Scope = Scope.grid): ByScope {
  if (added === NOTHING_BY_SCOPE) return held;
  const at = (scope: Scope): Knowledge => (scope <= widest ? join(held[scope], added[scope]) : held[scope]);
  return [at(Scope.block), at(Scope.cluster), at(Scope.grid)];
}

/**
 * What a read of a flag can acquire. It keeps only the last writer's block and cluster apart: a reader of a narrow
 * scope elsewhere would race with that writer.
 */
export interface Released {
  readonly writer: Actor;
  readonly inBlock: Knowledge;
  readonly inCluster: Knowledge;
  readonly inGrid: FlagChain | null;
  readonly observed: FlagChain | null;
}

function link({ cluster }: Actor, known: Knowledge, parent: FlagChain | null): FlagChain | null {
  if (known === NO_KNOWLEDGE) return null;
  return { release: { cluster, seen: known.seen, globalFenced: known.globalFenced }, parents: [parent] };
}

export function released(writer: Actor, [inBlock, inCluster, inGrid]: ByScope): Released | null {
  if (inBlock === NO_KNOWLEDGE) return null;
  return {
    writer,
    inBlock,
    inCluster,
    inGrid: link(writer, inGrid, inGrid.flags),
    observed: link(writer, inBlock, inBlock.observed),
  };
}

/** An atomic passes on what was released before it. */
export function continued(earlier: Released | undefined, own: Released): Released {
  if (earlier === undefined || earlier === own) return own;
  const { writer } = own;
  return {
    writer,
    inBlock: earlier.writer.block === writer.block ? join(earlier.inBlock, own.inBlock) : own.inBlock,
    inCluster:
      earlier.writer.cluster === writer.cluster ? join(earlier.inCluster, own.inCluster) : own.inCluster,
    inGrid: joinFlags(earlier.inGrid, own.inGrid),
    observed: joinFlags(earlier.observed, own.observed),
  };
}

/** What `reader` gains by acquiring the flag at each scope. */
export function acquirable(flag: Released, reader: Actor): ByScope {
  return [
    flag.writer.block === reader.block ? flag.inBlock : NO_KNOWLEDGE,
    flag.writer.cluster === reader.cluster ? flag.inCluster : NO_KNOWLEDGE,
    flag.inGrid ? { ...NO_KNOWLEDGE, flags: flag.inGrid } : NO_KNOWLEDGE,
  ];
}
