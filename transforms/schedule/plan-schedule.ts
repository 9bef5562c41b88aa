/** Makes every choice of a grid's schedule that neither its attributes nor the options have made. */

import { FuncOp } from "../../dialects/func/index.ts";
import { bufferInfo, GemmOp, RoleOp, syncEffectsOf } from "../../dialects/tile/index.ts";
import { type Grid, isCooperative, mapGrids } from "../../dialects/tile/scope.ts";
import { edit, findOp, integerAttr, mapOps, type Operation, type Value, walk } from "../../ir/index.ts";
import {
  boolOption,
  definePass,
  intOption,
  type OptionValues,
  optionalOption,
} from "../../pass-manager/index.ts";
import { limits } from "../../targets/index.ts";
import { targetOption } from "../target-option.ts";
import { recordSpending } from "./budgets.ts";
import { canPipeline } from "./expand-pipelines.ts";
import { type Context, contextOf } from "./loops/grid-pass.ts";
import { gridPins, LARGEST_PIN, type Pin, stagesPin } from "./loops/pins.ts";
import { canStage, storesOf } from "./loops/staging.ts";
import { type Stream, streamsOf } from "./loops/streams.ts";
import { streamsToHalve } from "./mma-warps/pairs.ts";
import { canLoadInRole } from "./partition.ts";
import {
  defaultMulticast,
  hasRoomForProducer,
  isUneven,
  loadsInUnison,
  MOST_CONSUMER_WARPS,
  paysToDouble,
  residentCtas,
  stagesThatTmemHolds,
  strainsL2,
} from "./plan-defaults.ts";
import { hintedStages, planMemory } from "./plan-memory.ts";
import { warnOfUnmetPins } from "./unmet-pins.ts";

/** A producer's block has its SM to itself, so it may as well use the shared memory. */
const PRODUCER_STAGES = 8;
/** Other blocks leave room for their neighbours. */
const SOFTWARE_STAGES = 3;
/** A group is this many elements wide, which makes the tiles in flight about square. */
const GROUP_EXTENT = 2048;

export const planOptions = {
  stages: optionalOption(
    intOption(1, "The depth of loops without tile.stages; 1 turns pipelining off", {
      min: 1,
      max: LARGEST_PIN,
    }),
  ),
  specialize: optionalOption(boolOption(true, "Give the loads to a warp of their own")),
  persistent: optionalOption(boolOption(true, "Launch one block for each SM, and loop over tiles")),
  multicast: optionalOption(
    intOption(1, "Blocks in a cluster that shares loads; 1 for none", {
      min: 1,
      max: limits.blocksPerCluster,
    }),
  ),
  rasterWidth: optionalOption(
    intOption(0, "Visit tiles in groups this many tiles wide; 0 for the plain order", {
      min: 0,
      max: LARGEST_PIN,
    }),
  ),
  staging: optionalOption(
    intOption(0, "Most bytes of shared memory for each store by TMA; 0 stores from registers", {
      min: 0,
      max: LARGEST_PIN,
    }),
  ),
  storeWarp: optionalOption(boolOption(true, "Give the stores by TMA to a warp of their own")),
  holdStores: boolOption(
    true,
    "Keep what does not fit in the staging buffers in registers until the next tile is under way",
  ),
  multicastAxis: optionalOption(
    intOption(0, "The grid axis along which clusters lie", { min: 0, max: LARGEST_PIN }),
  ),
  pingPongTiles: optionalOption(
    boolOption(true, "Double the consumers, and have the two consumer groups take tiles in turn"),
  ),
  overlap: boolOption(true, "Keep MMAs in flight across iterations and other work"),
  mmaWarps: boolOption(true, "Give tcgen05 MMAs to warps of their own"),
  pair: boolOption(true, "Have clusters of two blocks multiply as a pair, where tcgen05 can"),
  rescaleWarps: boolOption(true, "Give the scaling of accumulators in TMEM to a warpgroup of its own"),
  stealWork: optionalOption(boolOption(true, "Have persistent CTAs take tiles by cluster launch control")),
  splitMasks: optionalOption(boolOption(true, "Split loops where a mask hides nothing")),
  pingPong: boolOption(true, "Have warpgroups take turns on the tensor cores in loops with two MMAs"),
};

const options = {
  target: targetOption,
  ...planOptions,
  reserve: intOption(0, "Bytes of shared memory to leave for the scratch space of later passes", {
    min: 0,
    max: LARGEST_PIN,
  }),
};

/** Whether the user has taken synchronisation, or some of the hardware, into their own hands. */
export function isExplicit(op: Operation): boolean {
  const isHardware = ({ type }: Value): boolean => bufferInfo(type)?.space === "tmem";
  return (
    RoleOp.is(op) ||
    syncEffectsOf(op).length > 0 ||
    op.definition.dialect === "nvgpu" ||
    op.results.some(isHardware)
  );
}

function planSchedule(grid: Grid, chosen: OptionValues<typeof options>, context: Context): Operation {
  if (gridPins.planned.of(grid.op)) return grid.op;
  // Reading a hint checks it, even on a loop with nothing to pipeline.
  walk(grid.body, (op) => stagesPin.of(op));
  const { features } = context.target;
  const pinned = <T>(pin: Pin<T>, option: T | undefined): T | undefined => pin.of(grid.op) ?? option;
  const explicit = findOp(grid.body, isExplicit) !== undefined || isCooperative(grid.op);
  const stagesOf = (stream: Stream): number | undefined =>
    hintedStages(stream, grid) ?? (explicit ? 1 : chosen.stages);
  const streams = streamsOf(grid).filter((stream) => stagesOf(stream) !== 1);
  const repeats = ({ parent }: Stream): boolean => parent !== grid.op;

  const canSpecialize = !explicit && features.has("tma") && grid.warps < limits.warpsPerBlock;
  const loadable = canSpecialize ? streams.filter((stream) => canLoadInRole(stream, grid, context)) : [];
  const multiplies = findOp(grid.body, (op) => GemmOp.is(op)) !== undefined;
  const specialize =
    loadable.length > 0 &&
    (pinned(gridPins.specialize, chosen.specialize) ??
      (multiplies && loadable.some(repeats) && hasRoomForProducer(grid, context)));
  const loaded = specialize ? loadable : [];
  const pipelined = streams.filter(
    (stream) => !loaded.includes(stream) && canPipeline(stream, grid, context),
  );

  const portable = <T>(option: T | undefined, fallback: T): T | undefined =>
    explicit ? undefined : (option ?? fallback);
  const persistent =
    !isCooperative(grid.op) &&
    (pinned(gridPins.persistent, portable(chosen.persistent, specialize && !grid.cluster)) ?? false);
  const canShare = specialize && features.has("multicast") && !grid.cluster;
  const mmaWarps = specialize && features.has("tcgen05") && pinned(gridPins.mmaWarps, chosen.mmaWarps);
  const halvable =
    canShare && mmaWarps && pinned(gridPins.pair, chosen.pair) ? streamsToHalve(grid, loaded, context) : [];
  const paysToShare =
    (features.has("wgmma") && strainsL2(grid, loaded) && !loadsInUnison(grid, loaded, context)) ||
    halvable.length > 0;
  const multicast = canShare
    ? (pinned(gridPins.multicast, chosen.multicast) ??
      (paysToShare ? defaultMulticast(grid, halvable.length > 0 ? halvable : loaded, context) : 1))
    : 1;
  const halved = multicast === 2 ? halvable.map(({ buffer }) => buffer) : [];
  const rasterWidth = pinned(
    gridPins.rasterWidth,
    portable(
      chosen.rasterWidth,
      Math.ceil(GROUP_EXTENT / (context.facts.constant(grid.steps[0]) ?? GROUP_EXTENT)),
    ),
  );

  const canSteal =
    specialize && persistent && features.has("launchControl") && multicast === 1 && !grid.cluster;
  const stealsWork = canSteal && (pinned(gridPins.stealWork, chosen.stealWork) ?? isUneven(grid, loaded));
  const canDouble =
    specialize && persistent && features.has("wgmma") && 2 * grid.warps <= MOST_CONSUMER_WARPS;
  const pingPongsTiles =
    canDouble && (pinned(gridPins.pingPongTiles, chosen.pingPongTiles) ?? paysToDouble(grid, context));
  const stagesStores = !explicit && (specialize || multiplies || chosen.staging !== undefined);
  const memory = planMemory(
    grid,
    {
      repeated: [...loaded.filter(repeats), ...pipelined],
      perPoint: loaded.filter((stream) => !repeats(stream)),
      stores: stagesStores ? storesOf(grid).filter((store) => canStage(store, grid, context)) : [],
      halved,
      persistent,
      consumerGroups: pingPongsTiles ? 2 : 1,
      stages:
        chosen.stages ?? Math.min(specialize ? PRODUCER_STAGES : SOFTWARE_STAGES, stagesThatTmemHolds(grid)),
      mostStagingBytes: chosen.staging ?? Infinity,
      reservedBytes: Math.max(chosen.reserve, gridPins.reserve.of(grid.op) ?? 0),
    },
    context,
  );
  const planned = recordSpending(
    mapOps(grid.op, (op) => memory.pinned.get(op)),
    memory.spending,
  );
  const sharedBytes = context.target.sharedBytesPerBlock - memory.spending.room + memory.spending.total;
  const ctas =
    !explicit && !multiplies && !specialize && pipelined.length > 0
      ? residentCtas(grid, pipelined, sharedBytes, context)
      : 1;
  const isBounded = "min_blocks" in grid.op.attributes || "max_registers" in grid.op.attributes;
  const storeWarp = specialize && !pingPongsTiles && (pinned(gridPins.storeWarp, chosen.storeWarp) ?? true);
  const flags: readonly (readonly [Pin<boolean>, boolean | undefined])[] = [
    [gridPins.planned, true],
    [gridPins.holdStores, specialize && pinned(gridPins.holdStores, chosen.holdStores)],
    [gridPins.pingPongTiles, pingPongsTiles],
    [gridPins.storeWarp, storeWarp],
    [gridPins.splitMasks, pinned(gridPins.splitMasks, portable(chosen.splitMasks, multiplies))],
    [gridPins.specialize, specialize],
    [gridPins.persistent, persistent],
    [gridPins.mmaWarps, mmaWarps],
    [gridPins.pair, halved.length > 0],
    [gridPins.rescaleWarps, (mmaWarps && pinned(gridPins.rescaleWarps, chosen.rescaleWarps)) || undefined],
    [gridPins.stealWork, stealsWork || undefined],
    [gridPins.overlap, !explicit && pinned(gridPins.overlap, chosen.overlap)],
    [gridPins.pingPong, specialize && pinned(gridPins.pingPong, chosen.pingPong)],
  ];
  const counts: readonly (readonly [Pin<number>, number | undefined])[] = [
    [gridPins.multicastAxis, pinned(gridPins.multicastAxis, chosen.multicastAxis)],
    [gridPins.multicast, multicast],
    [gridPins.rasterWidth, grid.cluster ? 0 : rasterWidth],
    [gridPins.reserve, undefined],
  ];
  const bounded = edit(planned, ({ attributes }) => {
    if (ctas > 1 && !isBounded) attributes.min_blocks = integerAttr(ctas);
  });
  const flagged = flags.reduce((op, [pin, value]) => pin.set(op, value), bounded);
  const result = counts.reduce((op, [pin, value]) => pin.set(op, value), flagged);
  warnOfUnmetPins(grid, result, { loaded, pipelined }, context);
  return result;
}

export const planSchedulePass = definePass({
  name: "tile-plan-schedule",
  summary:
    "Chooses each grid's schedule and shares out its shared memory, as attributes that the next passes carry out.",
  anchor: FuncOp,
  options,
  run: (func, chosen) => mapGrids(func, (grid) => planSchedule(grid, chosen, contextOf(func, chosen.target))),
});
