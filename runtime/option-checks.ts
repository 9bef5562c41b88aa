/** The Node API may be called from plain JavaScript, where nothing else has checked what it is given. */
import { didYouMean, Operation, UsageError } from "../ir/index.ts";
import type { BuildOptions, Source } from "./build.ts";

const BUILD_OPTIONS = ["file", "pipeline", "passOptions", "plugins", "registry", "cache", "onDiagnostic"];

/** `others` names what the caller takes besides the options of a build. */
export function checkOptions(options: BuildOptions, others: readonly string[]): void {
  const known = [...others, ...BUILD_OPTIONS];
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown) {
    throw new UsageError(
      `there is no option '${unknown}'${didYouMean(unknown, known) || `; the options are ${known.join(", ")}`}`,
    );
  }
  const { plugins = [], passOptions = {} } = options;
  if (!Array.isArray(plugins) || !plugins.every((plugin) => plugin?.name))
    throw new UsageError("'plugins' must list imported plugins, each the result of definePlugin");
  if (typeof passOptions !== "object" || Array.isArray(passOptions))
    throw new UsageError(`'passOptions' must be an object such as { "pass-name.option": value }`);
}

export function textOrModule(source: Source): string | Operation {
  if (typeof source === "string" || source instanceof Operation) return source;
  if (source?.module instanceof Operation) return source.module;
  throw new UsageError("the source must be IR as a string, a module, or a kernel of the front end");
}
