/** Every short expression over tiny types keeps its value under canonicalization, for every input. */
import { expect, test } from "vitest";
import {
  ConstantOp,
  floatPredicates,
  integerPredicates,
  ScalarSemantics,
} from "../../dialects/arith/index.ts";
import { entryBlock } from "../../dialects/func/index.ts";
import { bodyOf, symbolsOf, terminatorOf } from "../../ir/index.ts";
import { runPasses } from "../../pipelines/index.ts";
import { load } from "../syntax/support.ts";

const cross = (...lists) =>
  lists.reduce((rows, list) => rows.flatMap((row) => list.map((item) => [...row, item])), [[]]);

/** The results of a straight-line function, for each list of arguments. Undefined stands for poison. */
function tabulate(module, inputs) {
  const block = entryBlock(symbolsOf(module).get("f"));
  const columns = new Map(block.arguments.map((argument, i) => [argument, inputs.map((input) => input[i])]));
  for (const op of bodyOf(block)) {
    const compute = ConstantOp.is(op) ? () => op.attributes.value.value : ScalarSemantics.of(op);
    const operands = op.operands.map((operand) => columns.get(operand));
    const at = (row) => operands.map((column) => column[row]);
    columns.set(
      op.results[0],
      inputs.map((_, row) => (at(row).includes(undefined) ? undefined : compute(...at(row)))),
    );
  }
  return terminatorOf(block).operands.map((result) => columns.get(result));
}

/** Each expression is its result's type, then its ops; `%_` is the value of the op before, and `%^` of the one before that. */
function expectKept(type, literals, values, expressions, valuesOfY = values) {
  const constants = literals.map((literal, i) => `%c${i} = arith.constant ${literal} : ${type}`);
  const lines = expressions.flatMap(([, ...ops], e) =>
    ops.map(
      (op, i) =>
        `%e${e}_${i} = ${op.replaceAll("%_", `%e${e}_${i - 1}`).replaceAll("%^", `%e${e}_${i - 2}`)}`,
    ),
  );
  const results = expressions.map(({ length }, e) => `%e${e}_${length - 2}`);
  const types = expressions.map(([resultType]) => resultType);
  const body = ["%true = arith.constant true", "%false = arith.constant false", ...constants, ...lines];
  const before = load(
    `func.func @f(%x: ${type}, %y: ${type}) -> (${types}) {\n${body.join("\n")}\nreturn ${results} : ${types}\n}`,
  );
  const after = runPasses(before, "canonicalize", { verifyEach: true });
  expect(after).not.toBe(before);
  const inputs = cross(values, valuesOfY);
  const [wanted, got] = [before, after].map((module) => tabulate(module, inputs));
  const differs = (e) =>
    wanted[e].some((value, row) => value !== undefined && !Object.is(value, got[e][row]));
  expect(expressions.filter((_, e) => differs(e)).slice(0, 3)).toEqual([]);
}

const I2 = [0n, 1n, -2n, -1n];
const OPERANDS = ["%x", "%y", "%c0", "%c1", "%c2", "%c3"];
const CHAINED = ["addi", "subi", "muli", "andi", "ori", "xori"];
const OTHERS =
  "divsi divui ceildivsi ceildivui floordivsi remsi remui shli shrsi shrui maxsi minsi maxui minui".split(
    " ",
  );

test("integer ops, alone and in pairs", () => {
  const alone = cross([...CHAINED, ...OTHERS], OPERANDS, OPERANDS).map(([op, a, b]) => [
    "i2",
    `arith.${op} ${a}, ${b} : i2`,
  ]);
  const eitherWay = (a, b) => [`${a}, ${b}`, `${b}, ${a}`];
  const pairs = cross([...CHAINED, "minui"], [...CHAINED, "minui"], OPERANDS.slice(1), OPERANDS).flatMap(
    ([inner, outer, a, b]) =>
      cross(eitherWay("%x", a), eitherWay("%_", b)).map(([first, second]) => [
        "i2",
        `arith.${inner} ${first} : i2`,
        `arith.${outer} ${second} : i2`,
      ]),
  );
  expectKept("i2", I2, I2, [...alone, ...pairs]);
});

test("an op with a constant, twice", () => {
  const I4 = Array.from({ length: 16 }, (_, i) => BigInt(i - 8));
  const constants = I4.map((_, i) => `%c${i}`);
  const twice = cross(OTHERS, constants, constants).map(([op, a, b]) => [
    "i4",
    `arith.${op} %x, ${a} : i4`,
    `arith.${op} %_, ${b} : i4`,
  ]);
  expectKept("i4", I4, I4, twice, [0n]);
});

test("an op of two others", () => {
  const operands = ["%x, %y", "%y, %x", "%x, %c3", "%c0, %y"];
  const sums = cross(
    ["addi", "subi"],
    ["addi", "subi", "muli"],
    operands,
    ["addi", "subi", "muli"],
    operands,
  ).map(([outer, left, a, right, b]) => [
    "i2",
    `arith.${left} ${a} : i2`,
    `arith.${right} ${b} : i2`,
    `arith.${outer} %^, %_ : i2`,
  ]);
  const rejoined = cross(["divsi", "divui"], ["remsi", "remui"], ["%x", "%y"]).map(
    ([divide, remainder, factor]) => [
      "i2",
      `arith.${divide} %x, %y : i2`,
      `arith.muli %_, ${factor} : i2`,
      `arith.${remainder} %x, %y : i2`,
      "arith.addi %^, %_ : i2",
    ],
  );
  const widened = cross(["extsi", "extui"], ["extsi", "extui"]).flatMap(([first, second]) => {
    const both = [`arith.${first} %x : i2 to i4`, `arith.${second} %y : i2 to i4`];
    return [
      ...["andi", "ori", "xori"].map((op) => ["i4", ...both, `arith.${op} %^, %_ : i4`]),
      ...integerPredicates.map((predicate) => ["i1", ...both, `arith.cmpi ${predicate}, %^, %_ : i4`]),
    ];
  });
  const offset = cross(integerPredicates, OPERANDS.slice(2), OPERANDS.slice(2)).map(([predicate, a, b]) => [
    "i1",
    `arith.addi %x, ${a} : i2`,
    `arith.cmpi ${predicate}, %_, ${b} : i2`,
  ]);
  expectKept("i2", I2, I2, [...sums, ...rejoined, ...widened, ...offset]);
});

test("comparisons, negated and selected by", () => {
  const expressions = cross(integerPredicates, OPERANDS, OPERANDS).flatMap(([predicate, a, b]) => {
    const compare = `arith.cmpi ${predicate}, ${a}, ${b} : i2`;
    return [
      ["i1", compare, "arith.xori %_, %true : i1"],
      ["i1", compare, "arith.select %_, %true, %false : i1"],
      ["i1", compare, "arith.select %_, %false, %true : i1"],
      ["i2", compare, "arith.select %_, %x, %y : i2"],
      ["i2", compare, "arith.select %_, %y, %x : i2"],
      ["i2", compare, "arith.select %_, %c0, %c1 : i2"],
      ["i2", compare, "arith.select %_, %c1, %c0 : i2"],
      ["i2", compare, "arith.select %_, %x, %x : i2"],
    ];
  });
  const byNegation = [
    "i2",
    "arith.trunci %x : i2 to i1",
    "arith.xori %_, %true : i1",
    "arith.select %_, %x, %y : i2",
  ];
  const widened = cross(["extui", "extsi"], integerPredicates, OPERANDS.slice(2)).map(
    ([cast, predicate, b]) => [
      "i1",
      "arith.cmpi slt, %x, %y : i2",
      `arith.${cast} %_ : i1 to i2`,
      `arith.cmpi ${predicate}, %_, ${b} : i2`,
    ],
  );
  expectKept("i2", I2, I2, [...expressions, byNegation, ...widened]);

  const conditions = ["%x", "%y", "%true", "%false"];
  expectKept(
    "i1",
    [],
    [0n, 1n],
    [
      ...cross(integerPredicates, conditions).map(([predicate, b]) => [
        "i1",
        `arith.cmpi ${predicate}, %x, ${b} : i1`,
      ]),
      ...cross(conditions, conditions, ["%_, %y", "%y, %_"]).map(([a, b, rest]) => [
        "i1",
        `arith.select %x, ${a}, ${b} : i1`,
        `arith.select %x, ${rest} : i1`,
      ]),
    ],
  );
});

test("integer casts in pairs", () => {
  const casts = (from, to) => {
    if (from === "index" || to === "index") return from === to ? [] : ["index_cast", "index_castui"];
    return from === to ? [] : from < to ? ["extsi", "extui"] : ["trunci"];
  };
  const types = ["i1", "i2", "i3", "i4", "i5", "index"];
  const expressions = cross(types, types).flatMap(([middle, last]) =>
    cross(casts("i3", middle), casts(middle, last)).map(([first, second]) => [
      last,
      `arith.${first} %x : i3 to ${middle}`,
      `arith.${second} %_ : ${middle} to ${last}`,
    ]),
  );
  expectKept("i3", [], [0n, 1n, 2n, 3n, -4n, -3n, -2n, -1n], expressions);
});

test("float ops, with zeros of both signs, infinities and NaN", () => {
  const literals = ["0.0", "-0.0", "1.0", "0x7C00", "0xFC00", "0x7E00"];
  const operands = ["%x", "%y", ...literals.map((_, i) => `%c${i}`)];
  const binary = ["addf", "subf", "mulf", "divf", "maximumf", "minimumf", "maxnumf", "minnumf"];
  const unary = [
    "arith.negf",
    ...["absf", "ceil", "floor", "round", "roundeven", "trunc", "sqrt"].map((name) => `math.${name}`),
  ];
  expectKept(
    "f16",
    literals,
    [0, -0, 1, -2.5, 2 ** -24, Infinity, -Infinity, Number.NaN],
    [
      ...cross(binary, operands, operands).map(([op, a, b]) => ["f16", `arith.${op} ${a}, ${b} : f16`]),
      ...cross(floatPredicates, operands).map(([predicate, b]) => [
        "i1",
        `arith.cmpf ${predicate}, %x, ${b} : f16`,
      ]),
      ...cross(unary, unary).map(([inner, outer]) => ["f16", `${inner} %x : f16`, `${outer} %_ : f16`]),
      ...cross(binary, ["%x, %_", "%^, %_"]).map(([op, pair]) => [
        "f16",
        "arith.negf %x : f16",
        "arith.negf %y : f16",
        `arith.${op} ${pair} : f16`,
      ]),
      ["f16", "arith.extf %x : f16 to f32", "arith.truncf %_ : f32 to f16"],
      ["f16", "arith.truncf %x : f16 to f8E5M2", "arith.extf %_ : f8E5M2 to f16"],
    ],
  );
});
