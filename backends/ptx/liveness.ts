/**
 * Live ranges over the blocks in the order that they are written. Each block's label and each op take
 * two positions: operands are read at the first, and results are written at the second.
 */

import type { Block, BlockLabel, Operation, Value } from "../../ir/index.ts";

/** Disjoint half-open intervals in rising order, as start, end, start, end... */
export type LiveRange = readonly number[];

interface Span {
  readonly start: number;
  end: number;
  readonly predecessors: Span[];
}

export interface Life {
  home: Span | undefined;
  birth: number;
  /** Where it stops being live in its home block, if no other block needs it. */
  death: number;
  /** The same for each other block that uses it. */
  ends: Map<Span, number> | undefined;
}

export function newLife(): Life {
  return { home: undefined, birth: 0, death: 0, ends: undefined };
}

/**
 * Records where the values that `lifeOf` knows are defined and used. From operand `firstLate` on, an op may
 * write its results before it has read the operand.
 */
export function traceLives(
  blocks: readonly Block[],
  lifeOf: (value: Value) => Life | undefined,
  firstLate: (op: Operation) => number,
): void {
  const spans = new Map<BlockLabel, Span>();
  let position = 0;
  for (const block of blocks) {
    const span: Span = { start: position, end: position, predecessors: [] };
    spans.set(block.label, span);
    const define = (values: readonly Value[], birth: number): void => {
      for (let i = 0; i < values.length; i++) {
        const life = lifeOf(values[i]);
        if (!life) continue;
        life.home = span;
        life.birth = birth;
        life.death = birth + 1;
      }
    };
    define(block.arguments, position);
    for (const op of block.operations) {
      position += 2;
      const { operands } = op;
      const late = firstLate(op);
      for (let i = 0; i < operands.length; i++) {
        const life = lifeOf(operands[i]);
        if (life) use(life, span, position + (i >= late ? 2 : 1));
      }
      define(op.results, position + 1);
    }
    position += 2;
    span.end = position;
  }
  for (const block of blocks) {
    const span = spans.get(block.label);
    for (const label of block.operations.at(-1)?.successors ?? [])
      if (span) spans.get(label)?.predecessors.push(span);
  }
}

function use(life: Life, span: Span, end: number): void {
  if (span === life.home) life.death = Math.max(life.death, end);
  else {
    life.ends ??= new Map();
    life.ends.set(span, Math.max(life.ends.get(span) ?? 0, end));
  }
}

export function rangeOf({ home, birth, death, ends }: Life): LiveRange {
  if (!ends) return [birth, death];
  // A map's iteration reaches the entries that are added on the way, so this is a walk up to the definition.
  for (const span of ends.keys()) {
    if (span !== home) for (const predecessor of span.predecessors) ends.set(predecessor, predecessor.end);
  }
  const range: number[] = [];
  for (const [span, end] of [...ends].sort(([a], [b]) => a.start - b.start)) {
    append(range, span === home ? birth : span.start, end);
  }
  return range;
}

function append(range: number[], start: number, end: number): void {
  if (range.at(-1) === start) range[range.length - 1] = end;
  else range.push(start, end);
}

/** Undefined if the two overlap. */
export function disjointUnion(a: LiveRange, b: LiveRange): LiveRange | undefined {
  const union: number[] = [];
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    const fromA = j === b.length || (i < a.length && a[i] < b[j]);
    const start = fromA ? a[i++] : b[j++];
    if (start < (union.at(-1) ?? 0)) return undefined;
    append(union, start, fromA ? a[i++] : b[j++]);
  }
  return union;
}
