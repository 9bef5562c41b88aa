import { expect, test } from "vitest";
import { printOp } from "../../syntax/index.ts";
import { MAX_NESTING } from "../../syntax/limits.ts";
import { mlirOpt, throughMlirOpt } from "../upstream/mlir-opt.ts";
import { load, refusal } from "./support.ts";

const inFunction = (body) => `func.func @f(%count: i32, %x: f32, %c: i1) {\n${body}\n  return\n}`;
const withAttribute = (text) => `"a.b"() {a = ${text}} : () -> ()`;

/** MLIR refuses each of these too. */
const INVALID = [
  [
    inFunction("%0 = arith.addi %cuont, %count : i32"),
    "2:17: error: use of undeclared SSA value name '%cuont'; did you mean '%count'?",
  ],
  [
    inFunction("%0 = arith.addi %count, %x : i32"),
    "2:25: error: use of value '%x' expects different type than prior uses: 'i32' vs 'f32'",
  ],
  [
    inFunction("%0 = arith.adi %count, %count : i32"),
    "2:6: error: custom op 'arith.adi' is unknown; did you mean 'arith.addi'?",
  ],
  [inFunction("%0 = addf %x, %x : f32"), "custom op 'addf' is unknown; did you mean 'arith.addf'?"],
  [inFunction("%0 = arith.addf %x, %x"), "2:23: error: expected ':', but found 'return'"],
  [inFunction("%0 = arith.addf %x, %x : float32"), "2:26: error: unknown type 'float32'"],
  [
    inFunction("%0 = arith.addi %x, %x : f32"),
    "2:6: error: 'arith.addi' op operand 'lhs' must be signless-integer-like, but got f32",
  ],
  [inFunction("%x = arith.constant 1.0 : f32"), "redefinition of SSA value '%x'"],
  [inFunction("%0, %1 = arith.constant true"), "operation defines 1 result but was provided 2 to bind"],
  [
    inFunction("%0:2 = arith.mulsi_extended %count, %count : i32\n%1 = math.absi %0#2 : i32"),
    "3:16: error: reference to invalid result number '%0#2'",
  ],
  [
    inFunction("%0 = arith.negf %1 : f32\n%1 = arith.negf %x : f32"),
    "2:6: error: operand #0 does not dominate this use",
  ],
  [
    inFunction("%0 = arith.negf %1 : f32\n%1 = arith.constant true"),
    "definition of SSA value '%1' has type 'i1'",
  ],
  [
    inFunction(
      "cf.cond_br %c, ^a, ^b\n^a:\n%0 = arith.negf %x : f32\ncf.br ^b\n^b:\n%1 = arith.negf %0 : f32",
    ),
    "7:6: error: operand #0 does not dominate this use",
  ],
  [
    inFunction("scf.if %c {\n%0 = arith.negf %x : f32\n}\n%1 = arith.negf %0 : f32"),
    "5:17: error: use of undeclared SSA value name '%0'",
  ],
  [inFunction("cf.br ^nowhere\n^next:"), "2:7: error: reference to an undefined block '^nowhere'"],
  [inFunction("cf.br ^next(%x : f32)\n^next(%i: i32):"), "passes (f32) to a block that takes (i32)"],
  [inFunction("cf.br ^next\n^next:\ncf.br ^next\n^next:"), "5:1: error: redefinition of block"],
  [inFunction("return"), "'func.return' op must be the last operation in the parent block"],
  [inFunction("call @g() : () -> ()"), "'g' does not reference a valid function"],
  [inFunction("%0 = arith.cmpi lt, %count, %count : i32"), "but found 'lt'; did you mean 'slt'?"],
  [inFunction("%0 = arith.extf %x : f32 to f16"), "the result must be wider"],
  [
    inFunction("%0 = scf.if %c -> f32 {\nscf.yield %x : f32\n}"),
    "must have an else block if defining values",
  ],
  [inFunction('%0 = "arith.cmpi"(%count, %count) : (i32, i32) -> i1'), "requires attribute 'predicate'"],
  [inFunction('%0 = "arith.addi"(%count) : (i32) -> i32'), "expects 2 operands, but has 1"],
  [
    inFunction('"cf.cond_br"(%c)[^a, ^a] <{operandSegmentSizes = array<i32: 1, 1, 0>}> : (i1) -> ()\n^a:'),
    "has 1 operand, which 'operandSegmentSizes' [1, 1, 0] does not describe",
  ],
  ["func.func @f() {\n%0 = arith.constant true\n}", "2:6: error: block with no terminator"],
  [
    "func.func @f() {\nreturn",
    "2:7: error: expected '}' to close the region, but found the end of the input",
  ],
  ["func.func private @f()\nfunc.func private @f()", "2:1: error: redefinition of symbol named 'f'"],
  [
    "%0 = arith.constant true\nfunc.func @f() -> i1 {\nreturn %0 : i1\n}",
    "3:1: error: 'func.return' op using value defined outside the region",
  ],
  ["func.func private @f(i32 {align = 16})", "may only have dialect attributes"],
  [
    "!tile = i32\nfunc.func private @f(!tiel)",
    "2:22: error: undefined symbol alias id 'tiel'; did you mean 'tile'?",
  ],
  [withAttribute("256 : i8"), "integer constant out of range for type i8"],
  [withAttribute("-1 : ui8"), "integer constant out of range for type ui8"],
  [withAttribute("1 : f32"), "unexpected decimal integer literal for a floating point value; write 1.0"],
  [withAttribute("0x10000 : f16"), "hexadecimal float constant out of range for type f16"],
  [
    withAttribute("dense<[1, 2]> : tensor<3xi8>"),
    "inferred shape of elements literal ([2]) does not match type ([3])",
  ],
  [withAttribute("dense<[[1], 2]> : tensor<2x1xi8>"), "ranks are not consistent"],
  [
    withAttribute('dense<"0x010203"> : tensor<2xi8>'),
    "expected a string of hexadecimal bytes that fills tensor<2xi8>",
  ],
  [withAttribute("1, a"), "duplicate key 'a' in dictionary attribute"],
  [withAttribute('"open'), "1:14: error: expected '\"' to end the string literal"],
  [withAttribute('"\\q"'), "unknown escape in string literal"],
  [withAttribute("memref<4x4xf32, strided<[1]>>"), "expected the number of strides to match the rank"],
  [withAttribute("tensor<4×4xf32>"), "expected 'x' in dimension list, but found the character U+00D7"],
  ['"a.b"() : () -> () loc(#missing)', "location alias '#missing' was never defined"],
];

test.each(INVALID.map((pair) => pair.toReversed()))("%s", (message, text) => {
  expect(refusal(text)).toContain(message);
});

test.skipIf(!mlirOpt)("mlir-opt refuses them all as well", () => {
  const texts = INVALID.map(([text]) => text);
  const outputs = throughMlirOpt([...texts, inFunction("")]);
  expect(outputs.map(Boolean)).toEqual([...texts.map(() => false), true]);
});

test("a message shows its line and a caret, whatever the line ends and indents", () => {
  expect(refusal("\uFEFF// é\r\n\t%0 = arith.constant 1 : f8\r\n")).toBe(
    "in.mlir:2:26: error: unknown type 'f8'; did you mean 'i8'?\n\t%0 = arith.constant 1 : f8\n\t                        ^\n",
  );
});

test("an unregistered dialect needs the flag", () => {
  for (const text of [
    '"a.b"() : () -> ()',
    "func.func private @f(!a.b)",
    "module attributes {x.y = #a.b} {}",
  ]) {
    expect(refusal(text, { allowUnregistered: false })).toContain(
      "dialect 'a' is not registered (--allow-unregistered-dialect",
    );
  }
});

test("an op that omits operand types names the undefined operand, not what follows from it", () => {
  expect(refusal(inFunction("%m, %n = tile.shape %A"))).toContain(
    "2:21: error: use of undeclared SSA value name '%A'",
  );
});

test("nesting works up to the limit, and is refused beyond it", () => {
  const regions = (depth) => inFunction(`${"scf.if %c {\n".repeat(depth)}${"}\n".repeat(depth)}`);
  expect(printOp(load(printOp(load(regions(MAX_NESTING - 1))))).match(/scf\.if/g)).toHaveLength(
    MAX_NESTING - 1,
  );
  const deep = 50_000;
  const texts = [
    regions(deep),
    withAttribute("[".repeat(deep)),
    withAttribute("tuple<".repeat(deep)),
    withAttribute(`dense<${"[".repeat(deep)}`),
    '"a.b"() : () -> () loc(#a)\n#a = loc(#a)',
  ];
  for (const text of texts)
    expect(refusal(text)).toContain(`nesting is deeper than the limit of ${MAX_NESTING} levels`);
});

test("aliases cannot double without end", () => {
  const aliases = Array.from({ length: 60 }, (_, i) => `#a${i + 1} = [#a${i}, #a${i}]`);
  expect(refusal([`#a0 = "${"x".repeat(1000)}"`, ...aliases].join("\n"))).toContain(
    "characters long, aliases expanded",
  );
});
