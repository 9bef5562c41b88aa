import { describe } from "vitest";
import { tmemChain, tmemPair } from "../kernels/tensor-cores.ts";
import { alloc, blackwell, changed, reports } from "./faults.ts";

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
