import { expect, test } from "vitest";
import { checkKernel } from "../harness/check-kernel.ts";
import { expectRefusal, kernel } from "./kernels.ts";

/** All the buffers are written, then all are read back. */
function together(buffers: readonly string[]): string {
  const each = (line: (buffer: string, i: number) => string) => buffers.map(line).join("\n");
  const corner = (buffer: string) => `[${buffer.startsWith("128") ? "" : "1, "}0, 0]`;
  return kernel(
    buffers.map((buffer, i) => `%g${i}: memref<2x128x4x${buffer.split("x").at(-1)}>`).join(", "),
    `${each((buffer, i) => `%m${i} = tmem.alloc : !tmem.buffer<${buffer}>`)}
    ${each((buffer, i) => `tile.copy %g${i}[0] to %m${i}${corner(buffer)}`)}
    ${each((buffer, i) => `tile.copy %m${i}${corner(buffer)} to %g${i}[1]`)}`,
  );
}

test.each([
  [["128x8xf32"], 32],
  [["128x96xf32"], 128],
  [["128x128xbf16"], 64],
  [["2x128x96xf32"], 256],
  [["128x4xf32", "128x384xf32", "128x4xf32", "128x4xf32"], 512],
])("%j takes one request of %i columns", (buffers, columns) => {
  const { ptx } = checkKernel(together(buffers), { target: "sm_100a" });
  const requests = [...ptx.matchAll(/tcgen05\.(alloc|relinquish|dealloc)\S*(?: .*, (\d+))?;/g)];
  expect(requests.map(([, name, count]) => `${name} ${count ?? ""}`)).toEqual([
    `alloc ${columns}`,
    "relinquish ",
    `dealloc ${columns}`,
  ]);
});

test("more than 512 live columns are refused, also when one buffer is freed by hand", () => {
  const source = together(["128x384xf32", "128x160xf32"]).replace("\n  }", "\n tmem.dealloc %m0\n }");
  expectRefusal(source, /544 columns are live here/, "%m1 = tmem.alloc", "sm_100a");
});

test("a chip without TMEM is named", () => {
  expectRefusal(together(["128x8xf32"]), /sm_90a/, "%m0", "sm_90a");
});

test("a pair that frees by hand reuses the columns only once both blocks have read them", () => {
  const product = (i: number) => `%d${i} = tmem.alloc : !tmem.buffer<128x32xf32>
    nvgpu.cluster_sync
    scf.if %even {
      tcgen05.mma %a, %b, %d${i} transpose_b accumulate(%false) pair
      tcgen05.commit %done[${i}] pair multicast(3)
    }
    mbarrier.wait %done[${i}] parity(0)
    tile.copy %d${i} to %D[${i}, %block]
    tmem.dealloc %d${i}`;
  const source = `func.func @pair(%A: memref<2x128x16xf16>, %B: memref<2x16x16xf16>, %D: memref<2x2x128x32xf32>) {
    %false = arith.constant false
    %c0 = arith.constant 0 : index
    tile.grid (%block) to (2) step (1) warps(4) cluster(2) {
      %even = arith.cmpi eq, %block, %c0 : index
      %a = tile.alloc : !tile.shared<128x16xf16>
      %b = tile.alloc : !tile.shared<16x16xf16>
      %done = mbarrier.alloc count(1) cluster : !mbarrier.group<2>
      tile.copy %A[%block] to %a
      tile.copy %B[%block] to %b
      ${product(0)}
      ${product(1).replace("nvgpu.cluster_sync", "")}
    }
    return
  }`;
  const { ptx } = checkKernel(source, { target: "sm_100a", schedules: [0, 1, 2] });
  expect(ptx).toMatch(/tcgen05\.alloc\.cta_group::2.*, 32;/);
});
