import {
  Block,
  BlockLabel,
  BuildsJumps,
  blocksOf,
  CallLike,
  cloneRegion,
  findOp,
  flatMapBlock,
  mapBlocks,
  mapOps,
  type Operation,
  opError,
  Region,
  replaceOps,
  SymbolTable,
  symbolsOf,
  Terminator,
  terminatorOf,
  type Value,
  walk,
} from "../ir/index.ts";
import { countStatistic } from "./statistics.ts";
import { eliminateDeadSymbols } from "./symbol-dce.ts";

/** A few functions that each call the one before twice would otherwise fill the memory. */
const MAX_INLINED_OPS = 1_000_000;
const MAX_CALL_DEPTH = 200;

interface Extent {
  readonly ops: number;
  readonly depth: number;
}

class Inliner {
  readonly #extents = new Map<Operation, Extent>();
  #inlinedOps = 0;
  readonly #finished = new Map<Operation, Operation>();
  readonly #recursive = new Map<Operation, boolean>();

  constructor(private readonly symbols: ReadonlyMap<string, Operation>) {}

  #calleeOf(op: Operation): Operation | undefined {
    const call = CallLike.of(op);
    return call && this.symbols.get(call.callee);
  }

  /** How large a function will be with its calls inlined. Refuses too much before any of it is done. */
  measure(caller: Operation, level = 0): Extent {
    const known = this.#extents.get(caller);
    if (known) return known;
    // A call back into this function stays a call.
    this.#extents.set(caller, { ops: 0, depth: 0 });
    let [ops, depth] = [0, 0];
    walk(caller, (op) => {
      ops++;
      const callee = this.#calleeOf(op);
      if (!callee || callee.attributes.no_inline || op.attributes.no_inline) return;
      const inner = level < MAX_CALL_DEPTH ? this.measure(callee, level + 1) : undefined;
      if (!inner || level + inner.depth >= MAX_CALL_DEPTH)
        throw opError(op, `nests calls deeper than the limit of ${MAX_CALL_DEPTH}`);
      ops += inner.ops;
      depth = Math.max(depth, inner.depth + 1);
      this.#inlinedOps += inner.ops;
      if (this.#inlinedOps > MAX_INLINED_OPS)
        throw opError(op, `makes inlining copy more than the limit of ${MAX_INLINED_OPS} ops`);
    });
    this.#extents.set(caller, { ops, depth });
    return { ops, depth };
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

  /** The callee with its own calls inlined, if the call may be replaced by it. */
  #inlinable(call: Operation): Operation | undefined {
    const callee = this.#calleeOf(call);
    if (!callee || callee.attributes.no_inline || call.attributes.no_inline) return undefined;
    return blocksOf(callee).length > 0 && !this.#isRecursive(callee) ? this.inlineInto(callee) : undefined;
  }

  /** Callees are finished first, so each body is searched for calls once. */
  inlineInto(caller: Operation): Operation {
    const known = this.#finished.get(caller);
    if (known) return known;
    const straight = replaceOps(caller, (op, builder) => {
      const callee = this.#inlinable(op);
      if (!callee || blocksOf(callee).length > 1) return undefined;
      if (terminatorOf(blocksOf(callee)[0])?.operands.length !== op.results.length) return undefined;
      return builder.inline(bodyAt(op, callee).blocks[0], CallLike.of(op)?.arguments ?? []);
    });
    const finished = this.#inlineBranching(straight);
    this.#finished.set(caller, finished);
    return finished;
  }

  /**
   * A callee of several blocks cuts the caller's block in two:
   *
   *     ...; jump ^entry(arguments)     ^entry: ...; jump ^rest(returned)     ^rest(results): ...
   */
  #inlineBranching(caller: Operation): Operation {
    const jump = BuildsJumps.of(caller);
    if (!jump) return caller;
    const blocks: Block[] = [];
    for (const block of blocksOf(caller)) {
      let [args, label, operations]: [readonly Value[], BlockLabel, Operation[]] = [
        block.arguments,
        block.label,
        [],
      ];
      for (const op of block.operations) {
        const callee = this.#inlinable(op);
        if (!callee) {
          operations.push(op);
          continue;
        }
        const [body, rest] = [cloneRegion(bodyAt(op, callee)).blocks, new BlockLabel()];
        operations.push(jump(body[0].label, CallLike.of(op)?.arguments ?? [], op.location));
        blocks.push(new Block(args, operations, label));
        const returnToCaller = (each: Operation): Operation =>
          each.hasTrait(Terminator) && each.successors.length === 0
            ? jump(rest, each.operands, each.location)
            : each;
        for (const inlined of body) blocks.push(flatMapBlock(inlined, returnToCaller));
        [args, label, operations] = [op.results, rest, []];
      }
      blocks.push(new Block(args, operations, label));
    }
    return blocks.length === blocksOf(caller).length
      ? caller
      : caller.with({ regions: [new Region(blocks)] });
  }
}

/** The callee's body, with locations that say where it was called. */
function bodyAt(call: Operation, callee: Operation): Region {
  countStatistic("inlined calls");
  return mapOps(callee, (op) =>
    op.with({ location: { kind: "callsite", callee: op.location, caller: call.location } }),
  ).regions[0];
}

/**
 * Replaces calls by the callee's body, and drops the private symbols that are left unused. A callee
 * that is recursive or marked `no_inline` stays a call, as does one of several blocks in a nested region.
 */
export function inlineCalls(table: Operation): Operation {
  if (!findOp(table, (op) => CallLike.has(op.definition))) return eliminateDeadSymbols(table);
  const inliner = new Inliner(symbolsOf(table));
  for (const symbol of symbolsOf(table).values()) if (!symbol.hasTrait(SymbolTable)) inliner.measure(symbol);
  const inlined = mapBlocks(table, (block) =>
    flatMapBlock(block, (op) => (op.hasTrait(SymbolTable) ? inlineCalls(op) : inliner.inlineInto(op))),
  );
  return eliminateDeadSymbols(inlined);
}
