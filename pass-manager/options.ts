/** A pass's typed fields are its command-line options: `maxRewrites` is spelled `max-rewrites`. */

/** Thrown by `parse`, with what was expected. */
export class OptionValueError extends Error {}

export interface Option<T> {
  readonly description: string;
  /** What the value looks like in help texts, such as `int`. */
  readonly valueName: string;
  /** Absent if the option must be given. */
  readonly default?: T;
  parse(text: string): T;
  print(value: T): string;
}

export type OptionSpecs = Readonly<Record<string, Option<unknown>>>;
export type OptionValues<Specs extends OptionSpecs> = {
  readonly [Name in keyof Specs]: Specs[Name] extends Option<infer T> ? T : never;
};

export function optionFlag(fieldName: string): string {
  return fieldName.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
}

export function intOption(
  defaultValue: number,
  description: string,
  { min = Number.MIN_SAFE_INTEGER, max = Number.MAX_SAFE_INTEGER }: { min?: number; max?: number } = {},
): Option<number> {
  return {
    description,
    valueName: "int",
    default: defaultValue,
    print: String,
    parse(text) {
      if (!/^-?\d+$/.test(text)) throw new OptionValueError("expected an integer");
      if (Number(text) < min) throw new OptionValueError(`expected at least ${min}`);
      if (Number(text) > max) throw new OptionValueError(`expected at most ${max}`);
      return Number(text);
    },
  };
}

export function boolOption(defaultValue: boolean, description: string): Option<boolean> {
  return {
    description,
    valueName: "bool",
    default: defaultValue,
    print: String,
    parse(text) {
      if (!/^(?:|true|false|0|1)$/i.test(text)) throw new OptionValueError("expected true or false");
      return !/^(?:false|0)$/i.test(text);
    },
  };
}

export function stringOption(defaultValue: string, description: string): Option<string> {
  return { description, valueName: "text", default: defaultValue, print: String, parse: String };
}

/** One of a few words. Without a default it must be given. */
export function enumOption<const Choice extends string>(
  choices: readonly Choice[],
  defaultValue: NoInfer<Choice> | undefined,
  description: string,
): Option<Choice> {
  return {
    description,
    valueName: choices.join("|"),
    ...(defaultValue !== undefined && { default: defaultValue }),
    print: String,
    parse(text) {
      const choice = choices.find((each) => each === text);
      if (choice === undefined) throw new OptionValueError(`expected one of ${choices.join(", ")}`);
      return choice;
    },
  };
}

/** Values separated by commas; empty by default. */
export function listOption<T>(element: Option<T>): Option<readonly T[]> {
  return {
    description: element.description,
    valueName: `${element.valueName},...`,
    default: [],
    print: (values) => values.map((value) => element.print(value)).join(","),
    parse: (text) => (text ? text.split(",").map((item) => element.parse(item.trim())) : []),
  };
}

/** Undefined unless given. */
export function optionalOption<T>(option: Option<T>): Option<T | undefined> {
  return { ...option, default: undefined };
}
