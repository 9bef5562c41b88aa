/** The tile ops that allocate, read and write buffers. */

import type { CopyOperands } from "../../dialects/nvgpu/index.ts";
import { copiedRegions } from "../../dialects/nvgpu/index.ts";
import type { RegionOperand } from "../../dialects/tile/index.ts";
import * as tile from "../../dialects/tile/index.ts";
import { keptSizes, resolved, resolveTensorAccess } from "../../dialects/tile/index.ts";
import { indexedAxes } from "../../dialects/tile/ops/memory.ts";
import * as tmem from "../../dialects/tmem/index.ts";
import { ScalarType, TensorType, type Type, tensorType, type Value } from "../../ir/index.ts";
import { countElements, elementCodec, type Scalar } from "../../numerics/index.ts";
import { type Agent, defineRule } from "../agent.ts";
import { combiners } from "../combiners.ts";
import { loadTile, storedPositions, storeTile, transfer, Window, wholeWindow } from "../regions.ts";
import { ArrayMemory, elementName, Tile } from "../values.ts";

interface Allocation {
  readonly result: Value<Type & { readonly shape: readonly number[]; readonly element: Type }>;
}

function allocateBuffer({ result }: Allocation, agent: Agent): [object] {
  return agent.allocate(result, ArrayMemory.allocate(elementName(result.type.element), result.type.shape));
}

function load(
  { source, result }: { source: tile.RegionOperand; result: Value<TensorType> },
  agent: Agent,
): [Tile] {
  return [loadTile(agent, resolved(tile.resolveTensorAccess(source, result.type.shape)), result.type)];
}

/** Poison may stand where the store drops it. */
function storedTile(agent: Agent, access: tile.TensorAccess, value: Value): Tile {
  return agent.tile(value, () => storedPositions(agent, access, tile.shapeOf(value.type)));
}

function storedScalar(agent: Agent, window: Window, value: Value): Scalar {
  return agent.scalar(value, () => window.inside(new Float64Array(countElements(window.extents))));
}

function store(
  { value, destination }: { value: Value<TensorType>; destination: tile.RegionOperand },
  agent: Agent,
): void {
  const access = resolved(tile.resolveTensorAccess(destination, value.type.shape));
  storeTile(agent, access, storedTile(agent, access, value));
}

/** Single elements are touched often, and resolving a region costs more than the access. */
const loneRegions = new WeakMap<tile.RegionOperand, tile.ResolvedRegion>();

function regionWindow(agent: Agent, operand: tile.RegionOperand): Window {
  const region = loneRegions.get(operand) ?? resolved(tile.resolveRegion(operand));
  loneRegions.set(operand, region);
  return wholeWindow(agent, region);
}

function fill({ value, destination }: { value: Value; destination: tile.RegionOperand }, agent: Agent): void {
  const window = regionWindow(agent, destination);
  window.fill(storedScalar(agent, window, value));
}

defineRule(tile.AllocOp, allocateBuffer);
defineRule(tile.LoadOp, load);
defineRule(tile.StoreOp, store);
defineRule(tile.FillOp, fill);
defineRule(tile.SetOp, fill);
defineRule(tile.GetOp, ({ source }, agent) => [regionWindow(agent, source).read()[0]]);
defineRule(tile.CopyOp, (view, agent) =>
  transfer(agent, resolved(tile.resolveCopy(view.source, view.destination))),
);
defineRule(tile.TransposeOp, (view, agent) =>
  transfer(agent, resolved(tile.resolveTranspose(view.source, view.destination))),
);

defineRule(tile.AtomicAddOp, ({ source, destination }, agent) => {
  const { type } = source.buffer;
  if (TensorType.is(type)) {
    const access = resolved(tile.resolveTensorAccess(destination, type.shape));
    storeTile(agent, access, storedTile(agent, access, source.buffer), combiners.add);
  } else if (ScalarType.is(type)) {
    const window = regionWindow(agent, destination).clipped();
    const { fit } = elementCodec(window.memory.type);
    const [sums, added] = [window.read(), storedScalar(agent, window, source.buffer)];
    for (let i = 0; i < sums.length; i++) sums[i] = fit(combiners.add(sums[i], added));
    window.write(sums);
  } else {
    transfer(agent, resolved(tile.resolveCopy(source, destination)), combiners.add);
  }
});

function gather(agent: Agent, source: RegionOperand, rows: Value<TensorType>, type: TensorType): Tile {
  const columns = type.shape[1];
  const offsets = source.offsets.map((offset) => agent.index(offset));
  const axes = indexedAxes(rows, offsets.length);
  const indices = agent.tile(rows).elements;
  const memory = agent.memory(source.buffer);
  const gathered = Array.from({ length: type.shape[0] }, (_, row) => {
    const corner = [...offsets];
    for (const [i, axis] of axes.entries()) corner[axis] += Number(indices[row * axes.length + i]);
    return new Window(memory, corner, [offsets.length - 1], [columns]).read();
  });
  return Tile.generate(type, (i) => gathered[Math.floor(i / columns)][i % columns]);
}

/** A copy between regions, or a gather if it has `rows`. */
export function transferRows(agent: Agent, view: CopyOperands): void {
  const pair = copiedRegions(view);
  if (!view.rows) {
    transfer(agent, pair);
    return;
  }
  const { destination } = pair;
  const type = tensorType(keptSizes(destination).map(Number), destination.element);
  const tile = gather(agent, view.source, view.rows, type);
  storeTile(agent, resolved(resolveTensorAccess(view.destination, type.shape)), tile);
}

defineRule(tile.GatherOp, ({ source, rows, result }, agent) => [gather(agent, source, rows, result.type)]);
defineRule(tile.CopyRowsOp, (view, agent) => transferRows(agent, view));

defineRule(tmem.TmemAllocOp, allocateBuffer);
defineRule(tmem.TmemLoadOp, load);
defineRule(tmem.TmemStoreOp, store);
defineRule(tmem.TmemScaleOp, ({ destination, factors }, agent) => {
  const window = wholeWindow(agent, tile.resolved(tile.resolveRegion(destination)));
  const [old, { elements }] = [window.read(), agent.tile(factors)];
  const columns = old.length / elements.length;
  window.write(
    Float64Array.from(old, (value, i) =>
      Math.fround(Number(value) * Number(elements[Math.floor(i / columns)])),
    ),
  );
});
defineRule(tmem.TmemDeallocOp, ({ buffer }, agent) => {
  agent.memory(buffer).freed = true;
});

// After placement. Whether the views overlap wrongly in the hardware's columns is the simulator's to find.
defineRule(tmem.TmemViewOp, allocateBuffer);
defineRule(tmem.TmemReserveOp, () => undefined);
defineRule(tmem.TmemRelinquishOp, () => undefined);
defineRule(tmem.TmemReleaseOp, () => undefined);
