/** Builds one op from its definition, so that a client can write any dialect's ops without knowing their syntax. */

import { FuncOp } from "../../dialects/func/index.ts";
import { whole } from "../../interfaces/regions.ts";
import { DiagnosticError, didYouMean } from "../../ir/diagnostics.ts";
import { Block, type Type, Value } from "../../ir/index.ts";
import { unknownLocation } from "../../ir/location.ts";
import { Region, typesOf } from "../../ir/operation.ts";
import { functionType, ScalarType } from "../../ir/types.ts";
import { messageOf } from "../../pass-manager/errors.ts";
import { printOp } from "../../syntax/index.ts";
import { parseType } from "../../syntax/parser.ts";
import { registryOf } from "./sources.ts";

/** `value` is a position in the request's `types`. */
type Field =
  | string
  | number
  | boolean
  | readonly Field[]
  | { readonly value: number }
  | { readonly region: Field; readonly offsets: readonly Field[]; readonly sizes: readonly number[] };

interface OpParameters {
  readonly op: string;
  readonly fields: Readonly<Record<string, Field>>;
  readonly types: readonly string[];
  readonly plugins: readonly string[];
}

/** The op's text after its results, in which value i is `%vi`, and its results' types. */
export async function buildOp({
  op: name,
  fields,
  types,
  plugins,
}: OpParameters): Promise<{ text: string; results: string[] }> {
  const registry = await registryOf(plugins);
  const fail = (message: string): never => {
    throw new DiagnosticError(unknownLocation, message);
  };
  const known = registry.dialectsInOrder().flatMap(({ operations }) => operations);
  const definition =
    known.find((each) => each.name === name) ??
    fail(
      `there is no op '${name}'${didYouMean(
        name,
        known.map((each) => each.name),
      )}`,
    );
  const { operands = {}, attributes = {}, results = {}, regions = {} } = definition.spec;
  if (Object.keys(regions).length > 0) fail(`'${name}' has a region, which cannot be given as an argument`);
  const typeOf = (text: string): Type => parseType(text, { registry });
  const values = types.map((text, i) => new Value(typeOf(text), `v${i}`));
  const decode = (field: Field, isType: boolean): unknown => {
    if (typeof field !== "object") return isType ? typeOf(String(field)) : field;
    if ("value" in field) return values[field.value];
    if ("region" in field)
      return {
        buffer: decode(field.region, false),
        offsets: decode(field.offsets, false),
        sizes: field.sizes,
      };
    return field.map((item) => decode(item, isType));
  };
  const names = Object.keys({ ...operands, ...attributes, ...results });
  const given = Object.entries(fields).map(([written, field]) => {
    const key = written.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
    const own =
      [written, key].find((candidate) => names.includes(candidate)) ??
      fail(`'${name}' has no '${written}'; it has ${names.join(", ")}`);
    const value = decode(field, own in results);
    const takesRegion =
      own in operands && "codec" in operands[own] && value instanceof Value && !ScalarType.is(value.type);
    return [own, takesRegion ? whole(value) : value];
  });
  try {
    const op = definition.build(Object.fromEntries(given), unknownLocation);
    const holder = FuncOp.build(
      {
        sym_name: "f",
        function_type: functionType(typesOf(values), []),
        body: new Region([new Block(values, [op])]),
      },
      unknownLocation,
    );
    return {
      text: printOp(holder)
        .split("\n")[1]
        .trim()
        .replace(/^%[^=]* = /, ""),
      results: op.results.map(({ type }) => `${type}`),
    };
  } catch (error) {
    return fail(
      `cannot build '${name}' from these arguments (${messageOf(error)}); it has ${names.join(", ")}`,
    );
  }
}
