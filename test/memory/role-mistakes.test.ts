/** The hand-written GEMM has no barrier but its own in its loops, and each slip in those is traced to a line. */
import { expect, test } from "vitest";
import { HostTensor, output } from "../../runtime/index.ts";
import { checkKernel, example } from "../harness/check-kernel.ts";
import { blockBarriers, expectRefusal, kernel, linesOf, series, simulate } from "./kernels.ts";

const source = example("gemm-roles");

test("the block meets only at the start and before TMEM is freed", () => {
  const args = { A: "random:130x328", B: "random:72x328", C: "zeros:130x72" };
  const { ptx } = checkKernel(source, { target: "sm_100a", args });
  expect(blockBarriers(ptx)).toHaveLength(2);
  expect(ptx.match(/bar(rier)?\.sync/g)).toHaveLength(2);
});

test("without its mbarrier ops it does not compile", () => {
  const bare = source.replaceAll(/.*mbarrier\.(wait|arrive).*/g, "");
  expectRefusal(bare, /no barrier orders the two/, "tcgen05.mma", "sm_100a");
});

test.each([
  ["mbarrier.wait %empty[%slot] parity(%other)", "", ["%full[%slot]"]],
  ["mbarrier.wait %full[%slot] parity(%lap)", "", ["tcgen05.mma", "%empty[%slot]"]],
  ["mbarrier.wait %done[0] parity(0)", "", ["tmem.load"]],
  ["%full = mbarrier.alloc count(1)", "%full = mbarrier.alloc count(2)", ["mbarrier.wait %full"]],
  ["%empty = mbarrier.alloc count(1)", "%empty = mbarrier.alloc count(2)", ["mbarrier.wait %empty"]],
  ["%done = mbarrier.alloc count(1)", "%done = mbarrier.alloc count(2)", ["mbarrier.wait %done"]],
  ["expect(32768)", "expect(16384)", ["%full[%slot]"]],
])("'%s' changed to '%s' is reported at a line concerned", (right, wrong, culprits) => {
  const broken = source.replace(right, wrong);
  const operand = () => HostTensor.zeros("bf16", [128, 448]);
  let reported: number[] = [];
  try {
    simulate(broken, [operand(), operand(), output([128, 128])], "sm_100a");
  } catch (error) {
    const lines = [...String(error.message).matchAll(/kernel\.mlir:(\d+)/g)].map(([, line]) => Number(line));
    reported = error.location ? [error.location.line] : lines;
  }
  const concerned = culprits.flatMap((culprit) => linesOf(broken, culprit));
  expect(reported.filter((line) => concerned.includes(line))).not.toEqual([]);
});

test("named barriers are checked, and the compiler's own avoid them", () => {
  const withBarrier = (operands: string) =>
    kernel(
      "%out: memref<64xi32>",
      `%s = tile.alloc : !tile.shared<64xi32>
      named_barrier.sync ${operands}
      tile.copy %out to %s
      tile.atomic_add %s to %out`,
    );
  expectRefusal(withBarrier("16 threads(128)"), /0 to 15/, "named_barrier");
  expectRefusal(withBarrier("%c0 threads(48)"), /multiple of 32/, "named_barrier");
  const { ptx, tensors } = checkKernel(withBarrier("0 threads(128)"), {
    target: "sm_90a",
    args: { out: series(64) },
  });
  expect(ptx.match(/(?<=bar(rier)?\.sync(\.aligned)? )\d+/g)).toEqual(["0", "1"]);
  expect(tensors.out.toArray()).toEqual(series(64, (i) => 2 * i + 2));
});
