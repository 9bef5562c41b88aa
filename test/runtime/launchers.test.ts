/** The Node, Python and C launchers must send the same launches, and refuse the same calls. */
import { rmSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { launchesOf, type Program } from "../../backends/plan/format.ts";
import { type ElementName, elementCodec, rowMajorStrides } from "../../numerics/index.ts";
import type { TensorView } from "../../runtime/arguments.ts";
import { Compiler } from "../../runtime/build.ts";
import { findEntry } from "../../runtime/entry.ts";
import { interpretCall } from "../../runtime/host-call.ts";
import type { TargetName } from "../../targets/index.ts";
import { example } from "../harness/check-kernel.ts";
import { type Call, cc, cLog, cudaInclude, nodeLog, pythonLog, standInDriver } from "./launch-log.ts";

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

  const integerOps = (type: string): string[] => [
    ..."addi subi muli andi ori xori divsi divui ceildivsi ceildivui floordivsi remsi remui minsi minui maxsi maxui"
      .split(" ")
      .map((name) => `arith.${name} %a, %b : ${type}`),
    ...["shli", "shrsi", "shrui"].map((name) => `arith.${name} %a, %three : ${type}`),
    ..."eq ne slt sle sgt sge ult ule ugt uge"
      .split(" ")
      .map((name) => `arith.cmpi ${name}, %a, %b : ${type}`),
    ...["index_cast", "index_castui"].map((name) => `arith.${name} %a : ${type} to index`),
    ...["sitofp", "uitofp"].map((name) => `arith.${name} %a : ${type} to f64`),
    `arith.trunci %a : ${type} to i1`,
  ];
  const floatOps = [
    ...["addf", "subf", "mulf", "divf"].map((name) => `arith.${name} %a, %b : f32`),
    ..."oeq one ueq une olt ole ogt oge".split(" ").map((name) => `arith.cmpf ${name}, %a, %b : f32`),
    "arith.negf %a : f32",
    "arith.extf %a : f32 to f64",
    "arith.fptosi %a : f32 to i64",
  ];
  const pairs = <T>(left: T[], right: T[]): T[][] => left.flatMap((a) => right.map((b) => [a, b]));

  it.each([
    ["i8", integerOps("i8"), pairs([0n, 7n, -7n, 127n, -128n], [3n, -3n, 7n, -128n])],
    ["i64", integerOps("i64"), pairs([0n, -7n, 2n ** 63n - 1n, -(2n ** 63n)], [3n, -3n, 2n ** 40n])],
    ["f32", floatOps, pairs([0.1, -7.5, 3e9], [0.1, 0, Infinity, 3e38])],
  ] as const)("compute with %s as the interpreter does", (type, ops, calls) => {
    const source = `func.func @f(%a: ${type}, %b: ${type}) {
      %three = arith.constant 3${type === "f32" ? ".0" : ""} : ${type}
      ${ops.map((op, i) => `%r${i} = ${op}`).join("\n")}
      tile.grid (%i) to (1) step (1) warps(1) {
        ${ops.map((_, i) => `tile.print "", %r${i}`).join("\n")}
      }
      return
    }`;
    const program = programOf(source);
    const { parameters } = launchesOf(program.plan.functions)[0];
    expect(parameters).toHaveLength(ops.length);
    const module = compiler.load(source);
    for (const [i, line] of agreedLog([program], calls).entries()) {
      const sent = line
        .trim()
        .split(" ")
        .slice(4)
        .map((hex, position) => {
          const value = elementCodec(parameters[position].type as ElementName).read(
            new DataView(Uint8Array.from(Buffer.from(hex, "hex")).buffer),
            0,
          );
          return typeof value === "bigint"
            ? `${value}`
            : `${Number(value.toPrecision(9))}`.replace("Infinity", "inf");
        });
      let printed = "";
      interpretCall(module, findEntry(module), calls[i], { onPrint: (text) => (printed += text) });
      expect(sent, `${calls[i]}`).toEqual(printed.trim().split(/\s+/));
    }
  });
});
