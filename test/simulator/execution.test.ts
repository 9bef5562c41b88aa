import { describe, expect, it } from "vitest";
import { DeviceMemory, encodeTensorMap, launch, loadPtx } from "../../simulator/index.ts";
import { formatPrintf } from "../../simulator/instructions/printf.ts";
import {
  bytesIn,
  input,
  type KernelSpec,
  kernelCase,
  output,
  range,
  reportOf,
  resultOf,
  simulate,
  waitOn,
} from "./harness/cases.ts";

/** What each thread leaves in %r0. */
function perThread(body: string, spec: Partial<KernelSpec> = {}): number[] {
  const { threads = 64 } = spec;
  return resultOf(
    kernelCase({
      ...spec,
      buffers: { out: output("u32", threads) },
      body: `${body} mad.wide.u32 %d0, %t, 4, %out; st.global.b32 [%d0], %r0;`,
    }),
  );
}

describe("control flow", () => {
  it("runs loops whose trip count differs by lane, and joins the lanes for a shuffle", () => {
    const steps = (n: number): number => (n === 1 ? 0 : 1 + steps(n % 2 ? 3 * n + 1 : n / 2));
    const body = `add.u32 %r1, %t, 1; mov.u32 %r0, 0;
      TEST: setp.eq.u32 %p0, %r1, 1; @%p0 bra DONE;
      add.u32 %r0, %r0, 1; and.b32 %r2, %r1, 1; setp.eq.u32 %p0, %r2, 1; @%p0 bra ODD;
      shr.u32 %r1, %r1, 1; bra TEST;
      DONE: shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1; bra END;
      ODD: mad.lo.u32 %r1, %r1, 3, 1; bra TEST;
      END:`;
    expect(perThread(body)).toEqual(range(64, (t) => steps((t ^ 1) + 1)));
  });

  it("sends each lane to its own target of a brx", () => {
    const body =
      "rem.u32 %r1, %t, 3; T: .branchtargets A, B, C; brx.idx %r1, T; A: mov.u32 %r0, 5; bra E; B: mov.u32 %r0, 6; bra E; C: mov.u32 %r0, 7; E:";
    expect(perThread(body)).toEqual(range(64, (t) => 5 + (t % 3)));
  });

  it("meets at barrier.sync from different branches, and counts no exited thread", () => {
    const body = `setp.ge.u32 %p0, %t, 40; @%p0 mad.wide.u32 %d0, %t, 4, %out; @%p0 st.global.b32 [%d0], 0; @%p0 exit;
      setp.lt.u32 %p1, %t, 7; @%p1 bra LOW; barrier.red.popc.u32 %r0, 0, %p1; bra E; LOW: st.shared.b32 [%s], 1; barrier.red.popc.u32 %r0, 0, %p1; E:`;
    expect(perThread(body, { threads: 96 })).toEqual(range(96, (t) => (t < 40 ? 7 : 0)));
  });

  it("lets the lanes of one warp take a lock in turn", () => {
    const body = `LOCK: atom.acquire.gpu.global.cas.b32 %r0, [%out], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra LOCK;
      ld.global.b32 %r1, [%out+4]; add.u32 %r1, %r1, 1; st.global.b32 [%out+4], %r1; st.release.gpu.global.b32 [%out], 0;`;
    expect(resultOf(kernelCase({ body, blocks: 2, buffers: { out: input("u32", 2, () => 0) } }))).toEqual([
      0, 128,
    ]);
  });

  it("calls functions with .param and .reg arguments, under a guard and from each other", () => {
    const prelude = `.func (.reg .b32 twice) double(.reg .b32 x) { add.u32 twice, x, x; ret; }
      .func (.param .b32 result) f(.param .align 8 .b8 pair[8]) {
        .reg .b32 %a, %b; .reg .pred %p; .local .align 4 .b8 depot[8];
        ld.param.v2.b32 {%a, %b}, [pair]; st.local.b32 [depot+4], %b; st.param.b32 [result], 99; setp.eq.u32 %p, %a, 5; @%p ret;
        call.uni (%a), double, (%a); ld.local.b32 %b, [depot+4]; add.u32 %a, %a, %b; st.param.b32 [result], %a; ret; }`;
    const body = `setp.lt.u32 %p0, %t, 50;
      { .param .align 8 .b8 in[8]; .param .b32 got; st.param.b32 [got], 1; st.param.v2.b32 [in], {%t, 1000}; @%p0 call (got), f, (in); ld.param.b32 %r0, [got]; }`;
    expect(perThread(body, { prelude })).toEqual(
      range(64, (t) => (t >= 50 ? 1 : t === 5 ? 99 : 2 * t + 1000)),
    );
  });

  it("gives each tile to one block under cluster launch control", () => {
    const body = `.reg .b128 %reply; mov.u32 %r0, %block; mov.u32 %r1, 0; mbarrier.init.shared::cta.b64 [%s], 1;
      TILE: mad.wide.u32 %d0, %r0, 4, %out; st.global.b32 [%d0], %block; mbarrier.arrive.expect_tx.shared::cta.b64 _, [%s], 16;
      clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [%s+16], [%s];
      ${waitOn("%s", "%r1")} xor.b32 %r1, %r1, 1; ld.shared.b128 %reply, [%s+16];
      clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p0, %reply;
      @%p0 clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %r0, %reply; @%p0 bra TILE;`;
    const owners = resultOf(
      kernelCase({ body, target: "sm_100a", threads: 1, blocks: 20, buffers: { out: output("u32", 20) } }),
    );
    expect(owners.every((owner, tile) => owner <= tile)).toBe(true);
    expect(new Set(owners).size).toBeLessThan(20);
  });
});

describe("memory", () => {
  it("reaches shared, local, constant and global variables through generic addresses", () => {
    const prelude =
      ".const .align 4 .u32 table[3] = {10, 2 * 10, 0x1e}; .global .align 8 .u64 pointer = generic(table) + 8;";
    const body = `.local .b32 mine; .shared .align 4 .b32 row[64];
      cvta.local.u64 %d1, mine; cvta.shared.u64 %d2, row; mad.wide.u32 %d2, %t, 4, %d2; ld.global.u64 %d3, [pointer];
      st.b32 [%d1], %t; ld.local.b32 %r1, [mine]; st.b32 [%d2], %r1; cvta.to.shared.u64 %d4, %d2; ld.shared.b32 %r0, [%d4];
      ld.b32 %r1, [%d3]; ld.const.b32 %r2, [table+4]; mad.lo.u32 %r0, %r1, %r2, %r0;
      isspacep.shared %p0, %d2; isspacep.global %p1, %d1; @!%p0 trap; @%p1 trap;`;
    expect(perThread(body, { prelude })).toEqual(range(64, (t) => 600 + t));
  });

  it("keeps what one launch wrote for the next, and what it did not as undefined", () => {
    const memory = new DeviceMemory();
    const address = memory.allocate(8, "workspace");
    const run = (body: string) =>
      launch(loadPtx(kernelCase({ body }).ptx), memory, {
        kernel: "k",
        grid: [1],
        block: [1],
        params: [bytesIn(BigUint64Array.of(BigInt(address)))],
      });
    expect(run("st.global.b32 [%out], 6;").ok).toBe(true);
    expect(run("red.global.add.u32 [%out], 1;").ok).toBe(true);
    expect([...memory.read(address, 5)]).toEqual([7, 0, 0, 0, 255]);
    expect(reportOf(run("ld.global.b32 %r0, [%out+4];"))).toMatch(/uninitialised read.*'workspace'/);
    memory.free(address);
    expect(reportOf(run("st.global.b32 [%out], 6;"))).toMatch(/in no global buffer/);
  });

  it("addresses more than 2 GiB", () => {
    const memory = new DeviceMemory();
    const address = memory.allocate(3 * 2 ** 30, "large");
    const { ptx } = kernelCase({
      body: "add.u64 %d0, %out, 2147483653; st.global.b8 [%d0], 9; ld.global.u8 %r0, [%d0]; st.global.b8 [%d0+1], %r0;",
    });
    expect(
      reportOf(
        launch(loadPtx(ptx), memory, {
          kernel: "k",
          grid: [1],
          block: [1],
          params: [bytesIn(BigUint64Array.of(BigInt(address)))],
        }),
      ),
    ).toBe("");
    expect([...memory.read(address + 2147483653, 2)]).toEqual([9, 9]);
  });

  it("refuses the tensor maps that the driver refuses", () => {
    const map = {
      address: 256,
      dtype: "f16",
      dims: [64, 8],
      strideBytes: [128],
      box: [64, 8],
      swizzle: "128B",
    } as const;
    expect(encodeTensorMap(map)).toHaveLength(128);
    expect(() => encodeTensorMap({ ...map, strideBytes: [120] })).toThrow(/multiples of 16/);
    expect(() => encodeTensorMap({ ...map, swizzle: "64B" })).toThrow(/more than the 64B swizzle/);
    expect(() => encodeTensorMap({ ...map, box: [64, 257] })).toThrow(/outside 1 to 256/);
  });
});

it("computes Blackwell's packed, three-input and mixed-precision floats", () => {
  const body = `mov.b64 %d1, {0f40000000, 0f40400000}; fma.rn.f32x2 %d1, %d1, %d1, %d1; mov.b64 {%r1, %r2}, %d1;
    max.f32 %r0, 1.0, %r1, %r2; mov.b16 %h0, 0x3800; fma.rn.f32.f16 %r0, %h0, %h0, %r0; sub.f32.f16 %r0, %h0, %r0; mul.f32 %r0, %r0, %r1; cvt.rni.s32.f32 %r0, %r0;`;
  expect(perThread(body, { target: "sm_100a", threads: 1 })[0] | 0).toBe(-70);
});

it("leaves the carry flag set after a subtraction that does not borrow", () => {
  expect(perThread("sub.cc.u32 %r1, %t, 2; addc.u32 %r0, 0, 0;", { threads: 4 })).toEqual([0, 0, 1, 1]);
});

describe("printing", () => {
  it("captures vprintf", () => {
    const text = [...Buffer.from("é %d: %.2f %lld\n\0")];
    const prelude = `.extern .func (.param .b32 n) vprintf(.param .b64 format, .param .b64 values); .global .align 1 .b8 text[] = {${text}};`;
    const body = `.local .align 8 .b8 packed[24]; st.local.b32 [packed], %t; st.local.f64 [packed+8], 2.5; st.local.b64 [packed+16], -5000000000;
      cvta.global.u64 %d0, text; cvta.local.u64 %d1, packed; call (%r0), vprintf, (%d0, %d1);`;
    expect(simulate(kernelCase({ prelude, body, threads: 2 })).output).toBe(
      "é 0: 2.50 -5000000000\né 1: 2.50 -5000000000\n",
    );
  });

  it.each<[string, number, string]>([
    ["[%5d]", -42, "[  -42]"],
    ["[%-5u]", 7, "[7    ]"],
    ["%#06x", 255, "0x00ff"],
    ["%X %%", -1, "FFFFFFFF %"],
    ["%.0f", 2.5, "2"],
    ["%+08.2f", 1.005, "+0001.00"],
    ["%f", 1e22, "10000000000000000000000.000000"],
    ["%e", 99999.996, "1.000000e+05"],
    ["%g", 0.0001234567, "0.000123457"],
    ["%g", 1e6, "1e+06"],
    ["%g", 100, "100"],
    ["%g", -0, "-0"],
    ["%.9g", Math.fround(0.1), "0.100000001"],
    ["%f", -Infinity, "-inf"],
  ])("formats %s as C does", (format, value, expected) => {
    expect(
      formatPrintf(format, {
        integer: (bytes) => BigInt.asUintN(8 * bytes, BigInt(value)),
        double: () => value,
        string: () => "",
      }),
    ).toBe(expected);
  });
});
