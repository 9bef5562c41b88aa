import { expect, test } from "vitest";
import { SharedType } from "../../exports/dialects/tile.ts";
import { MemoryAccesses, MemoryRegion, resolved, resolveRegion } from "../../exports/memory.ts";
import { defineDialect, defineOp } from "../../ir/index.ts";
import { definePlugin } from "../../pass-manager/index.ts";
import { createRegistry, loadModule, runPasses } from "../../pipelines/index.ts";
import { printOp } from "../../syntax/index.ts";
import { kernel } from "./kernels.ts";

const SendOp = defineOp({
  name: "link.send",
  summary: "One thread hands a region to an engine that reads it through the async proxy.",
  operands: { source: MemoryRegion(["shared"]) },
  format: "$source attr-dict",
});
MemoryAccesses.attach(SendOp, ({ source }) => [
  { kind: "read", region: resolved(resolveRegion(source)), proxy: "async", issuer: "leader" },
]);

const OpaqueOp = defineOp({
  name: "link.opaque",
  summary: "Says nothing of its effects.",
  operands: { buffer: SharedType },
  format: "$buffer attr-dict",
});

test("a plugin's op gets the barriers and fences that its stated accesses need, and all of them if it states none", () => {
  const dialect = defineDialect({ name: "link", summary: "A test dialect.", operations: [SendOp, OpaqueOp] });
  const registry = createRegistry().use(definePlugin({ name: "link", dialects: [dialect] }));
  const source = kernel(
    "%x: f32",
    `%s = tile.alloc : !tile.shared<2x64xf32>
    tile.fill %s[0] with %x
    link.send %s[1]
    link.send %s[0]
    link.opaque %s`,
  );
  const synced = printOp(runPasses(loadModule(source, { registry }), "tile-insert-syncs", { registry }));
  expect(synced.match(/(tile|link|nvgpu)\.(fill|send|opaque|sync|fence_proxy)\b/g)).toEqual([
    "tile.fill",
    "link.send",
    "nvgpu.fence_proxy",
    "tile.sync",
    "link.send",
    "tile.sync",
    "link.opaque",
  ]);
});
