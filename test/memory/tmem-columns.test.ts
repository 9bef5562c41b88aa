import { expect, test } from "vitest";
import { checkKernel } from "../support/check-kernel.ts";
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
