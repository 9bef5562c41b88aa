import { bf16, type FloatFormat, f16, f32, floatFromBits, floatToBits } from "../../../numerics/index.ts";
import { seededRandom } from "../../../simulator/machine/grid.ts";
import { bytesIn, kernelCase, output, range } from "../harness/cases.ts";
import type { Probe } from "./probe.ts";
import { EXACT_FORMS } from "./scalar-forms.ts";
import { VIDEO_FORMS } from "./video-forms.ts";

const THREADS = 1024;
const INPUTS = 4;
const random = seededRandom(7);

const SPECIAL_FLOATS = [
  0,
  -0,
  1,
  -1,
  0.5,
  1.5,
  -2.5,
  3,
  448,
  465,
  65504,
  65520,
  2 ** 31,
  -(2 ** 63),
  Infinity,
  -Infinity,
  Number.NaN,
];

/** Every pair of special values for the first two inputs, then arbitrary bits, then values of ordinary size. */
function mixed(
  specials: readonly bigint[],
  arbitrary: () => bigint,
  ordinary: () => bigint,
): (thread: number, input: number) => bigint {
  return (thread, input) => {
    const { length } = specials;
    if (thread < length * length)
      return specials[[thread % length, Math.floor(thread / length)][input] ?? random(length)];
    return thread % 4 === 0 ? arbitrary() : ordinary();
  };
}

const randomBits = (bits: number) =>
  BigInt.asUintN(bits, (BigInt(random(2 ** 32)) << 32n) | BigInt(random(2 ** 32)));
const ordinaryFloat = () => (Number(randomBits(53)) / 2 ** 52 - 1) * 2 ** (random(24) - 12);

function integers(bits: number) {
  const top = 1n << BigInt(bits - 1);
  const specials = [
    0n,
    1n,
    2n,
    3n,
    -1n,
    -2n,
    127n,
    128n,
    255n,
    top,
    top - 1n,
    top + 1n,
    top >> BigInt(bits / 2 - 1),
    (top >> BigInt(bits / 2 - 1)) - 1n,
  ];
  return mixed(
    specials,
    () => randomBits(bits),
    () => BigInt.asIntN(1 + random(bits), randomBits(bits)),
  );
}

function floats(format: FloatFormat) {
  const encode = (value: number) => BigInt(format.encode(value));
  const tiny = 2 ** format.minExponent;
  const specials = [
    ...SPECIAL_FLOATS,
    format.maxFinite,
    tiny,
    -0.75 * tiny,
    tiny / 2 ** format.fractionBits,
  ].map(encode);
  return mixed(
    specials,
    () => randomBits(format.width),
    () => encode(ordinaryFloat()),
  );
}

function pairs(format: FloatFormat) {
  const half = floats(format);
  return (thread: number, input: number) => half(thread, input) | (half(THREADS - 1 - thread, input) << 16n);
}

const double = (value: number) => (Number.isNaN(value) ? 0x7ff8n << 48n : floatToBits("f64", value));

/** For each letter of a form: its register's width, its inputs, and its float format if it has one. */
const LETTERS: Record<
  string,
  { bits: number; value: (thread: number, input: number) => bigint; format?: FloatFormat }
> = {
  h: { bits: 16, value: integers(16) },
  r: { bits: 32, value: integers(32) },
  l: { bits: 64, value: integers(64) },
  c: { bits: 32, value: () => BigInt(random(70)) },
  f: { bits: 32, value: floats(f32), format: f32 },
  d: {
    bits: 64,
    value: mixed(
      [...SPECIAL_FLOATS, 1e308, 5e-324, -3e-308].map(double),
      () => randomBits(64),
      () => double(ordinaryFloat()),
    ),
  },
  X: { bits: 16, value: floats(f16), format: f16 },
  Y: { bits: 16, value: floats(bf16), format: bf16 },
  x: { bits: 32, value: pairs(f16), format: f16 },
  y: { bits: 32, value: pairs(bf16), format: bf16 },
};

const table = BigUint64Array.from(
  Object.values(LETTERS).flatMap(({ value }) =>
    range(INPUTS * THREADS, (index) => value(index % THREADS, Math.floor(index / THREADS))),
  ),
);

function spelled(form: string): string {
  if (form.endsWith(";")) return form;
  const [opcode, letters] = form.split(" ");
  return `${opcode} ${[...letters.replace("=", "")].map((letter, index) => `%${letter}${index}`).join(", ")};`;
}

function resultLetter(form: string): string {
  return /%(\w)0/.exec(spelled(form))[1];
}

function codeFor(form: string, index: number): string {
  const text = spelled(form);
  const loads = [...new Set(text.match(/%\w[1-4]\b/g))].map((register) => {
    const letter = register[1] === "p" ? "c" : register[1];
    const place = `[%row+${8 * THREADS * (INPUTS * Object.keys(LETTERS).indexOf(letter) + Number(register[2]) - 1)}]`;
    return register[1] === "p"
      ? `ld.global.b32 %c5, ${place}; setp.lt.u32 ${register}, %c5, 35;`
      : `ld.global.b${LETTERS[letter].bits} ${register}, ${place};`;
  });
  const result = resultLetter(form);
  const [convert, stored] = result === "p" ? ["selp.u32 %r0, 1, 0, %p0;", "r"] : ["", result];
  return `${loads.join(" ")} add.u64 %cell, %place, ${8 * THREADS * index};
    ${text}
    ${convert} st.global.b64 [%cell], 0; st.global.b${LETTERS[stored].bits} [%cell], %${stored}0;`;
}

/** PTX leaves the payload of a NaN open. */
function withOneNan(letter: string, bytes: Uint8Array): Uint8Array {
  const copy = bytes.slice().buffer;
  const { format } = LETTERS[letter] ?? {};
  if (letter === "d")
    return bytesIn(
      new BigUint64Array(copy).map((bits) => (Number.isNaN(floatFromBits("f64", bits)) ? -1n : bits)),
    );
  if (!format) return bytes;
  return bytesIn(
    new (format.width === 16 ? Uint16Array : Uint32Array)(copy).map((bits) =>
      Number.isNaN(format.decode(bits)) ? -1 : bits,
    ),
  );
}

export function scalarProbe(name: string, forms: readonly string[]): Probe {
  const testCase = kernelCase({
    name,
    threads: THREADS / 4,
    blocks: 4,
    buffers: {
      table: { ...output("u64", table.length), input: bytesIn(table) },
      out: output("u64", THREADS * forms.length),
    },
    body: `{
      .reg .pred %p<6>; .reg .b64 %row, %place, %cell;
      ${Object.entries(LETTERS)
        .map(([letter, { bits }]) => `.reg .b${bits} %${letter}<6>;`)
        .join(" ")}
      mad.lo.u32 %t, %block, ${THREADS / 4}, %t; mad.wide.u32 %row, %t, 8, %table; mad.wide.u32 %place, %t, 8, %out;
      ${forms.map(codeFor).join("\n")}
    }`,
  });
  const bytes = 8 * THREADS;
  return {
    ...testCase,
    results: (out) =>
      forms.map((form, index) => [
        form,
        withOneNan(resultLetter(form), out.subarray(index * bytes, (index + 1) * bytes)),
      ]),
  };
}

export const scalarProbes = Object.entries({ ...EXACT_FORMS, ...VIDEO_FORMS }).map(([name, forms]) =>
  scalarProbe(name, forms),
);
