/** A scalar op gives the same bits in every launcher's host part, in a kernel, and in the interpreter. */
import { rmSync } from "node:fs";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { launchesOf } from "../../backends/plan/format.ts";
import { elementCodec } from "../../numerics/index.ts";
import { Compiler } from "../../runtime/build.ts";
import { checkKernel } from "../harness/check-kernel.ts";
import { cc, cLog, cudaInclude, nodeLog, pythonLog, standInDriver } from "./launch-log.ts";

const WIDTHS = [8, 16, 32, 64];
const named = (names: string) => names.split(" ");

/** Each op with its result's type. %divisor and %shift are %b, moved to where the op is defined. */
function integerOps(type: string, bits: number): [string, string][] {
  const binary = (names: string, right: string) =>
    named(names).map((name) => [`${name} %a, ${right} : ${type}`, type]);
  const cast = (names: string, types: string[]) =>
    named(names).flatMap((name) => types.map((to) => [`${name} %a : ${type} to ${to}`, to]));
  return [
    ...binary("addi subi muli andi ori xori minsi minui maxsi maxui", "%b"),
    ...binary("divsi divui ceildivsi ceildivui floordivsi remsi remui", "%divisor"),
    ...binary("shli shrsi shrui", "%shift"),
    ...named("eq ne slt sle sgt sge ult ule ugt uge").map((name) => [`cmpi ${name}, %a, %b : ${type}`, "i1"]),
    ...cast("index_cast index_castui", ["index"]),
    ...cast("sitofp uitofp", ["f32", "f64"]),
    ...cast(
      "trunci",
      [1, ...WIDTHS].filter((width) => width < bits).map((width) => `i${width}`),
    ),
    ...cast(
      "extsi extui",
      WIDTHS.filter((width) => width > bits).map((width) => `i${width}`),
    ),
  ];
}

const floatOps = (type: string): [string, string][] => [
  ...named("addf subf mulf divf").map((name) => [`${name} %a, %b : ${type}`, type]),
  ...named("oeq one ueq une olt ole ogt oge").map((name) => [`cmpf ${name}, %a, %b : ${type}`, "i1"]),
  [`negf %a : ${type}`, type],
  type === "f32" ? ["extf %a : f32 to f64", "f64"] : ["truncf %a : f64 to f32", "f32"],
  ...WIDTHS.map((bits) => [`fptosi %a : ${type} to i${bits}`, `i${bits}`]),
];

function integerCalls(bits: number) {
  const top = 1n << BigInt(bits - 1);
  // The last lies just above a tie between two f32 values, which a double would round onto.
  const edges = [0n, 1n, -1n, top - 1n, -top, BigInt.asIntN(bits, 2n ** 62n + 2n ** 38n + 1n)];
  const value = fc.oneof(fc.constantFrom(...edges), fc.bigInt(-top, top - 1n));
  return [
    ...edges.flatMap((a) => [
      [a, 7n],
      [-a - 1n, -top],
      [a, -3n],
    ]),
    ...fc.sample(fc.tuple(value, value), { numRuns: 30, seed: bits }),
  ];
}

function floatCalls(type: string) {
  const edges = [
    0,
    -0,
    127.5,
    -129,
    3e9,
    2 ** 31,
    2 ** 63,
    -(2 ** 63),
    2 ** -149,
    Infinity,
    -Infinity,
    Number.NaN,
  ];
  const value = fc.oneof(fc.constantFrom(...edges), type === "f32" ? fc.float() : fc.double());
  // Negative zero does not survive the calls' text.
  return [
    ...edges.flatMap((a) => [
      [a, 0],
      [a, a],
    ]),
    ...fc.sample(fc.tuple(value, value), { numRuns: 30, seed: 1 }),
  ].map((call) => call.map((x) => x + 0));
}

const cases = [
  ...WIDTHS.map((bits) => {
    const type = `i${bits}`;
    const prologue = `%mask = arith.constant ${bits - 1} : ${type}
      %bit = arith.constant -3 : ${type}
      %one = arith.constant 1 : ${type}
      %shift = arith.andi %b, %mask : ${type}
      %odd = arith.ori %b, %one : ${type}
      %divisor = arith.andi %odd, %bit : ${type}`;
    return { type, prologue, ops: integerOps(type, bits), calls: integerCalls(bits) };
  }),
  ...["f32", "f64"].map((type) => ({ type, prologue: "", ops: floatOps(type), calls: floatCalls(type) })),
];

describe.skipIf(!cc || !cudaInclude)("scalar ops", () => {
  let folder: string;
  beforeAll(() => {
    folder = standInDriver();
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  it.each(cases)("agree on $type", ({ type, prologue, ops, calls }) => {
    const computed = `${prologue}\n${ops.map(([op], i) => `%r${i} = arith.${op}`).join("\n")}`;
    // Memory holds neither i1 nor index.
    const stored = (result, i) =>
      ({
        i1: ["i8", `arith.extui %r${i} : i1 to i8`],
        index: ["i64", `arith.index_cast %r${i} : index to i64`],
      })[result];
    const outputs = ops
      .map(([, result], i) => `%O${i}: memref<?x${stored(result, i)?.[0] ?? result}>`)
      .join(", ");
    const stores = ops.map(([, result], i) =>
      stored(result, i)
        ? `%w${i} = ${stored(result, i)[1]}\ntile.set %w${i} to %O${i}[%i]`
        : `tile.set %r${i} to %O${i}[%i]`,
    );
    // Operands from memory keep the work in the kernel.
    const inKernel = `func.func @f(%A: memref<?x${type}>, %B: memref<?x${type}>, ${outputs}) {
      tile.grid (%i) to (${calls.length}) step (1) warps(1) {
        %a = tile.get %A[%i] : ${type}
        %b = tile.get %B[%i] : ${type}
        ${computed}
        ${stores.join("\n")}
      }
      return
    }`;
    const args = {
      A: calls.map(([a]) => a),
      B: calls.map(([, b]) => b),
      ...Object.fromEntries(ops.map((_, i) => [`O${i}`, `zeros:${calls.length}`])),
    };
    const { tensors } = checkKernel(inKernel, { target: "sm_90a", args, allowSlowCode: true });

    const compiler = new Compiler({ cache: false });
    const onHost = `func.func @f(%a: ${type}, %b: ${type}) {
      ${computed}
      tile.grid (%i) to (1) step (1) warps(1) {
        ${ops.map((_, i) => `tile.print "", %r${i}`).join("\n")}
      }
      return
    }`;
    const program = compiler.program(compiler.load(onHost), "sm_90a");
    const [{ parameters }] = launchesOf(program.plan.functions);
    expect(parameters).toHaveLength(ops.length);
    const decode = (hex, i) =>
      elementCodec(parameters[i].type).read(new DataView(Uint8Array.from(Buffer.from(hex, "hex")).buffer), 0);
    const describeCall = (call, resultAt) => ops.map(([op], i) => [`${op} of ${call}`, resultAt(i)]);
    const expected = calls.map((call, row) => describeCall(call, (i) => tensors[`O${i}`].reader()(row)));
    for (const log of [
      nodeLog(program, calls),
      pythonLog(folder, [program], calls),
      cLog(folder, [program], calls),
    ]) {
      const sent = log.map((line) => line.trim().split(" ").slice(4).map(decode));
      expect(calls.map((call, row) => describeCall(call, (i) => sent[row][i]))).toEqual(expected);
    }
  });
});
