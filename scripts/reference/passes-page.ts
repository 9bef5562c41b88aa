import {
  type CompilerRegistry,
  type Option,
  optionFlag,
  type Pass,
  type Pipeline,
} from "../../pass-manager/index.ts";
import { code, page, paragraphs, table } from "./markdown.ts";

function defaultText(option: Option<unknown>): string {
  if (!("default" in option)) return "required";
  const text = option.default === undefined ? "" : option.print(option.default);
  return text && code(text);
}

function entry(pass: Pass | Pipeline): string {
  const rows = Object.entries(pass.options ?? {}).map(([field, option]) => [
    code(`${optionFlag(field)}=<${option.valueName}>`),
    defaultText(option),
    option.description,
  ]);
  const anchor = pass.kind === "pass" && pass.anchor ? ` Runs on ${code(pass.anchor.name)}.` : "";
  return paragraphs(
    `### ${code(`--${pass.name}`)}`,
    pass.summary + anchor,
    pass.description,
    table(["Option", "Default", "Meaning"], rows),
  );
}

export function passesPage(registry: CompilerRegistry): string {
  const all = [...registry.passes.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  const backends = [...registry.backends.values()].map(({ name, summary }) => [
    code(`--emit=${name}`),
    summary,
  ]);
  return page(
    "Passes, pipelines and back ends",
    "## Pipelines",
    ...all.filter(({ kind }) => kind === "pipeline").map(entry),
    "## Passes",
    ...all.filter(({ kind }) => kind === "pass").map(entry),
    "## Back ends",
    table(["Flag", "Writes"], backends),
  );
}
