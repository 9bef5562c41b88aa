import {
  type Block,
  bodyOf,
  counted,
  type OpDefinition,
  type Operation,
  type OpView,
  type PatternBuilder,
  type RewriteResult,
  replacementValues,
  terminatorOf,
  type Value,
} from "../ir/index.ts";
import { currentDebugger } from "./debugging.ts";

interface Rooted {
  readonly name: string;
  readonly root?: OpDefinition<OpView>;
  readonly benefit?: number;
}

/** Patterns by the kind of op that they apply to, best first. */
export class PatternSet<P extends Rooted> {
  readonly #byRoot = new Map<OpDefinition, readonly P[]>();

  readonly #patterns: readonly P[];

  constructor(
    patterns: readonly P[],
    private readonly ownPattern?: (definition: OpDefinition) => P | undefined,
  ) {
    const watcher = currentDebugger();
    this.#patterns = watcher ? patterns.filter(({ name }) => watcher.enables(name)) : patterns;
  }

  for(definition: OpDefinition): readonly P[] {
    let found = this.#byRoot.get(definition);
    if (!found) {
      const own = this.ownPattern?.(definition);
      const listed = this.#patterns.filter(({ root }) => !root || root === definition);
      found = (own ? [own, ...listed] : listed).sort((a, b) => (b.benefit ?? 1) - (a.benefit ?? 1));
      this.#byRoot.set(definition, found);
    }
    return found;
  }
}

/** A pattern may be plain JavaScript, where a forgotten `return` gives undefined. */
export function checkedResult<R extends { readonly kind: string }>(
  patternName: string,
  result: R | undefined,
): R {
  if (typeof result?.kind === "string") return result;
  throw new TypeError(`pattern '${patternName}' must return noMatch, replaceWith, erase or updateTo`);
}

/** The values that a `replace` gives to the root's results: all of them, or none for an erasure. */
export function replacementsOf(
  root: Operation,
  result: Extract<RewriteResult, { kind: "replace" }>,
  patternName: string,
): readonly Value[] {
  const values = replacementValues(root, result.values);
  if (values.length === 0 || values.length === root.results.length) return values;
  throw new TypeError(
    `pattern '${patternName}' gave ${counted(values.length, "value")} for the ${counted(root.results.length, "result")} of '${root.name}'`,
  );
}

export function moveBlockInto(builder: PatternBuilder, block: Block, args: readonly Value[]): Value[] {
  for (const [position, argument] of block.arguments.entries()) builder.replaceUses(argument, args[position]);
  builder.insertAll(bodyOf(block));
  return terminatorOf(block)?.operands.map((value) => args[block.arguments.indexOf(value)] ?? value) ?? [];
}
