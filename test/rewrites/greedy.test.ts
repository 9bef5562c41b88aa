import { expect, it } from "vitest";
import { IfOp } from "../../dialects/scf/index.ts";
import { definePattern, erase, ModuleOp, noMatch, replaceWith, updateTo } from "../../ir/index.ts";
import { applyGreedily } from "../../rewrites/index.ts";
import { AddOp, linesOf, load, MakeOp, NegOp, UseOp } from "./demo-dialect.ts";

const cancelNegations = definePattern({
  name: "cancel-negations",
  root: NegOp,
  rewrite({ inputs }, rewriter) {
    const inner = rewriter.producer(inputs[0], NegOp);
    return inner ? replaceWith(inner.inputs[0]) : noMatch("not a negation");
  },
});

it("reaches a fixed point, erases what died, and shares what it did not touch", () => {
  const module = load(`
    func.func @changed(%x: i32) {
      %a = demo.neg(%x) : i32
      %b = demo.neg(%a) : i32
      %c = demo.neg(%b) : i32
      %d = demo.neg(%c) : i32
      demo.use(%d)
      return
    }
    func.func @same(%x: i32) {
      demo.use(%x)
      return
    }`);
  const result = applyGreedily(module, [cancelNegations]);
  expect(linesOf(result).slice(1, 3)).toEqual(["demo.use(%x)", "return"]);
  expect(ModuleOp.view(result).body.operations[1]).toBe(ModuleOp.view(module).body.operations[1]);
  expect(applyGreedily(result, [cancelNegations])).toBe(result);
});

it("leaves no trace of a pattern that does not match", () => {
  const module = load("func.func @f(%x: i32, %y: i32) { demo.use(%x) \n demo.use(%y) \n return }");
  const givesUp = definePattern({
    name: "gives-up",
    root: UseOp,
    rewrite({ op, inputs }, rewriter) {
      rewriter.replaceUses(inputs[0], rewriter.create(MakeOp, { result: inputs[0] }).result);
      rewriter.eraseOp(rewriter.nextOp(op) ?? op);
      return noMatch("changed its mind");
    },
  });
  expect(applyGreedily(module, [givesUp])).toBe(module);
});

it("lets a pattern edit ops other than its root", () => {
  const mergeUses = definePattern({
    name: "merge-uses",
    root: UseOp,
    rewrite({ op, inputs }, rewriter) {
      const next = UseOp.match(rewriter.nextOp(op));
      if (!next) return noMatch("no use follows");
      rewriter.updateOp(next.op, UseOp.update(next.op, { inputs: [...inputs, ...next.inputs] }));
      return erase();
    },
  });
  const module = load(
    "func.func @f(%x: i32, %y: i32) { demo.use(%x) \n demo.use(%y) \n demo.use(%x) \n return }",
  );
  expect(linesOf(applyGreedily(module, [mergeUses])).slice(1, -2)).toEqual(["demo.use(%x, %y, %x)"]);
});

it("moves a block out of its op, and then matches across the old border", () => {
  const takeThen = definePattern({
    name: "take-then",
    root: IfOp,
    rewrite: ({ op }, rewriter) => replaceWith(rewriter.moveBlock(op.regions[0].blocks[0], [])),
  });
  const module = load(`func.func @f(%x: i32, %c: i1) {
    %r = scf.if %c -> i32 {
      %a = demo.neg(%x) : i32
      scf.yield %a : i32
    } else {
      scf.yield %x : i32
    }
    %b = demo.neg(%r) : i32
    demo.use(%b)
    return
  }`);
  expect(linesOf(applyGreedily(module, [takeThen, cancelNegations])).slice(1, -2)).toEqual(["demo.use(%x)"]);
});

it("tries again when a value loses its other users", () => {
  const fuseSoleUse = definePattern({
    name: "fuse-sole-use",
    root: AddOp,
    rewrite({ inputs }, rewriter) {
      const negation = rewriter.producer(inputs[0], NegOp);
      if (!negation || rewriter.useCount(negation.result) > 1) return noMatch("shared");
      return replaceWith(negation.inputs[0]);
    },
  });
  const module = load(`func.func @f(%x: i32) {
    %a = demo.neg(%x) : i32
    %b = demo.add(%a) : i32
    %c = demo.neg(%a) : i32
    demo.use(%b, %c)
    return
  }`);
  expect(linesOf(applyGreedily(module, [fuseSoleUse, cancelNegations])).slice(1, -2)).toEqual([
    "demo.use(%x, %x)",
  ]);
});

it("names the pattern that never ends", () => {
  const swap = definePattern({
    name: "swap",
    root: UseOp,
    rewrite: ({ op, inputs }) => updateTo(UseOp.update(op, { inputs: inputs.toReversed() })),
  });
  const module = load("func.func @f(%x: i32, %y: i32) { demo.use(%x, %y) \n return }");
  expect(() => applyGreedily(module, [swap], { maxRewrites: 50 })).toThrow(
    /after 50 steps; the last was 'swap'/,
  );
});

it("refuses to erase an op whose result is used", () => {
  const module = load("func.func @f() { %a = demo.make() : i32 \n demo.use(%a) \n return }");
  const careless = definePattern({ name: "careless", root: MakeOp, rewrite: erase });
  expect(() => applyGreedily(module, [careless])).toThrow(
    /'careless' erased a 'demo.make' whose results are in use/,
  );
});
