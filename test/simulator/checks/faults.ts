/** Faulty kernels for the checks: a right one with one thing changed, or one of a few lines. */
import { expect, it } from "vitest";
import { type Case, type KernelSpec, kernelCase, reportOf, simulate } from "../harness/cases.ts";

export function changed(kernel: Case, from: string | RegExp, to = ""): Case {
  const ptx = kernel.ptx.replace(from, to);
  if (ptx === kernel.ptx) throw new Error(`${kernel.name} has no ${from}`);
  return { ...kernel, ptx };
}

export const kernel = (body: string, spec: Partial<KernelSpec> = {}) => kernelCase({ body, ...spec });
export const blackwell = (body: string) => kernel(body, { target: "sm_100a", threads: 32 });
export const alloc = (columns: number) =>
  `tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%s], ${columns}; ld.shared.b32 %r0, [%s];`;
export const withBarrier = (count: number, body: string) =>
  kernel(
    `setp.eq.u32 %p0, %t, 0; setp.eq.u32 %p1, %t, 32; @%p0 mbarrier.init.shared::cta.b64 [%s], ${count}; bar.sync 0; ${body}`,
  );
export const ARRIVE = "mbarrier.arrive.shared::cta.b64 _, [%s];";

/** Every schedule must give a report that matches. */
export function reports(cases: Record<string, [Case, RegExp]>): void {
  it.each(Object.entries(cases))("%s", (_, [testCase, pattern]) => {
    for (const seed of [0, 1, 2, 3])
      expect(reportOf(simulate(testCase, { seed }))).toMatch(new RegExp(pattern.source, "s"));
  });
}
