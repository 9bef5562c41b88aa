import { expect, it } from "vitest";
import { kernelCase, reportOf, simulate } from "../harness/cases.ts";

/** %p0 holds in the first 40 threads. Each thread ends by storing %r1. */
function report(body: string, checks = true): string {
  const whole = `setp.lt.u32 %p0, %t, 40; ${body} mad.wide.u32 %d0, %t, 4, %out; st.global.b32 [%d0], %r1;`;
  return reportOf(simulate(kernelCase({ body: whole }), { checks }));
}

it.each([
  [
    "a register that nothing writes",
    "mov.b32 %r1, 0; add.u32 %r2, %r0, 1;",
    "reads register %r0, which the thread",
  ],
  ["one that a guard skipped", "@%p0 mov.b32 %r1, 1;", "(thread 40) of block (0,0,0) reads register %r1"],
  [
    "one that a branch skipped",
    "@%p0 bra ON; mov.b32 %r0, 1; ON: add.u32 %r1, %r0, 1;",
    "%r1, which comes from %r0",
  ],
  [
    "one that only a later trip writes",
    "mov.b32 %r1, 0; mov.b32 %r2, 0; AGAIN: add.u32 %r1, %r1, %r0; mov.b32 %r0, 1; add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, 3; @%p1 bra AGAIN;",
    "comes from %r0",
  ],
  ["a copy of one", "mov.b32 %r2, %r0; selp.b32 %r1, %r2, %r2, %p0;", "comes from %r0"],
  ["a guard", "mov.b32 %r1, 0; @%p1 mov.b32 %r1, 1;", "%p1"],
  ["a predicate", "@%p0 setp.eq.u32 %p1, %t, 0; selp.b32 %r1, 1, 2, %p1;", "comes from %p1"],
  ["a shuffle of nothing", "shfl.sync.idx.b32 %r1, %r0, 0, 31, -1;", "%r0"],
])("reports a use of %s", (_, body, part) => {
  expect(report(body)).toMatch(/warning: uninitialised read.*\[unwritten-register\]/);
  expect(report(body)).toContain(part);
  expect(report(body, false)).toBe("");
});

it.each([
  ["under the guard of its write", "mov.b32 %r1, 0; @%p0 mov.b32 %r0, 1; @%p0 add.u32 %r1, %r0, 1;"],
  ["after writes on both sides", "@%p0 mov.b32 %r0, 1; @!%p0 mov.b32 %r0, 2; add.u32 %r1, %r0, 1;"],
  ["whose result is replaced", "@%p0 mov.b32 %r0, 1; add.u32 %r1, %r0, 1; @!%p0 mov.b32 %r1, 1;"],
  ["of the written side of a select", "@%p0 mov.b32 %r0, 1; selp.b32 %r1, %r0, %t, %p0;"],
  [
    "by a shuffle from the lane that wrote it",
    "setp.eq.u32 %p1, %lane, 0; @%p1 mov.b32 %r0, 1; shfl.sync.idx.b32 %r1, %r0, 0, 31, -1;",
  ],
  [
    "of a guard that both sides wrote",
    "mov.b32 %r1, 0; @%p0 setp.eq.u32 %p1, %t, 99; @!%p0 setp.eq.u32 %p1, %t, 98; @%p1 trap;",
  ],
])("accepts a read %s", (_, body) => {
  expect(report(body)).toBe("");
});
