/**
 * One sparse dataflow solver. It keeps a fact for each value, and follows control flow through the interfaces
 * `CarriesValues`, `Branches` and `ChoosesPath`, so an analysis says only what single ops do.
 *
 * It sweeps the ops in order, and repeats a loop or a graph of blocks until nothing more flows round it.
 * Facts outlast the sweeps of an outer loop, so a nest costs the sum of its levels and not their product.
 * Only the nesting of regions uses the stack; a chain of values may be of any length.
 */

import {
  type Attribute,
  type Block,
  type BlockLabel,
  Branches,
  CarriesValues,
  type Channel,
  ChoosesPath,
  channelsOf,
  dominatorTree,
  type Flow,
  findFlow,
  hasGraphRegions,
  LoopLike,
  NOTHING,
  type Operation,
  type Region,
  sameItems,
  type Value,
} from "../../ir/index.ts";
import { ValueTable } from "../../ir/value-table.ts";

export interface Lattice<Fact> {
  /** What holds of a value that no op has said anything about. */
  initial(value: Value): Fact;
  /** A fact that covers both: `known` itself, if that does. */
  join(known: Fact, arriving: Fact, value: Value): Fact;
  /** Takes the place of `join` round a loop, for a lattice in which a fact could grow for very long. */
  widen?(known: Fact, arriving: Fact, value: Value): Fact;
  /** Whether a value is worth a fact. Default: all are. */
  tracks?(value: Value): boolean;
}

abstract class Solver<Fact> {
  readonly #facts = new ValueTable<Fact>();
  #changes = 0;

  constructor(private readonly lattice: Lattice<Fact>) {}

  /** Grows whenever a join changes a fact. */
  get changes(): number {
    return this.#changes;
  }

  has(value: Value): boolean {
    return this.#facts.get(value) !== undefined;
  }

  get(value: Value): Fact {
    return this.#facts.get(value) ?? this.lattice.initial(value);
  }

  /** For a value that one op alone decides. */
  set(value: Value, fact: Fact): void {
    this.#facts.set(value, fact);
  }

  /** For a value that several paths lead to. Says whether its fact changed. */
  join(value: Value, fact: Fact, roundLoop = false): boolean {
    const known = this.#facts.get(value);
    if (known === fact) return false;
    const { lattice } = this;
    const joined =
      known === undefined
        ? fact
        : ((roundLoop ? lattice.widen?.(known, fact, value) : undefined) ?? lattice.join(known, fact, value));
    if (joined === known) return false;
    this.#facts.set(value, joined);
    this.#changes++;
    return true;
  }

  /** Joins the facts of `from[start...]` into those of `to[end...]`, position by position. */
  handOn(
    from: readonly Value[],
    start: number,
    to: readonly Value[],
    end: number,
    roundLoop = false,
  ): boolean {
    let changed = false;
    for (let i = start, j = end; i < from.length && j < to.length; i++, j++) {
      if (this.lattice.tracks?.(to[j]) ?? true)
        changed = this.join(to[j], this.get(from[i]), roundLoop) || changed;
    }
    return changed;
  }
}

export interface ForwardAnalysis<Fact> extends Lattice<Fact> {
  /** Sets what the op decides of its results and block arguments. Values that it only carries are the solver's. */
  transfer(op: Operation, solver: ForwardSolver<Fact>): void;
  /** With this, the solver stays out of the regions and blocks that constants rule out. */
  constantOf?(fact: Fact): Attribute | undefined;
}

/** Facts flow from operands to results. */
export class ForwardSolver<Fact> extends Solver<Fact> {
  readonly #ancestors: Operation[] = [];

  constructor(private readonly analysis: ForwardAnalysis<Fact>) {
    super(analysis);
  }

  /** Of the op that is being visited, innermost first. */
  get ancestors(): readonly Operation[] {
    return this.#ancestors;
  }

  /** Visits an op and all that it holds. */
  solve(op: Operation): this {
    this.analysis.transfer(op, this);
    if (op.regions.length === 0) return this;
    this.#ancestors.unshift(op);
    const flows = CarriesValues.of(op) ?? NOTHING;
    const loops = op.hasTrait(LoopLike);
    for (const flow of flows) this.#carry(op, flow, op.operands, flow.operands, false);
    for (let again = true; again; ) {
      again = false;
      for (const [position, region] of op.regions.entries()) {
        if (!this.#mayTake(op, position)) continue;
        this.#solveRegion(region);
        const yielded = region.blocks[0]?.operations.at(-1)?.operands ?? NOTHING;
        for (const flow of flows)
          again = this.#carry(op, flow, yielded, flow.yields?.[position], loops) || again;
      }
    }
    this.#ancestors.shift();
    return this;
  }

  /** Hands values into a flow. Says whether a block argument changed, so that its region must run again. */
  #carry(
    op: Operation,
    flow: Flow,
    values: readonly Value[],
    start: number | undefined,
    loops: boolean,
  ): boolean {
    if (start === undefined) return false;
    if (flow.results !== undefined) this.handOn(values, start, op.results, flow.results);
    let changed = false;
    for (const [position, first] of flow.arguments?.entries() ?? NOTHING) {
      const receivers = op.regions[position].blocks[0]?.arguments ?? NOTHING;
      if (first !== undefined) changed = this.handOn(values, start, receivers, first, loops) || changed;
    }
    return changed;
  }

  #mayTake(op: Operation, position: number): boolean {
    const { constantOf } = this.analysis;
    return !constantOf || (ChoosesPath.of(op)?.(position, (value) => constantOf(this.get(value))) ?? true);
  }

  #solveBlock({ operations }: Block): void {
    for (let i = 0; i < operations.length; i++) this.solve(operations[i]);
  }

  #solveRegion(region: Region): void {
    if (region.blocks.length <= 1) {
      for (const block of region.blocks) this.#solveBlock(block);
      return;
    }
    const { order } = dominatorTree(region);
    const ranks = new Map<BlockLabel, number>(order.map(({ label }, rank) => [label, rank]));
    const reached = order.map((_, rank) => rank === 0);
    for (let again = true; again; ) {
      again = false;
      for (const [rank, block] of order.entries()) {
        const last = block.operations.at(-1);
        if (!reached[rank] || !last) continue;
        this.#solveBlock(block);
        const passed = Branches.of(last);
        for (const [position, label] of last.successors.entries()) {
          const next = ranks.get(label);
          if (next === undefined || !this.#mayTake(last, position)) continue;
          // A branch that does not say what it passes may pass anything.
          const receivers = order[next].arguments;
          const isBack = next <= rank;
          const before = this.changes;
          if (passed) this.handOn(passed[position], 0, receivers, 0, isBack);
          else for (const value of receivers) this.join(value, this.analysis.initial(value));
          again ||= isBack && (this.changes > before || !reached[next]);
          reached[next] = true;
        }
      }
    }
  }
}

export interface BackwardAnalysis<Fact> extends Lattice<Fact> {
  /**
   * Joins into the first `count` operands what the op asks of them; it only hands the others on.
   * Returns false if the op does not matter, so that the solver stays out of it.
   */
  transfer(op: Operation, count: number, solver: BackwardSolver<Fact>): boolean;
}

/** Facts flow from results to operands. */
export class BackwardSolver<Fact> extends Solver<Fact> {
  /** What was asked of an op's results when its regions were last solved. Nothing else reaches into them. */
  readonly #solvedFor = new Map<Operation, readonly Fact[]>();

  constructor(private readonly analysis: BackwardAnalysis<Fact>) {
    super(analysis);
  }

  /** Visits all that an op holds. */
  solveRegions(op: Operation): this {
    for (const region of op.regions) {
      const blocks = region.blocks.length > 1 ? dominatorTree(region).order.toReversed() : region.blocks;
      const usesMayComeFirst =
        blocks.length > 1 ||
        (hasGraphRegions(op.definition) && blocks[0]?.operations.some(({ results }) => results.length > 0));
      let before: number;
      do {
        before = this.changes;
        for (const { operations } of blocks) this.#solveOps(operations, operations.length);
      } while (usesMayComeFirst && this.changes > before);
    }
    return this;
  }

  #solveOps(operations: readonly Operation[], end: number): void {
    for (let i = end - 1; i >= 0; i--) {
      const op = operations[i];
      if (op.regions.length > 0) this.#solveHolder(op);
      else this.analysis.transfer(op, op.operands.length, this);
    }
  }

  #solveHolder(op: Operation): void {
    const asked = op.results.map((result) => this.get(result));
    const earlier = this.#solvedFor.get(op);
    if (earlier && sameItems(earlier, asked)) return;
    this.#solvedFor.set(op, asked);
    const flows = CarriesValues.of(op);
    const count = flows ? findFlow(flows, (flow) => flow.operands).start : op.operands.length;
    if (!this.analysis.transfer(op, Math.min(count, op.operands.length), this)) return;
    if (flows) this.#solveCarrier(op, flows);
    else this.solveRegions(op);
  }

  /** What is asked of any value that comes out of a channel is asked of all that go in. */
  #carryBack({ inputs, outputs }: Channel): void {
    for (let i = 0; i < outputs.length; i++) {
      if (!this.has(outputs[i])) continue;
      const fact = this.get(outputs[i]);
      for (let j = 0; j < inputs.length; j++) this.join(inputs[j], fact, true);
    }
  }

  #solveCarrier(op: Operation, flows: readonly Flow[]): void {
    const channels = flows.flatMap((flow) => channelsOf(op, flow));
    const carry = (): boolean => {
      const before = this.changes;
      for (let i = 0; i < channels.length; i++) this.#carryBack(channels[i]);
      return this.changes > before;
    };
    carry();
    do {
      for (const [position, { blocks }] of op.regions.entries()) {
        for (const { operations } of blocks) {
          const last = operations[operations.length - 1];
          const { start } = findFlow(flows, (flow) => flow.yields?.[position]);
          this.analysis.transfer(last, Math.min(start, last.operands.length), this);
          this.#solveOps(operations, operations.length - 1);
        }
      }
    } while (carry());
  }
}
