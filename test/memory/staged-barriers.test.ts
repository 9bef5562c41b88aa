/** Block and cluster barriers obey one rule in a loop that asks for stages, with or without TMA. */
import { expect, test } from "vitest";
import { checkKernel } from "../harness/check-kernel.ts";
import { series } from "./kernels.ts";

test.each([
  ["block", "outside", "sm_80"],
  ["block", "inside", "sm_90a"],
  ["cluster", "outside", "sm_90a"],
  ["cluster", "inside", "sm_100a"],
] as const)(
  "%s barriers allocated %s the loop keep their counts and phases on %s",
  (scope, where, target) => {
    const clustered = scope === "cluster";
    const alloc = `%g = mbarrier.alloc count(${clustered ? 8 : 4}) ${clustered ? "cluster" : ""} : !mbarrier.group<2>`;
    const meet = (slot: number) =>
      `${(clustered ? ["remote(0)", "remote(1)"] : [""]).map((rank) => `mbarrier.arrive %g[${slot}] per(warp) ${rank}`).join("\n")}
    mbarrier.wait %g[${slot}] parity(${where === "inside" ? 0 : "%i"})`;
    const source = `func.func @sum(%in: memref<2x5x64xi32>, %out: memref<2x64xi32>, %n: index) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    tile.grid (%block) to (2) step (1) warps(4) ${clustered ? "cluster(2)" : ""} {
      %s = tile.alloc : !tile.shared<64xi32>
      ${where === "outside" ? alloc : ""}
      scf.for %i = %c0 to %n step %c1 {
        ${where === "inside" ? alloc : ""}
        tile.copy %in[%block, %i] to %s
        ${meet(0)}
        tile.atomic_add %s to %out[%block]
        ${meet(1)}
      } {tile.stages = 3}
    }
    return
  }`;
    const args = { in: series(640, (i) => Math.floor(i / 64)), out: "zeros:2x64", n: 5 };
    const { tensors } = checkKernel(source, {
      target,
      args,
      moreArgs: [{ n: 0 }, { n: 1 }],
      schedules: [0, 1],
    });
    expect(tensors.out.toArray()).toEqual(series(128, (i) => (i < 64 ? 10 : 35)));
  },
);
