import { describe, expect, it } from "vitest";
import { roundFloat } from "../../numerics/index.ts";
import { type Case, differences, pairs, uniform } from "./elementwise.ts";

const words = (text: string) => text.split(" ");
const floatNames = {
  f16: "f16",
  bf16: "bf16",
  f32: "f32",
  f64: "f64",
  f8E4M3FN: "e4m3",
  f8E5M2: "e5m2",
  f8E8M0FNU: "e8m0",
};
const widthOf = (type: string) => (type === "index" ? 64 : Number(/\d+/.exec(type)[0]));

function integers(width: number): bigint[] {
  const top = 1n << BigInt(width - 1);
  const random = uniform(width);
  const noise = () => BigInt(Math.floor(random() * 2 ** 53)) * 2049n;
  return [
    0n,
    1n,
    2n,
    3n,
    7n,
    -1n,
    -2n,
    -7n,
    top,
    top + 1n,
    top - 1n,
    top / 2n,
    noise(),
    noise(),
    noise(),
    noise() >> 40n,
  ];
}

/** Computes in `type`, which memory need not hold, from and to i64. */
function integerCase(label: string, type: string, body: string, result = type): Case {
  const cast = (from: string, to: string, op: string) =>
    from === to
      ? `arith.bitcast $ : <i64> to <i64>`
      : `arith.${[from, to].includes("index") ? "index_cast" : op} $ : <${from}> to <${to}>`;
  const narrow = cast("i64", type, "trunci");
  const lines = [
    `%ta = ${narrow.replace("$", "%a")}`,
    `%tb = ${narrow.replace("$", "%b")}`,
    body.replaceAll("<T>", `<${type}>`),
  ];
  return {
    label: `${label} ${type}`,
    type: "i64",
    body: `${lines.join("\n")}\n%r = ${cast(result, "i64", "extsi").replace("$", "%t")}`,
  };
}

const splat = (name: string, value: number | bigint) => `%${name} = arith.constant dense<${value}> : <T>`;

describe("integer arithmetic is the interpreter's", () => {
  it.each(["i1", "i4", "i8", "i16", "i24", "i32", "i64", "index"])("%s", (type) => {
    const width = widthOf(type);
    const [a, b] = pairs(integers(width));
    const binary = (op: string, prepare = "", rhs = "%tb") =>
      integerCase(op, type, `${prepare}\n%t = ${op} %ta, ${rhs} : <T>`);
    // Neither zero nor -1, and a shift within the width.
    const divisor = `${splat("t1", 1)}\n${splat("t2", 2)}\n%tu = arith.addi %tb, %t1 : <T>\n%tc = arith.cmpi ult, %tu, %t2 : <T>\n%td = arith.select %tc, %t2, %tb : <i1>, <T>`;
    const amount = `${splat("tw", width)}\n%td = arith.remui %tb, %tw : <T>`;
    const cases = [
      ...words("addi subi muli andi ori xori minsi maxsi minui maxui").map((op) => binary(`arith.${op}`)),
      ...words("eq ne slt sle sgt sge ult ule ugt uge").map((p) =>
        integerCase(p, type, `%t = arith.cmpi ${p}, %ta, %tb : <T>`, "i1"),
      ),
      integerCase(
        "select",
        type,
        "%tc = arith.cmpi ult, %a, %b : <i64>\n%t = arith.select %tc, %ta, %tb : <i1>, <T>",
      ),
      ...words("mulsi mului").map((op) =>
        integerCase(op, type, `%tl, %t = arith.${op}_extended %ta, %tb : <T>`),
      ),
      ...words("absi ctpop ctlz cttz").map((op) => integerCase(op, type, `%t = math.${op} %ta : <T>`)),
      integerCase("addui_extended", type, "%ts, %t = arith.addui_extended %ta, %tb : <T>, <i1>", "i1"),
    ];
    if (width > 1) {
      cases.push(
        ...words("divsi divui remsi remui ceildivsi ceildivui floordivsi").map((op) =>
          binary(`arith.${op}`, divisor, "%td"),
        ),
        ...words("shli shrsi shrui").map((op) => binary(`arith.${op}`, amount, "%td")),
        integerCase(
          "ipowi",
          type,
          `${splat("t1", 1)}\n%to = arith.ori %ta, %t1 : <T>\n%t = math.ipowi %to, %tb : <T>`,
        ),
      );
    }
    if (width < 64) cases.push(integerCase("extui", type, "%t = arith.extui %ta : <T> to <i64>", "i64"));
    expect(
      differences({ a: { type: "i64", values: a }, b: { type: "i64", values: b } }, cases, "sm_80"),
    ).toEqual([]);
  });

  it.each(["i32", "i64"])("division of %s by constants", (type) => {
    const width = widthOf(type);
    const divisors = [2n, 3n, 7n, 64n, 641n, (1n << BigInt(width - 1)) - 1n, -7n];
    const values = [...integers(width), ...divisors.flatMap((d) => [d - 1n, d, 5n * d, -d, -d - 1n])];
    const cases = divisors.flatMap((d) =>
      words("divsi divui remsi remui ceildivsi ceildivui floordivsi").map((op) =>
        integerCase(`${op} by ${d}`, type, `${splat("td", d)}\n%t = arith.${op} %ta, %td : <T>`),
      ),
    );
    const input = { type: "i64", values } as const;
    expect(differences({ a: input, b: input }, cases, "sm_80")).toEqual([]);
  });
});

function floats(type: string): number[] {
  const tiny = { f16: 2 ** -24, bf16: 2 ** -133, f32: 2 ** -149, f64: 2 ** -1074 }[type] ?? 2 ** -9;
  const huge = { f16: 65504, bf16: 3.3e38, f32: 3.4e38, f64: 1.7e308 }[type] ?? 448;
  const values = [
    0,
    -0,
    1,
    -1.5,
    2.5,
    0.1,
    -7.3,
    1 / 3,
    100.7,
    tiny,
    -3 * tiny,
    huge,
    -huge / 3,
    Infinity,
    -Infinity,
    NaN,
  ];
  return values.map((value) => roundFloat(floatNames[type], value));
}

describe("float arithmetic is the interpreter's", () => {
  const rows = [
    ["f16", "sm_80"],
    ["bf16", "sm_80"],
    ["bf16", "sm_90a"],
    ["f32", "sm_80"],
    ["f64", "sm_80"],
    ["f8E4M3FN", "sm_89"],
    ["f8E5M2", "sm_90a"],
  ];
  it.each(rows)("%s on %s", (type, target) => {
    const [a, b] = pairs(floats(type));
    const same = (label: string, operands: string): Case => ({
      label,
      type,
      body: `%r = ${label} ${operands} : <${type}>`,
    });
    const test = (label: string, operands: string): Case => ({
      label,
      type: "i8",
      body: `%t = ${label} ${operands} : <${type}>\n%r = arith.extui %t : <i1> to <i8>`,
    });
    const cases = [
      ...words("addf subf mulf divf remf minimumf maximumf minnumf maxnumf").map((op) =>
        same(`arith.${op}`, "%a, %b"),
      ),
      ...words(
        "arith.negf math.absf math.sqrt math.floor math.ceil math.trunc math.round math.roundeven",
      ).map((op) => same(op, "%a")),
      same("math.fma", "%a, %b, %a"),
      same("math.clampf", "%a to [%b, %b]"),
      {
        label: "copysign",
        type,
        body: `%tn = arith.cmpf uno, %b, %b : <${type}>\n%ts = arith.select %tn, %a, %b : <i1>, <${type}>\n%r = math.copysign %a, %ts : <${type}>`,
      },
      {
        label: "no fusing",
        type,
        body: `%t = arith.mulf %a, %b : <${type}>\n%r = arith.subf %t, %a : <${type}>`,
      },
      ...words("oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno").map((p) =>
        test(`arith.cmpf ${p},`, "%a, %b"),
      ),
      ...words("isnan isinf isfinite isnormal").map((op) => test(`math.${op}`, "%a")),
    ];
    expect(differences({ a: { type, values: a }, b: { type, values: b } }, cases, target)).toEqual([]);
  });
});

describe("conversions round once", () => {
  const types = Object.keys(floatNames);
  /** Ties of every narrower type, and numbers just beside them, which a detour through f32 would spoil. */
  const ties = [3, 4, 8, 11, 24].flatMap((bits) =>
    [1, 3].flatMap((odd) => [0, 2 ** -50, -(2 ** -50), 2 ** -22].map((off) => 1 + odd * 2 ** -bits + off)),
  );
  const samples = [
    ...ties,
    ...ties.map((x) => -x * 2 ** -8),
    127.9,
    128,
    -129,
    255.5,
    256,
    464,
    6e4,
    65520,
    2 ** 31,
    -(2 ** 31),
    2 ** 32,
    2 ** 63,
    2 ** 64,
    1.5,
    3 * 2 ** -128,
  ];

  it.each(types)("from %s", (from) => {
    const values = [...floats(from), ...floats("f32"), ...samples].map((x) =>
      roundFloat(floatNames[from], x),
    );
    const modes = ["", ...words("downward upward toward_zero to_nearest_away")];
    const cases = types.flatMap((type): Case[] => {
      const cast = (op: string, mode = "") => ({
        label: `${op} ${mode} to ${type}`,
        type,
        body: `%r = arith.${op} %a ${mode} : <${from}> to <${type}>`,
      });
      if (widthOf(type) > widthOf(from)) return [cast("extf")];
      return widthOf(type) === widthOf(from)
        ? []
        : (type === "f8E8M0FNU" ? [""] : modes).map((mode) => cast("truncf", mode));
    });
    for (const type of ["i8", "i16", "i32", "i64"]) {
      for (const op of ["fptosi", "fptoui"])
        cases.push({ label: `${op} ${type}`, type, body: `%r = arith.${op} %a : <${from}> to <${type}>` });
    }
    const scales = {
      type: "f8E8M0FNU",
      values: values.map((_, i) => 2 ** (((i * 37) % 255) - 127)),
    } as const;
    const scaled = (op: string, type: string): Case => ({
      label: op,
      type,
      body: `%r = arith.scaling_${op} %a, %s : <${from}>, <f8E8M0FNU> to <${type}>`,
    });
    cases.push(widthOf(from) > 8 ? scaled("truncf", "f8E4M3FN") : scaled("extf", "bf16"));
    expect(differences({ a: { type: from, values }, s: scales }, cases, "sm_89")).toEqual([]);
  });

  it.each(["i8", "i16", "i32", "i64"])("from %s", (from) => {
    const width = widthOf(from);
    const near = [8, 11, 24].flatMap((bits) =>
      [-1n, 0n, 1n].map(
        (off) => (1n << BigInt(width - 2)) + ((1n << BigInt(width - 2)) >> BigInt(bits)) + off,
      ),
    );
    const values = [...integers(width), ...near, ...near.map((x) => -x)];
    const cases = types.flatMap((type) =>
      ["sitofp", "uitofp"].map((op) => ({
        label: `${op} ${type}`,
        type,
        body: `%r = arith.${op} %a : <${from}> to <${type}>`,
      })),
    );
    expect(differences({ a: { type: from, values } }, cases, "sm_89")).toEqual([]);
  });
});
