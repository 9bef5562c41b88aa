/** Every setting that the library's saved results can choose must be right and clean on the simulator. */
import { expect, it } from "vitest";
import { kernelSource } from "../../runtime/kernel-choice.ts";
import { loadWinners, type Winner } from "../../runtime/tuning/winners.ts";
import type { TargetName } from "../../targets/index.ts";
import { type Args, checkKernel } from "../harness/check-kernel.ts";

/** Ragged, and with more tiles than the simulated device has blocks. */
function smallArguments({ kernel, parameters }: Winner): Args {
  if (kernel === "transpose") return { A: "random:264x136", B: "random:136x264" };
  const heads = `random:1x1x264x${parameters.dim}`;
  if (kernel === "attention") return { Q: heads, K: heads, V: heads, O: heads, scale: 0.1 };
  const product = { A: "random:264x144", B: "random:272x144", C: "random:264x272" };
  return kernel === "gemm_bias" ? { ...product, bias: "random:272" } : product;
}

const settingsOf = ({ kernel, parameters, tuned, options }: Winner) =>
  JSON.stringify([kernel, parameters, tuned, options]);
const winners = [...new Map(loadWinners("").map((winner) => [settingsOf(winner), winner]))];

it("ships tuning results", () => expect(winners).not.toEqual([]));

it.each(winners)("%s", (_, winner) => {
  const { kernel, parameters, tuned, options, target } = winner;
  const source = kernelSource({ kernel, parameters: { ...parameters, ...tuned }, options });
  checkKernel(source, {
    target: target as TargetName,
    passOptions: options,
    args: smallArguments(winner),
    multiprocessors: 2,
  });
});
