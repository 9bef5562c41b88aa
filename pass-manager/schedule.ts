/** A schedule is a pipeline with every name looked up, every named pipeline expanded and every option set. */
import { didYouMean, IsolatedFromAbove, ModuleOp, UsageError } from "../ir/index.ts";
import { type Option, OptionValueError, optionFlag } from "./options.ts";
import type { Pass, Pipeline, Settings, Step } from "./pass.ts";
import {
  type Complain,
  parsePipelineSyntax,
  quoteOptionValue,
  type WrittenOption,
  type WrittenStep,
} from "./pipeline-syntax.ts";
import type { CompilerRegistry } from "./registry.ts";

export interface ScheduledPass {
  readonly kind: "pass";
  readonly pass: Pass;
  readonly options: Settings;
}

export type Schedule = readonly (
  | ScheduledPass
  | { readonly kind: "nest"; readonly anchor: string; readonly steps: Schedule }
  | { readonly kind: "alternatives"; readonly attempts: readonly Schedule[] }
)[];

/** Nests on every op that is isolated from above. */
export const ANY_OP = "any";
const ALTERNATIVES = "first-that-fits";
const ATTEMPT = "attempt";

export const refuseUsage: Complain = (message) => {
  throw new UsageError(message);
};

function parseOption(
  owner: string,
  option: Option<unknown>,
  { name, value, complain }: WrittenOption,
): unknown {
  try {
    return option.parse(value);
  } catch (error) {
    if (!(error instanceof OptionValueError)) throw error;
    return complain(`invalid value '${value}' for option '${name}' of '${owner}': ${error.message}`);
  }
}

function parseSettings(
  definition: Pass | Pipeline,
  written: readonly WrittenOption[],
  registry: CompilerRegistry,
): Settings {
  const options = new Map(
    Object.entries(definition.options ?? {}).map((entry) => [optionFlag(entry[0]), entry]),
  );
  const settings = written.map((given) => {
    const names = [given.name, ...registry.successorsOf(given.name)];
    const [field, option] = names.map((name) => options.get(name)).find(Boolean) ?? [];
    if (option) return [field, parseOption(definition.name, option, given)];
    const known = options.size > 0 ? `; its options are ${[...options.keys()].join(", ")}` : "; it has none";
    return given.complain(
      `'${definition.name}' has no option '${given.name}'${didYouMean(given.name, options.keys()) || known}`,
    );
  });
  return Object.fromEntries(settings);
}

function lookUpPass(name: string, registry: CompilerRegistry, complain: Complain): Pass | Pipeline {
  const hint = (): string => didYouMean(name, registry.passes.keys());
  return (
    registry.findPass(name) ??
    complain(`'${name}' does not refer to a registered pass or pass pipeline${hint()}`)
  );
}

/** Looks up the names in a written pipeline. */
export function resolveSteps(written: readonly WrittenStep[], registry: CompilerRegistry): Step[] {
  const finishOf = ({ name }: WrittenStep): Pass | undefined => registry.retiredNames.get(name)?.finish;
  return written.flatMap((step): Step | Step[] => {
    const { name, options, nested, complain } = step;
    if (!nested) {
      const definition = lookUpPass(name, registry, complain);
      const settings = parseSettings(definition, options, registry);
      const finish = finishOf(step);
      const finishes = finish && written.findLast((other) => finishOf(other) === finish) === step;
      return [definition, ...(finishes ? [finish] : [])].map((it) => ({
        kind: "configured",
        definition: it,
        settings,
      }));
    }
    if (name === ALTERNATIVES) {
      const stepsOf = (attempt: WrittenStep): Step[] =>
        attempt.name === ATTEMPT && attempt.nested
          ? resolveSteps(attempt.nested, registry)
          : attempt.complain(`'${ALTERNATIVES}' holds only '${ATTEMPT}(...)'`);
      return { kind: "alternatives", attempts: nested.map(stepsOf) };
    }
    const anchor = registry.operations.get(name);
    if (registry.findPass(name)) complain(`'${name}' is a pass; its options go in braces`);
    if (!anchor && name !== ANY_OP)
      complain(`cannot nest on unknown op '${name}'${didYouMean(name, registry.operations.keys())}`);
    if (anchor && !anchor.traits.has(IsolatedFromAbove))
      complain(`cannot nest on '${name}', which is not isolated from above`);
    return { kind: "nest", anchor: name, steps: resolveSteps(nested, registry) };
  });
}

/** The steps of a whole pipeline. An outer `builtin.module(...)` or `any(...)` stands for the input itself. */
export function resolvePipeline(written: readonly WrittenStep[], registry: CompilerRegistry): Step[] {
  const [first] = written;
  const isWrapped = written.length === 1 && (first.name === ModuleOp.name || first.name === ANY_OP);
  return resolveSteps((isWrapped && first.nested) || written, registry);
}

/** Reads the text of `--pass-pipeline`. */
export function parsePipeline(text: string, registry: CompilerRegistry): Step[] {
  return resolvePipeline(parsePipelineSyntax(text), registry);
}

export interface ScheduleOptions {
  /** Text for the options of that name that a step leaves unset, such as `target`. */
  readonly defaults?: Readonly<Record<string, string | undefined>>;
  /** `pass-name.option=value`: sets the option wherever that pass or pipeline runs. */
  readonly overrides?: readonly string[];
}

/** Where in a pipeline a step stands. */
interface Place {
  readonly anchor: string;
  /** The options of the pipelines around it, and of the pass that it stands beside. */
  readonly around: ReadonlyMap<Option<unknown>, unknown>;
  /** A plugin put it there. It takes unset options from `around`, and no plugin adds steps beside it. */
  readonly inserted: boolean;
  /** A named pipeline holds it. A list of passes is run as written, so that a printed schedule replays as it was. */
  readonly inPipeline: boolean;
}

class Scheduler {
  readonly overrides = new Map<Pass | Pipeline, Settings>();
  readonly scheduled = new Set<Pass | Pipeline>();

  constructor(
    private readonly registry: CompilerRegistry,
    private readonly options: ScheduleOptions,
  ) {
    for (const override of options.overrides ?? []) {
      const [, owner, name, value] = /^([^=]+)\.([^.=]+)=(.*)$/s.exec(override) ?? [];
      if (!owner) refuseUsage(`expected PASS.OPTION=VALUE, got '${override}'`);
      const definition = lookUpPass(owner, registry, refuseUsage);
      const settings = parseSettings(definition, [{ name, value, complain: refuseUsage }], registry);
      this.overrides.set(definition, { ...this.overrides.get(definition), ...settings });
    }
  }

  #complete(definition: Pass | Pipeline, given: Settings, place: Place): Settings {
    this.scheduled.add(definition);
    const values = Object.entries(definition.options ?? {}).map(([field, option]) => {
      const inherited = place.inserted ? place.around.get(option) : undefined;
      const value = this.overrides.get(definition)?.[field] ?? given[field] ?? inherited;
      if (value !== undefined) return [field, value];
      const name = optionFlag(field);
      const text = this.options.defaults?.[name];
      if (text !== undefined)
        return [field, parseOption(definition.name, option, { name, value: text, complain: refuseUsage })];
      if ("default" in option) return [field, option.default];
      return refuseUsage(
        `'${definition.name}' needs the option '${name}', as in ${definition.name}{${name}=<${option.valueName}>}`,
      );
    });
    return Object.fromEntries(values);
  }

  expand(steps: readonly Step[], place: Place): Schedule {
    return steps.flatMap((step): Schedule => {
      switch (step.kind) {
        case "nest": {
          const { anchor } = step;
          return [{ kind: "nest", anchor, steps: this.expand(step.steps, { ...place, anchor }) }];
        }
        case "alternatives":
          return [
            { kind: "alternatives", attempts: step.attempts.map((attempt) => this.expand(attempt, place)) },
          ];
        case "extension-point": {
          const added = this.registry.extensions.get(step.name) ?? [];
          if (added.length === 0) return [];
          return this.expand([...added, ...(step.cleanUp ?? [])], { ...place, inserted: true });
        }
        case "configured":
          return this.#expandOne(step.definition, step.settings, place);
        default:
          return this.#expandOne(step, {}, place);
      }
    });
  }

  #expandOne(definition: Pass | Pipeline, settings: Settings, place: Place): Schedule {
    const { anchor } = place;
    const options = this.#complete(definition, settings, place);
    if (definition.kind === "pass" && definition.anchor === ModuleOp && anchor !== ModuleOp.name) {
      refuseUsage(`'${definition.name}' runs on '${ModuleOp.name}', so it cannot be nested on '${anchor}'`);
    }
    const around = new Map(place.around);
    for (const [field, option] of Object.entries(definition.options ?? {}))
      around.set(option, options[field]);
    const beside = (side: "before" | "after"): Schedule =>
      place.inserted || (definition.kind === "pass" && !place.inPipeline)
        ? []
        : this.expand(this.registry.stepsBeside(side, definition), { ...place, around, inserted: true });
    const own: Schedule =
      definition.kind === "pass"
        ? [{ kind: "pass", pass: definition, options }]
        : this.expand(definition.steps(options), { ...place, around, inPipeline: true });
    return [...beside("before"), ...own, ...beside("after")];
  }
}

/** The schedule that runs `steps` on a module. */
export function schedule(
  steps: readonly Step[],
  registry: CompilerRegistry,
  options: ScheduleOptions = {},
): Schedule {
  const scheduler = new Scheduler(registry, options);
  const expanded = scheduler.expand(steps, {
    anchor: ModuleOp.name,
    around: new Map(),
    inserted: false,
    inPipeline: false,
  });
  for (const definition of scheduler.overrides.keys()) {
    if (!scheduler.scheduled.has(definition))
      refuseUsage(`an option is set for '${definition.name}', which does not run`);
  }
  return expanded;
}

/** `name{option=value ...}`. */
export function printPass({ pass, options }: ScheduledPass): string {
  const settings = Object.entries(pass.options ?? {})
    .filter(([field]) => options[field] !== undefined)
    .map(([field, option]) => `${optionFlag(field)}=${quoteOptionValue(option.print(options[field]))}`);
  return settings.length > 0 ? `${pass.name}{${settings.join(" ")}}` : pass.name;
}

function printSteps(steps: Schedule): string {
  const print = (step: Schedule[number]): string => {
    if (step.kind === "pass") return printPass(step);
    if (step.kind === "nest") return `${step.anchor}(${printSteps(step.steps)})`;
    return `${ALTERNATIVES}(${step.attempts.map((attempt) => `${ATTEMPT}(${printSteps(attempt)})`).join(",")})`;
  };
  return steps.map(print).join(",");
}

/** Text that `--pass-pipeline` takes. */
export function printSchedule(steps: Schedule): string {
  return `${ModuleOp.name}(${printSteps(steps)})`;
}
