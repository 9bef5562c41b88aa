import { expect, it } from "vitest";
import { kernelCase, reportOf, simulate } from "../harness/cases.ts";

const report = (body: string, checks = true) =>
  reportOf(simulate(kernelCase({ body: `setp.lt.u32 %p0, %t, 40; ${body}` }), { checks }));

it.each([
  ["a register that nothing writes", "add.u32 %r1, %r0, 1;", "%r0"],
  [
    "one that a guard skipped",
    "@%p0 mov.b32 %r0, 1; add.u32 %r1, %r0, 1;",
    "(thread 40) of block (0,0,0) reads register %r0",
  ],
  ["one that a branch skipped", "@%p0 bra ON; mov.b32 %r0, 1; ON: add.u32 %r1, %r0, 1;", "%r0"],
  [
    "one that only a later trip writes",
    "AGAIN: add.u32 %r1, %r0, 1; mov.b32 %r0, 1; setp.eq.u32 %p1, %r1, 9; @%p1 bra AGAIN;",
    "%r0",
  ],
  ["a copy of one", "mov.b32 %r1, %r0; selp.b32 %r2, %r1, %r0, %p0; add.u32 %r3, %r2, 1;", "%r2"],
  ["a guard", "@%p1 mov.b32 %r0, 1;", "%p1"],
  ["a predicate", "and.pred %p2, %p0, %p1;", "%p1"],
  ["a shuffle of nothing", "shfl.sync.idx.b32 %r1, %r0, 0, 31, -1;", "%r0"],
])("reports a read of %s", (_, body, part) => {
  expect(report(body)).toMatch(/warning: uninitialised read.*\[unwritten-register\]/);
  expect(report(body)).toContain(part);
  expect(report(body, false)).toBe("");
});

it.each([
  ["under the guard of its write", "@%p0 mov.b32 %r0, 1; @%p0 add.u32 %r1, %r0, 1;"],
  ["after writes on both sides", "@%p0 mov.b32 %r0, 1; @!%p0 mov.b32 %r0, 2; add.u32 %r1, %r0, 1;"],
  ["of a copy that is then replaced", "mov.b32 %r1, %r0; mov.b32 %r1, 1; add.u32 %r2, %r1, 1;"],
  [
    "of the written side of a select",
    "@%p0 mov.b32 %r0, 1; selp.b32 %r1, %r0, %t, %p0; add.u32 %r2, %r1, 1;",
  ],
  [
    "by a shuffle from the lane that wrote it",
    "setp.eq.u32 %p1, %lane, 0; @%p1 mov.b32 %r0, 1; shfl.sync.idx.b32 %r1, %r0, 0, 31, -1;",
  ],
  [
    "of a guard that both sides wrote",
    "@%p0 setp.eq.u32 %p1, %t, 99; @!%p0 setp.eq.u32 %p1, %t, 98; @%p1 trap;",
  ],
])("accepts a read %s", (_, body) => {
  expect(report(body)).toBe("");
});
