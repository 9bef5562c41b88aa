import { describe } from "vitest";
import { waitOn } from "../harness/cases.ts";
import { clusterExchange, namedHandoff } from "../kernels/threads.ts";
import { ARRIVE, changed, kernel, reports, withBarrier } from "./faults.ts";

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
