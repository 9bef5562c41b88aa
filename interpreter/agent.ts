/** Who runs an op: the host, a block, a role or one thread. */

import { type Index, Indexes, isAxisExtent, type Size } from "../dialects/tile/index.ts";
import type { Implementation } from "../ir/implementations.ts";
import { RegistryInterface } from "../ir/implementations.ts";
import type { Registry } from "../ir/index.ts";
import {
  type Block,
  DiagnosticError,
  defineInterface,
  effectsOf,
  NoMemoryEffect,
  type OpDefinition,
  type Operation,
  type OpView,
  opError,
  Terminator,
  type Value,
} from "../ir/index.ts";
import type { Scalar } from "../numerics/index.ts";
import { computeWithPoison, defined, Poisoned, PoisonFault } from "./poison.ts";
import { type Progress, pause, type Rendezvous, type Task, type Wait } from "./scheduling.ts";
import { Fault, Memory, type RuntimeValue, Tile } from "./values.ts";

/** The op's results, if it has any. A rule that may wait, or runs nested blocks, is a generator. */
export type Outcome = readonly RuntimeValue[] | undefined;
export type Rule = (agent: Agent) => Outcome | Task<Outcome>;

const Interpretation = defineInterface<Rule>("Interpretation");

// biome-ignore lint/suspicious/noConfusingVoidType: a rule for an op without results returns nothing
type Meaning<V> = (view: V, agent: Agent) => Outcome | void | Task<Outcome> | Task;

function ruleOf<V>(meaning: Meaning<V>, view: V): Rule {
  return (agent) => (meaning(view, agent) ?? undefined) as Outcome | Task<Outcome>;
}

/** Gives an op a meaning under every registry. */
export function defineRule<V extends OpView, F extends object>(
  definition: OpDefinition<V, F>,
  run: Meaning<V>,
): void {
  Interpretation.attach(definition, (view) => ruleOf(run, view));
}

const RegisteredRules = new RegistryInterface<[OpDefinition, (op: Operation) => Rule]>();

/** Tells the interpreter what an op means. For a plugin's `implementations`. */
export function interpreterRule<V extends OpView, F extends object>(
  definition: OpDefinition<V, F>,
  run: Meaning<V>,
): Implementation {
  return RegisteredRules.implement([definition, (op) => ruleOf(run, definition.view(op))]);
}

export function rulesIn(registry: Registry | undefined): Machine["registeredRules"] {
  return new Map(registry && RegisteredRules.modelsIn(registry).reverse());
}

export function hasRule(definition: OpDefinition): boolean {
  return Interpretation.has(definition);
}

/** What is the same throughout one call. */
export interface Machine {
  readonly module: Operation;
  readonly multiprocessors: number;
  /** The ops that one cluster, or the host part, may run. */
  readonly stepLimit: number;
  readonly registeredRules: ReadonlyMap<OpDefinition, (op: Operation) => Rule>;
  print(line: string): void;
  /** The meaning of an op that has no rule of its own. */
  fallback(op: Operation): Rule | undefined;
}

export class ThreadBlock {
  readonly #allocations = new Map<Value, object[]>();
  /** Hardware barriers by id. */
  readonly namedBarriers = new Map<number, { arrived: number; expected: number; round: number }>();
  /** The round of the cluster barrier at which this block last arrived. */
  clusterRound: number | undefined;

  /** The result that first named each allocation; inside a call, an argument names it instead. */
  readonly allocators = new WeakMap<object, Value>();

  constructor(
    readonly origins: readonly bigint[],
    readonly rank: number,
    readonly cluster: { readonly blocks: readonly ThreadBlock[]; readonly barrier: Rendezvous },
    readonly gridBarrier: Rendezvous,
  ) {}

  /** Everything that the op defining `value` has allocated in this block, oldest first. */
  allocations(value: Value): object[] {
    const list = this.#allocations.get(value) ?? [];
    this.#allocations.set(value, list);
    return list;
  }
}

export interface Place {
  readonly block?: ThreadBlock;
  /** Those of the enclosing role, or else of the block. */
  readonly warps: { readonly first: number; readonly count: number };
  /** Inside `tile.per_thread`. */
  readonly thread?: {
    readonly index: number;
    readonly progress: Progress;
    readonly barriers: Readonly<Record<"warp" | "warpgroup" | "role", Rendezvous>>;
  };
  readonly callDepth: number;
  /** Of the cluster, or of the host part. */
  readonly clock: { steps: number };
}

/** Whether the op at most reads memory, and the poison is in no offset or index of that read. */
function passesPoisonOn(op: Operation, operands: readonly RuntimeValue[]): boolean {
  const poisoned = operands.filter((operand) => operand instanceof Poisoned);
  if (poisoned.length === 0 || op.regions.length > 0 || Indexes.has(op.definition)) return false;
  const effects = effectsOf(op);
  if (!effects || effects.some(({ kind }) => kind !== "read")) return false;
  return effects.length === 0 || poisoned.every(({ held }) => held instanceof Tile);
}

const rules = new WeakMap<Operation, Rule>();

export class Agent {
  readonly #values = new Map<Value, RuntimeValue>();
  /** The block whose ops are being run. */
  current: Block | undefined;
  /** The roles of a group that have been met but not yet run. */
  readonly pendingRoles: Task[] = [];

  constructor(
    readonly machine: Machine,
    readonly place: Place,
    private readonly parent?: Agent,
  ) {}

  /** An agent that sees this one's values and keeps its own apart. */
  fork(changes: Partial<Place>): Agent {
    return new Agent(this.machine, { ...this.place, ...changes }, this);
  }

  get block(): ThreadBlock {
    if (this.place.block) return this.place.block;
    throw new Fault("must stand inside a 'tile.grid'");
  }

  /** The value with any poison in it, for passing on. The accessors below refuse poison. */
  get(value: Value): RuntimeValue {
    const held = this.#values.get(value) ?? this.parent?.get(value);
    if (held === undefined) throw new Fault("uses a value that has not been computed");
    return held;
  }

  /** The value, which must be an instance of `kind`. */
  object<T extends object>(value: Value, kind: abstract new (...args: never[]) => T): T {
    const held = defined(this.get(value));
    if (held instanceof kind) return held;
    throw new Fault(`uses a value of type ${value.type} in a way that the interpreter does not model`);
  }

  scalar(value: Value, used?: () => Iterable<Scalar>): Scalar {
    const held = defined(this.get(value), used);
    if (typeof held === "object") throw new Fault(`needs a scalar, but has ${value.type}`);
    return held;
  }

  /** Only the elements at `used` must be free of poison; by default, all. */
  tile(value: Value, used?: () => Iterable<Scalar>): Tile {
    const held = defined(this.get(value), used);
    return held instanceof Tile ? held : this.object(value, Tile);
  }

  memory(value: Value): Memory {
    const memory = this.object(value, Memory);
    if (memory.freed) throw new Fault("uses a buffer after it was freed");
    return memory;
  }

  index(operand: Index | Size): number {
    if (typeof operand === "number") return operand;
    return isAxisExtent(operand)
      ? this.memory(operand.extentOf).shape[operand.axis]
      : Number(this.scalar(operand));
  }

  /** Runs a block's ops but for its terminator, and gives that terminator's operands. */
  *run(block: Block, args: readonly RuntimeValue[] = []): Task<RuntimeValue[]> {
    for (const [i, argument] of block.arguments.entries()) this.#values.set(argument, args[i]);
    const progress = this.place.thread?.progress;
    const depth = progress?.enterBlock() ?? 0;
    const { clock } = this.place;
    for (const [position, op] of block.operations.entries()) {
      progress?.reach(depth, position);
      if (++clock.steps > this.machine.stepLimit) throw this.#outOfSteps(op);
      if (op.hasTrait(Terminator)) {
        progress?.leaveBlock(depth);
        return op.operands.map((operand) => this.get(operand));
      }
      if (progress && op.regions.length === 0 && !op.hasTrait(NoMemoryEffect)) yield pause;
      this.current = block;
      try {
        const outcome = this.#apply(op);
        const results = outcome && "next" in outcome ? yield* outcome : outcome;
        for (let i = 0; results && i < results.length; i++) this.#values.set(op.results[i], results[i]);
      } catch (error) {
        throw error instanceof Fault ? this.#located(op, error) : error;
      }
    }
    return [];
  }

  /** Waits at `op` until `ready` holds. `what` is asked only if the program deadlocks. */
  *waitUntil(op: Operation, ready: () => boolean, what: () => string): Task {
    const wait: Wait = {
      ready,
      explain: () => [{ location: op.location, message: `${this.describe()} ${what()}` }],
    };
    if (!ready()) yield wait;
  }

  /** Records a buffer or barrier group, so that other blocks of the cluster can reach it. */
  allocate(value: Value, object: object): [object] {
    if (this.place.block && this.block.cluster.blocks.length > 1) {
      this.block.allocations(value).push(object);
      this.block.allocators.set(object, value);
    }
    return [object];
  }

  /** An agent for which `values` name the same allocations in another block of the cluster. */
  *inBlock(op: Operation, rank: number, values: readonly Value[]): Task<Agent> {
    const { blocks } = this.block.cluster;
    if (rank === this.block.rank) return this;
    const peer = blocks[rank];
    if (!peer) throw new Fault(`names block ${rank} of a cluster of ${blocks.length}`);
    const remote = this.fork({ block: peer });
    for (const value of values) {
      const object = this.object(value, Object);
      const allocator = this.block.allocators.get(object) ?? value;
      const [own, theirs] = [this.block.allocations(allocator), peer.allocations(allocator)];
      const instance = own.lastIndexOf(object);
      yield* this.waitUntil(
        op,
        () => instance < theirs.length,
        () => `waits for block ${rank} to allocate %${value.name}`,
      );
      remote.#values.set(value, theirs[instance]);
    }
    return remote;
  }

  describe(): string {
    const { block, warps, thread } = this.place;
    if (!block) return "the host";
    const role = `warps(${warps.first} to ${warps.first + warps.count}) of the block at (${block.origins.join(", ")})`;
    return thread ? `thread ${thread.index} in ${role}` : role;
  }

  /** Most rules know nothing of poison. One that meets some in a mere computation is run again, to pass it on. */
  #apply(op: Operation): ReturnType<Rule> {
    const rule = this.#ruleOf(op);
    try {
      return rule(this);
    } catch (error) {
      const operands = error instanceof PoisonFault ? op.operands.map((operand) => this.get(operand)) : [];
      if (!passesPoisonOn(op, operands)) throw error;
      return computeWithPoison(op, operands, (standIns) => {
        const trial = this.fork({});
        for (const [i, operand] of op.operands.entries()) trial.#values.set(operand, standIns[i]);
        try {
          const outcome = rule(trial);
          if (outcome && !("next" in outcome)) return outcome;
        } catch (failure) {
          if (!(failure instanceof Fault)) throw failure;
        }
        throw error;
      });
    }
  }

  #ruleOf(op: Operation): Rule {
    const registered = this.machine.registeredRules.get(op.definition);
    if (registered) return registered(op);
    const rule = rules.get(op) ?? Interpretation.of(op) ?? this.machine.fallback(op);
    if (!rule)
      throw new Fault("has no meaning in the interpreter, which runs portable and explicit tile programs");
    rules.set(op, rule);
    return rule;
  }

  #outOfSteps(op: Operation): DiagnosticError {
    const message = `${this.describe()} has not ended after the interpreter's limit of ${this.machine.stepLimit} steps`;
    return new DiagnosticError(op.location, `${message}; if it only needs longer, raise the step limit`);
  }

  #located(op: Operation, fault: Fault): DiagnosticError {
    return opError(op, this.place.block ? `${fault.message}, in ${this.describe()}` : fault.message);
  }
}
