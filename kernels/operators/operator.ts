/**
 * An operator is a kernel with a few variants and a cost for each. A call runs the cheapest. The choice is host
 * code in the kernel itself, so it reaches every launcher through the launch plan:
 *
 *     cost0 = ...M, N, K, multiprocessors...;  cost1 = ...
 *     if (the first least cost is cost0) { variant 0's grids }
 *     if (it is cost1) { variant 1's grids }
 */
import * as t from "../../frontend/index.ts";
import {
  type Attribute,
  type Attributes,
  arrayAttr,
  boolAttr,
  integerAttr,
  UsageError,
} from "../../ir/index.ts";
import { targetNames } from "../../targets/index.ts";
import { constants as fitted } from "../cost/constants.ts";
import { atMost, emitFormula, type Formula, min, NEVER, product, quotient, sum } from "../cost/formula.ts";
import { Chip, SMS } from "../cost/model.ts";
import {
  type LibraryKernel,
  oneOf,
  type ParameterTable,
  type Setting,
  type ValuesOf,
  valuesOf,
} from "../definition.ts";
import {
  type Arguments,
  checkedKernel,
  isTensor,
  type Signature,
  type SizeSources,
  sizeSources,
} from "./signature.ts";

type Settings = Readonly<Record<string, Setting>>;

/** Choices of the scheduler, by the names of `tile-to-llvm`'s options. */
export type Pins = Readonly<Record<string, Setting | undefined>>;

export interface Variant {
  readonly settings: Settings;
  readonly pins: Pins;
}

/** What the tuner found best for tensors of these shapes. */
export interface TunedVariant extends Variant {
  readonly shapes: Readonly<Record<string, readonly number[]>>;
}

/** All that is needed to choose: the first variant with the least cost wins. */
export interface Choice {
  readonly sizes: SizeSources;
  readonly constants: Readonly<Record<string, number>>;
  readonly variants: readonly (Variant & { readonly cost: Formula })[];
}

export interface Call extends Arguments {
  readonly chip: Chip;
  /** The variant's pins, for its main grid. */
  readonly attributes: Attributes;
  /** A whole number that the cost model works out too. */
  count(formula: Formula): t.Expr;
}

/** A kernel of the library whose tuning results hold for an operator too, and the parameters that they must have. */
export interface Relative {
  readonly kernel: string;
  readonly parameters: Settings;
}

/** Called with any of its settings, it builds that one variant. Without, it builds them all, and the choice. */
export interface Operator<P extends ParameterTable = ParameterTable> extends LibraryKernel<P> {
  /** The parameters that say how, and not what. */
  readonly settings: readonly string[];
  choice(parameters: Settings, tuned?: readonly TunedVariant[]): Choice;
  /** A kernel of these variants alone. */
  build(parameters: Settings, variants: Choice["variants"]): t.Kernel;
  relative(parameters: Settings): Relative | undefined;
}

export interface Offer {
  readonly pins?: Pins;
  /** A factor on its cost. Each variant that a layer meets is a compile, which a small gain does not pay for. */
  readonly handicap?: Formula;
}

/** The handicap of a variant that suits few sizes. It is a variable, so that a fit can leave it out. */
export const RESERVE: Formula = "reserve";
const constants = { ...fitted, reserve: 1.12 };

interface Definition<P extends ParameterTable, S extends ParameterTable> {
  readonly name: string;
  readonly summary: string;
  readonly parameters: P;
  readonly settings: S;
  check?(values: ValuesOf<P> & ValuesOf<S>): string | undefined;
  signature(values: ValuesOf<P>): Signature;
  variants(values: ValuesOf<P>, chip: Chip): readonly (Partial<ValuesOf<S>> & Offer)[];
  /** In microseconds. */
  cost(values: ValuesOf<P> & ValuesOf<S>, chip: Chip, pins: Pins): Formula;
  body(values: ValuesOf<P> & ValuesOf<S>, call: Call): void;
  relative?(values: ValuesOf<P>): Relative | false;
}

const target = {
  ...oneOf(targetNames, "the chip that the variants and their costs are for"),
  default: "sm_90a" as (typeof targetNames)[number],
};

/** A tuning result holds down to this share of each of its extents. Above them, a further wave of tiles may start. */
const TUNED_REACH = 7 / 8;

/** Below every modelled cost where the result holds, and lowest for the nearest result. */
function tunedCost({ shapes }: TunedVariant, signature: Signature): Formula {
  const extents = Object.entries(shapes).flatMap(([name, shape]) => {
    const argument = signature[name];
    if (!isTensor(argument)) return [];
    return argument.shape.map((size, axis) => ({ size, tuned: Math.max(1, shape[axis] ?? 0) }));
  });
  const nearness = sum(-1, ...extents.map(({ size, tuned }) => quotient(size, -tuned)));
  return [...new Map(extents.map((extent) => [extent.size, extent])).values()].reduce<Formula>(
    (cost, { size, tuned }) => atMost(size, tuned, atMost(TUNED_REACH * tuned, size, cost, NEVER), NEVER),
    nearness,
  );
}

function attributesOf(pins: Pins): Attributes {
  const encode = (name: string, value: Setting): Attribute => {
    if (name === "evict-first")
      return arrayAttr(`${value}`.split(",").map((item) => integerAttr(Number(item))));
    return typeof value === "boolean" ? boolAttr(value) : integerAttr(Number(value));
  };
  return Object.fromEntries(
    Object.entries(pins).flatMap(([name, value]) =>
      value === undefined ? [] : [[`tile.${name.replaceAll("-", "_")}`, encode(name, value)]],
    ),
  );
}

/** The position of the first least value. */
function argmin([first, ...rest]: readonly t.Expr[]): t.Expr {
  let [least, position] = [first, t.constant(0, t.i32)];
  for (const [i, value] of rest.entries()) {
    const isLess = value.lt(least);
    position = isLess.select(i + 1, position);
    if (i + 1 < rest.length) least = isLess.select(value, least);
  }
  return position;
}

export function defineOperator<P extends ParameterTable, S extends ParameterTable>(
  definition: Definition<P, S>,
): Operator<P & S & { target: typeof target }> {
  const { name, summary } = definition;
  const parameters = { ...definition.parameters, ...definition.settings, target };
  const settings = Object.keys(definition.settings);

  function resolve(given: Readonly<Record<string, unknown>>): [ValuesOf<P> & ValuesOf<S>, Chip] {
    const values = valuesOf(name, parameters, given) as ValuesOf<P> & ValuesOf<S>;
    const problem = definition.check?.(values);
    if (problem !== undefined) throw new UsageError(`${name}: ${problem}`);
    return [values, new Chip(valuesOf(name, { target }, { target: given.target }).target)];
  }

  function choice(given: Settings, tuned: readonly TunedVariant[] = []): Choice {
    const [values, chip] = resolve(given);
    const signature = definition.signature(values);
    const isSet = settings.some((setting) => given[setting] !== undefined);
    const offered: readonly Offer[] = isSet ? [{}] : definition.variants(values, chip);
    const variants = new Map<string, Choice["variants"][number]>();
    function add(variant: Variant, cost: (values: ValuesOf<P> & ValuesOf<S>) => Formula): void {
      const [all] = resolve({ ...given, ...variant.settings });
      const key = JSON.stringify([all, Object.entries(variant.pins).sort()]);
      const known = variants.get(key);
      const whole = Object.fromEntries(settings.map((setting) => [setting, all[setting]]));
      variants.set(key, {
        settings: whole,
        pins: variant.pins,
        cost: known ? min(known.cost, cost(all)) : cost(all),
      });
    }
    for (const { pins = {}, handicap, ...chosen } of offered) {
      add({ settings: chosen as Settings, pins }, (all) => {
        const cost = definition.cost(all, chip, pins);
        return handicap ? product(cost, handicap) : cost;
      });
    }
    for (const result of isSet ? [] : tuned)
      add(result, (all) =>
        atMost(definition.cost(all, chip, result.pins), NEVER / 2, tunedCost(result, signature), NEVER),
      );
    return { sizes: sizeSources(signature), constants, variants: [...variants.values()] };
  }

  function build(given: Settings, variants: Choice["variants"]): t.Kernel {
    const [values, chip] = resolve(given);
    return checkedKernel(name, definition.signature(values), (args) => {
      const variable = (key: string): t.Expr => {
        if (key === SMS) return t.multiprocessors();
        return args.sizes[key] ?? t.constant(constants[key as keyof typeof constants], t.f64);
      };
      const count = (formula: Formula): t.Expr => emitFormula(formula, variable).to(t.index);
      const run = ({ settings, pins }: Variant): void =>
        definition.body(resolve({ ...given, ...settings })[0], {
          ...args,
          chip,
          attributes: attributesOf(pins),
          count,
        });
      if (variants.length === 1) return run(variants[0]);
      const chosen = argmin(variants.map(({ cost }) => emitFormula(cost, variable)));
      for (const [position, variant] of variants.entries()) t.when(chosen.eq(position), () => run(variant));
    });
  }

  const relative = (given: Settings): Relative | undefined =>
    definition.relative?.(resolve(given)[0]) || undefined;
  const whole = (given: object = {}): t.Kernel =>
    build(given as Settings, choice(given as Settings).variants);
  return Object.assign(whole, { summary, parameters, settings, choice, build, relative });
}
