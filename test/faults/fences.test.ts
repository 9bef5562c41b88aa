/** Hand-overs that the ISA orders only with a tcgen05 fence, or at cluster scope. */
import { describe, expect, it } from "vitest";
import { checkKernel, example } from "../harness/check-kernel.ts";
import { input } from "./inputs.ts";

/** The ordering instructions of a kernel that has run right. */
function ordering(source: string, args = {}): string {
  const { ptx } = checkKernel(source, { target: "sm_100a", args: { C: "zeros", ...args } });
  return (
    ptx.match(/(tcgen05\.(cp|mma|commit|fence)|mbarrier\.(arrive|try_wait)|bar\.arrive)\S*/g)?.join("\n") ??
    ""
  );
}

describe("an asynchronous tcgen05 op is fenced before", () => {
  const arrive = "mbarrier.arrive %copied[0]";
  const wait = "mbarrier.wait %copied[0] parity(0)";

  it.each<[string, [string, string][]]>([
    ["an arrival", []],
    ["a warp's arrival", [[arrive, `${arrive} per(warp)`]]],
    [
      "a named barrier",
      [
        [arrive, "named_barrier.arrive 3 threads(64)"],
        [wait, "named_barrier.sync 3 threads(64)"],
      ],
    ],
    [
      "an arrival after its branch",
      [["tcgen05.cp %a to %at", "%t = arith.cmpi eq, %m, %m : index\nscf.if %t { tcgen05.cp %a to %at }"]],
    ],
  ])("%s", (_, edits) => {
    expect(ordering(input("two-issuers-no-fence", ...edits))).toMatch(
      /tcgen05\.cp\S*\ntcgen05\.fence::before_thread_sync;\n(mbarrier|bar)\.arrive/,
    );
  });

  it("nothing, if a commit comes first", () => {
    const commit = "tcgen05.commit %over[0]";
    const source = input("two-issuers-no-fence", [commit, ""], [arrive, `${commit}\n${arrive}`]);
    expect(ordering(source)).toMatch(/tcgen05\.cp\S*\ntcgen05\.commit\S*\nmbarrier\.arrive/);
  });
});

describe("a remote arrival and its wait have cluster scope", () => {
  const remote = "mbarrier.arrive %full[0] remote(0)";
  const relayed: [string, string][] = [
    ["%even =", "%local = mbarrier.alloc count(1) : !mbarrier.group<1>\n%even ="],
    [remote, "mbarrier.arrive %local[0]"],
    [
      "tile.role warps(4",
      `tile.role warps(1 to 2) { mbarrier.wait %local[0] parity(0)\n${remote} }\ntile.role warps(4`,
    ],
  ];
  const stores = "tile.store %x to %a\n      tile.store %y to %b";
  const aligned: [string, string][] = ["256x64xbf16>", "128x64xbf16>"].map((type) => [
    `${type},`,
    `${type} {tile.align = 16},`,
  ]);

  it.each<[string, [string, string][]]>([
    ["after stores", []],
    ["when another warp relays the news", relayed],
    [
      "after cp.async",
      [
        ...aligned,
        [
          stores,
          "nvgpu.cp_async %A[%m, 0] to %a\nnvgpu.cp_async %B[%n, 0] to %b\nnvgpu.cp_async_commit\nnvgpu.cp_async_wait pending(0)",
        ],
      ],
    ],
    [
      "after a TMA load that only this CTA awaited",
      [
        ...aligned,
        relayed[0],
        [
          stores,
          `mbarrier.arrive %local[0] expect(24576)
           nvgpu.tma_load %A[%m, 0] to %a signal %local[0]
           nvgpu.tma_load %B[%n, 0] to %b signal %local[0]
           mbarrier.wait %local[0] parity(0)`,
        ],
      ],
    ],
  ])("%s", (_, edits) => {
    const scoped = ordering(input("pair-threads-write-a", ...edits)).match(/.*(release|acquire)\.cluster.*/g);
    expect(scoped?.toSorted()).toEqual([
      "mbarrier.arrive.release.cluster.shared::cluster.b64",
      "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64",
    ]);
  });

  it("but not where they only free a stage or an accumulator", () => {
    const args = { A: "random:256x128", B: "random:256x128", C: "zeros:256x256" };
    const text = ordering(example("gemm-pairs"), args);
    expect(text).toContain("mbarrier.arrive.shared::cluster");
    expect(text).not.toMatch(/(release|acquire)\.cluster/);
  });
});
