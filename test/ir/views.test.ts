import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { ForOp } from "../../dialects/scf/index.ts";
import { generateDecoders } from "../../ir/decoders.ts";
import { collect, type Operation, walk } from "../../ir/index.ts";
import { OpLayout } from "../../ir/op-layout.ts";
import { loadModule, lowerModule } from "../../pipelines/index.ts";

const load = () => loadModule(readFileSync("examples/attention.mlir", "utf8"));

it.each(["sm_90a", "sm_100a"])("generates decoders that agree with the general one, for %s", (target) => {
  const oneOfEachForm = new Map<string, Operation>();
  const keep = (op: Operation) =>
    oneOfEachForm.set(`${op.name} ${op.operands.length} ${Object.keys(op.attributes)}`, op);
  lowerModule(load(), { target, observers: [{ passRan: ({ before }) => walk(before, keep) }] });
  const lowered = lowerModule(load(), { target });
  walk(lowered, keep);
  expect(oneOfEachForm.size).toBeGreaterThan(100);

  for (const op of oneOfEachForm.values()) {
    const layout = new OpLayout(op.definition.spec);
    const generated = generateDecoders(op.definition.layout);
    expect(generated.view(op), op.name).toStrictEqual(layout.decode(op));
    expect(generated.inputs(op.operands, op.attributes), op.name).toStrictEqual(
      layout.decodeInputs(op.operands, op.attributes),
    );
  }
});

it("gives users a view of their own, although the standard pipeline shares them", () => {
  const module = load();
  lowerModule(module, { target: "sm_90a" });
  const [loop] = collect(module, ForOp);
  const { step } = loop;
  Object.assign(loop, { step: undefined });
  expect(ForOp.view(loop.op).step).toBe(step);
});
