/** Applies folders and patterns until none matches. */

import { CarriesValues } from "../ir/control-flow.ts";
import {
  Attribute,
  Commutative,
  DiagnosticError,
  dialectOf,
  type OpDefinition,
  type Operation,
  type OpView,
  type Pattern,
  Value,
} from "../ir/index.ts";
import { isUnordered } from "./block-order.ts";
import { ConstantPools } from "./constant-pool.ts";
import { withoutDeadCode } from "./dce.ts";
import { canonicalizerName, currentDebugger, folderName } from "./debugging.ts";
import { GreedyRewriter } from "./greedy-rewriter.ts";
import { checkedResult, PatternSet, replacementsOf } from "./pattern-set.ts";
import { isRemovable } from "./removable.ts";
import { countStatistic } from "./statistics.ts";
import { type OpNode, WorkingCopy } from "./working-copy.ts";

export interface GreedyOptions {
  /** Run each op's folder before its patterns. Default: true. */
  readonly fold?: boolean;
  /** Also run each op's own `canonicalize`. */
  readonly canonicalize?: boolean;
  /** Keep one copy of each constant, at the top of its function or execution border. */
  readonly hoistConstants?: boolean;
  /** More pattern applications than this are an error. The default grows with the input. */
  readonly maxRewrites?: number;
  /** Chooses among patterns and folders by name. Default: all. */
  readonly enables?: (name: string) => boolean;
}

class Queue {
  #nodes: OpNode[] = [];
  #head = 0;

  get length(): number {
    return this.#nodes.length - this.#head;
  }

  push(node: OpNode): void {
    this.#nodes.push(node);
  }

  shift(): OpNode | undefined {
    if (this.#head < this.#nodes.length) return this.#nodes[this.#head++];
    if (this.#head > 0) [this.#nodes, this.#head] = [[], 0];
    return undefined;
  }
}

function canonicalizerOf(definition: OpDefinition): Pattern | undefined {
  const { name, spec } = definition;
  return spec.canonicalize && { name: canonicalizerName(name), root: definition, rewrite: spec.canonicalize };
}

class GreedyDriver {
  readonly #leaves = new Queue();
  /** Ops with regions cost a rebuild of their blocks to look at, so they wait until the others are done. */
  readonly #containers = new Queue();
  readonly #everyContainer = new Set<OpNode>();
  readonly #copy: WorkingCopy;
  readonly #rewriter: GreedyRewriter;
  readonly #constants: ConstantPools | undefined;
  readonly #patterns: PatternSet<Pattern>;
  readonly #debugger = currentDebugger();
  readonly #enables: ((name: string) => boolean) | undefined;
  readonly #folds: boolean;
  readonly #limit: number;
  #rewrites = 0;

  constructor(root: Operation, patterns: readonly Pattern[], options: GreedyOptions) {
    this.#copy = new WorkingCopy(root, (node) => this.#enqueue(node));
    this.#rewriter = new GreedyRewriter(this.#copy);
    this.#constants = options.hoistConstants ? new ConstantPools(this.#copy) : undefined;
    const { enables } = options;
    const watcher = this.#debugger;
    this.#enables = watcher ? (name) => watcher.enables(name) && (enables?.(name) ?? true) : enables;
    const ownPattern = (definition: OpDefinition): Pattern | undefined => {
      const own = options.canonicalize ? canonicalizerOf(definition) : undefined;
      return own && this.#enables?.(own.name) !== false ? own : undefined;
    };
    this.#patterns = new PatternSet(
      enables ? patterns.filter(({ name }) => enables(name)) : patterns,
      ownPattern,
    );
    this.#folds = options.fold ?? true;
    this.#limit = options.maxRewrites ?? 100_000 + 20 * this.#leaves.length;
  }

  #enqueue(node: OpNode): void {
    if (node.queued || node.erased) return;
    node.queued = true;
    if (node.op.regions.length > 0) {
      this.#containers.push(node);
      this.#everyContainer.add(node);
    } else this.#leaves.push(node);
  }

  run(): Operation {
    for (;;) {
      const node = this.#leaves.shift() ?? this.#containers.shift();
      if (!node) break;
      node.queued = false;
      if (!node.erased) this.#visit(node);
    }
    const result = this.#copy.current(this.#copy.root);
    if (![this.#copy.root, ...this.#everyContainer].some((node) => this.#mayHideDeadCode(node)))
      withoutDeadCode.add(result);
    return result;
  }

  /**
   * Every unused op is gone by now. What is dead but used ends in a block that is never reached, in a cycle of a
   * graph, or in a carried value that no result shows to be needed.
   */
  #mayHideDeadCode({ op, erased }: OpNode): boolean {
    if (erased) return false;
    if (op.regions.some((region) => region.blocks.length > 1 || isUnordered(op, region))) return true;
    const flows = CarriesValues.of(op);
    if (!flows) return false;
    return (
      flows.some(({ results }) => results === undefined) ||
      op.results.some((value) => this.#copy.useCount(value) === 0)
    );
  }

  #isUnused({ results }: Operation): boolean {
    for (let i = 0; i < results.length; i++) if (this.#copy.useCount(results[i]) > 0) return false;
    return true;
  }

  #visit(node: OpNode): void {
    const copy = this.#copy;
    const operandsChanged = node.stale && node.regions.length === 0;
    const op = copy.current(node);
    if (this.#isUnused(op) && isRemovable(op)) {
      countStatistic("dead ops");
      copy.splice(node, []);
      return;
    }
    const isConstant = node.constant !== undefined;
    const patterns = this.#patterns.for(op.definition);
    const folds = this.#folds && !isConstant;
    const view = patterns.length > 0 || (folds && op.definition.spec.fold) ? op.definition.view(op) : { op };
    if (folds && (this.#fold(node, view) || this.#orderOperands(node, op))) return;
    for (let i = 0; i < patterns.length; i++) if (this.#apply(patterns[i], node, view)) return;
    if (isConstant) this.#constants?.add(node);
    // A pattern at a user may look through this op.
    else if (operandsChanged) this.#revisitUsers(op);
  }

  #revisitUsers(op: Operation): void {
    for (const result of op.results) for (const user of this.#copy.users(result)) this.#enqueue(user);
  }

  /** Counts a match, and says whether its edits are to be made. */
  #admit(name: string, op: Operation): boolean {
    if (this.#debugger?.matched("greedy-rewriter", name, op) === false) return false;
    countStatistic(name);
    if (++this.#rewrites <= this.#limit) return true;
    throw new DiagnosticError(
      op.location,
      `rewriting did not end after ${this.#limit} steps; the last was '${name}' on '${op.name}'`,
    );
  }

  #fold(node: OpNode, view: OpView): boolean {
    const { op } = view;
    const { definition } = op;
    if (!definition.spec.fold || this.#enables?.(folderName(op.name)) === false) return false;
    const rewriter = this.#rewriter;
    rewriter.begin(node);
    const folded = definition.spec.fold(view, rewriter);
    if (folded === undefined) return false;
    const parts = folded instanceof Value || folded instanceof Attribute ? [folded] : folded;
    for (const [position, result] of op.results.entries()) {
      const part = parts[position];
      const value =
        part instanceof Value
          ? part
          : dialectOf(definition)?.materializeConstant?.(rewriter, part, result.type);
      // Types can differ in an encoding, which the users rely on.
      if (!value || value === result || value.type !== result.type) return false;
      rewriter.replaceUses(result, value);
    }
    if (!this.#admit(folderName(op.name), op)) return false;
    rewriter.commit();
    return true;
  }

  /** A commutative op takes its constant on the right, so patterns need only look there. */
  #orderOperands(node: OpNode, op: Operation): boolean {
    if (op.operands.length !== 2 || !op.hasTrait(Commutative)) return false;
    const left = op.operands[0];
    const right = op.operands[1];
    if (!this.#rewriter.constant(left) || this.#rewriter.constant(right)) return false;
    this.#copy.splice(node, [op.with({ operands: [right, left] })]);
    this.#revisitUsers(op);
    return true;
  }

  #apply(pattern: Pattern, node: OpNode, view: OpView): boolean {
    const { op } = view;
    const rewriter = this.#rewriter;
    rewriter.begin(node);
    const result = checkedResult(pattern.name, pattern.rewrite(view, rewriter));
    if (result.kind === "no-match") {
      this.#debugger?.missed("greedy-rewriter", pattern.name, op, result.reason);
      return false;
    }
    if (!this.#admit(pattern.name, op)) return false;
    const updated = result.kind === "update" ? result.op : undefined;
    const values = result.kind === "update" ? result.op.results : replacementsOf(op, result, pattern.name);
    for (const [position, value] of values.entries()) rewriter.replaceUses(op.results[position], value);
    rewriter.commit(updated);
    if (updated) this.#revisitUsers(updated);
    if (values.length === 0 && !this.#isUnused(op)) {
      throw new TypeError(`pattern '${pattern.name}' erased a '${op.name}' whose results are in use`);
    }
    return true;
  }
}

/** Rewrites the ops below `root` to a fixed point, and erases the dead ones. */
export function applyGreedily(
  root: Operation,
  patterns: readonly Pattern[],
  options: GreedyOptions = {},
): Operation {
  return new GreedyDriver(root, patterns, options).run();
}
