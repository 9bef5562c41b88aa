/** The YAML file that tells the tuner what to try. */
import { dirname, resolve } from "node:path";
import { isSourceFile, type KernelChoice, libraryKernel, type Settings } from "../kernel-choice.ts";
import { Field } from "./yaml-file.ts";

/** Argument descriptions by name, as for `tile-run --arg`. */
export type Arguments = Readonly<Record<string, string>>;

export interface Space {
  readonly kernel: string;
  /** The parameters that say what is computed, rather than how. */
  readonly fixed: Settings;
  readonly candidates: readonly KernelChoice[];
  /** Small enough for the interpreter. */
  readonly check: Arguments;
  readonly cases: readonly Arguments[];
}

const MAX_CANDIDATES = 100_000;

/** Every way to pick one value of each name. A null leaves the name unset. */
function combinations(map: Field): Settings[] {
  return map.entries().reduce<Settings[]>(
    (partial, [name, field]) => {
      const values = Array.isArray(field.value) ? field.items() : [field];
      if (values.length === 0) field.fail("lists no value");
      if (partial.length * values.length > MAX_CANDIDATES)
        field.fail(`makes more than ${MAX_CANDIDATES} candidates`);
      return partial.flatMap((chosen) =>
        values.map((value) => (value.isAbsent ? chosen : { ...chosen, [name]: value.setting() })),
      );
    },
    [{}],
  );
}

function split(kernel: string, settings: Settings): KernelChoice {
  const pick = (isOption: boolean): Settings =>
    Object.fromEntries(Object.entries(settings).filter(([name]) => name.includes(".") === isOption));
  return { kernel, parameters: pick(false), options: pick(true) };
}

export function parseSpace(text: string, file: string): Space {
  const root = Field.parse(text, file);
  root.entries(["kernel", "parameters", "search", "check", "cases"]);
  const named = root.get("kernel").text();
  const kernel = isSourceFile(named) ? resolve(dirname(file), named) : named;
  const search = root.get("search");
  const groups = Array.isArray(search.value) ? search.items() : [search];
  if (!isSourceFile(named)) {
    const known = Object.keys(libraryKernel(named).parameters);
    root.get("parameters").entries(known);
    for (const group of groups)
      group.entries([
        ...known,
        ...group
          .entries()
          .map(([name]) => name)
          .filter((name) => name.includes(".")),
      ]);
  }
  const fixed = root.get("parameters").map((field) => field.setting());
  const settings = groups.flatMap(combinations).map((chosen) => ({ ...fixed, ...chosen }));
  const distinct = new Map(settings.map((chosen) => [JSON.stringify(Object.entries(chosen).sort()), chosen]));
  const argumentsOf = (field: Field): Arguments => field.map((value) => value.text());
  const cases = root.get("cases").items().map(argumentsOf);
  if (distinct.size === 0) search.fail("lists no candidate");
  if (cases.length === 0) root.get("cases").fail("must list the arguments of at least one call to time");
  const check = root.get("check").isAbsent ? cases[0] : argumentsOf(root.get("check"));
  return {
    kernel,
    fixed,
    candidates: [...distinct.values()].map((chosen) => split(kernel, chosen)),
    check,
    cases,
  };
}
