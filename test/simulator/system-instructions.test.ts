/** Special registers, fills, masked copies, the stack, breakpoints and stochastic rounding. */
import { describe, expect, it } from "vitest";
import {
  copyShared,
  input,
  type KernelSpec,
  kernelCase,
  moveRegisters,
  output,
  range,
  reportOf,
  resultOf,
  simulate,
} from "./harness/cases.ts";

const blackwell = (body: string, spec: Partial<KernelSpec> = {}) =>
  kernelCase({ target: "sm_100a", threads: 1, body, ...spec });
const report = (body: string, spec: Partial<KernelSpec> = {}) => reportOf(simulate(blackwell(body, spec)));

/** %r0 and the registers after it, of each thread. */
function registersAfter(body: string, count: number, spec: Partial<KernelSpec> = {}): number[] {
  const buffers = { out: output("u32", count * (spec.threads ?? 1)) };
  return resultOf(blackwell(`${body} ${moveRegisters("out", "%out", 0, count)}`, { buffers, ...spec }));
}

describe("special registers", () => {
  it("count shared memory in units of 128 bytes", () => {
    const body = `mov.u32 %r0, %dynamic_smem_size; mov.u32 %r1, %total_smem_size; mov.u32 %r2, %aggr_smem_size;`;
    expect(registersAfter(body, 3, { shared: 200 })).toEqual([200, 256, 1280]);
  });

  it("open the reserved shared memory only to a kernel that asks where its scratch is", () => {
    const use = "st.shared.b32 [%r1], 7; ld.shared.b32 %r0, [%r1];";
    expect(registersAfter(`mov.u32 %r1, %reserved_smem_offset_1; ${use}`, 2)).toEqual([7, 512]);
    expect(report(`mov.u32 %r1, 512; ${use}`)).toMatch(/outside the block's shared memory/);
  });

  it("are zero for the graph, the fourth axis and the upper word of a young clock", () => {
    const body =
      "mov.u64 %d0, %current_graph_exec; mov.b64 {%r0, %r1}, %d0; mov.u32 %r2, %ntid.w; mov.u32 %r3, %clock_hi;";
    expect(registersAfter(body, 4)).toEqual([0, 0, 0, 0]);
  });

  it.each(["%envreg7", "%pm3"])("%s stops only a run that reads it", (name) => {
    const body = (thread: number) => `setp.eq.u32 %p0, %t, ${thread}; @%p0 mov.u32 %r0, ${name};`;
    expect(report(body(1))).toBe("");
    expect(report(body(0))).toContain(`${name}, whose value the driver sets, is not modelled`);
  });
});

it("brkpt stops a run that reaches it", () => {
  expect(report("setp.eq.u32 %p0, %t, 1; @%p0 brkpt;")).toBe("");
  expect(report("brkpt;")).toMatch(/stopped at a breakpoint/);
});

describe("fills", () => {
  const counting = { buffers: { out: input("u32", 128, (index) => index + 1) } };
  const byFirstThread = "setp.eq.u32 %p0, %t, 0; @%p0";

  it("st.bulk zeroes its range and nothing else", () => {
    const body = `${copyShared("in", "%out", 0, 512, 1)} st.bulk.weak.shared::cta [%s+8], 24, 0; ${copyShared("out", "%out", 0, 512, 1)}`;
    expect(resultOf(blackwell(body, counting))).toEqual(range(128, (at) => (at >= 2 && at < 8 ? 0 : at + 1)));
  });

  it("discard leaves its line as unwritten memory looks", () => {
    expect(resultOf(blackwell("discard.global.L2 [%out+128], 128;", counting))).toEqual(
      range(128, (at) => (at >> 5 === 1 ? 0xffffffff : at + 1)),
    );
  });

  it.each([
    ["st.bulk.shared::cta [%s], 64, 0;", "ld.shared.b32 %r0, [%s+60];"],
    ["discard.L2 [%out], 128;", "ld.global.b32 %r0, [%out+124];"],
  ])("%s races with a read unless a barrier is between", (write, read) => {
    const spec = { ...counting, threads: 64 };
    expect(report(`${byFirstThread} ${write} ${read}`, spec)).toMatch(/error: (race|uninitialised)/);
    expect(report(`${byFirstThread} ${write} bar.sync 0; ${read}`, spec)).toBe("");
  });

  it.each([
    ["st.bulk.shared::cta [%s], 12, 0;", /size 12 is not a multiple of 8/],
    ["st.bulk.shared::cta [%s], 8192, 0;", /outside the block's shared memory/],
    ["st.bulk [%out], 8, 0;", /not in shared memory/],
    ["discard.global.L2 [%out+64], 128;", /not aligned to 128/],
    ["cvta.shared.u64 %d0, smem; discard.L2 [%d0], 128;", /not in global memory/],
  ])("%s is an error", (body, message) => {
    expect(report(body)).toMatch(message);
  });
});

describe("a bulk copy with a byte mask", () => {
  const buffers = { a: input("u8", 32, (index) => 100 + index), out: input("u8", 32, (index) => index) };
  const body = (
    meanwhile: string,
  ) => `${copyShared("in", "%a", 0, 32, 1)} fence.proxy.async; mov.b16 %h0, 0x80be;
    cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%out], [%s], 32, %h0; ${meanwhile}
    cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;`;

  it("copies the chosen bytes of every 16", () => {
    expect(resultOf(blackwell(body(""), { buffers }))).toEqual(
      range(32, (at) => ([1, 2, 3, 4, 5, 7, 15].includes(at % 16) ? 100 + at : at)),
    );
  });

  it("races on those bytes alone", () => {
    expect(report(body("ld.global.u8 %r0, [%out+22];"), { buffers })).toBe("");
    expect(report(body("ld.global.u8 %r0, [%out+23];"), { buffers })).toMatch(/error: race/);
  });
});

describe("the stack", () => {
  it("gives each thread aligned memory, apart from its variables and its other allocations", () => {
    const body = `.local .b32 kept; st.local.b32 [kept], 7; mad.wide.u32 %d0, %t, 4, 4;
      alloca.u64 %d1, %d0; alloca.u64 %d2, 4, 64; st.local.b32 [%d1], %t; st.local.b32 [%d2], 9;
      ld.local.b32 %r0, [kept]; cvta.local.u64 %d1, %d1; ld.b32 %r1, [%d1]; ld.local.b32 %r2, [%d2];
      cvt.u32.u64 %r3, %d2; and.b32 %r3, %r3, 63;`;
    expect(registersAfter(body, 4, { threads: 40 })).toEqual(range(40).flatMap((t) => [7, t, 9, 0]));
  });

  it("is freed by stackrestore and by a return", () => {
    const prelude = ".func f() { .reg .b32 %p; { alloca.u32 %p, 10000; } st.local.b32 [%p], 1; ret; }";
    const twice = (code: string) => report(code + code, { prelude });
    expect(twice("call f;")).toBe("");
    expect(twice("stacksave.u64 %d0; alloca.u32 %r0, 10000; stackrestore.u64 %d0;")).toBe("");
    expect(twice("alloca.u32 %r0, 10000;")).toMatch(/above the limit of 16384 bytes/);
  });

  it("reports freed memory and a stale pointer", () => {
    const freed = "stacksave.u32 %r1; alloca.u32 %r0, 8; stacksave.u32 %r2; stackrestore.u32 %r1;";
    expect(report(`${freed} st.local.b32 [%r0], 1;`)).toMatch(/part of the stack that is not allocated/);
    expect(report(`${freed} stackrestore.u32 %r2;`)).toMatch(/not a saved stack pointer/);
  });
});

describe("cvt.rs", () => {
  it.each([
    ["bf16x2", "0f3F804000, 0fBF804000, 0xC000BFFF", 0x3f81bf80],
    ["bf16x2", "0f3F804000, 0fBF804000, 0xBFFFC000", 0x3f80bf81],
    ["bf16x2", "0f3F800000, 0f7F7FFFFF, 0xFFFF0001", 0x3f807f80],
    ["satfinite.bf16x2", "0fFF800000, 0f7F7FFFFF, 0x00000001", 0xff7f7f7f],
    ["f16x2", "0f3F800800, 0f3F800800, 0x180017FF", 0x3c013c00],
    ["relu.f16x2", "0fBF801FFF, 0f33800000, 0x1FFF1FFF", 0x00000001],
  ])("to %s of %s", (type, operands, expected) => {
    const moves = operands.split(", ").map((value, index) => `mov.b32 %r${index + 1}, ${value};`);
    expect(registersAfter(`${moves.join(" ")} cvt.rs.${type}.f32 %r0, %r1, %r2, %r3;`, 1)).toEqual([
      expected,
    ]);
  });

  it("refuses a subnormal f16, which the ISA leaves open", () => {
    const body = "mov.b32 %r1, 0f33800001; cvt.rs.f16x2.f32 %r0, %r1, %r1, %r1;";
    expect(report(body)).toMatch(/outside the normal range of f16/);
  });

  // Each value is a quarter of the way to its next neighbour, so it goes there if its two leading bits are set.
  it.each([
    ["e4m3x4", "1.03125, 1.03125, -1.03125, 500.0", 0x0003_0003, 0x39_38_b9_7e],
    ["e4m3x4", "1.03125, 1.03125, -1.03125, 1.03125", 0xc002_c000, 0x38_39_b8_39],
    ["e2m1x4", "1.125, 1.125, 0.125, -4.5", 0x00c0_0300, 0x320f],
    ["relu.e2m1x4", "-1.0, 1.125, 0.125, 1.5", 0xc000_0003, 0x0313],
  ])("to %s of %s", (type, values, bits, expected) => {
    const moves = values.split(", ").map((value, index) => `mov.f32 %r${index + 1}, ${value};`);
    const body = `${moves.join(" ")} mov.b32 %r5, ${bits}; cvt.rs.satfinite.${type}.f32 %r0, {%r1, %r2, %r3, %r4}, %r5;`;
    expect(registersAfter(body, 1)).toEqual([expected]);
  });
});

it.each([
  ["cvt.rn.satfinite.e2m1x2.f32 %b, 2.5, -100.0; cvt.u32.u8 %r0, %b;", 0x4f],
  ["cvt.rn.satfinite.e2m1x2.f32 %b, 0f7FC00000, 0.25; cvt.u32.u8 %r0, %b;", 0x70],
  ["mov.b16 %h0, 0x1b; cvt.u8.u16 %b, %h0; cvt.rn.f16x2.e2m1x2 %r0, %b;", 0x3800_be00],
  ["cvt.rp.satfinite.ue8m0x2.f32 %h0, 1.5, 0f7F800000; cvt.u32.u16 %r0, %h0;", 0x80fe],
  ["cvt.rz.ue8m0x2.f32 %h0, 1.99, 0.0; cvt.u32.u16 %r0, %h0;", 0x7f00],
  ["mov.b16 %h0, 0x8100; cvt.rn.bf16x2.ue8m0x2 %r0, %h0;", 0x4080_0040],
  [
    "mov.b64 %d0, {1.5, 2.0}; add.rn.f32x2 %d1, %d0, %d0; mul.rn.f32x2 %d1, %d1, %d0; mov.b64 {_, %r0}, %d1;",
    0x4100_0000,
  ],
])("%s", (body, expected) => {
  expect(registersAfter(`.reg .b8 %b; ${body}`, 1)).toEqual([expected]);
});

it("setmaxnreg needs every warp that its warpgroup has", () => {
  const body = "setp.eq.u32 %p0, %w, 4; @%p0 setmaxnreg.dec.sync.aligned.u32 40;";
  expect(report(body, { threads: 160 })).toBe("");
  expect(report(body, { threads: 192 })).toMatch(/run only by warp 4/);
});
