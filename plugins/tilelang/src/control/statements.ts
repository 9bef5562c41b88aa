/** One rule for each kind of statement. */
import {
  type Block,
  IntegerAttr,
  integerAttr,
  type OpDefinition,
  type Operation,
  type Value,
  type ViewOf,
} from "tile-opt";
import { updateReducer } from "../calls/reductions.ts";
import type { Context } from "../context.ts";
import {
  AttrOp,
  BindOp,
  BlockOp,
  BufferOp,
  ConstantOp,
  EvaluateOp,
  ExprOp,
  ForOp,
  IfOp,
  LoadOp,
  StoreOp,
  WhileOp,
} from "../dialect.ts";
import { conjunction } from "../expressions.ts";
import { copyElements, write } from "../memory/access.ts";
import { allocate, bufferOf, isFragmentScope, isLocalScope } from "../memory/buffers.ts";
import { elementAt } from "../memory/regions.ts";
import { findCall, isHandle, type Loop, statementsOf } from "../tree.ts";
import { Affine } from "../values/affine.ts";
import { not } from "../values/arithmetic.ts";
import { floorQuotient, integerDatum, product } from "../values/integers.ts";
import { bitsInMemory } from "../values/types.ts";
import { masked, when, whenActive } from "./branches.ts";
import { isBlockLoop, launch } from "./launch.ts";
import { repeatInLanes, repeatUntilBreak, repeatWhile } from "./loops.ts";
import { type Dimension, inParallel } from "./parallel.ts";
import { digitForm, dimensionOf, splitCondition, threadDigit } from "./threads.ts";
import { fragmentsOnLanes, inSomeWarps, warpsHoldRows } from "./tmem-lanes.ts";

/** How far a loop is unrolled: because it asks to be, and to give a fragment or a local array constant indices. */
const MOST_UNROLLED = { asked: 16, fragment: 32, local: 1024 };
const MOST_VECTOR_LANES = 64;
const JUMPS = ["break_loop", "loop_break", "continue_loop"];

/** Evaluates a loop's start now, and gives the function that sets its counter for an iteration. */
function counterOf(c: Context, { body, start, step }: Loop): (iteration: Affine) => void {
  const [[counter], first, stride] = [body.arguments, c.form(start), step ? c.form(step) : Affine.of(1)];
  return (iteration) =>
    c.names.set(counter, integerDatum(first.plus(product(c, iteration, stride, counter.type)), counter.type));
}

function tripCount(c: Context, { extent, step }: Loop): Affine {
  return step
    ? floorQuotient(c, c.form(extent).plus(c.form(step)).minus(1), c.form(step), extent.type)
    : c.form(extent);
}

/** The directly nested parallel loops whose bounds do not depend on each other. */
function parallelNest(c: Context, outer: Loop, counters = new Set<Value>()): Loop[] {
  const [only, other] = statementsOf(outer.body);
  const inner = other ? undefined : ForOp.match(only);
  counters.add(outer.body.arguments[0]);
  const joins =
    inner?.kind === "parallel" && !inner.op.operands.some((bound) => c.tree.dependsOn(bound, counters));
  return joins ? [outer, ...parallelNest(c, inner, counters)] : [outer];
}

/** A body that is all under `if i < 16` needs only that many lanes. */
function guardedCount(c: Context, loop: Loop, innermost: Block): Affine {
  const [count, [only, other]] = [tripCount(c, loop), statementsOf(innermost)];
  const guard = other ? undefined : IfOp.match(only);
  const test = guard && !guard.elseBlock ? c.tree.uses.producer(guard.condition, ExprOp) : undefined;
  const isBound =
    test?.kind === "lt" &&
    test.inputs[0] === loop.body.arguments[0] &&
    c.tree.uses.producer(test.inputs[1], ConstantOp);
  const wanted = isBound && !loop.step ? c.form(test.inputs[1]).minus(c.form(loop.start)) : count;
  // Any other part of a fragment would have to be dealt out anew.
  return (wanted.number ?? 0) > 0 && (count.number ?? Number.NaN) % (wanted.number ?? 0) === 0
    ? wanted
    : count;
}

function dimensionOfLoop(c: Context, loop: Loop, innermost: Block): Dimension {
  const [counter] = loop.body.arguments;
  const extent = guardedCount(c, loop, innermost);
  if (extent.constant !== undefined || !c.form(loop.start).equals(0)) return { extent };
  const limits = c.tree.placesIn(loop.body).flatMap(({ buffer, indices }) => {
    const dim = indices.indexOf(counter);
    return dim >= 0 && isFragmentScope(c.tree.scopeOf(buffer))
      ? [bufferOf(c, buffer).shape[dim].number ?? 0]
      : [];
  });
  return { extent, limit: limits.length > 0 ? Math.max(...limits) : undefined };
}

function isPlainCopy(c: Context, body: Block): boolean {
  const statements = statementsOf(body).filter((op) => !BindOp.is(op));
  const store = statements.length === 1 ? StoreOp.match(statements[0]) : undefined;
  return (
    store !== undefined &&
    c.tree.scopeOf(store.buffer).startsWith("shared") &&
    c.tree.uses.producer(store.value, LoadOp) !== undefined
  );
}

function parallelLoop(c: Context, outer: Loop): void {
  const nest = parallelNest(c, outer);
  const { body } = nest[nest.length - 1];
  const isWhole =
    isPlainCopy(c, body) ||
    c.tree.placesIn(body).some(({ buffer }) => isFragmentScope(c.tree.scopeOf(buffer)));
  const isOnLanes = c.tree
    .placesIn(body)
    .some(({ buffer, indices }) => warpsHoldRows(c, buffer) && indices[0] === outer.body.arguments[0]);
  const dimensions = nest.map((loop) => dimensionOfLoop(c, loop, body));
  inParallel(c, { dimensions, isWhole, isOnLanes }, (position) => {
    for (const [at, loop] of nest.entries()) counterOf(c, loop)(position[at]);
    c.moved({ jumps: undefined }, () => c.execute(body));
  });
}

/** Whether each iteration only stores to elements of its own, so that all of them can be the lanes of a vector. */
function isVectorizable(c: Context, { body }: Loop): boolean {
  const counter = new Set(body.arguments);
  const statements = statementsOf(body);
  const stores = statements.flatMap((op) => StoreOp.match(op) ?? []);
  const isAffine = (value: Value): boolean =>
    !c.tree.contains(
      value,
      (node, op) =>
        c.tree.dependsOn(node, counter) &&
        op !== undefined &&
        !BindOp.is(op) &&
        !["add", "sub", "mul"].includes(ExprOp.match(op)?.kind ?? ""),
    );
  return (
    statements.every((op) => StoreOp.is(op) || BindOp.is(op)) &&
    !findCall(body, (name) => /atomic|shfl|rng/.test(name)) &&
    stores.every(({ indices }) => indices.some((value) => c.tree.dependsOn(value, counter))) &&
    c.tree
      .placesIn(body)
      .every(({ buffer, indices }) => !isLocalScope(c.tree.scopeOf(buffer)) || indices.every(isAffine))
  );
}

function localBitsIn(c: Context, body: Block): number {
  const locals = c.tree.placesIn(body).filter(({ buffer }) => c.tree.scopeOf(buffer) === "local");
  return Math.max(0, ...locals.map(({ buffer }) => bitsInMemory(buffer.type.element)));
}

function serialLoop(c: Context, loop: Loop, scopes: ReadonlySet<string>): void {
  const count = tripCount(c, loop);
  const setCounter = counterOf(c, loop);
  const iteration = (counter: Affine): void => {
    setCounter(counter);
    c.execute(loop.body);
  };
  if (c.tree.jumps(loop.body, JUMPS)) {
    repeatUntilBreak(c, count, iteration);
    return;
  }
  const limit = Math.max(
    loop.kind === "serial" ? 1 : MOST_UNROLLED.asked,
    [...scopes].some(isFragmentScope) && !findCall(loop.body, (name) => name.includes("gemm"))
      ? MOST_UNROLLED.fragment
      : 1,
    scopes.has("local") ? MOST_UNROLLED.local : 1,
  );
  // The scheduler picks its own depth, but in a kernel with explicit ops it pipelines only on request.
  const stages = loop.op.attributes.num_stages;
  const isPinned =
    IntegerAttr.is(stages) &&
    stages.value > 1n &&
    c.position.kernel &&
    findCall(c.kernel.root, (name) => /^(mbarrier_wait_parity|tcgen05_gemm|wgmma_gemm)$/.test(name));
  c.moved({ jumps: undefined }, () => {
    if (count.number !== undefined && count.number <= limit)
      for (let i = 0; i < count.number; i++) iteration(Affine.of(i));
    else
      repeatInLanes(
        c,
        count,
        iteration,
        isPinned && findCall(loop.body, (name) => name === "copy")
          ? { "tile.stages": integerAttr(stages.value) }
          : undefined,
      );
  });
}

function forLoop(c: Context, loop: Loop): void {
  const { kind, thread, body } = loop;
  if (thread?.startsWith("threadIdx")) {
    const digit = threadDigit(c.kernel, dimensionOf(thread));
    if (!c.form(loop.extent).equals(digit.modulus))
      c.refuse(`this binds ${thread} to another extent than the kernel's ${digit.modulus}`);
    counterOf(c, loop)(digitForm(c, digit));
    c.execute(body);
    return;
  }
  if (isBlockLoop(loop)) {
    launch(c, loop.op);
    return;
  }
  if (kind === "thread_binding")
    c.refuse(`a loop that is bound to '${thread}' has no counterpart in tile-opt`);
  const scopes = c.tree.scopesIndexedBy(loop);
  const extent = tripCount(c, loop);
  // Each thread has all of a local array, so it runs all of such a loop.
  if (kind === "parallel" && !(scopes.has("local") && ![...scopes].some(isFragmentScope)))
    parallelLoop(c, loop);
  else if (
    kind === "vectorized" &&
    (extent.number ?? Infinity) <= MOST_VECTOR_LANES &&
    isVectorizable(c, loop)
  )
    inParallel(
      c,
      { dimensions: [{ extent }], isWhole: true, isPerThread: true, localBits: localBitsIn(c, body) },
      ([lane]) => {
        counterOf(c, loop)(lane);
        c.execute(body);
      },
    );
  else serialLoop(c, loop, scopes);
}

function ifStatement(c: Context, { condition, thenBlock, elseBlock }: ViewOf<typeof IfOp>): void {
  const { kernel, threads, threadMask, parallel } = c.position;
  const otherwise = elseBlock && (() => c.execute(elseBlock));
  const split =
    kernel && !parallel
      ? splitCondition(c.tree, kernel, condition, threads)
      : { passing: threads, onThreads: [], others: [condition] };
  const rest = (): void => {
    const holds = conjunction(c, split.others);
    const fragments = holds.axes.length > 0 && !elseBlock && fragmentsOnLanes(c, thenBlock);
    if (fragments && fragments.size > 0) inSomeWarps(c, holds, fragments, thenBlock);
    else when(c, holds, () => c.execute(thenBlock), otherwise);
  };
  if (split.passing.length === threads.length) rest();
  else if (split.passing.length === 0) otherwise?.();
  else {
    const [passes, passing] = [conjunction(c, split.onThreads), new Set(split.passing)];
    const positions = [
      { threads: split.passing, threadMask: [...threadMask, passes] },
      {
        threads: threads.filter((thread) => !passing.has(thread)),
        threadMask: [...threadMask, not(c, passes)],
      },
    ];
    masked(c, passes, positions, [() => whenActive(c, rest), otherwise]);
  }
}

function storeStatement(c: Context, store: ViewOf<typeof StoreOp>): void {
  const destination = elementAt(c, store);
  const source = c.tree.uses.producer(store.value, LoadOp);
  if (destination.buffer.storage.reducer && updateReducer(c, destination, store)) return;
  if (source && c.position.parallel) copyElements(c, elementAt(c, source), destination);
  else write(c, destination, c.evaluate(store.value));
}

function bind(c: Context, { value, result }: ViewOf<typeof BindOp>): void {
  // A kernel without a grid names its threads before its block starts. Such a name is evaluated where it is used.
  const isEarly = !c.position.kernel && c.tree.call(value)?.name === "launch_thread_idx";
  if (!isEarly && !isHandle(value)) c.names.set(result, c.evaluate(value));
}

type Rule = (c: Context, op: Operation) => void;

function rule<V extends { readonly op: Operation }, F extends object>(
  definition: OpDefinition<V, F>,
  convert: (c: Context, view: V) => unknown,
): [string, Rule] {
  return [definition.name, (c, op) => convert(c, definition.view(op))];
}

export const statementRules: ReadonlyMap<string, Rule> = new Map([
  rule(ForOp, forLoop),
  rule(IfOp, ifStatement),
  rule(StoreOp, storeStatement),
  rule(WhileOp, (c, { condition, body }) =>
    repeatWhile(
      c,
      () => conjunction(c, [condition]),
      () => c.execute(body),
    ),
  ),
  rule(EvaluateOp, (c, { value }) => c.evaluate(value)),
  rule(BindOp, bind),
  rule(BlockOp, (c, { op, body }) =>
    !c.position.kernel && "tl.launch_threads" in op.attributes ? launch(c, op) : c.execute(body),
  ),
  // Swizzles, pipeline depths and the like are hints to TileLang's own passes.
  rule(AttrOp, (c, { body }) => c.execute(body)),
  // A kernel allocates all its buffers when it starts.
  rule(BufferOp, (c, declaration) => c.position.kernel || allocate(c, declaration)),
]);
