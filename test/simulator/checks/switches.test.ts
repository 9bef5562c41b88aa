import { describe, expect, it } from "vitest";
import { SWITCHES } from "../../../simulator/index.ts";
import { type Case, input, reportOf, simulate, waitOn } from "../harness/cases.ts";
import { AFTER, tmemChain, wgmmaPipeline } from "../kernels/tensor-cores.ts";
import { warpExchange } from "../kernels/threads.ts";
import { ARRIVE, alloc, blackwell, changed, kernel, withBarrier } from "./faults.ts";

describe("switches", () => {
  const secondMma = /@%p0 tcgen05.mma.*\n/;
  const FILL = "st.shared.v4.b32 [%s], {0, 0, 0, 0}; fence.proxy.async;";
  const TMEM_STORE = "tcgen05.st.sync.aligned.32x32b.x1.b32 [%r0], {%t}; tcgen05.wait::st.sync.aligned;";
  const TMEM_FREE = "tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r0, 32;";
  const warned: Record<string, Case> = {
    "unwritten-register": kernel("add.u32 %r1, %r0, 1;"),
    "zero-metadata": kernel(
      `mov.b32 %r0, 0; mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%r1, %r2}, {%r0, %r0}, {%r0, %r0}, {%r0, %r0}, %r0, 0;`,
    ),
    "tcgen05-fence": changed(tmemChain, AFTER),
    "cp-async-at-exit": kernel("cp.async.ca.shared.global [%s], [%out], 4, 0;", { threads: 1 }),
    "cp-async-proxy-fence": kernel(
      `cp.async.cg.shared.global [%s], [%out], 16, 0; cp.async.wait_all;
      cp.async.bulk.global.shared::cta.bulk_group [%out], [%s], 16; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;`,
      { threads: 1 },
    ),
    "commit-in-flight": kernel(
      "mbarrier.init.shared::cta.b64 [%s], 1; tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%s]; mbarrier.inval.shared::cta.b64 [%s];",
      { target: "sm_100a", threads: 1 },
    ),
    "mma-overwrites-operand": changed(
      tmemChain,
      secondMma,
      "$& @%p0 tcgen05.mma.cta_group::1.kind::f16 [%r0+16], %d0, %d1, 0x08040010, 0;",
    ),
    "cp-overwrites-scales": changed(
      tmemChain,
      secondMma,
      `${"@%p0 tcgen05.cp.cta_group::1.128x256b [%r0+24], %d0;".repeat(2)} $&`,
    ),
    "warp-sync": changed(warpExchange, "bar.warp.sync -1; // read", "shfl.sync.idx.b32 %r9, %t, 0, 31, -1;"),
    "same-value-write": kernel(
      "setp.eq.u32 %p0, %w, 0; @%p0 st.shared.b32 [%s], 1; @!%p0 st.shared.b32 [%s], 1;",
    ),
    "warpgroup-release": changed(
      changed(wgmmaPipeline, /\], 4;/g, "], 1;"),
      /(wgmma.wait_group.sync.aligned 1;\s+setp.eq.u32 %p1), %lane/,
      "bar.sync 1, 128; $1, %t",
    ),
    "wgmma-fence-order": changed(
      wgmmaPipeline,
      "wgmma.fence.sync.aligned;",
      "$& setp.eq.u32 %p2, %r0, 0; @%p2 mov.b32 %r10, 0;",
    ),
    "tma-store-overrun": kernel(
      `st.shared.v4.b32 [%s], {1, 2, 3, 4}; fence.proxy.async;
      cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%map, {0}], [%s]; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;`,
      {
        threads: 1,
        maps: { map: { buffer: "out", dtype: "u32", dims: [3], strideBytes: [], box: [4], swizzle: "none" } },
      },
    ),
    "tma-store-at-exit": kernel(`${FILL} cp.async.bulk.global.shared::cta.bulk_group [%out], [%s], 16;`, {
      threads: 1,
    }),
    "tma-store-every-lane": kernel(
      `${FILL} bar.sync 0; cp.async.bulk.global.shared::cta.bulk_group [%out], [%s], 16; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;`,
      { threads: 32 },
    ),
    "swizzle-alignment": kernel(
      `mbarrier.init.shared::cta.b64 [%s], 1; mbarrier.arrive.expect_tx.shared::cta.b64 _, [%s], 1024;
      cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%s+256], [%map, {0, 0}], [%s]; ${waitOn("%s", 0)}`,
      {
        threads: 1,
        buffers: { out: input("u32", 256, (index) => index) },
        maps: {
          map: {
            buffer: "out",
            dtype: "u32",
            dims: [32, 8],
            strideBytes: [128],
            box: [32, 8],
            swizzle: "128B",
          },
        },
      },
    ),
    "relaxed-cluster-barrier": kernel(
      `setp.eq.u32 %p0, %t, 0; setp.eq.u32 %p1, %t, 32; @%p0 st.shared.b32 [%s], 1;
      barrier.cluster.arrive.relaxed; barrier.cluster.wait; @%p1 ld.shared.b32 %r0, [%s];`,
      { blocks: 2, cluster: 2 },
    ),
    "tmem-lane-bits": changed(tmemChain, "%w, 0x200000", "%w, 0"),
    "tmem-load-in-flight": blackwell(
      `${alloc(32)} ${TMEM_STORE} tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r1}, [%r0]; add.u32 %r2, %r1, 1; ${TMEM_STORE}
      tcgen05.wait::ld.sync.aligned; ${TMEM_FREE}`,
    ),
    "wgmma-register-copy": changed(wgmmaPipeline, "aligned 1;", "$& mov.b32 %r20, %r10;"),
  };

  it("has a kernel for every switch that warns by default", () => {
    expect(Object.keys(warned).sort()).toEqual(
      Object.keys(SWITCHES)
        .filter((name) => SWITCHES[name] === "warning")
        .sort(),
    );
  });

  it.each(Object.entries(warned))("%s warns, and can be denied or allowed", (name, testCase) => {
    const found = (level?: string) =>
      simulate(testCase, { warnings: level && { [name]: level } }).diagnostics.map(
        (each) => `${each.severity} ${each.switch}`,
      );
    expect([found(), found("error"), found("off")]).toEqual([[`warning ${name}`], [`error ${name}`], []]);
  });

  it("a shuffle hands on what one lane has acquired, with a warning", () => {
    const reading = (step: string) =>
      withBarrier(
        1,
        `@%p0 st.shared.b32 [%s+8], 1; @%p0 ${ARRIVE} @!%p1 bra SEEN; ${waitOn("%s", 0)}
        SEEN: ${step} setp.eq.u32 %p2, %t, 33; @%p2 ld.shared.b32 %r0, [%s+8];`,
      );
    expect(reportOf(simulate(reading("bar.warp.sync -1;")))).toBe("");
    expect(reportOf(simulate(reading("shfl.sync.idx.b32 %r9, %t, 0, 31, -1;")))).toMatch(
      /^[^\n]*warning: race.*\[warp-sync\]/,
    );
    expect(reportOf(simulate(reading("")))).toMatch(/error: (race|uninitialised)/);
  });

  it("tmem-base exposes a kernel that counts on column 0", () => {
    const trusting = blackwell(`${alloc(32)} setp.ne.u32 %p0, %r0, 0; @%p0 trap; ${TMEM_FREE}`);
    const outcomes = (warnings) =>
      new Set([0, 1, 2, 3, 4, 5].map((seed) => simulate(trusting, { seed, warnings }).ok));
    expect([outcomes({}), outcomes({ "tmem-base": "error" })]).toEqual([
      new Set([true]),
      new Set([true, false]),
    ]);
  });

  it("a load whose registers were not read is still in flight", () => {
    expect(reportOf(simulate(changed(warned["tmem-load-in-flight"], "%r2, %r1, 1", "%r2, %t, 1")))).toMatch(
      /error: race/,
    );
  });

  it("a use of freed tensor memory names the free", () => {
    expect(reportOf(simulate(blackwell(`${alloc(32)}\n${TMEM_FREE}\n${TMEM_STORE}`)))).toMatch(
      /note: they were freed here.*\ntcgen05.dealloc/,
    );
  });
});
