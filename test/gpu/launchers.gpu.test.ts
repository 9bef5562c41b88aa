import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { build, CudaTensor, compile, HostTensor, output } from "../../runtime/index.ts";
import { example, gpu } from "../harness/check-kernel.ts";
import { cc, cudaInclude } from "../runtime/launch-log.ts";

const folder = mkdtempSync(join(tmpdir(), "tile-gpu-"));
afterAll(() => rmSync(folder, { recursive: true }));

async function emit(name: string, format: string, extension: string) {
  const target = [...new Set(["sm_80", gpu.bestTarget(), "sm_100a"])];
  const [{ contents }] = await build(example(name), { target, emit: format, cache: false });
  writeFileSync(join(folder, `${name}.${extension}`), contents);
}

const hasTorch =
  gpu && spawnSync("python3", ["-c", "import importlib.util as u; assert u.find_spec('torch')"]).status === 0;

describe.skipIf(!gpu)("calling kernels", () => {
  it.skipIf(!hasTorch)("from PyTorch", async () => {
    await emit("gemm", "python", "py");
    await emit("attention", "python", "py");
    const env = { ...process.env, PYTHONPATH: folder };
    const run = spawnSync("python3", ["-B", join(import.meta.dirname, "from_pytorch.py")], {
      env,
      encoding: "utf8",
    });
    expect(run.stderr).toMatch(/Ran 4 tests.*\n\nOK/);
  });

  it.skipIf(!cc || !cudaInclude)("from C", async () => {
    await emit("gemm", "c", "h");
    const flags = [
      "-Wall",
      "-Werror",
      `-I${cudaInclude}`,
      "-I.",
      `-L${cudaInclude}/../lib64/stubs`,
      "-lcuda",
    ];
    execFileSync(cc, [join(import.meta.dirname, "from_c.c"), ...flags], { cwd: folder });
    expect(execFileSync("./a.out", { cwd: folder, encoding: "utf8" })).toBe(
      "52800 of 52800 right\nargument 'B' must be in the memory of the current device, 0\n",
    );
  });

  it("from Node, on streams, with timing", () => {
    const transpose = compile(example("transpose"), { cache: false });
    const inputs = [1, 2, 3, 4].map((seed) => HostTensor.random("f16", [300, 8 * seed], seed));
    const streams = inputs.map(() => gpu.createStream());
    const outputs = inputs.map(
      (A, i) => transpose.on(streams[i])(A.toCuda(), output(A.shape.toReversed()))[0],
    );
    expect(outputs.map((B) => B.toArray())).toEqual(inputs.map((A) => A.permute([1, 0]).toArray()));
    expect(outputs[0]).toBeInstanceOf(CudaTensor);
    expect(transpose.time([inputs[0], outputs[0]], 5)).toMatchObject({
      runs: 5,
      medianMs: expect.any(Number),
    });
    for (const stream of streams) stream.destroy();
  });
});
