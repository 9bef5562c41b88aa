/** Wrong, odd and hostile input: the simulator runs it or refuses it with a reason. */
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { CaseError, parseLaunchCase } from "../../simulator/cases/index.ts";
import { SimulatorError } from "../../simulator/index.ts";
import { type Case, kernelCase, range, reportOf, simulate } from "./harness/cases.ts";
import { handWrittenKernels } from "./kernels/index.ts";
import { blockExchange } from "./kernels/threads.ts";
import { scalarProbe } from "./probes/scalar.ts";
import { EXACT_FORMS } from "./probes/scalar-forms.ts";

function outcome(testCase: Case): string {
  try {
    return reportOf(simulate(testCase, { stepLimit: 200_000 }));
  } catch (error) {
    if (!(error instanceof SimulatorError)) throw error;
    return reportOf({ diagnostics: [error.diagnostic] });
  }
}

const ofBody = (body: string, prelude = "") => outcome(kernelCase({ body, prelude }));

describe("refusals", () => {
  it("an unmodelled instruction stops only a run that reaches it, which names the others too", () => {
    const body = (thread: number) =>
      `setp.eq.u32 %p0, %t, ${thread}; @%p0 txq.width.b32 %r0, [%d0]; @%p0 suld.b.1d.b32.trap {%r0}, [%d0, {%r1}];`;
    expect(ofBody(body(64))).toBe("");
    expect(ofBody(body(63))).toMatch(/error: the instruction 'txq.*note: also, the instruction 'suld/s);
  });

  it.each([
    [
      "tex.1d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%d0, {%r0}];",
      /k.ptx:17:1: error: the instruction 'tex.1d.v4.f32.s32' is not modelled/,
    ],
    ["@!%p0 add.wrap.u32 %r0, %r0, 1;", /the modifier .wrap is not modelled/],
    [
      "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {}, {}, {}, {};",
      /the shape m8n8k4 for .f16 is not modelled/,
    ],
    ["multimem.st.global.b32 [%d0], 1;", /'multimem.st.global.b32' is not modelled/],
    ["tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [%d0];", /sm_90 has no tcgen05/],
    ["cp.async.bulk.tensor.3d.shared::cluster.global.im2col::w [%s];", /wide im2col mode is not modelled/],
    ["add.u32 %r0, %r1, %r2, %r3;", /a form with 4 operands is not modelled/],
    ["add.u32 %r0, %r1;", /operand 3 is missing/],
    ["add.u64 %d0, %r1, 1;", /'%r1' is not a register of at least 64 bits/],
    ["mov.u32 %r300, 0;", /'%r300' is not a declared register/],
    ["bra NOWHERE;", /there is no label 'NOWHERE'/],
    ["mov.u32 %r0, 1 mov.u32 %r1, 2;", /k.ptx:17:16: error: expected ';', found 'mov.u32'/],
    ["/* open", /this comment is never closed/],
  ])("%s", (body, pattern) => expect(ofBody(body)).toMatch(pattern));

  it("names recursion and unknown external functions", () => {
    expect(ofBody("call f;", ".func f() { call f; ret; }")).toMatch(
      /the recursive call of 'f' is not modelled/,
    );
    expect(ofBody("call malloc;", ".extern .func malloc();")).toMatch(
      /the external function 'malloc' is not modelled/,
    );
  });

  it.each([
    [{ kernel: "other" }, /has no kernel 'other'; it has 'k'/],
    [{ block: [2048] }, /the block \[2048\] is not within/],
    [{ grid: [3], cluster: [2] }, /does not divide into clusters/],
    [{ grid: [65536, 65535] }, /the simulator's limit is 16777216/],
    [{ dynamicSharedBytes: 232449 }, /at most 232448/],
    [{ params: [] }, /it has 1 parameters, but the launch gives 0/],
    [{ params: [{ bytes: new Uint8Array(4) }] }, /'p_out', has 8 bytes, but the launch gives 4/],
  ])("a launch with %j", (change, pattern) => {
    const base = kernelCase({ body: "" });
    expect(outcome({ ...base, launch: { ...base.launch, ...change } })).toMatch(pattern);
  });
});

describe("limits", () => {
  it("on nesting", () => {
    for (const [open, close] of ["{}", "()", "[]", "- "]) {
      expect(ofBody(`mov.u32 %r0, ${open.repeat(50_000)}1${close.repeat(50_000)};`)).toMatch(
        /deeper than the limit of 128/,
      );
    }
    expect(ofBody("{".repeat(50_000))).toMatch(/deeper than the limit of 128/);
    expect(
      ofBody(
        "call f2000;",
        range(2001, (index) => `.func f${index}() { ${index ? `call f${index - 1};` : ""} }`).join("\n"),
      ),
    ).toMatch(/calls nest deeper/);
  });

  it("on inlined code, local memory and text", () => {
    const padding = range(2000, (index) => `L${index}:`).join(" ");
    expect(
      ofBody(
        "call f40;",
        range(
          41,
          (index) => `.func f${index}() { ${index ? `call f${index - 1};`.repeat(2) : padding} }`,
        ).join("\n"),
      ),
    ).toMatch(/above the limit of \d+ instructions/);
    expect(ofBody(".local .b8 big[600000];")).toMatch(/local memory is above the limit/);
    expect(outcome({ ...blockExchange, ptx: " ".repeat(2 ** 26 + 1) })).toMatch(/the limit is 67108864/);
  });
});

it("reads PTX with CRLF, a byte-order mark, tabs, non-ASCII comments and no final newline", () => {
  const ptx = `\uFEFF// größe ✓\n/* 行 */${blockExchange.ptx}`
    .replaceAll("\n", "\r\n")
    .replaceAll(" ", "\t")
    .trimEnd();
  expect(simulate({ ...blockExchange, ptx })).toMatchObject({ diagnostics: [], mismatches: [] });
});

/** TILE_FUZZ_RUNS raises the number of inputs, and TILE_FUZZ_SEED changes them. */
const fuzzing = {
  numRuns: Number(process.env.TILE_FUZZ_RUNS ?? 1500),
  seed: Number(process.env.TILE_FUZZ_SEED ?? 1),
  endOnFailure: true,
};
const TOKEN = /[%.$\w:]*\w|\S/g;
const ODD_TOKENS = [
  "0",
  "1",
  "-1",
  "4294967295",
  "99999999999999999999",
  "0f7FC00000",
  "1.5",
  "_",
  "{",
  "}",
  "[",
  "]",
  "!",
  "|",
  '"',
  "\0",
  "é",
  "null",
  "[]",
];
const edits = fc.array(fc.tuple(fc.nat(), fc.nat(5), fc.nat()), { minLength: 1, maxLength: 2 });

/** Deletes, repeats or replaces tokens, or one modifier of an opcode. */
function edited(text: string, changes: readonly [number, number, number][]): string {
  return changes.reduce((current, [where, how, which]) => {
    const tokens = [...current.matchAll(TOKEN)];
    const { index, 0: token } = tokens[where % tokens.length];
    const alike = tokens.filter(([other]) => other[0] === token[0]);
    const parts = token.split(".");
    const modifiers = current.match(/(?<=\w\.)[\w:]+/g) ?? [""];
    const options = [
      "",
      `${token} ${token}`,
      tokens[which % tokens.length][0],
      alike[which % alike.length][0],
      ODD_TOKENS[which % ODD_TOKENS.length],
    ];
    const replacement =
      options[how] ?? parts.with(which % parts.length, modifiers[which % modifiers.length]).join(".");
    return current.slice(0, index) + replacement + current.slice(index + token.length);
  }, text);
}

describe("fuzzing", () => {
  it("mutated PTX runs or is refused, and nothing else is thrown", { timeout: 0 }, () => {
    const scalars = Object.values(EXACT_FORMS).map((forms) =>
      scalarProbe(
        "scalars",
        forms.filter((_, index) => index % 9 === 0),
      ),
    );
    const seeds = [
      ...handWrittenKernels,
      ...scalars.map((probe) => ({ ...probe, launch: { ...probe.launch, grid: [1], block: [32] } })),
    ];
    const property = fc.property(fc.nat(seeds.length - 1), edits, (index, changes) => {
      expect(outcome({ ...seeds[index], ptx: edited(seeds[index].ptx, changes) })).toMatch(
        /^$|(error|warning): /,
      );
    });
    fc.assert(property, fuzzing);
  });

  it("a mutated launch file runs or is refused", { timeout: 0 }, () => {
    const tensorMap = {
      buffer: "out",
      dtype: "u32",
      dims: [16, 16],
      strideBytes: [64],
      box: [8, 8],
      swizzle: "32B",
    };
    const json = JSON.stringify({
      kernel: "k",
      grid: [1, 1],
      block: [32],
      dynamicSharedBytes: 16,
      buffers: { out: { dtype: "u32", shape: [16, 16], rtol: 0.5 } },
      params: [{ buffer: "out", offset: 4 }, { tensorMap }],
    });
    const base = kernelCase({ body: "st.global.b32 [%out], 1;", maps: { map: tensorMap as never } });
    const property = fc.property(edits, (changes) => {
      try {
        const launch = parseLaunchCase(edited(json, changes), "launch.json", () => new Uint8Array());
        if (launch.grid.every((extent) => extent < 100)) outcome({ ...base, launch });
      } catch (error) {
        expect(error).toBeInstanceOf(CaseError);
      }
    });
    fc.assert(property, fuzzing);
  });
});

it("a launch passes structs as C lays them out, and every bit of a 64-bit scalar", () => {
  const ptx = `.version 8.0 .target sm_80 .address_size 64
    .entry k(.param .align 8 .b8 s[32]) {
      .reg .b64 %out, %value;
      ld.param.u64 %out, [s+8]; ld.param.u64 %value, [s+16]; st.global.u64 [%out], %value;
    }`;
  const text = `{"grid": [1], "block": [1], "buffers": {"out": {"dtype": "u64", "shape": [1]}}, "params":
    [{"struct": [{"i8": 1}, {"buffer": "out"}, {"struct": [{"u64": 18446744073709551613}, {"i16": 2}]}]}]}`;
  const { buffers } = simulate({
    name: "k",
    target: "sm_80",
    ptx,
    launch: parseLaunchCase(text, "l.json", null),
  });
  expect(Buffer.from(buffers.get("out")).readBigUInt64LE()).toBe(18446744073709551613n);
});
