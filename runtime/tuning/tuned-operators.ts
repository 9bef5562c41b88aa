/** Saved tuning as further variants of an operator, which win near the shapes that they were found on. */
import type { Kernel } from "../../frontend/index.ts";
import { didYouMean, UsageError } from "../../ir/index.ts";
import { type Operator, operators } from "../../kernels/index.ts";
import type { Choice, Relative, TunedVariant } from "../../kernels/operators/operator.ts";
import { gridPins, RETIRED_PINS } from "../../transforms/schedule/loops/pins.ts";
import { libraryKernel, type Settings } from "../kernel-choice.ts";
import { isSameChip, loadWinners, type Winner } from "./winners.ts";

export function operatorNamed(name: string): Operator {
  if (Object.hasOwn(operators, name)) return operators[name];
  const names = Object.keys(operators);
  throw new UsageError(
    `there is no operator '${name}'${didYouMean(name, names) || ` (${names.join(", ")})`}`,
  );
}

/** All variants share one pipeline, so each pass option has to become an attribute of its variant's grid. */
function variantOf({ kernel, parameters, tuned, options, shapes }: Winner, operator: Operator): TunedVariant {
  const given = Object.entries({ ...parameters, ...tuned });
  const settings = Object.fromEntries(given.filter(([name]) => operator.settings.includes(name)));
  const pins: Record<string, Settings[string]> = {};
  for (const [option, value] of Object.entries(options)) {
    const written = option.replace(/^tile-to-llvm\./, "");
    const name = RETIRED_PINS[written] ?? written;
    const attribute = `tile.${name.replaceAll("-", "_")}`;
    if (operator.settings.includes(name)) settings[name] ||= value;
    else if (Object.values(gridPins).some((pin) => pin.name === attribute)) pins[name] = value;
    else
      throw new UsageError(
        `a tuning result for ${kernel} sets '${option}', which no single variant of an operator can have`,
      );
  }
  return { settings, pins, shapes };
}

function isFor(winner: Winner, { kernel, parameters }: Relative, operator: Operator): boolean {
  if (winner.kernel !== kernel) return false;
  const found = { ...winner.parameters, ...winner.tuned };
  return Object.entries(libraryKernel(kernel).parameters).every(
    ([name, { default: fallback }]) =>
      name === "target" ||
      operator.settings.includes(name) ||
      (found[name] ?? fallback) === (parameters[name] ?? fallback),
  );
}

export function tunedChoice(name: string, parameters: Settings, winners: readonly Winner[]): Choice {
  const operator = operatorNamed(name);
  const target = String(parameters.target ?? operator.parameters.target.default);
  const relative = operator.relative(parameters);
  const tuned = [{ kernel: name, parameters }, ...(relative ? [relative] : [])].flatMap((wanted) =>
    winners
      .filter((winner) => isSameChip(winner.target, target) && isFor(winner, wanted, operator))
      .reverse(),
  );
  // Of two results for the same shapes, the operator's own holds, and then the one that was read last.
  const distinct = tuned.filter(
    (winner, i) =>
      tuned.findIndex(({ shapes }) => JSON.stringify(shapes) === JSON.stringify(winner.shapes)) === i,
  );
  // The tuner ran such a result on the operator as a whole, and found nothing better than the model's choice.
  const isModelled = ({ kernel, parameters, tuned }: Winner): boolean =>
    kernel === name && !operator.settings.some((setting) => setting in parameters || setting in tuned);
  return operator.choice(
    parameters,
    distinct.filter((winner) => !isModelled(winner)).map((winner) => variantOf(winner, operator)),
  );
}

/** An operator with its saved tuning, for `compile` or `build`. `tuning` is a file of results; default: TILE_TUNING. */
export function tunedOperator(
  name: string,
  parameters: Settings = {},
  { tuning }: { readonly tuning?: string } = {},
): Kernel {
  return operatorNamed(name).build(parameters, tunedChoice(name, parameters, loadWinners(tuning)).variants);
}
