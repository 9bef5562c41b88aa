import { collect, defineBackend, type Operation, walk } from "tile-opt";
import { func } from "tile-opt/dialects";
import { type AffineAttr, QuantizedType } from "./dialect.ts";

function parametersIn(root: Operation): { scale: number; zero: number }[] {
  const used = new Set<AffineAttr>();
  walk(root, ({ results }) => {
    for (const { type } of results) if (QuantizedType.is(type)) used.add(type.affine);
  });
  return [...used].map(({ scale, zero }) => ({ scale, zero }));
}

export const parametersBackend = defineBackend({
  name: "quant-parameters",
  summary: "The scales and zero points that each function uses, as JSON.",
  // Lowering would erase them, so a target changes nothing.
  pipeline: "",
  emit([{ module }]) {
    const entries = collect(module, func.FuncOp).map(({ op, sym_name }) => [sym_name, parametersIn(op)]);
    return [{ name: "parameters.json", contents: `${JSON.stringify(Object.fromEntries(entries))}\n` }];
  },
});
