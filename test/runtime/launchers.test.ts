/** The Node, Python and C launchers must send the same launches, and refuse the same calls. */
import { rmSync } from "node:fs";
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from "vitest";
import type { Program } from "../../backends/plan/format.ts";
import { type ElementName, rowMajorStrides } from "../../numerics/index.ts";
import type { TensorView } from "../../runtime/arguments.ts";
import { Compiler } from "../../runtime/build.ts";
import type { TargetName } from "../../targets/index.ts";
import { example } from "../harness/check-kernel.ts";
import {
  type Call,
  cc,
  cLog,
  cudaInclude,
  driverLog,
  nodeLog,
  pythonLog,
  standInDriver,
} from "./launch-log.ts";

const compiler = new Compiler({ cache: false });

function programOf(source: string, target: TargetName = "sm_90a"): Program {
  return compiler.program(compiler.load(source), target);
}

function tensor(
  address: number,
  shape: number[],
  strides = rowMajorStrides(shape),
  type: ElementName = "bf16",
): TensorView {
  return { type, shape, strides, address: BigInt(address) };
}

describe.skipIf(!cc || !cudaInclude)("launchers", () => {
  let folder: string;
  beforeAll(() => {
    folder = standInDriver();
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  /** Node's log, once the others are seen to agree. Errors need only name the same argument. */
  function agreedLog(programs: readonly Program[], calls: readonly Call[]): string[] {
    const log = nodeLog(programs[0], calls);
    const gist = (entries: string[]) =>
      entries.map((entry) => entry.replace(/(error: argument '.*?' \w+).*/, "$1"));
    expect(gist(pythonLog(folder, programs, calls))).toEqual(gist(log));
    expect(gist(cLog(folder, programs, calls))).toEqual(gist(log));
    return log;
  }

  it("pick the device's target, build tensor maps, and name a wrong argument", () => {
    const programs = (["sm_90a", "sm_80", "sm_100a"] as const).map((target) =>
      programOf(example("gemm"), target),
    );
    const [a, b, c] = [
      tensor(0x10000, [100, 64]),
      tensor(0x7f0000020000, [72, 64]),
      tensor(0x30000, [100, 72]),
    ];
    const log = agreedLog(programs, [
      [a, b, c],
      [a, a, tensor(0x30000, [1, 8], [12345, 1])],
      [tensor(0, [100, 0]), tensor(0, [72, 0]), c],
      [tensor(0, [0, 64]), b, tensor(0, [0, 72])],
      [{ ...a, type: "f32" }, b, c],
      [a, tensor(0x20000, [72]), c],
      [a, tensor(0x20000, [72, 64], [1, 72]), c],
      [a, tensor(0x20008, [72, 64]), c],
      [a, b, tensor(0x30000, [1, 12])],
      [a, b, tensor(0x10100, [100, 72])],
      [tensor(0x10000, [2 ** 31, 8]), b, c],
    ]);
    expect(log[0]).toContain(`map(${0x7f0000020000},9,3;64,0,64;72,128,`);
    expect(log[1]).toMatch(/^gemm_kernel /m);
    expect(log[2]).toMatch(/^clear 16\nclear 16\ngemm_kernel .*map\(\d+,9,3;1,0,64;1,16,/);
    expect(log[3]).not.toContain("gemm_kernel");
    expect(log.slice(4)).toEqual([
      "error: argument 'A' must have element type bf16, but has f32\n",
      "error: argument 'B' must have shape ?x?, but has 72\n",
      "error: argument 'B' must have stride 64 on axis 0 (row-major), but has 1\n",
      "error: argument 'B' must be aligned to 16 bytes, but its address is 8 past a multiple of that\n",
      "error: argument 'C' must be aligned to 16 bytes, but its stride on axis 0 is 24 bytes\n",
      "error: argument 'C' is written, so it may not overlap argument 'A'\n",
      "error: argument 'A' has extent 2147483648 on axis 0, outside 0 to 2147483647\n",
    ]);
  });

  it("run loops, branches, workspaces and assertions, and keep the source's names as text", () => {
    const program = programOf(String.raw`
      !view = memref<?x?xf32, strided<[?, 1]>>
      func.func @"max */ \22; exit(1) #\0A"(%in: !view, %NULL: !view, %0: index) {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %sms = tile.multiprocessors : index
        %fits = arith.cmpi slt, %0, %sms : index
        cf.assert %fits, "100%s \22wrong\22\5C??/"
        %scratch = memref.alloc(%sms) : memref<?x4xf32>
        launch.clear %scratch
        %last:2 = scf.for %i = %c0 to %0 step %c1 iter_args(%a = %c0, %b = %sms) -> (index, index) {
          %blocks = scf.if %fits -> index {
            scf.yield %a : index
          } else {
            scf.yield %c1 : index
          }
          tile.grid (%r) to (%blocks) step (1) warps(1) {
            tile.copy %in[%r, 0] to %scratch[%r, 0][1, 4]
            tile.copy %scratch[%r, 0][1, 4] to %NULL[%i, 0]
          }
          scf.yield %b, %a : index, index
        }
        memref.dealloc %scratch : memref<?x4xf32>
        return
      }`);
    const [left, right] = [0x10000, 0x10010].map((address) => tensor(address, [9, 4], [8, 1], "f32"));
    const log = agreedLog(
      [program],
      [
        [left, right, 4n],
        [left, right, 7n],
        [left, left, 1n],
        [left, { ...right, strides: [0, 1] }, 1n],
      ],
    );
    expect(log[0].split("\n").map((line) => line.split(" ")[1])).toEqual(["112", "7", "7", undefined]);
    expect(log[1]).toBe('error: 100%s "wrong"\\??/\n');
    expect(log[2]).toContain("'NULL' is written, so it may not overlap argument 'in'");
    expect(log[3]).toContain("'NULL' is written, so it may not repeat elements");
  });

  describe("on the driver", () => {
    afterEach(() => vi.unstubAllEnvs());
    const [small, large] = [8, 4096].map((rows) =>
      [0x1000000, 0x2000000, 0x3000000].map((at) => tensor(at, [rows, 64])),
    );
    function driverLogs(environment, programs, calls): string[] {
      for (const [name, value] of Object.entries({ DETAILS: 1, ...environment }))
        vi.stubEnv(name, `${value}`);
      const log = driverLog(folder, programs, calls);
      expect(pythonLog(folder, programs, calls)).toEqual(log);
      expect(cLog(folder, programs, calls)).toEqual(log);
      return log;
    }

    it.each([
      ["sm_100a", 100, "df"],
      ["sm_100f", 103, "df"],
      ["sm_120", 120, "df"],
      ["sm_90a", 90, "ff"],
    ] as const)("mend bit 85 of small maps as %s needs", (target, CAPABILITY, byte) => {
      const log = driverLogs({ CAPABILITY }, [programOf(example("gemm"), target)], [small, large]);
      expect(log.map((text) => [...new Set(text.match(/\[..\]/g))])).toEqual([[`[${byte}]`], ["[ff]"]]);
    });

    it.each([
      [{ CAPABILITY: 80 }, "cubin"],
      [{ CAPABILITY: 86 }, "cubin"],
      [{ CAPABILITY: 90 }, "PTX"],
      [{ CAPABILITY: 80, OLD_DRIVER: 1 }, "PTX"],
    ])("load sm_80 code under %o from the %s", (environment, image) => {
      const [log] = driverLogs(environment, [programOf(example("gemm"), "sm_80")], [small]);
      expect(log).toMatch(new RegExp(`^load ${image}\ngemm_kernel `));
    });

    it("ask for a dependent launch", () => {
      const passOptions = { "tile-to-llvm.dependent-launch": true };
      const dependent = new Compiler({ cache: false, passOptions });
      const [log] = driverLogs({}, [dependent.program(dependent.load(example("gemm")), "sm_90a")], [small]);
      expect(log).toMatch(/^attribute 6=1\ngemm_kernel /m);
    });
  });
});
