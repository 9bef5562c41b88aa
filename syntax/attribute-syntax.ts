import {
  type Attribute,
  arrayAttr,
  boolAttr,
  DYNAMIC,
  dictionaryAttr,
  f64,
  i64,
  none,
  OpaqueAttr,
  StridedLayoutAttr,
  StringAttr,
  SymbolRefAttr,
  type Type,
  typeAttr,
  unitAttr,
} from "../ir/index.ts";
import type { AttributeParser } from "./attribute-parser.ts";
import { LocationAttr, parseLocationBody } from "./location-syntax.ts";
import { parseDenseArray, parseDenseElements, parseLiteral, scalarOf } from "./number-syntax.ts";
import { atType } from "./type-syntax.ts";

/** The `: type` after a value, unless the context has already given one. */
function trailingType(parser: AttributeParser, known: Type | undefined): Type | undefined {
  if (known || !parser.accept(":")) return undefined;
  const type = parser.type();
  return type === none ? undefined : type;
}

function parseStrided(parser: AttributeParser): Attribute {
  const extent = (): number => (parser.accept("?") ? DYNAMIC : parser.integer());
  parser.expect("<");
  const strides = parser.list("[", "]", extent);
  let offset = 0;
  if (parser.accept(",")) {
    parser.expect("offset");
    parser.expect(":");
    offset = extent();
  }
  parser.expect(">");
  return StridedLayoutAttr.get({ strides, offset });
}

function parseDistinct(parser: AttributeParser): Attribute {
  parser.expect("[");
  const id = parser.integer();
  parser.expect("]");
  const [inner] = parser.list("<", ">", () => parser.attribute());
  return OpaqueAttr.get({ spelling: `distinct[${id}]<${inner === unitAttr ? "" : (inner ?? "")}>` });
}

type KeywordRule = (parser: AttributeParser, type: Type | undefined) => Attribute;

/** Builtin attributes that nothing here interprets are carried as written. */
function verbatim(keyword: string, typed: boolean): [string, KeywordRule] {
  return [
    keyword,
    (parser, known) => {
      const spelling = keyword + parser.bracketedText();
      return OpaqueAttr.get({ spelling, type: typed ? (known ?? trailingType(parser, known)) : undefined });
    },
  ];
}

const KEYWORD_RULES = new Map<string, KeywordRule>([
  ["true", () => boolAttr(true)],
  ["false", () => boolAttr(false)],
  ["unit", () => unitAttr],
  ["dense", parseDenseElements],
  ["array", parseDenseArray],
  ["strided", parseStrided],
  ["distinct", parseDistinct],
  ["loc", (parser) => LocationAttr.get({ location: parseLocationBody(parser) })],
  verbatim("affine_map", false),
  verbatim("affine_set", false),
  verbatim("sparse", true),
  verbatim("dense_resource", true),
]);

export function parseAttributeValue(parser: AttributeParser, known: Type | undefined): Attribute {
  if (parser.atDigit() || parser.peek("-")) {
    const literal = parseLiteral(parser);
    const type = known ?? (parser.accept(":") ? parser.type() : literal.text.includes(".") ? f64 : i64);
    return scalarOf(parser, literal, type);
  }
  const rule = KEYWORD_RULES.get(parser.peekKeyword());
  if (rule) {
    parser.keyword();
    return rule(parser, known);
  }
  if (parser.atString()) return StringAttr.get({ value: parser.string(), type: trailingType(parser, known) });
  if (parser.peek("[")) return arrayAttr(parser.list("[", "]", () => parser.attribute()));
  if (parser.peek("{")) return dictionaryAttr(parser.optionalDictionary());
  if (parser.atSymbol()) {
    const root = parser.symbol();
    const nested: string[] = [];
    while (parser.accept("::")) nested.push(parser.symbol());
    return SymbolRefAttr.get({ root, nested });
  }
  if (parser.peek("#")) {
    return parser.dialectSymbol<Attribute>(
      "#",
      parser.attributeAliases,
      parser.options.registry.attributes,
      (spelling) => OpaqueAttr.get({ spelling, type: trailingType(parser, known) }),
    );
  }
  return atType(parser) ? typeAttr(parser.type()) : parser.failExpected("an attribute value");
}
