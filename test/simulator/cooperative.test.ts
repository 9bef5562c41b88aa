/** Cooperative launches, and barriers of the whole grid. */
import { describe, expect, it } from "vitest";
import { type KernelSpec, kernelCase, output, range, reportOf, resultOf, simulate } from "./harness/cases.ts";

/** Round `round`, from 1, of a barrier on the driver's counter. */
function gridBarrier(round: number, arrival = "release", poll = "acquire"): string {
  return `bar.sync 0; setp.ne.u32 %p0, %t, 0; @%p0 bra PASSED${round};
    mov.u32 %r10, %envreg2; mov.u32 %r11, %envreg1; mov.b64 %d0, {%r10, %r11};
    setp.eq.u64 %p1, %d0, 0; @%p1 trap;
    red.${arrival}.gpu.add.u32 [%d0+4], 1; mul.lo.u32 %r12, %nctaid.x, ${round};
    POLL${round}: ld.${poll}.gpu.u32 %r13, [%d0+4]; setp.lt.u32 %p1, %r13, %r12; @%p1 bra POLL${round};
    PASSED${round}: bar.sync 0;`;
}

/** Each block stores its number, and then replaces it with that of the next block. */
function rotation(blocks: number, barriers: string[], cooperative = true, spec: Partial<KernelSpec> = {}) {
  const body = `mad.wide.u32 %d1, %block, 4, %out; st.global.u32 [%d1], %block; ${barriers[0]}
    add.u32 %r0, %block, 1; rem.u32 %r0, %r0, ${blocks}; mad.wide.u32 %d2, %r0, 4, %out;
    ld.global.u32 %r1, [%d2]; ${barriers[1]} st.global.u32 [%d1], %r1;`;
  const buffers = { out: output("u32", blocks) };
  const kernel = kernelCase({ body, blocks, threads: 1, shared: 0, buffers, ...spec });
  return { ...kernel, launch: { ...kernel.launch, cooperative } };
}

const BOTH = [gridBarrier(1), gridBarrier(2)];

describe("a cooperative launch", () => {
  it("keeps more blocks resident than a plain one", () => {
    expect(resultOf(rotation(270, BOTH))).toEqual(range(270, (block) => (block + 1) % 270));
  });

  it.each([
    ["no second barrier", [gridBarrier(1), ""]],
    ["a relaxed arrival", [gridBarrier(1, "relaxed"), gridBarrier(2)]],
    ["a relaxed poll", [gridBarrier(1, "release", "relaxed"), gridBarrier(2)]],
  ])("races with %s", (_, barriers) => {
    expect(reportOf(simulate(rotation(3, barriers)))).toMatch(/error: race/);
  });

  it("hangs if a block skips the barrier", () => {
    const skipping = `setp.eq.u32 %p2, %block, 1; @%p2 exit; ${gridBarrier(1)}`;
    expect(reportOf(simulate(rotation(3, [skipping, ""])))).toMatch(/error: deadlock/);
  });

  it.each([
    ["sm_90a", 1024, 0, 2],
    ["sm_89", 1024, 0, 1],
    ["sm_90a", 32, 0, 32],
    ["sm_90a", 32, 115712, 2],
    ["sm_90a", 32, 115713, 1],
  ] as const)(
    "on %s, of %i threads and %i bytes, fits %i blocks to an SM",
    (target, threads, shared, each) => {
      const report = (blocks: number) => {
        const kernel = kernelCase({ body: "", target, threads, shared, blocks });
        const launch = { ...kernel.launch, cooperative: true };
        return reportOf(simulate({ ...kernel, launch }, { multiprocessors: 2 }));
      };
      expect(report(2 * each)).toBe("");
      expect(report(2 * each + 1)).toContain(`2 SMs hold at most ${each} each`);
    },
  );

  it("is what a trap in a grid group asks for", () => {
    expect(reportOf(simulate(rotation(2, BOTH, false)))).toMatch(/traps unless the launch is cooperative/);
  });
});
