/** Runs many element-wise expressions in one kernel, on every device that there is. */

import { assemble } from "../../backends/cubin/ptxas.ts";
import type { ElementName, Scalar } from "../../numerics/index.ts";
import { compile, HostTensor, output } from "../../runtime/index.ts";
import { type TargetName, targets } from "../../targets/index.ts";
import { gpu } from "../harness/check-kernel.ts";

export interface Input {
  readonly type: ElementName;
  readonly values: readonly Scalar[];
}

/** `body` computes `%r` from the inputs. It writes scalar types, as `<f32>`, and may name its own values `%t...`. */
export interface Case {
  readonly label: string;
  readonly type: ElementName;
  readonly body: string;
}

export type Results = Scalar[][];

export function elementwiseSource(
  inputs: Record<string, Input>,
  cases: readonly Case[],
  count: number,
): string {
  const memref = (type: string) => `memref<${count}x${type}>`;
  const parameters = [
    ...Object.entries(inputs).map(([name, { type }]) => `%in_${name}: ${memref(type)}`),
    ...cases.map(({ type }, i) => `%out${i}: ${memref(type)}`),
  ];
  const lines = [
    ...Object.entries(inputs).map(([name, { type }]) => `%${name} = tile.load %in_${name}[%i] : <${type}>`),
    ...cases.map(({ body }, i) =>
      `${body}\ntile.store %r to %out${i}[%i]`.replace(/%([rt]\w*)/g, `%$1_${i}`),
    ),
  ];
  const body = lines.join("\n").replace(/(?<= )<(\w+)>/g, "tensor<128x$1>");
  return `func.func @cases(${parameters.join(", ")}) {\ntile.grid (%i) to (${count}) step (128) warps(2) {\n${body}\n}\nreturn\n}`;
}

export function runCases(
  inputs: Record<string, Input>,
  cases: readonly Case[],
  target: TargetName,
  devices = ["sim", "cuda"],
) {
  const count = Object.values(inputs)[0].values.length;
  const source = elementwiseSource(inputs, cases, count);
  const tensors = Object.values(inputs).map(({ type, values }) => HostTensor.from(type, [count], values));
  const run = (device): Results => {
    const kernel = compile(source, { device, target, cache: false });
    if (device === "sim") assemble(kernel.program().ptx, target);
    return kernel(...tensors, ...cases.map(() => output())).map((tensor) => {
      const read = (tensor as HostTensor).reader();
      return Array.from({ length: count }, (_, i) => read(i));
    });
  };
  const present = devices.filter((device) => device === "sim" || gpu?.canRun(targets[target]));
  return { expected: run("interp"), runs: present.map((device) => ({ device, results: run(device) })) };
}

/** One line for each case that differs from the interpreter in any bit, NaN payloads aside. */
export function differences(
  inputs: Record<string, Input>,
  cases: readonly Case[],
  target: TargetName,
): string[] {
  const { expected, runs } = runCases(inputs, cases, target);
  const show = (value: Scalar) => (Object.is(value, -0) ? "-0" : value);
  return runs.flatMap(({ device, results }) =>
    cases.flatMap(({ label }, c) => {
      const i = results[c].findIndex((value, j) => !Object.is(value, expected[c][j]));
      const given = Object.values(inputs).map(({ values }) => show(values[i]));
      return i < 0
        ? []
        : [`${device}: ${label}(${given}) gave ${show(results[c][i])}, not ${show(expected[c][i])}`];
    }),
  );
}

/** Every pair of the values, as two lists. */
export function pairs<T>(values: readonly T[]): [T[], T[]] {
  return [values.flatMap((value) => values.map(() => value)), values.flatMap(() => values)];
}

/** Repeatable numbers in [0, 1). */
export function uniform(seed: number): () => number {
  let state = BigInt(seed);
  return () => {
    state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
    return Number(state >> 11n) / 2 ** 53;
  };
}
