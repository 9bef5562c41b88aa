import { expect, it } from "vitest";
import { i32, i64, noMatch, replaceWith, TensorType, type Type, updateTo } from "../../ir/index.ts";
import { applyConversion, defineConversion, inDialects, replaceWithParts } from "../../rewrites/index.ts";
import { AddOp, linesOf, load, MakeOp, NegOp, UseOp } from "./demo-dialect.ts";

const convertType = (type: Type) =>
  TensorType.is(type) ? Array(type.shape[0]).fill(type.element) : undefined;
const legal = ({ operands, results }) => ![...operands, ...results].some(({ type }) => TensorType.is(type));

const scalarizeMake = defineConversion({
  name: "scalarize-make",
  root: MakeOp,
  rewrite: ({ result }, rewriter) =>
    replaceWithParts([
      rewriter.convertType(result.type).map((type, n) => rewriter.create(MakeOp, { n, result: type }).result),
    ]),
});
const scalarizeNeg = defineConversion({
  name: "scalarize-neg",
  root: NegOp,
  rewrite: ({ inputs }, rewriter) =>
    replaceWithParts([
      rewriter
        .converted(inputs[0])
        .map((part) => rewriter.create(NegOp, { inputs: [part], result: part }).result),
    ]),
});
const scalarizeUse = defineConversion({
  name: "scalarize-use",
  root: UseOp,
  rewrite: ({ op, inputs }, rewriter) =>
    updateTo(UseOp.update(op, { inputs: inputs.flatMap((input) => rewriter.converted(input)) })),
});
const patterns = [scalarizeMake, scalarizeNeg, scalarizeUse];

const loop = load(`func.func @f(%n: index, %c: i1) {
  %t = demo.make() : tensor<2xi32>
  %r:2 = scf.for %i = %n to %n step %n iter_args(%acc = %t, %k = %n) -> (tensor<2xi32>, index) {
    %next = scf.if %c -> tensor<2xi32> {
      %negated = demo.neg(%acc) : tensor<2xi32>
      scf.yield %negated : tensor<2xi32>
    } else {
      scf.yield %t : tensor<2xi32>
    }
    scf.yield %next, %i : tensor<2xi32>, index
  }
  demo.use(%r#1, %r#0)
  return
}`);
const anonymous = (lines: string[]) => {
  const names = new Map<string, string>();
  return lines.map((line) =>
    line.replace(/%[\w#]+(:\d)?/g, (name) => names.get(name) ?? names.set(name, `%${names.size}`).get(name)),
  );
};

it("turns one value into several, through loops and branches, and leaves no cast", () => {
  const text = linesOf(applyConversion(loop, { patterns, legal, convertType })).join("\n");
  expect(text).not.toMatch(/tensor|unrealized/);
  expect(text).toMatch(
    /iter_args\(%(\w+) = %0, %(\w+) = %1, %k = %n\) -> \(i32, i32, index\).*neg\(%\1\).*neg\(%\2\)/s,
  );
  expect(text).toContain("scf.yield %0, %1 : i32, i32");
});

it("gives the same result in separate passes, in either order", () => {
  const together = anonymous(linesOf(applyConversion(loop, { patterns, legal, convertType })));
  for (const order of [patterns, patterns.toReversed()]) {
    let module = loop;
    for (const pattern of order) {
      module = applyConversion(module, { patterns: [pattern], legal, convertType, carried: false });
      expect(linesOf(module).join()).toContain("unrealized_conversion_cast");
    }
    expect(anonymous(linesOf(applyConversion(module, { patterns: [], convertType })))).toEqual(together);
  }
});

it("carries values through loops in another form", () => {
  const converted = applyConversion(loop, {
    patterns,
    legal,
    convertType,
    carried: {
      convertType: (type) => (TensorType.is(type) ? i64 : undefined),
      split: (value, rewriter) => [
        rewriter.create(AddOp, { inputs: rewriter.converted(value), result: i64 }).result,
      ],
      join: (inputs, type, rewriter) =>
        rewriter.cast(
          [0, 1].map((n) => rewriter.create(AddOp, { inputs, n, result: i32 }).result),
          type,
        ),
    },
  });
  const text = linesOf(converted).join("\n");
  expect(text).toContain("-> (i64, index)");
  expect(text).not.toMatch(/tensor|unrealized/);
});

it("visits a block after those that dominate it", () => {
  const module = load(`func.func @f() {
    cf.br ^define
  ^use:
    demo.use(%t)
    return
  ^define:
    %t = demo.make() : tensor<2xi32>
    cf.br ^use
  }`);
  expect(linesOf(applyConversion(module, { patterns, legal, convertType })).join()).not.toMatch(
    /tensor|unrealized/,
  );
});

it("keeps unreachable blocks valid", () => {
  const module = load(`func.func @f(%x: i32) {
    return
  ^use:
    demo.use(%a)
    return
  ^define:
    %a = demo.neg(%x) : i32
    cf.br ^use
  }`);
  const dropNeg = defineConversion({
    name: "drop-neg",
    root: NegOp,
    rewrite: ({ inputs }) => replaceWith(inputs),
  });
  expect(linesOf(applyConversion(module, { patterns: [dropNeg] }))).toContain("demo.use(%x)");
});

it("returns its input when there is nothing to do", () => {
  expect(applyConversion(loop, { patterns: [] })).toBe(loop);
});

it("says where and why an op could not be converted", () => {
  const refusing = ["too wide", "too deep"].map((reason) =>
    defineConversion({ name: reason, root: NegOp, rewrite: () => noMatch(reason) }),
  );
  expect(() => applyConversion(loop, { patterns: refusing })).toThrow(
    expect.objectContaining({
      message: "failed to legalize operation 'demo.neg': too wide",
      location: expect.objectContaining({ line: 5 }),
      notes: [expect.objectContaining({ message: "too deep" })],
    }),
  );
  expect(() => applyConversion(loop, { patterns: [], illegal: inDialects("demo") })).toThrow("'demo.make'");
});

it("stops a pattern that recreates its root", () => {
  expect(() => applyConversion(loop, { patterns: [scalarizeUse] })).toThrow(
    /'scalarize-use' keeps making 'demo.use'/,
  );
});
