/**
 * The state of a conversion, which walks a function once, in program order. All threads, and all iterations of a
 * `T.Parallel`, run in step as the lanes of tensors; a branch that differs among them becomes a mask. Registers
 * are cells whose contents the walk keeps track of, which is what turns fragments into values.
 */
import type { Block, Operation, Type, Value } from "tile-opt";
import type { Tree } from "./tree.ts";
import { Affine, type Axis } from "./values/affine.ts";
import { formOf } from "./values/arithmetic.ts";
import { type Datum, Emitter } from "./values/emitter.ts";
import type { Combiner } from "./values/reductions.ts";

/** A variable, an element of a local array, or a whole fragment. */
export interface Cell {
  readonly name: string;
  /** Of a fragment: its declaration. */
  readonly fragment?: Value;
}

/** A cell's content where no value can stand for it. */
export interface Lost {
  readonly lost: string;
}

export type Content = Datum | Lost;
export const isLost = (content: Content): content is Lost => "lost" in content;

interface StorageBase {
  readonly name: string;
  readonly type: Type;
  readonly shape: readonly Affine[];
  readonly reducer?: Combiner;
  /** Of a fragment that lives in shared memory: its declaration. */
  readonly spilled?: Value;
}

export interface Memory extends StorageBase {
  readonly space: "global" | "shared" | "tmem";
  readonly value: Value;
  /** What a read outside gives, if not zero. */
  readonly outside?: Datum;
}

export interface Fragment extends StorageBase {
  readonly space: "fragment";
  readonly cell: Cell;
  /** One for each dimension. The cell's content has those along which it varies. */
  readonly axes: readonly Axis[];
}

export interface Local extends StorageBase {
  readonly space: "local";
  readonly cells: readonly Cell[];
}

export type Storage = Memory | Fragment | Local;

/** Neighbouring mbarriers with one count. */
export interface BarrierGroup {
  readonly first: number;
  readonly size: number;
  readonly value: Value;
  /** Whether it counts warps, and not threads as TileLang's do. */
  readonly countsWarps: boolean;
}

/** What an attempt at a kernel has found out, for the next attempt. */
export interface Decisions {
  /** Fragments that pass between roles, and so live in shared memory. */
  readonly spilled: Set<Value>;
  /** Fragments in which each thread keeps values of its own, and which are therefore local arrays. */
  readonly perThread: Set<Value>;
  /** Barriers at which single threads arrive. */
  readonly countThreads: Set<Value>;
}

/** Abandons what has been written for a loop or a kernel, whose owner starts again with what it now knows. */
export class Restart {
  constructor(readonly owner: object) {}
}

/** The threads that run the code at hand: a whole block, or one role. */
export interface Team {
  readonly first: number;
  readonly count: number;
  readonly axes: readonly Axis[];
  /** In a role: how many of the block's threads reach each barrier in it. */
  readonly reaching?: ReadonlyMap<Value, number>;
}

export interface Kernel {
  readonly root: Operation;
  /** The block's extents along x, y and z. */
  readonly threads: readonly number[];
  readonly clusterRank: Affine;
  readonly decisions: Decisions;
  readonly barriers: Map<Value, readonly BarrierGroup[]>;
}

/** Who runs the statement at hand. */
export interface Position {
  readonly kernel?: Kernel;
  readonly team: Team;
  /** The threads that conditions on their numbers alone let through, and those conditions. */
  readonly threads: readonly number[];
  readonly threadMask: readonly Datum[];
  /** The other conditions that differ among lanes. */
  readonly mask: readonly Datum[];
  /** In a branch that whole warps take: its mask, and the fragments whose rows lie on the lanes of tensor memory. */
  readonly warpBranch?: { readonly mask: readonly Datum[]; readonly fragments: ReadonlySet<Value> };
  /** In a `T.Parallel` or a tile operator, whose iterations stand in for the threads. */
  readonly parallel?: readonly Axis[];
  /** Of vectorized loops. */
  readonly vector: readonly Axis[];
  /** Of the element that a layout is being applied to. */
  readonly coordinates?: readonly Affine[];
  /** Of the innermost loop: true once it is left, and once the rest of its iteration is skipped. */
  readonly jumps?: { readonly stop: Cell; readonly skip: Cell };
}

const ON_HOST: Position = {
  team: { first: 0, count: 1, axes: [] },
  threads: [0],
  threadMask: [],
  mask: [],
  vector: [],
};

export abstract class Context extends Emitter {
  cells = new Map<Cell, Content>();
  names = new Map<Value, Datum>();
  readonly storages = new Map<Value, Storage>();
  position = ON_HOST;
  /** The wgmmas that have not been waited for, oldest first. The last one for a cell holds its content. */
  inFlight: { readonly fragment: Fragment; readonly accumulator: Value }[] = [];

  constructor(
    readonly tree: Tree,
    fastMath: boolean,
  ) {
    super(fastMath);
  }

  abstract evaluate(value: Value): Datum;
  abstract execute(block: Block | readonly Operation[] | undefined): void;
  /** Waits until only the `pending` newest wgmmas are in flight. */
  abstract awaitMmas(pending?: number): void;

  form(value: Value): Affine {
    return formOf(this, this.evaluate(value));
  }

  number(value: Value | undefined, what: string): number {
    const datum = value && this.evaluate(value);
    return datum?.form?.number ?? datum?.constant ?? this.refuse(`${what} must be a constant`);
  }

  flag(value: Value | undefined): boolean {
    return value !== undefined && this.number(value, "this option") !== 0;
  }

  get kernel(): Kernel {
    return this.position.kernel ?? this.refuse("this must stand inside a T.Kernel");
  }

  /** Counted over the whole block. */
  get threadNumber(): Affine {
    return Affine.position(this.position.team.axes).plus(this.position.team.first);
  }

  /** One lane for each time that the statement at hand runs. */
  get axes(): readonly Axis[] {
    const { parallel, team, vector } = this.position;
    return [...(parallel ?? team.axes), ...vector];
  }

  /** The conditions under which a lane runs it. */
  get mask(): readonly Datum[] {
    const { parallel, threadMask, mask } = this.position;
    return parallel ? mask : [...threadMask, ...mask];
  }

  moved<T>(change: Partial<Position>, run: () => T): T {
    const outer = this.position;
    this.position = { ...outer, ...change };
    try {
      return run();
    } finally {
      this.position = outer;
    }
  }

  /** Runs `attempt` until it no longer throws a `Restart` for `owner`, and keeps the ops of its last run. */
  retrying(owner: object, attempt: () => void): void {
    const [cells, inFlight] = [this.cells, this.inFlight];
    for (;;) {
      [this.cells, this.inFlight] = [new Map(cells), [...inFlight]];
      try {
        this.insertAll(this.capture(attempt));
        return;
      } catch (error) {
        if (!(error instanceof Restart) || error.owner !== owner) throw error;
      }
    }
  }

  content(cell: Cell): Datum {
    if (this.inFlight.some(({ fragment }) => fragment.cell === cell)) this.awaitMmas();
    const content = this.cells.get(cell) ?? this.refuse(`'${cell.name}' belongs to another kernel`);
    if (!isLost(content)) return content;
    if (!cell.fragment) return this.refuse(`'${cell.name}' cannot be read here: ${content.lost}`);
    this.kernel.decisions.spilled.add(cell.fragment);
    throw new Restart(this.kernel.decisions);
  }

  assign(cell: Cell, content: Datum): void {
    if (this.inFlight.some(({ fragment }) => fragment.cell === cell)) this.awaitMmas();
    this.cells.set(cell, content);
  }

  /** For what all of a team's threads do together. */
  requireCollective(what: string): void {
    const { mask, parallel, kernel } = this.position;
    if (!kernel) this.refuse(`${what} must stand inside a T.Kernel`);
    if (parallel) this.refuse(`${what} cannot stand inside a T.Parallel`);
    if (mask.length > 0) this.refuse(`${what} stands under a condition that differs from thread to thread`);
  }
}
