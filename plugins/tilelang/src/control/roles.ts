/**
 * Branches on the thread number that must run side by side become roles. A run of statements with such branches
 * is written once for each class of warps, with the branches that the class does not take left out:
 *
 *   for k:                        role(0 to 4): for k: load
 *     if tx < 128: load     ->    role(4 to 8): for k: multiply
 *     else: multiply
 */
import { blocksOf, elementCount, type Operation, type Value } from "tile-opt";
import { tile } from "tile-opt/dialects";
import { type Context, isLost, type Lost } from "../context.ts";
import { ForOp, IfOp, StoreOp } from "../dialect.ts";
import { isFragmentScope, isLocalScope } from "../memory/buffers.ts";
import { type Call, findCall, statementsOf } from "../tree.ts";
import { Axis } from "../values/affine.ts";
import { isSame } from "./branches.ts";
import { numbers, splitCondition, WARP, WARPGROUP } from "./threads.ts";

/** Threads from `first` to below `end`, which are whole warps. */
interface Span {
  readonly first: number;
  readonly end: number;
}

/** A statement with nothing that branches on the thread number in it, and who may reach it. */
interface Leaf extends Span {
  /** `together` needs all its threads in one role; `wait` blocks until others go on; `alone` does neither. */
  readonly kind: "together" | "wait" | "sync" | "alone";
  readonly threads: number;
  readonly holdsFragments: boolean;
  readonly call?: Call;
}

const TOGETHER =
  /^(cluster_(sync|arrive|arrive_relaxed|wait)|sync_grid|tcgen05_mma_arrive|deallocate_tmem|tvm_thread_allreduce)$/;
const REGISTERS = { perBlock: 65536, step: 8, light: 40, most: 232 };
const CROSSES: Lost = {
  lost: "it passes between branches on the thread number that run side by side; go through shared memory",
};

function leavesOf(c: Context, statement: Operation, threads: readonly number[]): Leaf[] {
  const { tree } = c;
  if (threads.length === 0) return [];
  const inside = (block: Parameters<typeof statementsOf>[0], reaching: readonly number[]): Leaf[] =>
    statementsOf(block).flatMap((inner) => leavesOf(c, inner, reaching));
  const branch = IfOp.match(statement);
  if (branch) {
    const { passing, others } = splitCondition(tree, c.kernel, branch.condition, threads);
    const passes = new Set(others.length > 0 ? [] : passing);
    return [
      ...inside(branch.thenBlock, passing),
      ...inside(
        branch.elseBlock,
        threads.filter((thread) => !passes.has(thread)),
      ),
    ];
  }
  const loop = ForOp.match(statement);
  if (statement.regions.length > 0 && loop?.kind !== "parallel")
    return blocksOf(statement).flatMap((block) => inside(block, threads));
  const call = tree.callIn(statement);
  const buffers = loop
    ? tree.placesIn(loop.body).map(({ buffer }) => buffer)
    : (call?.args.filter((arg) => tree.call(arg)?.name === "region") ?? []).flatMap(
        (region) => tree.bufferOf(region) ?? [],
      );
  const scopes = buffers.map((buffer) => tree.scopeOf(buffer));
  const isTileOp = loop ? true : scopes.length > 0 && !scopes.some(isLocalScope);
  const name = call?.name ?? "";
  const kind =
    isTileOp || TOGETHER.test(name)
      ? "together"
      : name === "mbarrier_wait_parity"
        ? "wait"
        : name === "tvm_storage_sync"
          ? "sync"
          : "alone";
  if (kind === "alone" && !call && !StoreOp.is(statement)) return [];
  const [first, last] = [threads[0], threads[threads.length - 1]].map((thread) => thread - (thread % WARP));
  const holdsFragments =
    scopes.some(isFragmentScope) ||
    (buffers.length === 0 && StoreOp.is(statement) && tree.scopeOf(statement.operands[1]) === "local");
  return [{ first, end: last + WARP, kind, threads: threads.length, holdsFragments, call }];
}

/** The warps that reach any leaf, cut wherever a leaf starts or ends, but never within one that needs all of its own. */
function classesOf(leaves: readonly Leaf[]): Span[] {
  const together = leaves.filter(({ kind }) => kind === "together");
  const cuts = [...new Set(leaves.flatMap(({ first, end }) => [first, end]))]
    .filter((cut) => !together.some(({ first, end }) => first < cut && cut < end))
    .sort((a, b) => a - b);
  const spans = cuts.slice(1).map((end, at) => ({ first: cuts[at], end }));
  return spans.filter((span) => leaves.some(({ first, end }) => first < span.end && span.first < end));
}

export interface Run {
  readonly statements: readonly Operation[];
  readonly leaves: readonly Leaf[];
}

/** The longest run of statements from the first on that becomes one group of roles. */
export function runOfRoles(c: Context, statements: readonly Operation[]): Run | undefined {
  const { kernel, team, threads, mask, parallel } = c.position;
  if (
    !kernel ||
    team.reaching ||
    parallel ||
    mask.length > 0 ||
    threads.length < team.count ||
    team.count % WARP !== 0
  )
    return undefined;
  if (statements[0].regions.length === 0) return undefined;
  const isPart = ({ first, end }: Span): boolean => end - first < team.count;
  // One branch with barriers of its own can run in step with the rest. Two may be waiting for each other.
  const syncsMeet = (): boolean =>
    findCall(kernel.root, (name) => name === "named_barrier_arrive") !== undefined ||
    new Set(
      leavesOf(c, kernel.root, threads)
        .filter((leaf) => leaf.kind === "sync" && isPart(leaf))
        .map(({ first, end }) => `${first} ${end}`),
    ).size > 1;
  const needsRole = (leaf: Leaf): boolean =>
    isPart(leaf) &&
    (leaf.kind === "wait" ||
      (leaf.kind === "together" && leaf.threads >= WARP) ||
      ((leaf.kind === "sync" || leaf.call?.name === "named_barrier_arrive") && syncsMeet()));
  const leaves: Leaf[] = [];
  let run: Run | undefined;
  for (const [at, statement] of statements.entries()) {
    const own = leavesOf(c, statement, threads);
    leaves.push(...own);
    if (at === 0 && !own.some(needsRole)) return undefined;
    if (!classesOf(leaves).every(isPart)) break;
    if (own.some(isPart)) run = { statements: statements.slice(0, at + 1), leaves: [...leaves] };
  }
  return run;
}

/** TileLang's own counts suit its own code. Here, warpgroups without fragments give their registers to the others. */
function registersOf(c: Context, classes: readonly Span[], leaves: readonly Leaf[]): (number | undefined)[] {
  const threads = elementCount(c.kernel.threads);
  const groups = numbers(0, Math.floor(threads / WARPGROUP)).map((group) => ({
    first: group * WARPGROUP,
    end: (group + 1) * WARPGROUP,
  }));
  const overlaps = (a: Span, b: Span): boolean => a.first < b.end && b.first < a.end;
  const isHeavy = (group: Span): boolean =>
    classes.some(
      (span) => overlaps(span, group) && leaves.some((leaf) => leaf.holdsFragments && overlaps(leaf, span)),
    );
  const roundDown = (count: number): number => Math.floor(count / REGISTERS.step) * REGISTERS.step;
  const [entry, heavy] = [roundDown(REGISTERS.perBlock / threads), groups.filter(isHeavy)];
  const isOwned = groups.every((group) => classes.some((span) => overlaps(span, group)));
  if (
    threads % WARPGROUP !== 0 ||
    !isOwned ||
    entry >= REGISTERS.most ||
    entry <= REGISTERS.light ||
    heavy.length % groups.length === 0
  )
    return [];
  const share = Math.min(
    REGISTERS.most,
    roundDown((entry * groups.length - REGISTERS.light * (groups.length - heavy.length)) / heavy.length),
  );
  return classes.map((span) => (heavy.some((group) => overlaps(span, group)) ? share : REGISTERS.light));
}

export function emitRoles(c: Context, { statements, leaves }: Run): void {
  c.awaitMmas();
  const classes = classesOf(leaves);
  const registers = registersOf(c, classes, leaves);
  const reaching = new Map<Value, number>(
    leaves.flatMap(({ call, threads }) => (call ? [[call.result, threads]] : [])),
  );
  const [before, names] = [c.cells, c.names];
  const after = new Map(before);
  const entering = new Map(
    [...before].map(([cell, content]) => [
      cell,
      isLost(content) || content.axes.length === 0 ? content : CROSSES,
    ]),
  );
  for (const [at, { first, end }] of classes.entries()) {
    const team = { first, count: end - first, axes: [new Axis(end - first)], reaching };
    c.cells = new Map(entering);
    c.names = new Map([...names].filter(([, { axes }]) => axes.length === 0));
    const body = c.block([], () => {
      c.moved({ team, threads: numbers(first, end - first), threadMask: [] }, () => c.execute(statements));
      c.awaitMmas();
    });
    c.create(tile.RoleOp, { firstWarp: first / WARP, endWarp: end / WARP, registers: registers[at], body });
    for (const [cell, content] of entering) if (!isSame(content, c.cells.get(cell))) after.set(cell, CROSSES);
  }
  [c.cells, c.names] = [after, names];
}
