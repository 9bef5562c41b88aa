import { describe, expect, it } from "vitest";
import { reportOf, simulate } from "../harness/cases.ts";
import { wgmmaPipeline } from "../kernels/tensor-cores.ts";
import { gridBarrier, namedHandoff } from "../kernels/threads.ts";
import { changed, kernel, reports, withBarrier } from "./faults.ts";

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
