import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, expect, it } from "vitest";
import { formatNpy, npyValues, parseNpy } from "../../numerics/index.ts";
import { bytesIn, kernelCase, output, range } from "./harness/cases.ts";

const folder = mkdtempSync(join(tmpdir(), "tile sim "));
afterAll(() => rmSync(folder, { recursive: true }));

function run(...args: string[]) {
  return spawnSync(process.execPath, [resolve(import.meta.dirname, "../../dist/tile-sim.js"), ...args], {
    cwd: folder,
    encoding: "utf8",
  });
}

function floats(name: string, values: number[]): void {
  writeFileSync(
    join(folder, name),
    formatNpy({ dtype: "f8", shape: [values.length], bytes: bytesIn(Float64Array.from(values)) }),
  );
}

function launchFile(name: string, expected: string): void {
  const buffers = {
    x: { dtype: "bf16", shape: [64], input: "x.npy" },
    y: { dtype: "bf16", shape: [64], expect: expected },
  };
  writeFileSync(
    join(folder, name),
    JSON.stringify({
      grid: [1],
      block: [64],
      dynamicSharedBytes: 128,
      buffers,
      params: [{ buffer: "x" }, { buffer: "y" }],
    }),
  );
}

const { ptx } = kernelCase({
  buffers: { x: output("bf16", 64), y: output("bf16", 64) },
  body: `mad.wide.u32 %d0, %t, 2, %x; ld.global.b16 %h0, [%d0]; mad.lo.u32 %r0, %t, 2, %s; st.shared.b16 [%r0], %h0;
    bar.sync 0;
    xor.b32 %r0, %r0, 126; ld.shared.b16 %h0, [%r0]; mad.wide.u32 %d0, %t, 2, %y; st.global.b16 [%d0], %h0;`,
});
const reversed = range(64, (index) => 63 - index);
writeFileSync(join(folder, "kernel.ptx"), ptx);
writeFileSync(join(folder, "racy.ptx"), ptx.replace("bar.sync 0;", ""));
floats("x.npy", range(64));
floats("y.npy", reversed);
floats("wrong.npy", reversed.with(9, 0));
floats("short.npy", [1]);
for (const [name, expected] of Object.entries({ launch: "y", wrong: "wrong", short: "short" }))
  launchFile(`${name}.json`, `${expected}.npy`);

it("runs a folder, compares, and saves bf16 as float32", () => {
  expect(run(folder, "--seed=3", "--save", "y=saved.npy")).toMatchObject({
    status: 0,
    stderr: "",
    stdout: expect.stringMatching(/^ok: 'y' as expected/),
  });
  const saved = parseNpy(readFileSync(join(folder, "saved.npy")));
  expect([saved.dtype, ...npyValues(saved)]).toEqual(["f4", ...reversed]);
});

it("exits with 1 on a race, and saves nothing", () => {
  const { status, stderr } = run(
    "racy.ptx",
    "--launch=launch.json",
    "--allow=uninitialized",
    "--save=y=never.npy",
  );
  expect([status, existsSync(join(folder, "never.npy"))]).toEqual([1, false]);
  expect(stderr).toMatch(/^racy.ptx:\d+:\d+: error: race: .*--seed=0 replays this run\n$/s);
});

it.each([
  [
    ["kernel.ptx", "--launch=wrong.json"],
    1,
    /mismatch: 1 of 64 elements of 'y' .* y\[9\] = 54, where 0 is expected/,
  ],
  [
    ["kernel.ptx", "--launch=short.json"],
    1,
    /buffers.y.expect names 'short.npy', which has the shape \[1\], not \[64\]/,
  ],
  [["launch.json", "--launch=launch.json"], 1, /^launch.json:1:1: error: expected '.version'/],
  [[".", "--step-limit=5"], 1, /limit of 5 steps/],
  [["kernel.ptx"], 2, /--launch must name/],
  [["absent"], 2, /cannot read 'absent'/],
  [[".", "--deny=nothing"], 2, /there is no switch 'nothing'/],
  [[".", "--save=z=z.npy"], 2, /there is no buffer 'z'/],
])("%j exits with %i", (args, status, message) => {
  expect(run(...args)).toMatchObject({ status, stdout: "", stderr: expect.stringMatching(message) });
});
