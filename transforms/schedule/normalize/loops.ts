import { tripCount } from "../../../analysis/trip-count.ts";
import { ForOp } from "../../../dialects/scf/loops.ts";
import { CopyOp, LoadOp } from "../../../dialects/tile/ops/memory.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import { bufferInfo } from "../../../interfaces/buffers.ts";
import type { RegionPair } from "../../../interfaces/regions.ts";
import { Builder } from "../../../ir/builder.ts";
import { LoopLike } from "../../../ir/control-flow.ts";
import type { ViewOf } from "../../../ir/op-definition.ts";
import { type Operation, Value } from "../../../ir/operation.ts";
import { bodyOf } from "../../../ir/traits.ts";
import { flatMapBlock, mapBlocks, mapOps } from "../../../ir/transform.ts";
import { IntegerType, TensorType } from "../../../ir/types.ts";
import { UseIndex } from "../../../ir/use-index.ts";
import { blocksOf, findOp } from "../../../ir/walk.ts";
import { buffersWrittenBy, Dependences } from "../loops/dependences.ts";
import type { Context } from "../loops/grid-pass.ts";
import { Integers } from "../loops/integers.ts";
import { asCopy, isRowIndices } from "../loops/streams.ts";
import { isLoad, pairOf } from "../loops/transports.ts";

/** Moves loads to the loop level at which they can run ahead. */

/** A tile of 64 rows in pages of one. */
const MOST_PAGES = 64;

/** A short loop that fills a buffer piece by piece, as from pages, and does nothing else with it. */
function fillsPieces({ op, body }: ViewOf<typeof ForOp>, uses: UseIndex): boolean {
  const pairs = body.operations.flatMap((nested) => asCopy(nested) ?? []).map(pairOf);
  const movesOn = ({ destination }: RegionPair): boolean =>
    destination.offsets.some((offset) => offset instanceof Value && uses.ancestors(offset).includes(op));
  return (
    pairs.length > 0 &&
    pairs.every((pair) => isLoad(pair) && movesOn(pair)) &&
    body.operations.every(
      (nested) =>
        asCopy(nested) ||
        (!nested.results.some(({ type }) => TensorType.is(type)) &&
          !findOp(nested, (it) => buffersWrittenBy(it).length > 0)),
    )
  );
}

/** The copies of such a loop then have fixed regions, all in the block of the buffer's readers. */
export function unrollPageLoops(grid: Grid, context: Pick<Context, "facts">): Operation {
  const uses = UseIndex.of(grid.op);
  return mapOps(grid.op, (op) => {
    const loop = ForOp.match(op);
    const trips = loop && fillsPieces(loop, uses) ? tripCount(op, context.facts) : undefined;
    if (!loop || !trips || trips > MOST_PAGES || loop.results.length > 0) return undefined;
    const builder = new Builder(op.location);
    const integers = new Integers(builder, loop.step.type);
    for (let trip = 0; trip < trips; trip++) {
      const counter = integers.add(loop.lowerBound, integers.multiply(loop.step, trip));
      const mapping = new Map<Value, Value>([[loop.body.arguments[0], counter]]);
      for (const nested of bodyOf(loop.body)) builder.clone(nested, mapping);
    }
    return builder.take();
  });
}

/** Takes out of each loop the loads of vectors that every iteration would repeat, such as a gather's rows. */
export function hoistInvariantLoads(grid: Grid): Operation {
  const uses = UseIndex.of(grid.op);
  const dependences = Dependences.of(grid.op);
  return mapOps(grid.op, (op) => {
    if (!op.hasTrait(LoopLike)) return undefined;
    const invariant = blocksOf(op)
      .flatMap(({ operations }) => operations)
      .filter((nested) => {
        const load = LoadOp.match(nested);
        return (
          load !== undefined &&
          isRowIndices(load.result) &&
          load.result.type.shape.length === 1 &&
          IntegerType.is(load.result.type.element) &&
          bufferInfo(load.source.buffer.type)?.space === "global" &&
          dependences.writersOf(load.source.buffer).length === 0 &&
          nested.operands.every((operand) => !uses.ancestors(operand).includes(uses.parent(nested) ?? op))
        );
      });
    if (invariant.length === 0) return undefined;
    return [
      ...invariant,
      mapBlocks(op, (block) => flatMapBlock(block, (nested) => (invariant.includes(nested) ? [] : nested))),
    ];
  });
}

/** A buffer becomes a ring only if its copies' places are literals, which constants may as well be. */
export function foldCopyOffsets(grid: Grid, context: Pick<Context, "facts">): Operation {
  return mapOps(grid.op, (op) => {
    const copy = CopyOp.match(op);
    if (!copy || !isLoad(pairOf(copy))) return undefined;
    const { shape, sizes } = pairOf(copy).destination;
    const offsets = copy.destination.offsets.map((offset, axis) => {
      const constant = offset instanceof Value ? context.facts.constant(offset) : undefined;
      return constant !== undefined && constant >= 0 && constant + Number(sizes[axis]) <= shape[axis]
        ? constant
        : offset;
    });
    return offsets.every((offset, axis) => offset === copy.destination.offsets[axis])
      ? undefined
      : CopyOp.update(op, { destination: { ...copy.destination, offsets } });
  });
}
