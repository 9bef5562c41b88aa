import { expect, it } from "vitest";
import * as frontend from "../exports/frontend.ts";
import * as framework from "../exports/index.ts";
import * as interpreter from "../exports/interpreter.ts";
import * as kernels from "../exports/kernels.ts";
import * as lowering from "../exports/lowering.ts";
import * as memory from "../exports/memory.ts";
import * as runtime from "../exports/runtime.ts";
import * as simulator from "../exports/simulator.ts";
import { example } from "./harness/check-kernel.ts";

it("exports the names that users were promised (add new ones with `vitest -u`; remove none)", async () => {
  const names = Object.entries({
    "tile-opt": framework,
    "tile-opt/frontend": frontend,
    "tile-opt/interpreter": interpreter,
    "tile-opt/kernels": kernels,
    "tile-opt/lowering": lowering,
    "tile-opt/memory": memory,
    "tile-opt/runtime": runtime,
    "tile-opt/simulator": simulator,
  }).flatMap(([entry, module]) => Object.keys(module).map((name) => `${entry} ${name}\n`));
  await expect(names.sort().join("")).toMatchFileSnapshot("exported-names.txt");
});

it("hands out frozen IR, also from the standard pipeline", () => {
  const { blocksOf, loadModule, lowerModule, walk } = framework;
  const lowered = lowerModule(loadModule(example("gemm")), { target: "sm_90a" });
  const parts: object[] = [];
  walk(lowered, (op) => {
    parts.push(op, op.operands, op.results, op.attributes, op.regions, ...op.regions);
    for (const block of blocksOf(op)) parts.push(block, block.arguments, block.operations);
  });
  expect(parts.length).toBeGreaterThan(1000);
  expect(parts.filter((part) => !Object.isFrozen(part)).length).toBe(0);
});
