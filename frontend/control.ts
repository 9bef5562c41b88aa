/** Grids, loops and branches. Their bodies are callbacks, which run once, while the kernel is built. */

import * as scf from "../dialects/scf/index.ts";
import * as tile from "../dialects/tile/index.ts";
import { type Attributes, type Block, i1, index, integerAttr, typesOf, Value } from "../ir/index.ts";
import { currentBuilder, emit, fail, here, traced, userCode } from "./context.ts";
import { Expr, type IndexLike, toIndex, valueOfType } from "./expr.ts";

/** Values by name. The names appear in the IR. */
export type State<K extends string> = Readonly<Record<K, Expr>>;

function block(args: readonly Value[], build: () => void): Block {
  return currentBuilder().block(args, build);
}

function argumentsLike<K extends string>(state: State<K>, names: readonly K[]): Value[] {
  return names.map((name) => new Value(state[name].type, name, here()));
}

function stateOf<K extends string>(names: readonly K[], values: readonly Value[]): State<K> {
  return Object.fromEntries(names.map((name, i) => [name, new Expr(values[i])])) as State<K>;
}

/** What a body returned, in the order of `names` and with the types of `models`. */
function valuesOf<K extends string>(
  returned: State<K> | undefined,
  names: readonly K[],
  models: readonly Value[],
): Value[] {
  return names.map((name, i) => {
    const { value } = returned?.[name] ?? fail(`the body must return '${name}'`);
    return value.type === models[i].type
      ? value
      : fail(`'${name}' must stay ${models[i].type}, but becomes ${value.type}`);
  });
}

function namesOf<K extends string>(state: State<K> | undefined): K[] {
  return Object.keys(state ?? {}) as K[];
}

function indexValue(item: IndexLike): Value {
  const converted = toIndex(item);
  return typeof converted === "number" ? valueOfType(converted, index) : converted;
}

export interface GridOptions {
  readonly to: readonly IndexLike[];
  /** Default: 1 on every axis. */
  readonly step?: readonly IndexLike[];
  readonly warps: number;
  readonly cluster?: number;
  /** Hints that pin the compiler's choices. */
  readonly attributes?: Attributes;
}

/** One kernel launch. The body gets the origin of a tile, and runs once for each tile, in any order. */
export const grid = traced((options: GridOptions, body: (...origin: Expr[]) => void): void => {
  const { to, step = to.map(() => 1), warps, cluster, attributes } = options;
  const [bounds, steps] = [to.map(toIndex), step.map(toIndex)];
  const origin = to.map(() => new Value(index, undefined, here()));
  const built = block(origin, () => userCode(() => body(...origin.map((value) => new Expr(value)))));
  emit(tile.GridOp, { bounds, steps, warps, cluster, body: built }, { attributes });
});

export interface LoopOptions {
  /** Default: 0. */
  readonly from?: IndexLike;
  readonly to: IndexLike;
  /** Default: 1. */
  readonly step?: IndexLike;
  /** The depth of the pipeline; 1 turns it off. Without it, or with 0, the compiler chooses. */
  readonly stages?: number;
}

function buildLoop(options: LoopOptions, body: (position: Expr) => void): void;
function buildLoop<K extends string>(
  options: LoopOptions & { readonly carry: State<K> },
  body: (position: Expr, carried: State<K>) => NoInfer<State<K>>,
): State<K>;
function buildLoop<K extends string>(
  { from = 0, to, step = 1, stages, carry }: LoopOptions & { readonly carry?: State<K> },
  body: (position: Expr, carried: State<K>) => unknown,
): State<K> {
  const names = namesOf(carry);
  const [lowerBound, upperBound, stride] = [from, to, step].map(indexValue);
  const inits = carry ? names.map((name) => carry[name].value) : [];
  const position = new Value(index, undefined, here());
  const carried = carry ? argumentsLike(carry, names) : [];
  const built = block([position, ...carried], () => {
    const next = userCode(() => body(new Expr(position), stateOf(names, carried)));
    emit(scf.YieldOp, { values: valuesOf(next as State<K> | undefined, names, carried) });
  });
  const attributes = stages ? { "tile.stages": integerAttr(stages) } : undefined;
  const fields = { lowerBound, upperBound, step: stride, inits, body: built };
  return stateOf(names, emit(scf.ForOp, fields, { attributes }).results);
}

/** A counted loop. The body returns the next values of `carry`, and the loop returns the last. */
export const loop = traced(buildLoop);

/** Repeats `body` for as long as `condition` holds. */
export const loopWhile = traced(
  <K extends string>(
    carry: State<K>,
    condition: (carried: State<K>) => Expr,
    body: (carried: State<K>) => NoInfer<State<K>>,
  ): State<K> => {
    const names = namesOf(carry);
    const [tested, carried] = [argumentsLike(carry, names), argumentsLike(carry, names)];
    const before = block(tested, () => {
      emit(scf.ConditionOp, {
        condition: valueOfType(
          userCode(() => condition(stateOf(names, tested))),
          i1,
        ),
        args: tested,
      });
    });
    const after = block(carried, () => {
      const next = userCode(() => body(stateOf(names, carried)));
      emit(scf.YieldOp, { values: valuesOf(next, names, carried) });
    });
    const inits = names.map((name) => carry[name].value);
    return stateOf(names, emit(scf.WhileOp, { inits, before, after, results: typesOf(inits) }).results);
  },
);

/** Runs one of two bodies, by a scalar condition. */
export const when = traced((condition: Expr, onTrue: () => void, onFalse?: () => void): void => {
  const thenBlock = block([], () => userCode(onTrue));
  emit(scf.IfOp, {
    condition: valueOfType(condition, i1),
    thenBlock,
    elseBlock: onFalse && block([], () => userCode(onFalse)),
  });
});

/** Like `when`, for bodies that return values. */
export const choose = traced(
  <K extends string>(condition: Expr, onTrue: () => State<K>, onFalse: () => NoInfer<State<K>>): State<K> => {
    let names: K[] = [];
    let values: Value[] = [];
    const thenBlock = block([], () => {
      const returned = userCode(onTrue);
      names = namesOf(returned);
      values = names.map((name) => returned[name].value);
      emit(scf.YieldOp, { values });
    });
    const elseBlock = block([], () =>
      emit(scf.YieldOp, { values: valuesOf(userCode(onFalse), names, values) }),
    );
    const fields = { condition: valueOfType(condition, i1), results: typesOf(values), thenBlock, elseBlock };
    return stateOf(names, emit(scf.IfOp, fields).results);
  },
);

/** Runs on the warps from `first` up to `end` alone. Adjacent roles run side by side. */
export const role = traced(
  (warps: { first: number; end: number; registers?: number }, body: () => void): void => {
    const { first: firstWarp, end: endWarp, registers } = warps;
    emit(tile.RoleOp, { firstWarp, endWarp, registers, body: block([], () => userCode(body)) });
  },
);

/** Scalar code that each thread runs for itself. */
export const perThread = traced((body: (thread: Expr) => void): void => {
  const thread = new Value(index, "thread", here());
  emit(tile.PerThreadOp, { body: block([thread], () => userCode(() => body(new Expr(thread)))) });
});

/** Waits for all the CTAs of the grid, which must all fit on the device at once. */
export const gridSync = traced((): void => void emit(tile.GridSyncOp, {}));
