import { describe, expect, it } from "vitest";
import { input, reportOf, simulate, waitOn } from "../harness/cases.ts";
import { blockExchange, bulkRing, clusterExchange, gridBarrier, warpExchange } from "../kernels/threads.ts";
import { changed, kernel, reports } from "./faults.ts";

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
