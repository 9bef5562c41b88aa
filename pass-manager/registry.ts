import type { Implementation } from "../ir/implementations.ts";
import { type Dialect, didYouMean, Registry, UsageError } from "../ir/index.ts";
import type { Backend } from "./backend.ts";
import type { Pass, Pipeline, Step } from "./pass.ts";

/** A name that a pass used to have. */
export interface RetiredName {
  readonly name: string;
  readonly pass: Pass | Pipeline;
  /** Does what the pass did under that name and now leaves undone. It runs once, after the last such name in a list. */
  readonly finish?: Pass;
}

/** What a module adds to the compiler. The built-in dialects and passes are one too. */
export interface Plugin {
  readonly name: string;
  /** Names of the plugins that must be added first. */
  readonly dependsOn?: readonly string[];
  readonly dialects?: readonly Dialect[];
  readonly passes?: readonly (Pass | Pipeline)[];
  readonly retiredNames?: readonly RetiredName[];
  /** From a name that options used to have to their present one. It applies to each pass that has only the latter. */
  readonly retiredOptions?: Readonly<Record<string, string>>;
  readonly backends?: readonly Backend[];
  /** Steps to run at the extension points of pipelines, by the point's name. */
  readonly extensions?: Readonly<Record<string, readonly Step[]>>;
  /** Steps to run before and after a pass or pipeline, by its name, wherever a named pipeline runs it. */
  readonly before?: Readonly<Record<string, readonly Step[]>>;
  readonly after?: Readonly<Record<string, readonly Step[]>>;
  /** Interpreter rules and distributed types. */
  readonly implementations?: readonly Implementation[];
  /** Names of the extension points that its own pipelines offer. */
  readonly extensionPoints?: readonly string[];
}

export function definePlugin(plugin: Plugin): Plugin {
  return plugin;
}

function addAll<T extends { readonly name: string }>(
  table: Map<string, T>,
  noun: string,
  items: readonly T[] = [],
): void {
  for (const item of items) {
    if ((table.get(item.name) ?? item) !== item)
      throw new UsageError(`${noun} '${item.name}' is already registered`);
    table.set(item.name, item);
  }
}

/** Everything that has a name on the command line: dialects, passes, pipelines and back ends. */
export class CompilerRegistry extends Registry {
  readonly #plugins = new Map<string, Plugin>();
  readonly #passes = new Map<string, Pass | Pipeline>();
  readonly #retiredNames = new Map<string, RetiredName>();
  readonly #backends = new Map<string, Backend>();
  readonly #extensions = new Map<string, Step[]>();

  readonly plugins: ReadonlyMap<string, Plugin> = this.#plugins;
  readonly passes: ReadonlyMap<string, Pass | Pipeline> = this.#passes;
  readonly retiredNames: ReadonlyMap<string, RetiredName> = this.#retiredNames;
  readonly backends: ReadonlyMap<string, Backend> = this.#backends;
  readonly extensions: ReadonlyMap<string, readonly Step[]> = this.#extensions;

  /** By its name, or by one that it used to have. */
  findPass(name: string): Pass | Pipeline | undefined {
    return this.#passes.get(name) ?? this.#retiredNames.get(name)?.pass;
  }

  /** What options of this name are called now. */
  successorsOf(option: string): string[] {
    return [...this.#plugins.values()].flatMap(({ retiredOptions = {} }) =>
      Object.hasOwn(retiredOptions, option) ? [retiredOptions[option]] : [],
    );
  }

  /** What plugins run on one side of a pass. */
  stepsBeside(side: "before" | "after", pass: Pass | Pipeline): Step[] {
    return [...this.#plugins.values()].flatMap((plugin) =>
      Object.entries(plugin[side] ?? {}).flatMap(([name, steps]) =>
        this.findPass(name) === pass ? steps : [],
      ),
    );
  }

  use(plugin: Plugin): this {
    if (this.#plugins.get(plugin.name) === plugin) return this;
    addAll(this.#plugins, "plugin", [plugin]);
    this.register(...(plugin.dialects ?? []));
    addAll(this.#passes, "pass", plugin.passes);
    addAll(this.#retiredNames, "retired name", plugin.retiredNames);
    addAll(this.#backends, "back end", plugin.backends);
    this.implementations.push(...(plugin.implementations ?? []));
    for (const name of Object.keys({ ...plugin.before, ...plugin.after })) {
      if (!this.findPass(name))
        throw new UsageError(
          `plugin '${plugin.name}' adds steps beside '${name}', which is not a registered pass${didYouMean(name, this.#passes.keys())}`,
        );
    }
    for (const point of plugin.extensionPoints ?? [])
      this.#extensions.set(point, this.#extensions.get(point) ?? []);
    for (const [point, steps] of Object.entries(plugin.extensions ?? {})) {
      const known = this.#extensions.get(point);
      if (!known) {
        const points = [...this.#extensions.keys()].join(", ");
        throw new UsageError(
          `plugin '${plugin.name}' extends '${point}', but the extension points are ${points}`,
        );
      }
      known.push(...steps);
    }
    return this;
  }
}
