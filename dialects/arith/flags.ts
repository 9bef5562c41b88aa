/** The attributes that relax an op's meaning. Views and builders hold them as lists of names. */
import { type AttributeDefinition, type AttributeSpec, attr, defineAttribute, i32 } from "../../ir/index.ts";

const fastMathFlags = ["reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"] as const;
export type FastMathFlag = (typeof fastMathFlags)[number];
export type OverflowFlag = "nsw" | "nuw";

interface FlagSyntax<Flag extends string> {
  readonly name: string;
  readonly summary: string;
  readonly known: readonly Flag[];
  readonly separator: string;
  /** One word for all the flags together. */
  readonly all?: string;
}

export interface FlagSet<Flag extends string> {
  readonly definition: AttributeDefinition<{ flags: readonly Flag[] }>;
  /** Stores `<none>` when there is no flag. */
  readonly defaulted: AttributeSpec<readonly Flag[], true>;
  /** Stores nothing when there is no flag, unless the text spelled out `<none>`. */
  readonly omitted: AttributeSpec<readonly Flag[], true>;
}

export function defineFlagSet<Flag extends string>(syntax: FlagSyntax<Flag>): FlagSet<Flag> {
  const { name, summary, known, separator, all } = syntax;
  const text = (flags: readonly Flag[]): string =>
    `<${flags.length === 0 ? "none" : all && flags.length === known.length ? all : flags.join(separator)}>`;
  const definition = defineAttribute<{ flags: readonly Flag[] }>({
    name,
    summary,
    parse(parser) {
      const words = parser.list("<", ">", () =>
        parser.oneOf<string>(["none", ...known, ...(all ? [all] : [])]),
      );
      return { flags: known.filter((flag) => words.some((word) => word === flag || word === all)) };
    },
    print: ({ flags }) => text(flags),
  });
  const none = definition.get({ flags: [] });
  const spec = (storesNone: boolean): AttributeSpec<readonly Flag[], true> =>
    attr
      .custom<readonly Flag[]>({
        summary: `a #${name}`,
        decode: (attribute) => (definition.is(attribute) ? attribute.flags : undefined),
        encode(flags) {
          if (flags.length === 0) return storesNone || flags === none.flags ? none : undefined;
          return definition.get({ flags: known.filter((flag) => flags.includes(flag)) });
        },
        parse: (parser) => definition.parse(parser).flags,
        print: text,
        at: (parser) => parser.peek("<"),
      })
      .default([]);
  return { definition, defaulted: spec(true), omitted: spec(false) };
}

export const fastMath = defineFlagSet<FastMathFlag>({
  name: "arith.fastmath",
  summary: "Which departures from IEEE arithmetic an op allows.",
  known: fastMathFlags,
  separator: ",",
  all: "fast",
});

export const overflow = defineFlagSet<OverflowFlag>({
  name: "arith.overflow",
  summary: "Promises that an integer op does not wrap, as signed or as unsigned.",
  known: ["nsw", "nuw"],
  separator: ", ",
});

export const fastMathFormat = "(`fastmath` `` $fastmath^)?";
export const overflowFormat = "(`overflow` `` $overflowFlags^)?";

const roundingModes = ["to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"] as const;
export type RoundingMode = (typeof roundingModes)[number];
export const roundingMode = attr.enum(roundingModes, i32).optional();
