import { describe, expect, it } from "vitest";
import { output, reportOf, simulate } from "../harness/cases.ts";
import { kernel } from "./faults.ts";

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

  it("give inline assembly the line of its statement, however many lines it has", () => {
    const body = `.loc 1 6 24
      // begin inline asm
      .loc 1 7 24
      st.shared.b32 [%s], %t;
      // end inline asm
      .loc 1 9 4
      st.shared.b32 [%s+4], %t;`;
    const { diagnostics } = simulate(kernel(body, { prelude: '.file 1 "mine.py"' }));
    expect(diagnostics.map(({ location }) => location.source?.line)).toEqual([6, 9]);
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
