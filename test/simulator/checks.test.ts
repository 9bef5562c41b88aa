/** Each check, on a right kernel with one thing changed or on a kernel of a few lines. */
import { describe, expect, it } from "vitest";
import { SWITCHES } from "../../simulator/index.ts";
import {
  type Case,
  input,
  type KernelSpec,
  kernelCase,
  output,
  reportOf,
  simulate,
  waitOn,
} from "./harness/cases.ts";
import { AFTER, tmemChain, tmemPair, wgmmaPipeline } from "./kernels/tensor-cores.ts";
import {
  blockExchange,
  bulkRing,
  clusterExchange,
  copyPipeline,
  gridBarrier,
  namedHandoff,
  warpExchange,
} from "./kernels/threads.ts";

function changed(kernel: Case, from: string | RegExp, to = ""): Case {
  const ptx = kernel.ptx.replace(from, to);
  if (ptx === kernel.ptx) throw new Error(`${kernel.name} has no ${from}`);
  return { ...kernel, ptx };
}

const kernel = (body: string, spec: Partial<KernelSpec> = {}) => kernelCase({ body, ...spec });
const blackwell = (body: string) => kernel(body, { target: "sm_100a", threads: 32 });
const alloc = (columns: number) =>
  `tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%s], ${columns}; ld.shared.b32 %r0, [%s];`;
const withBarrier = (count: number, body: string) =>
  kernel(
    `setp.eq.u32 %p0, %t, 0; setp.eq.u32 %p1, %t, 32; @%p0 mbarrier.init.shared::cta.b64 [%s], ${count}; bar.sync 0; ${body}`,
  );
const ARRIVE = "mbarrier.arrive.shared::cta.b64 _, [%s];";

/** Every schedule must give a report that matches. */
function reports(cases: Record<string, [Case, RegExp]>): void {
  it.each(Object.entries(cases))("%s", (_, [testCase, pattern]) => {
    for (const seed of [0, 1, 2, 3])
      expect(reportOf(simulate(testCase, { seed }))).toMatch(new RegExp(pattern.source, "s"));
  });
}

describe("races between threads", () => {
  reports({
    "a read before the barrier": [
      changed(blockExchange, "bar.sync 0; // written"),
      /error: (race|uninitialised read): ld.shared/,
    ],
    "a write over what others still read": [
      changed(blockExchange, "bar.sync 0; // read"),
      /error: race: .*missing after the \S+ (a barrier that both threads take part in|bar.warp.sync)/,
    ],
    "lanes of one warp": [
      changed(warpExchange, "bar.warp.sync -1; // read"),
      /error: race: st.shared.*missing after the ld.shared.b32: bar.warp.sync/,
    ],
    "two writes of different values": [
      kernel("st.shared.b32 [%s], %w;"),
      /error: race: st.shared.b32 by warp \d .* writes shared memory at smem\+0/,
    ],
    "one byte of a word": [
      kernel(
        "setp.eq.u32 %p0, %t, 0; setp.eq.u32 %p1, %t, 32; @%p0 st.shared.b32 [%s], 0; @%p1 st.shared.b8 [%s+3], 1;",
      ),
      /error: race/,
    ],
    "an atomic and a plain read": [
      kernel("red.global.add.u32 [%out], 1; ld.global.b32 %r0, [%out];", {
        buffers: { out: input("u32", 1, () => 0) },
      }),
      /error: race/,
    ],
    "blocks that write one word": [
      kernel("st.global.b32 [%out], 1;", { blocks: 2 }),
      /error: race: .*block \(1,0,0\) writes byte 0 of global buffer 'out'.*blocks run in any order/,
    ],
    "a block that overwrites what an earlier one read": [
      kernel("setp.eq.u32 %p0, %block, 2; @!%p0 ld.global.b32 %r0, [%out]; @%p0 st.global.b32 [%out], 1;", {
        blocks: 3,
        buffers: { out: input("u32", 1, () => 0) },
      }),
      /error: race: st.global.*ld.global/,
    ],
    "a flag without a fence": [changed(gridBarrier, "fence.acq_rel.gpu;"), /error: race: ld.global/],
    "a lane that arrives for its warp without bar.warp.sync": [
      changed(bulkRing, "bar.warp.sync -1;"),
      /error: race: /,
    ],
    "a peer's store read without a cluster barrier": [
      changed(clusterExchange, /.*\/\/ stored/),
      /error: (race|uninitialised read): ld.shared::cluster/,
    ],
    "a peer's store published at block scope": [
      changed(
        changed(
          clusterExchange,
          "fence.mbarrier_init",
          "@%p0 mbarrier.init.shared::cta.b64 [%s+1032], 1; $&",
        ),
        /.*\/\/ stored/,
        `bar.sync 0; @%p0 mbarrier.arrive.shared::cluster.b64 _, [%r1+1032]; ${waitOn("%s+1032", 0)}`,
      ),
      /error: scope too narrow/,
    ],
  });

  it("accepts threads that store one value, or bytes next to each other", () => {
    expect(
      reportOf(
        simulate(
          kernel(
            "st.shared.b32 [%s], 7; add.u32 %r0, %s, %t; st.shared.b8 [%r0+4], %t; ld.shared.b32 %r1, [%s];",
          ),
        ),
      ),
    ).toBe("");
  });
});

describe("asynchronous operations", () => {
  reports({
    "a read of a cp.async that may be pending": [
      changed(copyPipeline, "wait_group 1", "wait_group 2"),
      /error: race: ld.shared.*cp.async.wait_group that covers it/,
    ],
    "a read of a bulk load that nobody waited for": [
      changed(bulkRing, /mbarrier.try_wait.*1024.*/, "mov.pred %p7, 1;"),
      /error: (race|uninitialised read)/,
    ],
    "a bulk store's source reused too soon": [
      changed(bulkRing, /.*wait_group.read.*/),
      /error: race: st.shared.*wait_group.read in the issuing thread/,
    ],
    "a bulk store of what no proxy fence follows": [
      changed(bulkRing, "fence.proxy.async.shared::cta;"),
      /error: no proxy fence.*fence.proxy.async.shared::cta in the writing thread/,
    ],
    "a proxy fence for the wrong space": [
      changed(bulkRing, "async.shared::cta;", "async.global;"),
      /error: no proxy fence/,
    ],
    "a bulk load of global memory that no proxy fence follows": [
      changed(bulkRing, "bar.sync 0;", "@%p0 st.global.b32 [%a], 0; bar.sync 0;"),
      /error: no proxy fence.*fence.proxy.async.global/,
    ],
    "a stage refilled under a wgmma": [
      changed(wgmmaPipeline, "aligned 1;", "aligned 2;"),
      /error: race: cp.async.bulk.tensor.*wgmma.wait_group that covers it/,
    ],
    "an accumulator read before its wait": [
      changed(wgmmaPipeline, "wgmma.wait_group.sync.aligned 0;"),
      /error: race: st.global.* reads register %r10/,
    ],
    "no wgmma.fence": [changed(wgmmaPipeline, "wgmma.fence.sync.aligned;"), /error: no wgmma fence/],
    "warps with different descriptors": [
      changed(wgmmaPipeline, "add.u32 %r5, %r3, 2048;", "mad.lo.u32 %r5, %w, 256, %r3;"),
      /error: .*the warps of a warpgroup must agree/,
    ],
    "a block that exits under its peer's reads": [
      changed(clusterExchange, /.*\/\/ done/),
      /error: ld.shared::cluster.*(has exited|when that block exits)/,
    ],
    "a block that may not have started": [
      kernel(
        "xor.b32 %r0, %rank, 1; mapa.shared::cluster.u32 %r0, %s, %r0; st.shared::cluster.b32 [%r0], 1; barrier.cluster.arrive; barrier.cluster.wait;",
        { blocks: 2, cluster: 2 },
      ),
      /error: .*may not have started/,
    ],
  });
});

describe("barriers", () => {
  reports({
    "a warp that can arrive twice in one round": [
      changed(namedHandoff, "bar.sync 2, 64;"),
      /error: .*twice in one round/,
    ],
    "counts that differ": [
      kernel("mad.lo.u32 %r0, %w, 32, 64; bar.arrive 1, %r0;"),
      /error: .*with a count of \d+ threads.*gave \d+ for the same round/,
    ],
    "a reduction among plain arrivals": [
      kernel("setp.eq.u32 %p0, %w, 0; @%p0 bar.sync 1; @!%p0 bar.red.or.pred %p1, 1, %p0;"),
      /error: .*mixes a reduction/,
    ],
    "a count that is no multiple of 32": [kernel("bar.sync 1, 48;"), /error: .*count 48/],
    "an aligned barrier under a divergent guard": [
      kernel("setp.lt.u32 %p0, %t, 48; @%p0 bar.sync 0;"),
      /error: .*guard holds only in lanes 0-15/,
    ],
    "lanes at different aligned barriers": [
      kernel("setp.lt.u32 %p0, %t, 48; @%p0 bra A; bar.sync 0; ret; A: bar.sync 0;"),
      /error: the lanes of warp 1 .* have gone different ways/,
    ],
    "an mbarrier that was never initialised": [kernel(ARRIVE), /error: .*no mbarrier has been initialised/],
    "an mbarrier whose init is not published": [
      changed(clusterExchange, "fence.mbarrier_init.release.cluster;"),
      /error: race: .*initialises an mbarrier/,
    ],
    "a second init": [
      withBarrier(1, "@%p0 mbarrier.init.shared::cta.b64 [%s], 1;"),
      /error: .*initialises the mbarrier in .* again/,
    ],
    "a store over a live mbarrier": [
      withBarrier(1, "@%p0 st.shared.b32 [%s+4], 0;"),
      /error: plain access to a live mbarrier/,
    ],
    "an inval under a waiter": [
      withBarrier(1, `${waitOn("%s", 1)} @%p0 mbarrier.inval.shared::cta.b64 [%s];`),
      /error: .*(invalidates the mbarrier|has been invalidated)/,
    ],
    "an arrival count of zero": [withBarrier(0, ""), /error: .*arrival count 0/],
    "a .noComplete arrival that completes": [
      withBarrier(1, "@%p0 mbarrier.arrive.noComplete.shared::cta.b64 %d0, [%s], 1;"),
      /error: .*noComplete arrival completes/,
    ],
    "an arrival that can land in either of two phases": [
      withBarrier(1, `@%p0 ${ARRIVE} @%p1 ${ARRIVE}`),
      /error: .*nothing to keep it from landing in phase 0/,
    ],
    "a phase that nobody saw end": [
      withBarrier(1, `@%p0 ${ARRIVE} @%p0 ${ARRIVE}`),
      /error: .*\[unobserved-phase\]/,
    ],
    "a waiter that can fall two phases behind": [
      withBarrier(1, `@%p0 ${ARRIVE} ${waitOn("%s", 0)} @%p0 ${ARRIVE}`),
      /error: .*(two phases behind|deadlock)/,
    ],
    "a wait on another block's mbarrier": [
      changed(clusterExchange, /shared::cta.b64 %p7, \[%s/, "shared::cluster.b64 %p7, [%r1"),
      /error: .*only on its own block's/,
    ],
    "a cluster wait without an arrival": [
      changed(clusterExchange, "barrier.cluster.arrive.relaxed;"),
      /error: .*without having run barrier.cluster.arrive/,
    ],
  });
});

describe("hangs", () => {
  reports({
    "bytes that never come": [
      changed(wgmmaPipeline, "2304", "2320"),
      /error: deadlock.*warps 0-3 of block \(0,0,0\): waiting for phase 0 \(parity 0\) of the mbarrier in shared memory at smem\+8192, which has 0 of 1 arrivals pending and 16 bytes outstanding/,
    ],
    "a cycle of waits": [
      changed(namedHandoff, "bar.arrive 1, 64;"),
      /error: deadlock.*barrier 2, which has 32 of 64 threads.*the cycle, in which each waits for the next: warp \d .* -> warp \d .* -> warp/,
    ],
    "a flag that nobody sets": [
      changed(gridBarrier, "%r1, 3;", "%r1, 4;"),
      /error: deadlock.*a value in memory that nothing changes/,
    ],
    "registers that the pool cannot give": [
      kernel(
        "setp.lt.u32 %p0, %w, 4; @%p0 setmaxnreg.dec.sync.aligned.u32 40; @!%p0 setmaxnreg.inc.sync.aligned.u32 240;",
        { threads: 384, directives: ".reqntid 384" },
      ),
      /error: deadlock.*for 72 more registers/,
    ],
  });

  it("stops a kernel that never ends at the step limit", () => {
    expect(reportOf(simulate(kernel("LOOP: bra LOOP;"), { stepLimit: 5000 }))).toMatch(
      /error: the kernel has not ended after the limit of 5000 steps/,
    );
  });

  it("lets a bounded poll give up", () => {
    const polling = withBarrier(
      1,
      "mov.u32 %r0, 0; POLL: mbarrier.test_wait.parity.shared::cta.b64 %p2, [%s], 0; add.u32 %r0, %r0, 1; setp.lt.and.u32 %p2, %r0, 20, !%p2; @%p2 bra POLL;",
    );
    expect(reportOf(simulate(polling))).toBe("");
  });
});

describe("addresses", () => {
  reports({
    "past a global buffer": [
      kernel("st.global.b32 [%out+1024], 0;"),
      /error: .*4 bytes at offset 1024 are outside global buffer 'out', which has 1024/,
    ],
    "before a global buffer": [kernel("ld.global.b8 %r0, [%out+-1];"), /error: .*offset -1 are outside/],
    "a carry lost in 32-bit address arithmetic": [
      kernel(
        "mov.b64 {%r0, %r1}, %out; add.u32 %r0, %r0, 512; mov.b64 %d0, {%r0, %r1}; st.global.b32 [%d0], 0;",
      ),
      /error: .*outside global buffer/,
    ],
    "past shared memory": [
      kernel("st.shared.b32 [%s+4096], 0;"),
      /error: .*outside the block's shared memory of 4096 bytes/,
    ],
    "past local memory": [
      kernel(".local .b32 cell; st.local.b32 [cell+16], 0;"),
      /error: .*outside the 16 bytes of local memory/,
    ],
    "a misaligned vector": [
      kernel("st.global.v4.b32 [%out+8], {0, 0, 0, 0};"),
      /error: .*not aligned to 16 bytes/,
    ],
    "an unwritten global buffer": [
      kernel("ld.global.b32 %r0, [%out+4];"),
      /error: uninitialised read: .*byte 4 of global buffer 'out'/,
    ],
    "unwritten shared memory": [
      kernel("st.shared.b16 [%s], 0; bar.sync 0; ld.shared.b32 %r0, [%s];"),
      /error: uninitialised read: .*smem\+2/,
    ],
    "a TMA column that is not a multiple of 16 bytes": [
      changed(wgmmaPipeline, "{%r5, 0}", "{4, 0}"),
      /error: .*innermost coordinate 4 is 8 bytes/,
    ],
    "a descriptor made from an unmasked address": [
      changed(tmemPair, "0xc000401000010000", "0xc000401000014000"),
      /error: .*has reserved bits set/,
    ],
  });
});

describe("tensor memory", () => {
  reports({
    "a load before the MMA's commit is seen": [
      changed(tmemChain, /mbarrier.try_wait.*8200\], 1;/, "mov.pred %p7, 1;"),
      /error: race: .*tcgen05.commit in the issuing thread/,
    ],
    "an MMA over a store that nobody waited for": [
      changed(tmemChain, "tcgen05.wait::st.sync.aligned;"),
      /error: race: tcgen05.mma.*tcgen05.wait::st/,
    ],
    "a free under a load": [
      changed(tmemChain, /.*\/\/ second/),
      /race: tcgen05.dealloc .* frees tensor memory.*tmem-load-in-flight.*tcgen05.wait::ld/,
    ],
    "a pair that frees without a cluster barrier": [
      changed(tmemPair, /.*\/\/ loaded/, "bar.sync 0;"),
      /error: race: tcgen05.dealloc/,
    ],
    "accumulating into a fresh D": [
      changed(tmemChain, /(%d0, %d1, \d+), 0;/, "$1, 1;"),
      /error: uninitialised read: tcgen05.mma.*must not accumulate/,
    ],
    "another warp's lanes": [
      changed(tmemChain, "%w, 0x200000", "%w, 0x400000"),
      /error: .*this warp reaches only lanes/,
    ],
    "columns that are not allocated": [
      changed(tmemChain, "[%r1+16]", "[%r1+28]"),
      /error: .*uses tensor memory columns/,
    ],
    "a leak": [changed(tmemChain, /.*dealloc.*/), /error: tensor memory leak/],
    "an allocation that grows": [blackwell(alloc(32) + alloc(64)), /error: .*may not follow a smaller one/],
    "a size that is no power of two": [blackwell(alloc(96)), /error: .*96 columns is not/],
    "more than there is": [blackwell(alloc(512) + alloc(32)), /error: deadlock.*for 32 free columns/],
    "an allocation after the permit is given up": [
      blackwell(`tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned; ${alloc(32)}`),
      /error: .*given up its permit/,
    ],
    "an allocation by one thread": [
      changed(tmemChain, "@%p1 tcgen05.alloc", "@%p0 tcgen05.alloc"),
      /error: .*needs the whole warp/,
    ],
    "a paired allocation before the peer has started": [
      changed(tmemPair, /.*\/\/ started/),
      /error: .*the other block of the pair, .* may not have started/,
    ],
    "a shape that does not exist": [
      changed(tmemChain, /(%d0, %d1), \d+/, "$1, 0x06040010"),
      /error: .*M is 96, not 64 or 128/,
    ],
    "a wgmma descriptor": [changed(tmemChain, "0xc0004", "0xc0000"), /error: .*must have 1 in bits 46-48/],
  });
});

describe("switches", () => {
  const secondMma = /@%p0 tcgen05.mma.*\n/;
  const FILL = "st.shared.v4.b32 [%s], {0, 0, 0, 0}; fence.proxy.async;";
  const TMEM_STORE = "tcgen05.st.sync.aligned.32x32b.x1.b32 [%r0], {%t}; tcgen05.wait::st.sync.aligned;";
  const TMEM_FREE = "tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r0, 32;";
  const warned: Record<string, Case> = {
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

describe("reports", () => {
  const racy = kernel(
    `.loc 1 12 5
    mad.lo.u32 %r0, %t, 4, %s; setp.eq.u32 %p0, %t, 40;
    st.shared.b32 [%r0], %t;
    bar.sync 0;
    .loc 1 14 7
    ld.shared.b32 %r1, [%r0];
    .loc 1 15 3
    @%p0 st.shared.b32 [%s+8], 0;`,
    { prelude: '.file 1 "tiles/copy.mlir"', buffers: { out: output("u32", 1) } },
  );

  it("name both accesses with thread, PTX line and source line, and the missing step", () => {
    const report = reportOf(simulate(racy));
    expect(report).toMatch(
      /^tiles\/copy.mlir:15:3: \w+: (race: )?st.shared.b32 by warp 1 \(thread 40\) of block \(0,0,0\) writes .*\nk.ptx:24:1: note: in this PTX\n@%p0 st.shared.b32 \[%s\+8\], 0;\n\^/m,
    );
    expect(report).toMatch(
      /^tiles\/copy.mlir:14:7: \w+: (race: )?ld.shared.b32 by warp 0 \(thread 2\) .*\nk.ptx:22:1: note/m,
    );
    expect(report).toMatch(/^note: missing after the \S+ a barrier/m);
  });

  it("follow inlined_at out of headers, and merge the copies of a line", () => {
    const copy = (offset: number) => `.loc 1 30 2
      .loc 1 7 4, function_name helper, inlined_at 1 30 2
      .loc 2 99 1, function_name store, inlined_at 1 7 4
      st.shared.b32 [%s+${offset}], %t;\n`;
    const prelude = '.file 1 "mine.cu"\n.file 2 "/opt/cuda/include/cub/store.cuh"';
    const { diagnostics } = simulate(kernel([0, 4, 8].map(copy).join(""), { prelude }));
    expect(diagnostics.map(({ location }) => location.source)).toEqual([
      { file: "mine.cu", line: 7, column: 4 },
    ]);
  });

  it("are the same for a seed, and seeds give different schedules", () => {
    const run = (seed: number) => reportOf(simulate(racy, { seed }));
    const reportsBySeed = [0, 1, 2, 3, 4, 5, 6, 7].map(run);
    expect([0, 1, 2, 3, 4, 5, 6, 7].map(run)).toEqual(reportsBySeed);
    expect(new Set(reportsBySeed).size).toBe(2);
  });

  it("do not call the blocks after a faulty one deadlocked", () => {
    const report = reportOf(simulate(kernel("st.shared.b32 [%s], %t;", { blocks: 3 })));
    expect(report).toContain("race");
    expect(report).not.toContain("deadlock");
  });

  it("are left out without checks", () => {
    expect(simulate(racy, { checks: false }).diagnostics).toEqual([]);
  });
});
