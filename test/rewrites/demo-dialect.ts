import {
  AnyType,
  attr,
  defineDialect,
  defineOp,
  type Operation,
  optional,
  Pure,
  variadic,
  verify,
} from "../../ir/index.ts";
import { createRegistry, loadModule } from "../../pipelines/index.ts";
import { printOp } from "../../syntax/index.ts";

const pure = (name: string) =>
  defineOp({
    name,
    summary: "A pure op.",
    operands: { inputs: variadic(AnyType) },
    attributes: { n: attr.int.optional() },
    results: { result: AnyType },
    traits: [Pure],
    format: "`(` $inputs `)` attr-dict `:` type($result)",
  });

export const [MakeOp, AddOp, NegOp] = ["demo.make", "demo.add", "demo.neg"].map(pure);

export const UseOp = defineOp({
  name: "demo.use",
  summary: "An op with unknown effects.",
  operands: { inputs: variadic(AnyType) },
  results: { result: optional(AnyType) },
  format: "`(` $inputs `)` attr-dict (`:` type($result)^)?",
});

export const registry = createRegistry().register(
  defineDialect({ name: "demo", summary: "For tests.", operations: [MakeOp, AddOp, NegOp, UseOp] }),
);

export const load = (text: string) => loadModule(text, { registry, file: "in.mlir" });

/** The lines inside the module, once it has verified. */
export function linesOf(module: Operation): string[] {
  verify(module);
  return printOp(module)
    .trim()
    .split("\n")
    .slice(1, -1)
    .map((line) => line.trim());
}
