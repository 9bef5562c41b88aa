import { unflatten } from "../numerics/index.ts";
import { LaunchError } from "./errors.ts";
import { HostTensor } from "./tensor.ts";

/** Puts weights into the forms that `tile.gemm` takes, on the host. */

function matrixExtents({ shape }: HostTensor, what: string): readonly number[] {
  if (shape.length !== 2)
    throw new LaunchError(`${what} must be a matrix, but the tensor has ${shape.length} axes`);
  return shape;
}

/** The two of each four values along a row that are not zero, and their positions. */
export function compressSparse(dense: HostTensor): {
  readonly values: HostTensor;
  readonly metadata: HostTensor;
} {
  const [rows, columns] = matrixExtents(dense, "a sparse A");
  if (columns % 16 !== 0)
    throw new LaunchError(`the rows of a sparse A must be a multiple of 16 long, but have ${columns}`);
  const read = dense.reader();
  const kept = new Uint8Array((rows * columns) / 2);
  for (let first = 0; first < rows * columns; first += 4) {
    const places = [0, 1, 2, 3].filter((place) => Number(read(first + place)) !== 0);
    if (places.length > 2)
      throw new LaunchError(
        `row ${Math.floor(first / columns)} has ${places.length} nonzeros in the four columns from ${first % columns}, so it is not 2:4 sparse`,
      );
    kept.set([...new Set([...places, 0, 1])].slice(0, 2).sort(), first / 2);
  }
  return {
    values: HostTensor.from(dense.type, [rows, columns / 2], (i) => read(4 * (i >> 1) + kept[i])),
    metadata: HostTensor.from("i16", [rows, columns / 16], (i) =>
      kept.subarray(8 * i, 8 * i + 8).reduceRight((word, place) => 4 * word + place, 0),
    ),
  };
}

/** RxG scales as R/128 x G/4 blocks of 32x16, padded with ones. */
export function interleaveScales(scales: HostTensor): HostTensor {
  const [rows, columns] = matrixExtents(scales, "scales");
  const read = scales.reader();
  const shape = [Math.ceil(rows / 128), Math.ceil(columns / 4), 32, 16];
  return HostTensor.from(scales.type, shape, (i) => {
    const [down, across, lane, byte] = unflatten(i, shape);
    const [row, column] = [128 * down + 32 * (byte >> 2) + lane, 4 * across + (byte & 3)];
    return row < rows && column < columns ? read(row * columns + column) : 1;
  });
}
