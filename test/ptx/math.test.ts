import { readFileSync } from "node:fs";
import koffi from "koffi";
import { describe, expect, it } from "vitest";
import { floatToBits, floatWidth, roundFloat } from "../../numerics/index.ts";
import { gpu } from "../harness/check-kernel.ts";
import { runs } from "../harness/sampling.ts";
import { type Case, pairs, runCases, uniform } from "./elementwise.ts";

const manual = readFileSync(new URL("../../docs/numerics.md", import.meta.url), "utf8");
const bounds = [...manual.matchAll(/^\| `(\w+)` +\| (\d+) +\| (\d+) +\|$/gm)].map(([, op, f32, f64]) => ({
  op,
  f32: +f32,
  f64: +f64,
  f16: 1,
  bf16: 1,
}));

/** How many numbers of the type lie between two. A wrong NaN, infinity or sign of zero is infinitely far. */
function distance(type, actual: number, expected: number): number {
  if (Object.is(actual, expected)) return 0;
  if (actual === expected || Number.isNaN(actual + expected)) return Infinity;
  const ordinal = (x: number) =>
    BigInt.asUintN(floatWidth(type) - 1, floatToBits(type, x)) * (x < 0 ? -1n : 1n);
  return Math.abs(Number(ordinal(actual) - ordinal(expected)));
}

function samples(type, count: number) {
  const random = uniform(1);
  const signed = () => 2 * random() - 1;
  const reach = { f16: 16, bf16: 128, f32: 128, f64: 1024 }[type];
  const draws = [
    () => signed(),
    () => 4 * signed(),
    () => 30 * signed(),
    () => 1.1 * reach * signed(),
    () => 1 + signed() * 2 ** (-20 * random()),
    () => signed() * 2 ** (34 * signed()),
    () => signed() * 2 ** (reach * (2.15 * random() - 1.15)),
    () => (Math.round(2 ** (32 * random())) * Math.PI) / 2,
  ];
  const [a, b] = pairs([
    0,
    -0,
    1,
    -1,
    0.5,
    2,
    -2,
    3,
    -3,
    2 ** (-reach - 5),
    2 ** (reach - 1),
    -(2 ** (reach - 1)),
    Infinity,
    -Infinity,
    NaN,
  ]);
  while (a.length < count) {
    const x = draws[a.length % draws.length]();
    // Half of the exponents bring the power near the ends of the type's range, where errors grow most.
    b.push(
      random() < 0.5
        ? (reach * signed()) / Math.log2(Math.abs(x))
        : draws[Math.floor(random() * draws.length)](),
    );
    a.push(x);
  }
  const rounded = (values: number[]) => ({ type, values: values.map((x) => roundFloat(type, x)) });
  return { a: rounded(a), b: rounded(b), n: { type: "i32", values: b.map((x) => x | 0) } } as const;
}

function mathCase(op: string, type, flags = ""): Case {
  const operands = { powf: "%a, %b", atan2: "%a, %b", fpowi: "%a, %n" }[op] ?? "%a";
  return {
    label: op,
    type,
    body: `%r = math.${op} ${operands} ${flags} : <${type}>${op === "fpowi" ? ", <i32>" : ""}`,
  };
}

/** The interpreter's own f64 results, from JavaScript's, are hundreds of ulps off for some of these. */
function inLibm(op: string, { a, b, n }): number[] | undefined {
  if (op === "rsqrt") return undefined;
  const second = { powf: b, fpowi: n, atan2: b }[op]?.values;
  const call = koffi
    .load("libm.so.6")
    .func(op.includes("pow") ? "pow" : op, "double", second ? ["double", "double"] : ["double"]);
  return a.values.map((x, i) => (second ? call(x, second[i]) : call(x)));
}

function excesses(type, count: number, device: string): string[] {
  expect(bounds.length).toBeGreaterThan(25);
  const inputs = samples(type, count);
  const { expected, runs } = runCases(
    inputs,
    bounds.map(({ op }) => mathCase(op, type)),
    "sm_80",
    [device],
  );
  return bounds.flatMap((bound, c) => {
    if (type === "f64") expected[c] = inLibm(bound.op, inputs) ?? expected[c];
    const errors = runs[0].results[c].map((actual, i) => distance(type, actual, expected[c][i]));
    const worst = errors.reduce((best, error, i) => (error > errors[best] ? i : best), 0);
    const at = `${bound.op}(${inputs.a.values[worst]}, ${inputs.b.values[worst]})`;
    return errors[worst] > bound[type]
      ? [`${errors[worst]} ulps: ${at} = ${runs[0].results[c][worst]}, not ${expected[c][worst]}`]
      : [];
  });
}

describe.each(["f16", "bf16", "f32", "f64"])("math in %s keeps the manual's bounds", (type) => {
  it("on the simulator", () => {
    expect(excesses(type, runs(1024), "sim")).toEqual([]);
  });

  it.skipIf(!gpu)("on the GPU", () => expect(excesses(type, 2 ** 16, "cuda")).toEqual([]));
});

it("approximates under afn", () => {
  const values = Array.from({ length: 128 }, (_, i) => Math.fround((i + 1) / 40));
  const input = { type: "f32", values } as const;
  const cases = [
    ..."exp exp2 log log2 log10 tanh sin cos sqrt rsqrt"
      .split(" ")
      .map((op) => mathCase(op, "f32", "fastmath<afn>")),
    ...["afn", "arcp"].map(
      (flag): Case => ({
        label: flag,
        type: "f32",
        body: `%r = arith.divf %b, %a fastmath<${flag}> : <f32>`,
      }),
    ),
  ];
  const { expected, runs } = runCases(
    { a: input, b: { ...input, values: values.toReversed() } },
    cases,
    "sm_80",
  );
  for (const { results } of runs) {
    for (const [c, { label }] of cases.entries()) {
      const errors = results[c].map(
        (actual, i) => Math.abs(actual - expected[c][i]) / Math.max(1, expected[c][i]),
      );
      expect(Math.max(...errors), label).toBeLessThan(label === "tanh" ? 2 ** -11 : 2 ** -20);
    }
  }
});
