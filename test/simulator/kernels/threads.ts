/** Right kernels in which threads and blocks hand data to each other. Every synchronisation in them is needed. */
import { input, kernelCase, range, waitOn } from "../harness/cases.ts";
import { expecting } from "../harness/expecting.ts";

const sum = (count: number, term: (index: number) => number) => range(count, term).reduce((a, b) => a + b, 0);

function exchange(name: string, threads: number, barrier: string) {
  return kernelCase({
    name,
    target: "sm_80",
    threads,
    buffers: { out: expecting("u32", threads, (t) => threads - 1 - t + 3) },
    body: `mov.u32 %r0, %t; mov.u32 %r1, 0; mad.lo.u32 %r2, %t, 4, %s; sub.u32 %r3, ${threads - 1}, %t; mad.lo.u32 %r3, %r3, 4, %s;
      ROUND:
      st.shared.b32 [%r2], %r0;
      ${barrier}; // written
      ld.shared.b32 %r0, [%r3];
      ${barrier}; // read
      add.u32 %r0, %r0, 1; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 3; @%p0 bra ROUND;
      mad.wide.u32 %d0, %t, 4, %out; st.global.b32 [%d0], %r0;`,
  });
}

export const blockExchange = exchange("block-exchange", 96, "bar.sync 0");
export const warpExchange = exchange("warp-exchange", 32, "bar.warp.sync -1");

export const namedHandoff = kernelCase({
  name: "named-handoff",
  target: "sm_80",
  buffers: { out: expecting("u32", 32, (lane) => 3 * lane + 3) },
  body: `mad.lo.u32 %r2, %lane, 4, %s; mov.u32 %r0, 0; mov.u32 %r1, 0; setp.eq.u32 %p0, %w, 1; @%p0 bra CONSUME;
    PRODUCE: add.u32 %r0, %lane, %r1;
    st.shared.b32 [%r2], %r0;
    bar.arrive 1, 64;
    bar.sync 2, 64;
    add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 3; @%p0 bra PRODUCE;
    ret;
    CONSUME:
    bar.sync 1, 64;
    ld.shared.b32 %r3, [%r2];
    bar.arrive 2, 64;
    add.u32 %r0, %r0, %r3; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 3; @%p0 bra CONSUME;
    mad.wide.u32 %d0, %lane, 4, %out; st.global.b32 [%d0], %r0;`,
});

/** Two stages of cp.async; each thread sums what another one copied. */
export const copyPipeline = kernelCase({
  name: "cp-async-pipeline",
  target: "sm_80",
  buffers: {
    a: input("u32", 256, (index) => index),
    out: expecting("u32", 64, (t) => sum(4, (step) => 64 * step + 63 - t)),
  },
  body: `mad.lo.u32 %r2, %t, 4, %s; sub.u32 %r3, 63, %t; mad.lo.u32 %r3, %r3, 4, %s; mad.wide.u32 %d0, %t, 4, %a; mov.u32 %r0, 0; mov.u32 %r1, 0;
    cp.async.ca.shared.global [%r2], [%d0], 4;
    cp.async.commit_group; // first
    STEP: xor.b32 %r2, %r2, 256; add.u64 %d0, %d0, 256; setp.lt.u32 %p0, %r1, 3;
    @%p0 cp.async.ca.shared.global [%r2], [%d0], 4;
    cp.async.commit_group;
    cp.async.wait_group 1;
    bar.sync 0; // copied
    ld.shared.b32 %r4, [%r3];
    bar.sync 0; // read
    add.u32 %r0, %r0, %r4; xor.b32 %r3, %r3, 256; add.u32 %r1, %r1, 1; @%p0 bra STEP;
    mad.wide.u32 %d0, %t, 4, %out; st.global.b32 [%d0], %r0;`,
});

/** Warp 2 fills a ring of two slots by bulk copies; warps 0 and 1 add one, and send each slot on by a bulk store. */
export const bulkRing = kernelCase({
  name: "bulk-ring",
  threads: 96,
  buffers: { a: input("u32", 384, (index) => index), out: expecting("u32", 384, (index) => index + 1) },
  body: `setp.eq.u32 %p0, %t, 0; setp.eq.u32 %p1, %lane, 0; mov.u32 %r0, 0;
    @%p0 mbarrier.init.shared::cta.b64 [%s+1024], 1;
    @%p0 mbarrier.init.shared::cta.b64 [%s+1032], 1;
    @%p0 mbarrier.init.shared::cta.b64 [%s+1040], 2;
    @%p0 mbarrier.init.shared::cta.b64 [%s+1048], 2;
    bar.sync 0; // initialised
    setp.gt.u32 %p2, %t, 64; @%p2 ret;
    STEP: and.b32 %r1, %r0, 1; mad.lo.u32 %r2, %r1, 8, %s; mad.lo.u32 %r3, %r1, 256, %s; bfe.u32 %r4, %r0, 1, 1;
    setp.lt.u32 %p2, %t, 64; @%p2 bra CONSUME;
    xor.b32 %r4, %r4, 1; mad.wide.u32 %d0, %r0, 256, %a;
    ${waitOn("%r2+1040", "%r4")}
    mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r2+1024], 256;
    cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r3], [%d0], 256, [%r2+1024];
    bra NEXT;
    CONSUME: mad.lo.u32 %r3, %t, 4, %r3; mad.lo.u32 %r6, %t, 4, %s; mad.wide.u32 %d0, %r0, 256, %out;
    ${waitOn("%r2+1024", "%r4")}
    ld.shared.b32 %r5, [%r3];
    bar.warp.sync -1;
    @%p1 mbarrier.arrive.shared::cta.b64 _, [%r2+1040];
    add.u32 %r5, %r5, 1;
    st.shared.b32 [%r6+512], %r5;
    fence.proxy.async.shared::cta;
    bar.sync 1, 64; // staged
    @%p0 cp.async.bulk.global.shared::cta.bulk_group [%d0], [%s+512], 256;
    @%p0 cp.async.bulk.commit_group;
    @%p0 cp.async.bulk.wait_group.read 0;
    bar.sync 1, 64; // sent
    NEXT: add.u32 %r0, %r0, 1; setp.lt.u32 %p2, %r0, 6; @%p2 bra STEP;`,
});

/** The threads of warp 1 copy by cp.async and signal an mbarrier; warp 0 reads. */
export const copyArrival = kernelCase({
  name: "cp-async-arrival",
  buffers: {
    a: input("u32", 32, (index) => 5 * index),
    out: expecting("u32", 32, (lane) => 5 * (31 - lane)),
  },
  body: `setp.eq.u32 %p0, %t, 0;
    @%p0 mbarrier.init.shared::cta.b64 [%s+1024], 32;
    bar.sync 0;
    setp.eq.u32 %p1, %w, 0; @%p1 bra READ;
    mad.lo.u32 %r0, %lane, 4, %s; mad.wide.u32 %d0, %lane, 4, %a;
    cp.async.ca.shared.global [%r0], [%d0], 4;
    cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%s+1024];
    ret;
    READ: ${waitOn("%s+1024", 0)}
    xor.b32 %r0, %lane, 31; mad.lo.u32 %r0, %r0, 4, %s; ld.shared.b32 %r1, [%r0];
    mad.wide.u32 %d0, %lane, 4, %out; st.global.b32 [%d0], %r1;`,
});

/** Each block multicasts half of the input, sends a word by st.async, and reads what its peer stored. */
export const clusterExchange = kernelCase({
  name: "cluster-exchange",
  blocks: 2,
  cluster: 2,
  buffers: {
    a: input("u32", 64, (index) => index),
    out: expecting("u32", 128, (index) => (index % 64) + 1000 * (1 - (index >> 6)) + 7),
  },
  body: `setp.eq.u32 %p0, %t, 0; xor.b32 %r0, %rank, 1; mapa.shared::cluster.u32 %r1, %s, %r0; mov.b16 %h0, 3;
    @%p0 mbarrier.init.shared::cta.b64 [%s+1024], 1;
    fence.mbarrier_init.release.cluster;
    barrier.cluster.arrive.relaxed; barrier.cluster.wait; // started
    mad.lo.u32 %r2, %rank, 128, %s; mad.wide.u32 %d0, %rank, 128, %a;
    @%p0 mbarrier.arrive.expect_tx.shared::cta.b64 _, [%s+1024], 260;
    @%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%r2], [%d0], 128, [%s+1024], %h0;
    @%p0 st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%r1+256], 7, [%r1+1024];
    ${waitOn("%s+1024", 0)}
    mad.lo.u32 %r2, %t, 4, %s; ld.shared.b32 %r3, [%r2]; ld.shared.b32 %r4, [%s+256]; add.u32 %r3, %r3, %r4; mad.lo.u32 %r3, %rank, 1000, %r3;
    st.shared.b32 [%r2+512], %r3;
    barrier.cluster.arrive; barrier.cluster.wait; // stored
    mad.lo.u32 %r2, %t, 4, %r1; ld.shared::cluster.b32 %r3, [%r2+512];
    barrier.cluster.arrive; barrier.cluster.wait; // done
    mad.lo.u32 %r2, %block, 64, %t; mad.wide.u32 %d0, %r2, 4, %out; st.global.b32 [%d0], %r3;`,
});

/** Every block stores a row, meets all the others at a counter, and reads the next block's row. */
export const gridBarrier = kernelCase({
  name: "grid-barrier",
  target: "sm_80",
  blocks: 3,
  buffers: {
    rows: input("u32", 192, () => 0),
    counter: input("u32", 1, () => 0),
    out: expecting("u32", 192, (index) => (index + 64) % 192),
  },
  body: `mad.lo.u32 %r0, %block, 64, %t; mad.wide.u32 %d0, %r0, 4, %rows; setp.ne.u32 %p0, %t, 0;
    st.global.b32 [%d0], %r0;
    bar.sync 0; // stored
    @%p0 bra MET;
    fence.acq_rel.gpu;
    red.relaxed.gpu.global.add.u32 [%counter], 1;
    SPIN: ld.acquire.gpu.global.b32 %r1, [%counter]; setp.lt.u32 %p1, %r1, 3; @%p1 bra SPIN;
    MET:
    bar.sync 0; // met
    add.u32 %r1, %r0, 64; rem.u32 %r1, %r1, 192; mad.wide.u32 %d0, %r1, 4, %rows; ld.global.b32 %r1, [%d0];
    mad.wide.u32 %d0, %r0, 4, %out; st.global.b32 [%d0], %r1;`,
});
