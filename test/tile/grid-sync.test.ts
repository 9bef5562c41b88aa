/** The grid-wide barrier. */
import { expect, it } from "vitest";
import { checkKernel, HostTensor } from "../harness/check-kernel.ts";

/** In each round, every point passes its rows on to the next. */
const rotation = (barrier: string) => `func.func @f(%X: memref<?x64xf32>, %W: memref<?x64xf32>) {
  %rows, %columns = tile.shape %X
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c8 = arith.constant 8 : index
  tile.grid (%i) to (%rows) step (8) warps(4) {
    %tile = tile.alloc : !tile.shared<8x64xf32>
    %past = arith.addi %i, %c8 : index
    %next = arith.remui %past, %rows : index
    scf.for %round = %c0 to %c3 step %c1 {
      tile.copy %X[%i, 0] to %tile
      tile.copy %tile to %W[%next, 0]
      ${barrier}
      %w = tile.load %W[%i, 0] : tensor<8x64xf32>
      tile.grid_sync
      tile.store %w to %X[%i, 0]
    }
  }
  return
}`;

const argumentsFor = (points: number) => ({
  X: HostTensor.from("f32", [8 * points, 64], (i) => i >> 9),
  W: `zeros:${8 * points}x64`,
});

it.each(["sm_80", "sm_90a", "sm_100a"] as const)(
  "orders loads, stores and copies of all points on %s",
  (target) => {
    const { tensors, plan } = checkKernel(rotation("tile.grid_sync"), {
      target,
      args: argumentsFor(5),
      schedules: [0, 1],
    });
    expect([0, 1, 2, 3, 4].map((point) => tensors.X.reader()(point << 9))).toEqual([2, 3, 4, 0, 1]);
    expect(JSON.stringify(plan)).toContain('"cooperative":true');
  },
);

it("is what keeps that kernel from racing", () => {
  expect(() => checkKernel(rotation(""), { target: "sm_80", args: argumentsFor(5) })).toThrow(/race/);
});

it("is refused where the points cannot all be resident", () => {
  const options = { target: "sm_90a", args: argumentsFor(40), multiprocessors: 2 } as const;
  expect(() => checkKernel(rotation("tile.grid_sync"), options)).toThrow(/cooperative/);
});
