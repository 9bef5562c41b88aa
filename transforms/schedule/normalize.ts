/**
 * Brings the many ways to write a load to the one that can run ahead: a copy into a shared buffer.
 *
 *   only MMAs read it              they read the buffer
 *   it is stored to a buffer       it is copied there
 *   any other load in a loop       it is loaded from the buffer, where the loop has other work to hide it under
 */

import { indexFacts } from "../../analysis/index-facts.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { ForOp } from "../../dialects/scf/index.ts";
import {
  AllocOp,
  CopyRowsOp,
  GatherOp,
  GemmOp,
  GetOp,
  GridOp,
  LoadOp,
  ReduceOp,
  SharedType,
  StoreOp,
  sharedType,
  whole,
} from "../../dialects/tile/index.ts";
import { GatherNdOp } from "../../dialects/tile/ops/indexed.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { mapGrids } from "../../dialects/tile/scope.ts";
import {
  Builder,
  byteWidth,
  collect,
  elementCount,
  findOp,
  hasType,
  LoopLike,
  MemRefType,
  type Operation,
  sameShape,
  TensorType,
  UseIndex,
  Value,
  walk,
} from "../../ir/index.ts";
import { elementTypeOf } from "../../ir/types.ts";
import { boolOption, definePass, optionalOption } from "../../pass-manager/index.ts";
import type { Item } from "./loops/dependences.ts";
import { buffersReadBy, Dependences } from "./loops/dependences.ts";
import type { Context } from "./loops/grid-pass.ts";
import { gridPins, stagesPin } from "./loops/pins.ts";
import { asCopy, isRowIndices } from "./loops/streams.ts";
import { Sweep } from "./loops/sweep.ts";
import { canCopyAsync, pairOf } from "./loops/transports.ts";
import { countLoops } from "./normalize/counted-loops.ts";
import type { Fetch } from "./normalize/fetches.ts";
import { fetchAt } from "./normalize/fetches.ts";
import { foldIntoMmas } from "./normalize/fold-mmas.ts";
import { foldCopyOffsets, hoistInvariantLoads, unrollPageLoops } from "./normalize/loops.ts";
import { findRectangles } from "./normalize/rectangles.ts";
import { isExplicit } from "./plan-schedule.ts";

/** Below this, the barriers of a loop without MMAs cost more than its loads' latency. */
const LEAST_PREFETCHED_BYTES = 4096;

export const prefetchOption = optionalOption(
  boolOption(true, "Fetch a loop's other loads ahead through shared memory, as the operands of MMAs are"),
);

const bytesIn = ({ result, shape }: Fetch): number =>
  elementCount(shape) * byteWidth(elementTypeOf(result.type));

const isPortable = (grid: Grid): boolean => !findOp(grid.body, isExplicit) && !gridPins.planned.of(grid.op);

/** Whether the op is an MMA whose tensor cores could take the value from shared memory. */
function readsFromShared(op: Operation, value: Value): boolean {
  const gemm = GemmOp.match(op);
  const scales = gemm && !gemm.interleaved ? [gemm.scaleA, gemm.scaleB] : [];
  return (
    gemm !== undefined &&
    gemm.c !== value &&
    ![...scales, gemm.metadata].some((side) => side?.buffer === value)
  );
}

class Normalizer {
  readonly #uses: UseIndex;
  readonly #dependences: Dependences;
  readonly #isPortable: boolean;
  readonly #rowSources: ReadonlySet<Item>;
  #loadSources: ReadonlySet<Item> | undefined;

  constructor(
    private readonly grid: Grid,
    private readonly prefetch: boolean | undefined,
    private readonly prefetchesScalars: boolean,
    private readonly copiesGathers: boolean,
    private readonly context: Pick<Context, "func" | "facts">,
  ) {
    this.#uses = UseIndex.of(grid.op);
    this.#dependences = Dependences.of(grid.op);
    this.#isPortable = isPortable(grid);
    const rows = [
      ...[...collect(grid.body, CopyRowsOp), ...collect(grid.body, GatherOp)].map((it) => it.rows),
      ...collect(grid.body, GatherNdOp).flatMap(({ op }) => (fetchAt(op, this.#uses) ? op.operands : [])),
    ];
    this.#rowSources = this.#dependences.sliceOf(rows, (item) => item === grid.op);
  }

  run(): Operation {
    const replacements = new Map<Operation, (sweep: Sweep) => void>();
    return Sweep.over(this.grid, (op, sweep) => {
      const fetch = fetchAt(op, this.#uses);
      const planned = fetch && (this.#asOperand(fetch) ?? this.#asCopy(fetch) ?? this.#asPrefetch(fetch));
      if (fetch && planned) {
        for (const old of fetch.operations) replacements.set(old, () => {});
        replacements.set(planned.at, planned.emit);
      }
      replacements.get(op)?.(sweep);
      return replacements.has(op);
    });
  }

  #asOperand(fetch: Fetch): Replacement | undefined {
    const { result, operations } = fetch;
    const users = this.#uses.users(result);
    const isOnlyMultiplied = users.length > 0 && users.every((user) => readsFromShared(user, result));
    const isPlain = operations.length === 1 && LoadOp.is(operations[0]) && !fetch.isMasked;
    if (!isOnlyMultiplied || !(isPlain || this.#canRunAhead(fetch))) return undefined;
    return this.#throughNewBuffer(fetch, fetch.shape, (buffer) => buffer);
  }

  #asCopy(fetch: Fetch): Replacement | undefined {
    const users = this.#uses.users(fetch.result);
    const store = users.length === 1 ? StoreOp.match(users[0]) : undefined;
    const buffer = store?.destination.offsets.length === 0 ? store.destination.buffer : undefined;
    if (!store || !buffer || !hasType(buffer, SharedType)) return undefined;
    if (!sameShape(buffer.type.shape, fetch.shape) || !this.#canRunAhead(fetch)) return undefined;
    return { at: store.op, emit: ({ builder }) => fetch.copyTo(builder, buffer) };
  }

  #asPrefetch(fetch: Fetch): Replacement | undefined {
    const loop = this.#uses.parent(fetch.operations[0]);
    const { type } = fetch.result;
    const shape = TensorType.is(type) ? type.shape.filter((extent) => extent > 1) : fetch.shape;
    if (!loop || !ForOp.is(loop) || shape.length === 0 || fetch.isMasked) return undefined;
    // A gather whose rows came through shared memory could not run ahead.
    if (this.#rowSources.has(fetch.result)) return undefined;
    if (!(this.prefetch ?? this.#paysToPrefetch(loop)) || !this.#canRunAhead(fetch)) return undefined;
    if (!TensorType.is(type) && (!this.prefetchesScalars || this.#steersLoads(fetch.result)))
      return undefined;
    return this.#throughNewBuffer(fetch, shape, (buffer, builder) =>
      TensorType.is(type)
        ? builder.create(LoadOp, { source: whole(buffer), result: type }).result
        : builder.create(GetOp, { source: { buffer, offsets: [0] } }).result,
    );
  }

  /** Whether a load's place, or a branch or bound around it, follows from the scalar. The producer must then read it too. */
  #steersLoads(scalar: Value): boolean {
    if (!this.#loadSources) {
      const isInput = (buffer: Value): boolean =>
        MemRefType.is(buffer.type) && this.#dependences.writersOf(buffer).length === 0;
      const loads: Operation[] = [];
      walk(this.grid.op, (op) => {
        if (buffersReadBy(op).some(isInput)) loads.push(op);
      });
      this.#loadSources = this.#dependences.sliceOf(loads, (item) => item === this.grid.op);
    }
    return this.#loadSources.has(scalar);
  }

  /** Other warps hide a load's latency, unless MMAs leave room for few of them, or a reduction holds up the next loads. */
  #paysToPrefetch(loop: Operation): boolean {
    const stages = stagesPin.of(loop);
    if (stages !== undefined) return stages > 1;
    if (findOp(loop, (op) => GemmOp.is(op))) return true;
    const { operations } = ForOp.view(loop).body;
    const bytes = operations
      .flatMap((op) => fetchAt(op, this.#uses) ?? [])
      .reduce((sum, it) => sum + bytesIn(it), 0);
    return operations.some((op) => ReduceOp.is(op)) && bytes >= LEAST_PREFETCHED_BYTES;
  }

  /** It stands in a loop, and what it reads is known ahead, never written, and aligned for an asynchronous copy. */
  #canRunAhead(fetch: Fetch): boolean {
    const loop = this.#uses.ancestors(fetch.operations[0]).find((outer) => outer.hasTrait(LoopLike));
    if (!this.#isPortable || !loop || this.#dependences.writersOf(fetch.memref).length > 0) return false;
    const isOutside = (item: Item): boolean => !this.#uses.ancestors(item).includes(loop);
    const gathers = !LoadOp.is(fetch.operations[0]) && !GetOp.is(fetch.operations[0]);
    if (gathers && !this.copiesGathers) return false;
    const slice = [...this.#dependences.sliceOf([fetch.operations[0]], isOutside)];
    if (
      !slice.every(
        (item) => isOutside(item) || this.#dependences.isRepeatable(item) || (gathers && isRowIndices(item)),
      )
    )
      return false;
    const trial = new Builder();
    fetch.copyTo(trial, new Value(sharedType(fetch.shape, elementTypeOf(fetch.result.type))));
    return trial
      .take()
      .flatMap((op) => asCopy(op) ?? [])
      .every((copy) => canCopyAsync(pairOf(copy), this.context));
  }

  #throughNewBuffer(
    fetch: Fetch,
    shape: readonly number[],
    read: (buffer: Value, builder: Builder) => Value,
  ): Replacement {
    const { operations, result } = fetch;
    return {
      at: operations[0],
      emit(sweep) {
        const { builder } = sweep;
        const buffer = builder.create(
          AllocOp,
          { result: sharedType(shape, elementTypeOf(result.type)) },
          { name: result.name },
        ).result;
        fetch.copyTo(builder, buffer);
        sweep.replace(operations[operations.length - 1], [read(buffer, builder)]);
      },
    };
  }
}

/** What stands for a fetch's ops, in the place of one op. */
interface Replacement {
  readonly at: Operation;
  emit(sweep: Sweep): void;
}

export const normalizePass = definePass({
  name: "tile-normalize",
  summary:
    "Gives loops and accesses their plainest form, folds permutes and additions into MMAs, and turns loads into copies that can run ahead.",
  anchor: FuncOp,
  options: {
    prefetch: prefetchOption,
    prefetchScalars: boolOption(true, "Under `prefetch`, also fetch single floats ahead"),
  },
  run(written, { prefetch, prefetchScalars }) {
    const factsOf = (func: Operation): Pick<Context, "func" | "facts"> => ({
      func,
      get facts() {
        return indexFacts(func);
      },
    });
    const eachPortable = (
      root: Operation,
      rewrite: (grid: Grid, context: Pick<Context, "facts">) => Operation,
    ): Operation => mapGrids(root, (grid) => (isPortable(grid) ? rewrite(grid, factsOf(root)) : grid.op));
    const func = [countLoops, findRectangles, unrollPageLoops, foldCopyOffsets, hoistInvariantLoads].reduce(
      eachPortable,
      written,
    );
    return mapGrids(func, (grid) => {
      const folded = GridOp.view(
        [gridPins.prefetch, gridPins.findRectangles].reduce(
          (op, pin) => pin.set(op, undefined),
          foldIntoMmas(grid),
        ),
      );
      return new Normalizer(
        folded,
        gridPins.prefetch.of(grid.op) ?? prefetch,
        prefetchScalars,
        gridPins.findRectangles.of(grid.op) ?? true,
        factsOf(func),
      ).run();
    });
  },
});
