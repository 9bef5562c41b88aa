/**
 * Which rows of a tensor a TMA instruction takes, in the order that shared memory has them. A row runs along the
 * innermost axis. Each function gives their addresses, counted from `origin`, with NaN for one outside the tensor.
 */
import type { DecodedTensorMap } from "./tensor-map.ts";

function along({ dims, strideBytes }: DecodedTensorMap, axis: number, index: number): number {
  return index >= 0 && index < dims[axis] ? index * strideBytes[axis - 1] : Number.NaN;
}

export function tiledRows(map: DecodedTensorMap, origin: number, corner: readonly number[]): number[] {
  let rows = [origin];
  for (let axis = 1; axis < map.dims.length; axis++) {
    const inner = rows;
    rows = [];
    for (let step = 0; step < map.box[axis]; step += map.elementStrides[axis]) {
      const offset = along(map, axis, corner[axis] + step);
      for (const row of inner) rows.push(row + offset);
    }
  }
  return rows;
}

export function gatheredRows(map: DecodedTensorMap, origin: number, indices: readonly number[]): number[] {
  return indices.map((index) => origin + along(map, 1, index));
}

/** The first and the last place of the filter's base, along each spatial axis of an im2col map. */
export function filterBounds({ dims, im2col }: DecodedTensorMap): [first: number, last: number][] {
  return (
    im2col?.lowerCorner.map((first, axis) => [first, dims[axis + 1] - 1 + im2col.upperCorner[axis]]) ?? []
  );
}

/** The filter's base walks from `start` along W, H, D and then the images. Each row is the pixel at `offsets` from it. */
export function im2colRows(
  map: DecodedTensorMap,
  origin: number,
  start: readonly number[],
  offsets: readonly number[],
): number[] {
  const bounds = filterBounds(map);
  const base = [...start];
  return Array.from({ length: map.box[1] }, () => {
    const row = base.reduce(
      (sum, index, axis) => sum + along(map, axis + 1, index + (offsets[axis] ?? 0)),
      origin,
    );
    let axis = 0;
    for (; axis < bounds.length; axis++) {
      base[axis] += map.elementStrides[axis + 1];
      if (base[axis] <= bounds[axis][1]) break;
      base[axis] = bounds[axis][0];
    }
    if (axis === bounds.length) base[axis]++;
    return row;
  });
}
