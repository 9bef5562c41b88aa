/**
 * Dialect conversion as one forward walk, parents before their regions. When an op's result becomes
 * values of other types, a cast redefines the old value from the new ones, so the IR is valid at every
 * step. Later patterns look through the cast, and it is dropped if no unconverted op uses it.
 */

import {
  Block,
  CarriesValues,
  DiagnosticError,
  type Flow,
  findFlow,
  IsolatedFromAbove,
  mapOperands,
  mapOps,
  mapShared,
  type Note,
  type Operation,
  Region,
  sameItems,
  substitute,
  type Type,
  typesOf,
  UnrealizedConversionCastOp,
  Value,
} from "../ir/index.ts";
import { isUnordered, mapBlocksInDominanceOrder } from "./block-order.ts";
import { memoizeConversion, WalkRewriter } from "./conversion-rewriter.ts";
import type { CarriedForm, Conversion, ConversionPattern, ConversionResult } from "./conversion-types.ts";
import { currentDebugger } from "./debugging.ts";
import { checkedResult, PatternSet, replacementsOf } from "./pattern-set.ts";
import { countStatistic } from "./statistics.ts";

/** Ops made by patterns are converted in turn; a chain this long is a cycle. */
const MAX_DEPTH = 64;

const NOT_CARRIED = Number.POSITIVE_INFINITY;

class ConversionDriver {
  readonly #rewriter: WalkRewriter;
  readonly #patterns: PatternSet<ConversionPattern>;
  readonly #skip: Conversion["skip"];
  readonly #legal: Conversion["legal"];
  readonly #carried: CarriedForm | undefined;
  readonly #carriedTypes: (type: Type) => readonly Type[] | undefined;
  /** The casts that some remaining op uses. */
  readonly #usedCasts = new Set<Value>();
  readonly #debugger = currentDebugger();
  #unordered = false;

  constructor(
    root: Operation,
    private readonly conversion: Conversion,
  ) {
    const { convertType, carried } = conversion;
    this.#rewriter = new WalkRewriter(root, convertType);
    this.#patterns = new PatternSet(conversion.patterns);
    this.#skip = conversion.skip?.bind(conversion);
    this.#legal = conversion.legal?.bind(conversion);
    const byCasts: CarriedForm | undefined = convertType && {
      convertType,
      split: (value, rewriter) => rewriter.converted(value),
      join: (parts, type, rewriter) => rewriter.cast(parts, type),
    };
    this.#carried = carried === false ? undefined : (carried ?? byCasts);
    this.#carriedTypes = memoizeConversion(this.#carried?.convertType);
  }

  run(root: Operation): Operation {
    const converted = this.#convertRegions(root);
    if (!this.#unordered) return converted;
    const { replacements, resolve } = this.#rewriter;
    return substitute(converted, new Map([...replacements.keys()].map((value) => [value, resolve(value)])));
  }

  #convertAll(operations: readonly Operation[], out: Operation[], depth: number): void {
    for (let i = 0; i < operations.length; i++) this.#convert(operations[i], out, depth);
  }

  #convert(original: Operation, out: Operation[], depth: number): void {
    const rewriter = this.#rewriter;
    const op = rewriter.withCurrentOperands(original);
    const isCast = op.definition === UnrealizedConversionCastOp;
    if (depth === 0 || op !== original) rewriter.noteProducer(op);
    if (this.#skip?.(op)) {
      out.push(op.regions.length > 0 ? this.#passOver(op) : this.#keep(op));
    } else if ((isCast && this.#cancelsCast(op)) || (!this.#legal?.(op) && this.#rewrite(op, out, depth))) {
      return;
    } else if (op.regions.length === 0) {
      out.push(isCast ? op : this.#keep(op));
    } else {
      const flows = this.#carried && CarriesValues.of(op);
      if (flows) this.#convertCarrier(op, flows, out, depth);
      else out.push(this.#keep(this.#convertRegions(op)));
    }
  }

  #keep(op: Operation): Operation {
    const { casts } = this.#rewriter;
    if (casts.size === 0) return op;
    const { operands } = op;
    for (let i = 0; i < operands.length; i++) if (casts.has(operands[i])) this.#usedCasts.add(operands[i]);
    return op;
  }

  /** A skipped op still uses the values around it. */
  #passOver(op: Operation): Operation {
    if (op.hasTrait(IsolatedFromAbove)) return this.#keep(op);
    const update = (each: Operation): Operation => this.#keep(mapOperands(each, this.#rewriter.resolve));
    return mapOps(update(op), update);
  }

  #cancelsCast(op: Operation): boolean {
    const values = this.#rewriter.lookThroughCasts(op.operands, typesOf(op.results));
    if (!values || values.some((value) => op.results.includes(value))) return false;
    for (const [position, value] of values.entries())
      this.#rewriter.replacements.set(op.results[position], value);
    return true;
  }

  /** Whether a pattern took the op. If none does and it is illegal, the conversion fails. */
  #rewrite(op: Operation, out: Operation[], depth: number): boolean {
    const rewriter = this.#rewriter;
    const patterns = this.#patterns.for(op.definition);
    let reasons: Note[] | undefined;
    for (let i = 0; i < patterns.length; i++) {
      const pattern = patterns[i];
      if (depth > MAX_DEPTH) throw new TypeError(`pattern '${pattern.name}' keeps making '${op.name}' again`);
      rewriter.location = op.location;
      const result = checkedResult(pattern.name, pattern.rewrite(op.definition.view(op), rewriter));
      if (result.kind !== "no-match") {
        this.#debugger?.matched("dialect-conversion", pattern.name, op);
        countStatistic(pattern.name);
        this.#commit(op, result, pattern.name, out, depth);
        return true;
      }
      this.#debugger?.missed("dialect-conversion", pattern.name, op, result.reason);
      if (!rewriter.isEmpty) rewriter.take();
      if (rewriter.pending.length > 0) rewriter.pending.length = 0;
      if (!pattern.root && !this.conversion.illegal) continue;
      reasons ??= [];
      reasons.push({ location: op.location, message: result.reason });
    }
    if (!(this.conversion.illegal?.(op) ?? reasons)) return false;
    const [first, ...others] = reasons ?? [];
    throw new DiagnosticError(
      op.location,
      `failed to legalize operation '${op.name}'${first ? `: ${first.message}` : ""}`,
      others,
    );
  }

  #commit(
    op: Operation,
    result: Exclude<ConversionResult, { kind: "no-match" }>,
    patternName: string,
    out: Operation[],
    depth: number,
  ): void {
    const rewriter = this.#rewriter;
    if (result.kind === "update" && rewriter.isEmpty && rewriter.pending.length === 0) {
      rewriter.noteProducer(result.op);
      this.#convert(result.op, out, depth + 1);
    } else {
      if (result.kind === "update") rewriter.insert(result.op);
      this.#flush(out, depth);
    }
    if (result.kind === "parts") {
      for (const [position, value] of op.results.entries())
        this.#standIn(value, result.parts[position], op, out);
      return;
    }
    const values = result.kind === "update" ? result.op.results : replacementsOf(op, result, patternName);
    if (values === op.results) return;
    for (let i = 0; i < values.length; i++) this.#standIn(op.results[i], [values[i]], op, out);
  }

  /** Converts what the rewriter has created. */
  #flush(out: Operation[], depth: number): void {
    const rewriter = this.#rewriter;
    const { pending, replacements } = rewriter;
    if (pending.length > 0)
      for (const [from, to] of pending.splice(0)) if (from !== to) replacements.set(from, to);
    if (!rewriter.isEmpty) this.#convertAll(rewriter.take(), out, depth + 1);
  }

  #standIn(old: Value, given: readonly Value[], op: Operation, out: Operation[]): void {
    const rewriter = this.#rewriter;
    if (given[0] === old) return;
    const parts = given.map(rewriter.resolve);
    const same = rewriter.lookThroughCasts(parts, [old.type]);
    if (same) {
      rewriter.replacements.set(old, same[0]);
      return;
    }
    rewriter.location = op.location;
    const cast = rewriter.castOp(parts, [old]);
    rewriter.noteProducer(cast);
    out.push(cast);
  }

  /** With `flows`, the values that the op carries are retyped. */
  #convertRegions(op: Operation, flows?: readonly Flow[]): Operation {
    const { path } = this.#rewriter;
    path.push(op);
    let index = 0;
    const regions = mapShared(op.regions, (region) => {
      const i = index++;
      const firstArgument = flows ? findFlow(flows, (flow) => flow.arguments?.[i]).start : NOT_CARRIED;
      const firstYield = flows ? findFlow(flows, (flow) => flow.yields?.[i]).start : NOT_CARRIED;
      this.#unordered ||= isUnordered(op, region);
      const converted = mapBlocksInDominanceOrder(region, (block) =>
        this.#convertBlock(block, op, firstArgument, firstYield),
      );
      const blocks = this.#dropUnusedCasts(converted);
      return blocks === region.blocks ? region : new Region(blocks);
    });
    path.pop();
    return regions === op.regions ? op : op.with({ regions });
  }

  #convertBlock(block: Block, parent: Operation, firstArgument: number, firstYield: number): Block {
    const out: Operation[] = [];
    const { values: args, join } = this.#retype(block.arguments, firstArgument);
    join(parent, out);
    const { operations } = block;
    const last = operations.length - 1;
    for (let i = 0; i < last; i++) this.#convert(operations[i], out, 0);
    if (last >= 0) this.#convert(this.#splitOperands(operations[last], firstYield, out, 0), out, 0);
    return args === block.arguments && sameItems(out, operations) ? block : new Block(args, out, block.label);
  }

  #convertCarrier(op: Operation, flows: readonly Flow[], out: Operation[], depth: number): void {
    const split = this.#splitOperands(op, findFlow(flows, (flow) => flow.operands).start, out, depth);
    const { values: results, join } = this.#retype(op.results, findFlow(flows, (flow) => flow.results).start);
    const converted = this.#convertRegions(split, flows);
    out.push(this.#keep(results === op.results ? converted : converted.with({ results })));
    join(op, out);
  }

  #needsRetyping(values: readonly Value[], start: number): boolean {
    return start < values.length && values.some((value, i) => i >= start && this.#carriedTypes(value.type));
  }

  /** The op with its carried operands in their carried form. */
  #splitOperands(op: Operation, start: number, out: Operation[], depth: number): Operation {
    const carried = this.#carried;
    if (!carried || !this.#needsRetyping(op.operands, start)) return op;
    const rewriter = this.#rewriter;
    rewriter.location = op.location;
    const operands = op.operands.flatMap((value, i) =>
      i >= start && this.#carriedTypes(value.type)
        ? carried.split(rewriter.resolve(value), rewriter)
        : [value],
    );
    this.#flush(out, depth);
    return op.with({ operands: operands.map(rewriter.resolve) });
  }

  /** New results or block arguments in carried form, and a function that rebuilds the old values from them. */
  #retype(
    olds: readonly Value[],
    start: number,
  ): { readonly values: readonly Value[]; join(op: Operation, out: Operation[]): void } {
    const carried = this.#carried;
    if (!carried || !this.#needsRetyping(olds, start)) return { values: olds, join: () => {} };
    const parts = olds.map((old, i) => {
      const types = i >= start ? this.#carriedTypes(old.type) : undefined;
      return types?.map((type) => new Value(type, types.length === 1 ? old.name : undefined, old.location));
    });
    return {
      values: olds.flatMap((old, i) => parts[i] ?? [old]),
      join: (op, out) => {
        const rewriter = this.#rewriter;
        rewriter.location = op.location;
        for (const [i, own] of parts.entries()) {
          if (own) rewriter.replaceUses(olds[i], carried.join(own, olds[i].type, rewriter));
        }
        this.#flush(out, 0);
      },
    };
  }

  /** By the end of a region, all uses of its casts have been seen. */
  #dropUnusedCasts(blocks: readonly Block[]): readonly Block[] {
    if (this.#rewriter.casts.size === 0) return blocks;
    const casts: Operation[] = [];
    for (const { operations } of blocks) {
      for (let i = 0; i < operations.length; i++)
        if (operations[i].definition === UnrealizedConversionCastOp) casts.push(operations[i]);
    }
    if (casts.length === 0) return blocks;
    const unused = new Set(casts.reverse());
    if (this.#unordered) unused.clear();
    for (let before = 0; unused.size !== before; ) {
      before = unused.size;
      for (const cast of unused) {
        if (cast.results.some((result) => this.#usedCasts.has(result))) unused.delete(this.#keep(cast));
      }
    }
    if (this.#unordered) for (const cast of casts) this.#keep(cast);
    if (unused.size === 0) return blocks;
    return blocks.map((block) => block.withOperations(block.operations.filter((op) => !unused.has(op))));
  }
}

/** Rewrites the ops below `root` until none is illegal, or reports the first that cannot be. */
export function applyConversion(root: Operation, conversion: Conversion): Operation {
  return new ConversionDriver(root, conversion).run(root);
}
