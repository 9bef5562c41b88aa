/**
 * The views of ops that a run meets often. An object literal is ten times as fast as stores under names that
 * vary, and only generated code can have one for each definition. The fields are those of `OpLayout.decode`.
 */
import type { Attributes } from "./attributes.ts";
import type { FieldValues, OpLayout } from "./op-layout.ts";
import type { Operation, Value } from "./operation.ts";

export interface Decoders {
  inputs(operands: readonly Value[], attributes: Attributes): FieldValues;
  view(op: Operation): FieldValues;
}

function entries(
  slots: readonly { readonly name: string }[],
  field: (position: number, quotedName: string) => string,
): string {
  return slots.map(({ name }, i) => `${JSON.stringify(name)}: ${field(i, JSON.stringify(name))},`).join("");
}

function valueCode(layout: OpLayout, side: "operands" | "results"): { setup: string; fields: string } {
  const { slots, singles } = layout[side];
  if (singles === slots.length) return { setup: "", fields: entries(slots, (i) => `${side}[${i}]`) };
  return {
    setup: `const ${side}Bounds = layout.${side}.bounds(${side}.length, attributes);`,
    fields: entries(slots, (i) => `layout.${side}.field(${i}, ${side}, ${side}Bounds, attributes)`),
  };
}

export function generateDecoders(layout: OpLayout): Decoders {
  const [operands, results] = [valueCode(layout, "operands"), valueCode(layout, "results")];
  const attributes = entries(
    layout.attributes,
    (i, name) => `attributes === presets ? defaults[${i}] : layout.attributeField(${i}, attributes[${name}])`,
  );
  const regions = entries(layout.regions, (i) => `layout.regionField(${i}, op)`);
  const successors = entries(layout.successors, (i) => `layout.successorField(${i}, op)`);
  const code = `return {
    inputs(operands, attributes) {
      ${operands.setup}
      return { ${operands.fields} ${attributes} };
    },
    view(op) {
      const { operands, results, attributes } = op;
      ${operands.setup} ${results.setup}
      return { op, ${operands.fields} ${attributes} ${results.fields} ${regions} ${successors} };
    },
  };`;
  const defaults = layout.attributes.map(({ spec }) => spec.fallback);
  return new Function("layout", "presets", "defaults", code)(layout, layout.presets, defaults);
}
