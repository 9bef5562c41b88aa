import { expect, test } from "vitest";
import * as arith from "../../dialects/arith/index.ts";
import {
  AnyType,
  attr,
  Builder,
  buildModule,
  defineAttribute,
  defineDialect,
  defineOp,
  i32,
  optional,
  Registry,
  variadic,
} from "../../ir/index.ts";
import { printOp } from "../../syntax/index.ts";
import { load, refusal } from "./support.ts";

const lines = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => line.trim());

test("users' names are kept, in every function and sibling region", () => {
  const func = (name) => `func.func @${name}(%c: i1, %7: i32) {
    %pair:2 = arith.mulsi_extended %7, %7 : i32
    scf.if %c {
      %t = arith.addi %pair#0, %pair#1 : i32
    } else {
      %t = arith.subi %7, %7 : i32
    }
    return
  }`;
  const text = `module {\n${func("f")}\n${func("g")}\n}`;
  expect(lines(printOp(load(text)))).toEqual(lines(text));
});

test("names that clash or cannot be spelled are changed, and the text still parses", () => {
  const builder = new Builder();
  const one = arith.constant(builder, 1, i32);
  for (const name of ["x", "x", "x_0", undefined, "0", "a b", "9lives"])
    builder.create(arith.AddIOp, { lhs: one, rhs: one }, { name });
  const text = printOp(buildModule(builder.take()));
  expect(text.match(/%\S+(?= =)/g)).toEqual([
    "%c1_i32",
    "%x",
    "%x_0",
    "%x_0_0",
    "%0",
    "%1",
    "%a_b",
    "%_9lives",
  ]);
  expect(printOp(load(text))).toBe(text);
});

const ShadeAttr = defineAttribute({
  name: "demo.shade",
  summary: "A shade.",
  alias: "shade",
  parse: (parser) => ({ level: parser.list("<", ">", () => parser.integer())[0] }),
  print: ({ level }) => `<${level}>`,
});

const PaintOp = defineOp({
  name: "demo.paint",
  summary: "Uses each part of the format language.",
  operands: { brush: optional(AnyType), walls: variadic(AnyType) },
  attributes: {
    coats: attr.int.default(1),
    finish: attr.enum(["matt", "gloss"]),
    wet: attr.flag,
    shade: attr.of(ShadeAttr).optional(),
    note: attr.string.optional(),
  },
  results: { results: variadic(AnyType) },
  format:
    "$finish `[` $walls `]` (`with` $brush^)? (`coats` `(` $coats^ `)`)? $wet (`shade` `` $shade^)? attr-dict (`->` type($results)^)?",
});

const registry = new Registry([
  defineDialect({ name: "demo", summary: "", operations: [PaintOp], attributes: [ShadeAttr] }),
]);

test("one format gives the parser and the printer; clauses are read in any order", () => {
  const module = load(
    `%a, %b = demo.paint matt[] coats(1) -> i32, f32
     demo.paint gloss[%a, %b] shade<3> wet coats(2) with %a {extra, note = "n"}`,
    { registry },
  );
  expect(lines(printOp(module)).slice(1, -1)).toEqual([
    "%a, %b = demo.paint matt[] -> i32, f32",
    'demo.paint gloss[%a, %b] with %a coats(2) wet shade<3> {extra, note = "n"}',
  ]);
  expect(printOp(module, { generic: true })).toContain("operandSegmentSizes = array<i32: 1, 2>");
  expect(refusal("demo.paint shiny[]", { registry })).toContain(
    "expected one of matt, gloss, but found 'shiny'",
  );
});

test("an attribute that asks for an alias is spelled once, but not inside strings", () => {
  const module = load(
    '"a.b"() {p = #demo.shade<4>, q = tensor<i8, #demo.shade<5>>, r = #demo.shade<4>, s = "#demo.shade<4>"} : () -> ()',
    { registry },
  );
  const starts = [];
  const text = printOp(module, { onOperation: (op, line) => starts.push([op.name, line]) });
  expect(lines(text)).toEqual([
    "#shade = #demo.shade<4>",
    "#shade1 = #demo.shade<5>",
    "module {",
    '"a.b"() {p = #shade, q = tensor<i8, #shade1>, r = #shade, s = "#demo.shade<4>"} : () -> ()',
    "}",
  ]);
  expect(starts).toEqual([
    ["builtin.module", 3],
    ["a.b", 4],
  ]);
  expect(printOp(load(text, { registry }), { localScope: true })).toBe(printOp(module, { localScope: true }));
});

test("resources that constants refer to are kept", () => {
  const resources = '{-#\n  dialect_resources: { builtin: { blob: "0x0400000001000000" } }\n#-}';
  const text = printOp(load(`%0 = arith.constant dense_resource<blob> : tensor<1xi32>\n${resources}`));
  expect(text).toBe(
    `module {\n  %0 = arith.constant dense_resource<blob> : tensor<1xi32>\n}\n\n${resources}\n`,
  );
});
