import {
  type Block,
  blocksOf,
  CallLike,
  findOp,
  flatMapBlock,
  type Location,
  mapBlocks,
  mapOps,
  type Operation,
  replaceOps,
  SymbolTable,
  symbolsOf,
  terminatorOf,
  walk,
} from "../ir/index.ts";
import { countStatistic } from "./statistics.ts";
import { eliminateDeadSymbols } from "./symbol-dce.ts";

class Inliner {
  readonly #finished = new Map<Operation, Operation>();
  readonly #recursive = new Map<Operation, boolean>();

  constructor(private readonly symbols: ReadonlyMap<string, Operation>) {}

  #calleeOf(op: Operation): Operation | undefined {
    const call = CallLike.of(op);
    return call && this.symbols.get(call.callee);
  }

  #isRecursive(callee: Operation): boolean {
    const known = this.#recursive.get(callee);
    if (known !== undefined) return known;
    const reached = new Set<Operation | undefined>();
    const addCallees = (op: Operation): void => walk(op, (nested) => reached.add(this.#calleeOf(nested)));
    addCallees(callee);
    for (const next of reached) if (next) addCallees(next);
    this.#recursive.set(callee, reached.has(callee));
    return reached.has(callee);
  }

  #bodyToInline(call: Operation): Block | undefined {
    const callee = this.#calleeOf(call);
    if (!callee || callee.attributes.no_inline || call.attributes.no_inline) return undefined;
    if (blocksOf(callee).length !== 1 || this.#isRecursive(callee)) return undefined;
    const [body] = blocksOf(this.inlineInto(callee));
    return terminatorOf(body)?.operands.length === call.results.length ? body : undefined;
  }

  /** Callees are finished first, so each body is searched for calls once. */
  inlineInto(caller: Operation): Operation {
    const known = this.#finished.get(caller);
    if (known) return known;
    const finished = replaceOps(caller, (op, builder) => {
      const body = this.#bodyToInline(op);
      if (!body) return undefined;
      countStatistic("inlined calls");
      const calledFrom = (inlined: Operation): Operation => {
        const location: Location = { kind: "callsite", callee: inlined.location, caller: op.location };
        return inlined.with({ location });
      };
      const relocated = flatMapBlock(body, (each) => calledFrom(mapOps(each, calledFrom)));
      return builder.inline(relocated, CallLike.of(op)?.arguments ?? []);
    });
    this.#finished.set(caller, finished);
    return finished;
  }
}

/**
 * Replaces calls by the callee's body, and drops the private symbols that are left unused. A callee
 * that is recursive, has several blocks or none, or is marked `no_inline` stays a call.
 */
export function inlineCalls(table: Operation): Operation {
  if (!findOp(table, (op) => CallLike.has(op.definition))) return eliminateDeadSymbols(table);
  const inliner = new Inliner(symbolsOf(table));
  const inlined = mapBlocks(table, (block) =>
    flatMapBlock(block, (op) => (op.hasTrait(SymbolTable) ? inlineCalls(op) : inliner.inlineInto(op))),
  );
  return eliminateDeadSymbols(inlined);
}
