/** The syntax that function-like ops share: `(%a: i32 {attributes}, ...) -> (f32 {attributes})`. */
import {
  ArrayAttr,
  type Attributes,
  arrayAttr,
  attr,
  DictionaryAttr,
  dictionaryAttr,
  dictionaryText,
  type OpParser,
  type OpPrinter,
  resultTypesText,
  type Type,
  type Value,
} from "../../ir/index.ts";

const isEmpty = (attributes: Attributes | undefined): boolean => Object.keys(attributes ?? {}).length === 0;

/** A dictionary for each argument or result. Nothing is stored when all are empty. */
export const dictionaries = attr
  .custom<readonly Attributes[]>({
    summary: "an array of dictionaries",
    decode: (attribute) =>
      ArrayAttr.is(attribute) && attribute.elements.every((element) => DictionaryAttr.is(element))
        ? attribute.elements.map(({ entries }) => entries)
        : undefined,
    encode: (list) => (list.every(isEmpty) ? undefined : arrayAttr(list.map(dictionaryAttr))),
  })
  .optional();

export interface Parameter {
  readonly type: Type;
  readonly attributes?: Attributes;
  /** Absent in a declaration, and for a result. */
  readonly value?: Value;
}

export function parseSignature(parser: OpParser): { inputs: Parameter[]; results: Parameter[] } {
  const unnamed = (): Parameter => ({ type: parser.type(), attributes: parser.optionalDictionary() });
  const inputs = parser.list("(", ")", (): Parameter => {
    if (!parser.atOperand()) {
      const parameter = unnamed();
      // A declaration has no block argument to keep the location in.
      if (parser.peek("loc")) parser.attribute();
      return parameter;
    }
    const name = parser.argumentName();
    parser.expect(":");
    const parameter = unnamed();
    return { ...parameter, value: parser.argument(name, parameter.type) };
  });
  if (!parser.accept("->")) return { inputs, results: [] };
  return { inputs, results: parser.peek("(") ? parser.list("(", ")", unnamed) : [{ type: parser.type() }] };
}

export function signatureText(
  printer: OpPrinter,
  inputs: readonly Parameter[],
  results: readonly Parameter[],
): string {
  const text = ({ type, attributes, value }: Parameter): string => {
    if (value) return printer.argument(value, attributes);
    return attributes && !isEmpty(attributes) ? `${type} ${dictionaryText(attributes)}` : type.text;
  };
  const head = `(${inputs.map(text).join(", ")})`;
  if (results.length === 0) return head;
  const plain = results.every(({ attributes }) => isEmpty(attributes));
  return `${head} -> ${plain ? resultTypesText(results.map(({ type }) => type)) : `(${results.map(text).join(", ")})`}`;
}
