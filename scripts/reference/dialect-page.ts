import type { AttributeSlot, Dialect, OpDefinition, ValueSlot } from "../../ir/index.ts";
import { exportedNames } from "./dialect-exports.ts";
import { code, page, paragraphs, table } from "./markdown.ts";

function valueRow(role: string, slot: ValueSlot): string[] {
  if (slot.arity === "composite")
    return [code(slot.name), slot.omittable ? `optional ${role}` : role, slot.codec.summary];
  return [code(slot.name), slot.arity === "single" ? role : `${slot.arity} ${role}`, slot.constraint.summary];
}

function attributeRow({ name, spec, preset }: AttributeSlot): string[] {
  const fallback = preset && `; default ${code(spec.codec.print?.(spec.fallback) ?? preset.text)}`;
  return [
    code(name),
    spec.omittable ? "optional attribute" : "attribute",
    spec.codec.summary + (fallback ?? ""),
  ];
}

const regionSummaries = {
  block: "one block",
  "optional-block": "at most one block",
  blocks: "any number of regions of one block",
  region: "any number of blocks",
};

function opSection(definition: OpDefinition, exportedAs: string | undefined): string {
  const { name, spec, layout, traits } = definition;
  const facts = [
    exportedAs && `TypeScript: ${code(`${definition.dialect}.${exportedAs}`)}.`,
    traits.size > 0 && `Traits: ${[...traits].map((trait) => code(trait.name)).join(", ")}.`,
    spec.inferResults && "Result types are inferred.",
  ];
  return paragraphs(
    `### ${code(name)}`,
    spec.summary,
    spec.description,
    spec.format && `\`\`\`\n${name} ${spec.format}\n\`\`\``,
    table(
      ["Field", "Kind", "Holds"],
      [
        ...layout.operands.slots.map((slot) => valueRow("operand", slot)),
        ...layout.attributes.map(attributeRow),
        ...layout.results.slots.map((slot) => valueRow("result", slot)),
        ...layout.regions.map((region) => [code(region.name), "region", regionSummaries[region.spec]]),
        ...layout.successors.map((successor) => [
          code(successor.name),
          "successor",
          `block ${successor.spec}`,
        ]),
      ],
    ),
    facts.filter(Boolean).join(" "),
  );
}

export async function dialectPage(dialect: Dialect): Promise<string> {
  const names = await exportedNames(dialect);
  const section = (title: string, entries: readonly string[]): string =>
    entries.length > 0 ? paragraphs(`## ${title}`, ...entries) : "";
  const parametric = (sigil: string, list: Dialect["types"] | Dialect["attributes"]): string[] =>
    list.map(({ name, summary, description }) =>
      paragraphs(`### ${code(sigil + name)}`, summary, description),
    );
  const operations = dialect.operations.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  return page(
    `The ${code(dialect.name)} dialect`,
    dialect.summary,
    dialect.description,
    section("Types", parametric("!", dialect.types)),
    section("Attributes", parametric("#", dialect.attributes)),
    section(
      "Operations",
      operations.map((definition) => opSection(definition, names.get(definition))),
    ),
  );
}
