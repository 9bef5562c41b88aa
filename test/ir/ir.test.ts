import fc from "fast-check";
import { expect, test } from "vitest";
import * as arith from "../../dialects/arith/index.ts";
import { entryBlock, FuncOp } from "../../dialects/func/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import * as ir from "../../ir/index.ts";
import { floatFormats } from "../../numerics/index.ts";
import { printOp } from "../../syntax/index.ts";
import { runs } from "../harness/sampling.ts";
import { load } from "../syntax/support.ts";

const module = load(`
  func.func @f(%a: i32, %n: index) -> i32 {
    %one = arith.constant 1 : i32
    %last = scf.for %i = %n to %n step %n iter_args(%sum = %a) -> i32 {
      %next = arith.addi %sum, %one {mark} : i32
      scf.yield %next : i32
    }
    return %last : i32
  }
  func.func private @g()`);
const [add] = ir.collect(module, arith.AddIOp);
const [loop] = ir.collect(module, scf.ForOp);

test("types and attributes are interned, and do not keep the caller's arrays", () => {
  const shape = [3, 5];
  const type = ir.tensorType(shape, ir.f16);
  shape[0] = 4;
  expect(type).toBe(ir.tensorType([3, 5], ir.f16));
  expect(type.shape).toEqual([3, 5]);
  expect(ir.integerAttr(255, ir.i8)).toBe(ir.integerAttr(-1, ir.i8));
  expect(ir.floatAttr(-0, ir.f32)).not.toBe(ir.floatAttr(0, ir.f32));
});

test("float attributes round as the number formats do, short of saturating", () => {
  const formats = { f16: "f16", bf16: "bf16", f8E4M3FN: "e4m3", f8E5M2: "e5m2" };
  const nearTies = fc
    .tuple(fc.integer({ min: -4096, max: 4096 }), fc.integer({ min: -40, max: 8 }))
    .map(([digits, power]) => digits * 2 ** power);
  for (const [name, format] of Object.entries(formats)) {
    const agrees = (x) => Number(ir.floatBits(name, x)) === floatFormats[format].encode(x, "nearest", false);
    fc.assert(fc.property(fc.oneof(nearTies, fc.double({ noNaN: true })), agrees), { numRuns: runs(500) });
  }
});

test("nothing in a snapshot can be changed in place", () => {
  const { op } = loop;
  for (const part of [
    op,
    op.operands,
    op.results,
    op.attributes,
    op.regions[0],
    loop.body,
    loop.body.operations,
    add.op.attributes,
  ]) {
    expect(Object.isFrozen(part)).toBe(true);
  }
});

test("edit copies the path to a change, and shares the rest", () => {
  const before = printOp(module);
  const edited = ir.edit(module, (draft) => {
    const [, inner] = draft.regions[0].blocks[0].operations[0].regions[0].blocks[0].operations;
    inner.regions[0].blocks[0].operations[0].operands.reverse();
  });
  ir.verify(edited);
  expect(printOp(edited)).toContain("arith.addi %one, %sum");
  expect(printOp(module)).toBe(before);
  expect(ir.symbolsOf(edited).get("g")).toBe(ir.symbolsOf(module).get("g"));
  const [changed] = ir.collect(edited, arith.AddIOp);
  expect(changed.result).toBe(add.result);
  expect(Object.isFrozen(changed.op.operands)).toBe(true);
  expect(ir.edit(module, () => {})).toBe(module);
});

test("update keeps results, location and discardable attributes", () => {
  const updated = arith.AddIOp.update(add.op, { overflowFlags: ["nsw"] });
  expect(printOp(updated)).toBe("%next = arith.addi %sum, %one overflow<nsw> {mark} : i32\n");
  expect(updated.results[0]).toBe(add.result);
  expect(updated.location).toBe(add.op.location);
});

test("the use index knows producers, users and parents", () => {
  const uses = ir.UseIndex.of(module);
  expect(uses.constant(add.rhs)).toBe(ir.integerAttr(1, ir.i32));
  expect(uses.users(loop.step)).toEqual([loop.op, loop.op, loop.op]);
  expect(uses.parent(add.lhs)).toBe(loop.op);
  expect(uses.enclosing(add.op, FuncOp).sym_name).toBe("f");
  expect(ir.freeValues(loop.body)).toEqual([add.rhs]);
});

test("a clone has fresh values; inserting the same op twice is refused", () => {
  const twice = (copy) => ir.mapOps(module, (op) => (op === loop.op ? [copy(op), op] : undefined));
  ir.verify(twice(ir.cloneOp));
  expect(() => ir.verify(twice((op) => op))).toThrow("defines a value that is already defined");
});

test("replaceOps substitutes into later ops, and into earlier blocks", () => {
  const branches = load(`func.func @f(%a: i32) -> i32 {
      cf.br ^define
    ^use:
      return %twice : i32
    ^define:
      %twice = arith.addi %a, %a : i32
      cf.br ^use
    }`);
  const replaced = ir.replaceOps(branches, (op, builder) => {
    const sum = arith.AddIOp.match(op);
    return (
      sum && [
        builder.create(
          arith.MulIOp,
          { lhs: sum.lhs, rhs: arith.constant(builder, 2, ir.i32) },
          { name: "product" },
        ).result,
      ]
    );
  });
  ir.verify(replaced);
  expect(printOp(replaced)).toContain("return %product");
  expect(ir.replaceOps(module, () => undefined)).toBe(module);
});

test("a use of a value that no op defines is refused", () => {
  const func = ir.symbolsOf(module).get("f");
  const broken = ir.mapOps(func, (op) => (op === entryBlock(func).operations[0] ? [] : undefined));
  expect(() => ir.verify(broken, [module])).toThrow(
    "'arith.addi' op operand #1 has no definition in this 'func.func'",
  );
});

test("a block dominates another exactly when removing it cuts the other off", () => {
  const jump = ir.unregisteredOp("test.jump");
  const graphs = fc.array(fc.array(fc.nat(), { maxLength: 3 }), { minLength: 2, maxLength: 9 });
  fc.assert(
    fc.property(graphs, (lists) => {
      const edges = lists.map((list) => list.map((target) => 1 + (target % (lists.length - 1))));
      const labels = edges.map(() => new ir.BlockLabel());
      const branch = (targets) =>
        new ir.Operation(
          jump,
          ir.unknownLocation,
          [],
          [],
          {},
          [],
          targets.map((target) => labels[target]),
        );
      const blocks = edges.map((targets, i) => new ir.Block([], [branch(targets)], labels[i]));
      const reached = (removed) => {
        const seen = new Set(removed === 0 ? [] : [0]);
        for (const node of seen) for (const target of edges[node]) if (target !== removed) seen.add(target);
        return seen;
      };
      const { parent } = ir.dominatorTree(new ir.Region(blocks));
      const dominates = (a, b) => a === b || (parent.has(b) && dominates(a, parent.get(b)));
      return [...reached()].every((b) =>
        blocks.every((a, i) => dominates(a, blocks[b]) === !reached(i).has(b)),
      );
    }),
  );
});

test("the registry orders dialects, and refuses clashes, gaps and cycles", () => {
  const dialect = (name, ...dependsOn) => ir.defineDialect({ name, summary: "", dependsOn });
  const order = (...dialects) =>
    new ir.Registry(dialects)
      .dialectsInOrder()
      .map(({ name }) => name)
      .filter((name) => name !== "builtin");
  expect(order(dialect("a", "b"), dialect("b", "c"), dialect("c"))).toEqual(["c", "b", "a"]);
  expect(() => order(dialect("a"), dialect("a"))).toThrow("dialect 'a' is already registered");
  expect(() => order(dialect("a", "b"))).toThrow("depends on 'b', which is not registered");
  expect(() => order(dialect("a", "b"), dialect("b", "a"))).toThrow("in a cycle");
});
