/**
 * Keeps a sum in TMEM for as long as only tensor cores need it. A loop that carries a tensor out of a TMEM buffer
 * and back into it carries nothing instead: the buffer outlives the loop, and is read where the tensor was used.
 */

import { MulFOp, uniformConstant } from "../../dialects/arith/index.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { buildWhen, ForOp, YieldOp, yieldedBy } from "../../dialects/scf/index.ts";
import { Tcgen05MmaOp } from "../../dialects/tcgen05/index.ts";
import { BroadcastOp, type RegionOperand, RoleOp, whole } from "../../dialects/tile/index.ts";
import {
  TmemAllocOp,
  TmemDeallocOp,
  TmemLoadOp,
  TmemScaleOp,
  TmemStoreOp,
} from "../../dialects/tmem/index.ts";
import {
  Block,
  Builder,
  bodyOf,
  collect,
  f32,
  findOp,
  flatMapBlock,
  mapBlocks,
  mapOps,
  type Operation,
  replaceOps,
  substitute,
  UseIndex,
  type Value,
  type ViewOf,
} from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { eliminateDeadCode } from "../../rewrites/index.ts";
import { Integers } from "./loops/integers.ts";

type Loop = ViewOf<typeof ForOp>;

const isWhole = ({ offsets }: RegionOperand): boolean => offsets.length === 0;
const touches = (value: Value) => (op: Operation) => findOp(op, ({ operands }) => operands.includes(value));

/** The allocation of the buffer that a yielded value is the last contents of, if the loop's body has both. */
function homeOf({ op, body }: Loop, yielded: Value): ViewOf<typeof TmemAllocOp> | undefined {
  const uses = UseIndex.of(op);
  const load = uses.producer(yielded, TmemLoadOp);
  const alloc = load && isWhole(load.source) ? uses.producer(load.source.buffer, TmemAllocOp) : undefined;
  if (!alloc || !body.operations.includes(alloc.op)) return undefined;
  if (uses.users(alloc.result).some((user) => TmemDeallocOp.is(user))) return undefined;
  return body.operations.findLast(touches(alloc.result)) === load?.op ? alloc : undefined;
}

function keepInTmem(loop: Loop, builder: Builder): readonly Value[] | undefined {
  const yielded = yieldedBy(loop.body);
  const lane = yielded.findIndex((value) => homeOf(loop, value));
  const home = lane >= 0 ? homeOf(loop, yielded[lane]) : undefined;
  if (!home) return undefined;
  const region = whole(home.result);
  const carried = loop.body.arguments[lane + 1];
  const load = (): Value => builder.create(TmemLoadOp, { source: region, result: carried }).result;
  const others = <T>(items: readonly T[], position = lane): T[] => items.filter((_, i) => i !== position);

  const rest = bodyOf(loop.body).filter((op) => op !== home.op);
  const firstUse = rest.find(touches(home.result));
  const store = TmemStoreOp.match(firstUse);
  const putsBack = store?.value === carried && isWhole(store.destination);
  const mapping = new Map<Value, Value>();
  const operations = builder.capture(() => {
    for (const op of rest) {
      if (mapping.size === 0 && (op === firstUse || touches(carried)(op))) mapping.set(carried, load());
      if (op !== firstUse || !putsBack) builder.insert(substitute(op, mapping));
    }
    builder.insert(substitute(YieldOp.build({ values: others(yielded) }, loop.op.location), mapping));
  });
  builder.insert(home.op);
  builder.create(TmemStoreOp, { value: loop.inits[lane], destination: region });
  const body = new Block(others(loop.body.arguments, lane + 1), operations);
  const slimmer = ForOp.view(
    ForOp.update(loop.op, { inits: others(loop.inits), results: others(loop.results), body }),
  );
  const fresh = (): readonly Value[] => builder.clone(slimmer.op).results;
  return (keepInTmem(slimmer, builder) ?? fresh()).toSpliced(lane, 0, load());
}

/** A tensor that goes from the end of one buffer's life to the start of another's stays where it is. */
function reuseBuffers(func: Operation): Operation {
  const uses = UseIndex.of(func);
  const reused = new Map<Value, Value>();
  const copies = new Set<Value>();
  findOp(func, (op) => {
    const store = TmemStoreOp.match(op);
    const load = store && uses.producer(store.value, TmemLoadOp);
    if (!store || !load || !isWhole(store.destination) || !isWhole(load.source)) return false;
    const [from, to] = [load.source.buffer, store.destination.buffer];
    const { block } = uses.placeOf(op) ?? {};
    const isHandOver =
      from.type === to.type &&
      uses.users(load.result).length === 1 &&
      uses.users(from).at(-1) === load.op &&
      uses.users(to)[0] === op &&
      [from, to, load.op].every((item) => uses.placeOf(item)?.block === block);
    if (isHandOver) {
      reused.set(to, reused.get(from) ?? from);
      copies.add(load.result);
    }
    return false;
  });
  if (reused.size === 0) return func;
  return replaceOps(func, (op) => {
    const earlier = TmemAllocOp.is(op) && reused.get(op.results[0]);
    return earlier ? [earlier] : TmemStoreOp.is(op) && copies.has(op.operands[0]) ? [] : undefined;
  });
}

/** The one MMA that uses a buffer in a loop, if every iteration adds to all of it. */
function onlyMmaInto(buffer: Value, { op, body }: Loop): Operation | undefined {
  const [user, ...others] = UseIndex.of(op).users(buffer);
  const mma = Tcgen05MmaOp.match(user);
  return mma &&
    others.length === 0 &&
    mma.d.buffer === buffer &&
    isWhole(mma.d) &&
    body.operations.includes(user)
    ? user
    : undefined;
}

/** A loop's first MMA can ignore the old sum, so zeros need be stored only if the loop does not run. */
function skipZeroing(func: Operation): Operation {
  const uses = UseIndex.of(func);
  const changed = new Map<Operation, Operation[]>();
  for (const { op, value, destination } of collect(func, TmemStoreOp)) {
    const operations = uses.placeOf(op)?.block.operations ?? [];
    const loop = ForOp.match(operations.slice(operations.indexOf(op) + 1).find(touches(destination.buffer)));
    const product = loop && onlyMmaInto(destination.buffer, loop);
    const adds = product && Number(uniformConstant(Tcgen05MmaOp.view(product).accumulate, uses)) === 1;
    if (!loop || !product || !adds || !isWhole(destination) || Number(uniformConstant(value, uses)) !== 0)
      continue;
    const builder = new Builder(op.location);
    const integers = new Integers(builder);
    const accumulate = integers.compare("ne", loop.body.arguments[0], loop.lowerBound);
    changed.set(product, [...builder.take(), Tcgen05MmaOp.update(product, { accumulate })]);
    const empty = integers.compare(loop.unsignedCmp ? "uge" : "sge", loop.lowerBound, loop.upperBound);
    buildWhen(builder, empty, () => builder.insert(op));
    changed.set(op, []);
    changed.set(loop.op, [...(changed.get(loop.op) ?? []), ...builder.take()]);
  }
  const rewrite = (op: Operation): Operation[] => {
    const inside = mapBlocks(op, (block) => flatMapBlock(block, rewrite));
    return ForOp.is(op) ? [inside, ...(changed.get(op) ?? [])] : (changed.get(op) ?? [inside]);
  };
  return changed.size > 0 ? rewrite(func)[0] : func;
}

/** A buffer whose contents only come back to it, with each row multiplied by a factor, is scaled where it lies. */
function scaleInPlace(func: Operation): Operation {
  const uses = UseIndex.of(func);
  return mapOps(func, (op) => {
    const store = TmemStoreOp.match(op);
    const product =
      store && isWhole(store.destination) ? MulFOp.match(uses.definingOp(store.value)) : undefined;
    const [load] =
      product?.op.operands.flatMap((operand) => TmemLoadOp.match(uses.definingOp(operand)) ?? []) ?? [];
    const [rows] =
      product?.op.operands.flatMap((operand) => BroadcastOp.match(uses.definingOp(operand)) ?? []) ?? [];
    if (!store || !load || rows?.dim !== 1 || rows.result.type.encoding || store.value.type.element !== f32)
      return undefined;
    const { destination } = store;
    const operations = uses.placeOf(op)?.block.operations ?? [];
    const isRoundTrip =
      store.value.type.shape.length === 2 &&
      isWhole(load.source) &&
      operations.slice(0, operations.indexOf(op)).findLast(touches(destination.buffer)) === load.op &&
      uses
        .users(destination.buffer)
        .every((user) => uses.enclosing(user, RoleOp)?.op === uses.enclosing(op, RoleOp)?.op) &&
      [load.result, store.value].every((value) => uses.users(value).length === 1);
    return isRoundTrip ? TmemScaleOp.build({ destination, factors: rows.source }, op.location) : undefined;
  });
}

export const keepAccumulatorsPass = definePass({
  name: "tile-keep-accumulators",
  summary: "Keeps accumulators in TMEM from one MMA to the next, and across loops.",
  anchor: FuncOp,
  options: {},
  run(func) {
    if (!findOp(func, (op) => TmemLoadOp.is(op))) return func;
    const kept = replaceOps(reuseBuffers(func), (op, builder) =>
      ForOp.is(op) ? keepInTmem(ForOp.view(op), builder) : undefined,
    );
    return eliminateDeadCode(scaleInPlace(skipZeroing(reuseBuffers(eliminateDeadCode(kept)))));
  },
});
