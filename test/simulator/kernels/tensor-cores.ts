/** Right kernels for wgmma and tcgen05. Every synchronisation in them is needed. */
import { input, kernelCase, moveRegisters, range, registers, waitOn } from "../harness/cases.ts";
import { expecting, product, rowMajor, small } from "../harness/expecting.ts";

const [a, b] = [small(1), small(2)];

/** The descriptor of a K-major tile with the 32-byte swizzle, at the shared address in `address`. */
function tileDescriptor(register: string, address: string, family: "wgmma" | "tcgen05"): string {
  return `bfe.u32 %r280, ${address}, 4, 14; cvt.u64.u32 ${register}, %r280; or.b64 ${register}, ${register}, 0xc000${family === "wgmma" ? 0 : 4}01000010000;`;
}

function operands(m: number, n: number, k: number, boxM: number, boxN: number) {
  const map = (buffer: string, rows: number, box: number) =>
    ({
      buffer,
      dtype: "f16",
      dims: [k, rows],
      strideBytes: [2 * k],
      box: [16, box],
      swizzle: "32B",
    }) as const;
  return {
    inputs: { a: input("f16", m * k, rowMajor(a, k)), b: input("f16", n * k, rowMajor(b, k)) },
    maps: { mapA: map("a", m, boxM), mapB: map("b", n, boxN) },
  };
}

const LOAD = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes";

const hopper = operands(64, 8, 96, 64, 8);

/** Warp 4 loads two stages by TMA; a warpgroup multiplies with one wgmma in flight. */
export const wgmmaPipeline = kernelCase({
  name: "wgmma-pipeline",
  threads: 160,
  shared: 8224,
  maps: hopper.maps,
  buffers: {
    ...hopper.inputs,
    out: expecting("f32", 512, (index) =>
      product(
        a,
        b,
        96,
      )(16 * (index >> 7) + ((index >> 4) & 7) + 4 * (index & 2), 2 * ((index >> 2) & 3) + (index & 1)),
    ),
  },
  body: `setp.eq.u32 %p0, %t, 0; mov.u32 %r0, 0; ${range(4, (index) => `mov.b32 %r${10 + index}, 0;`).join(" ")}
    @%p0 mbarrier.init.shared::cta.b64 [%s+8192], 1;
    @%p0 mbarrier.init.shared::cta.b64 [%s+8200], 1;
    @%p0 mbarrier.init.shared::cta.b64 [%s+8208], 4;
    @%p0 mbarrier.init.shared::cta.b64 [%s+8216], 4;
    bar.sync 0;
    setp.gt.u32 %p0, %t, 128; @%p0 ret;
    setp.lt.u32 %p0, %t, 128; @%p0 bra MULTIPLY;
    LOAD: and.b32 %r1, %r0, 1; mad.lo.u32 %r2, %r1, 8, %s; mad.lo.u32 %r3, %r1, 4096, %s; bfe.u32 %r4, %r0, 1, 1; xor.b32 %r4, %r4, 1; shl.b32 %r5, %r0, 4;
    ${waitOn("%r2+8208", "%r4")}
    mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r2+8192], 2304;
    ${LOAD} [%r3], [%mapA, {%r5, 0}], [%r2+8192];
    ${LOAD} [%r3+2048], [%mapB, {%r5, 0}], [%r2+8192];
    add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 6; @%p0 bra LOAD;
    ret;
    MULTIPLY: and.b32 %r1, %r0, 1; mad.lo.u32 %r2, %r1, 8, %s; mad.lo.u32 %r3, %r1, 4096, %s; bfe.u32 %r4, %r0, 1, 1; add.u32 %r5, %r3, 2048;
    ${tileDescriptor("%d0", "%r3", "wgmma")} ${tileDescriptor("%d1", "%r5", "wgmma")}
    ${waitOn("%r2+8192", "%r4")}
    wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 ${registers(10, 4)}, %d0, %d1, 1, 1, 1, 0, 0;
    wgmma.commit_group.sync.aligned;
    wgmma.wait_group.sync.aligned 1;
    setp.eq.u32 %p1, %lane, 0; setp.ne.and.u32 %p1, %r0, 0, %p1; xor.b32 %r2, %r2, 8;
    @%p1 mbarrier.arrive.shared::cta.b64 _, [%r2+8208];
    add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 6; @%p0 bra MULTIPLY;
    wgmma.wait_group.sync.aligned 0;
    ${moveRegisters("out", "%out", 10, 4)}`,
});

export const BEFORE = "tcgen05.fence::before_thread_sync;";
export const AFTER = "tcgen05.fence::after_thread_sync;";

/** For f16 inputs and an f32 result. */
export function instructionDescriptor(m: number, n: number): number {
  return 0x10 | ((n >> 3) << 17) | ((m >> 4) << 24);
}

const chain = operands(128, 16, 16, 128, 16);

/** (A * B^T) * B^T: an SS product, a cast through registers, and a TS product over the first one's columns. */
export const tmemChain = kernelCase({
  name: "tmem-chain",
  target: "sm_100a",
  threads: 128,
  shared: 8224,
  maps: chain.maps,
  buffers: {
    ...chain.inputs,
    out: expecting("f32", 128 * 16, rowMajor(product(product(a, b, 16), b, 16), 16)),
  },
  body: `setp.eq.u32 %p0, %t, 0; setp.eq.u32 %p1, %w, 0; add.u32 %r5, %s, 4096;
    ${tileDescriptor("%d0", "%s", "tcgen05")} ${tileDescriptor("%d1", "%r5", "tcgen05")}
    @%p0 mbarrier.init.shared::cta.b64 [%s+8192], 1;
    @%p0 mbarrier.init.shared::cta.b64 [%s+8200], 1;
    @%p1 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%s+8208], 32;
    bar.sync 0; // allocated
    ld.shared.b32 %r0, [%s+8208]; mad.lo.u32 %r1, %w, 0x200000, %r0;
    @!%p0 bra FIRST;
    mbarrier.arrive.expect_tx.shared::cta.b64 _, [%s+8192], 4608;
    ${LOAD} [%s], [%mapA, {0, 0}], [%s+8192];
    ${LOAD} [%r5], [%mapB, {0, 0}], [%s+8192];
    ${waitOn("%s+8192", 0)}
    tcgen05.mma.cta_group::1.kind::f16 [%r0], %d0, %d1, ${instructionDescriptor(128, 16)}, 0;
    tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%s+8200];
    FIRST: ${waitOn("%s+8200", 0)}
    ${AFTER}
    tcgen05.ld.sync.aligned.32x32b.x16.b32 ${registers(10, 16)}, [%r1];
    tcgen05.wait::ld.sync.aligned; // first
    ${range(8, (index) => `cvt.rn.f16x2.f32 %r${30 + index}, %r${11 + 2 * index}, %r${10 + 2 * index};`).join(" ")}
    tcgen05.st.sync.aligned.32x32b.x8.b32 [%r1+16], ${registers(30, 8)};
    tcgen05.wait::st.sync.aligned;
    ${BEFORE}
    bar.sync 0; // stored
    ${AFTER}
    @%p0 tcgen05.mma.cta_group::1.kind::f16 [%r0], [%r0+16], %d1, ${instructionDescriptor(128, 16)}, 0;
    @%p0 tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%s+8200];
    ${waitOn("%s+8200", 1)}
    ${AFTER}
    tcgen05.ld.sync.aligned.32x32b.x16.b32 ${registers(10, 16)}, [%r1];
    tcgen05.wait::ld.sync.aligned; // second
    ${moveRegisters("out", "%out", 10, 16)}
    ${BEFORE}
    bar.sync 0; // loaded
    ${AFTER}
    @%p1 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r0, 32;`,
});

const pair = operands(256, 32, 16, 128, 16);

/** A CTA pair: both blocks load, the bytes count in the leader, and its commit reaches both. */
export const tmemPair = kernelCase({
  name: "tmem-pair",
  target: "sm_100a",
  threads: 128,
  blocks: 2,
  cluster: 2,
  shared: 8224,
  maps: pair.maps,
  buffers: { ...pair.inputs, out: expecting("f32", 256 * 32, rowMajor(product(a, b, 16), 32)) },
  body: `setp.eq.u32 %p0, %t, 0; setp.eq.u32 %p1, %w, 0; add.u32 %r5, %s, 4096; mov.b16 %h0, 3;
    ${tileDescriptor("%d0", "%s", "tcgen05")} ${tileDescriptor("%d1", "%r5", "tcgen05")}
    barrier.cluster.arrive; barrier.cluster.wait; // started
    @%p0 mbarrier.init.shared::cta.b64 [%s+8192], 1;
    @%p0 mbarrier.init.shared::cta.b64 [%s+8200], 1;
    @%p1 tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [%s+8208], 32;
    barrier.cluster.arrive; barrier.cluster.wait; // allocated
    ld.shared.b32 %r0, [%s+8208]; mad.lo.u32 %r1, %w, 0x200000, %r0;
    @!%p0 bra DRAIN;
    and.b32 %r2, %s, 0xfeffffff; shl.b32 %r3, %rank, 7; shl.b32 %r4, %rank, 4; setp.ne.u32 %p2, %rank, 0;
    ${LOAD}.cta_group::2 [%s], [%mapA, {0, %r3}], [%r2+8192];
    ${LOAD}.cta_group::2 [%r5], [%mapB, {0, %r4}], [%r2+8192];
    @%p2 bra DRAIN;
    mbarrier.arrive.expect_tx.shared::cta.b64 _, [%s+8192], 9216;
    ${waitOn("%s+8192", 0)}
    tcgen05.mma.cta_group::2.kind::f16 [%r0], %d0, %d1, ${instructionDescriptor(256, 32)}, 0;
    tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%s+8200], %h0;
    DRAIN: ${waitOn("%s+8200", 0)}
    ${AFTER}
    tcgen05.ld.sync.aligned.32x32b.x32.b32 ${registers(10, 32)}, [%r1];
    tcgen05.wait::ld.sync.aligned;
    mad.lo.u32 %t, %rank, 128, %t; ${moveRegisters("out", "%out", 10, 32)}
    ${BEFORE}
    barrier.cluster.arrive; barrier.cluster.wait; // loaded
    ${AFTER}
    @%p1 tcgen05.dealloc.cta_group::2.sync.aligned.b32 %r0, 32;`,
});
