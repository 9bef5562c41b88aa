/** The parser of everything below an op: types, attributes, locations, and their aliases. */
import {
  type Attribute,
  type Attributes,
  DYNAMIC,
  didYouMean,
  type Location,
  NO_ATTRIBUTES,
  type Parser,
  type Registry,
  type Type,
  type TypeConstraint,
  unitAttr,
} from "../ir/index.ts";
import { parseAttributeValue } from "./attribute-syntax.ts";
import { MAX_SPELLING } from "./limits.ts";
import { Scanner } from "./scanner.ts";
import { parseTypeValue } from "./type-syntax.ts";

export interface ParseOptions {
  readonly registry: Registry;
  /** For locations. */
  readonly file?: string;
  /** The line of the file on which the text starts. */
  readonly firstLine?: number;
  readonly allowUnregistered?: boolean;
}

const ALLOW_UNREGISTERED_HINT = " (--allow-unregistered-dialect accepts it unchecked)";

export class AttributeParser extends Scanner implements Parser {
  readonly typeAliases = new Map<string, Type>();
  readonly attributeAliases = new Map<string, Attribute>();
  readonly #suggestions = new Map<string, string>();

  constructor(
    text: string,
    readonly options: ParseOptions,
  ) {
    super(text, options.file ?? "<input>", options.firstLine ?? 1);
  }

  shape(): number[] {
    const shape: number[] = [];
    while (this.atDigit() || this.peek("?")) {
      shape.push(this.accept("?") ? DYNAMIC : this.decimal());
      this.expectTimes();
    }
    return shape;
  }

  /** The `x` of a shape, which is not a token of its own. */
  expectTimes(): void {
    if (this.text[this.position] !== "x") this.failExpected("'x' in dimension list");
    this.advanceTo(this.position + 1);
  }

  type(): Type;
  type<T extends Type>(constraint: TypeConstraint<T>): T;
  type(constraint?: TypeConstraint): Type {
    const start = constraint && this.location();
    this.enter();
    const type = this.#leaveWith(parseTypeValue(this));
    if (constraint && !constraint.is(type))
      this.fail(`expected ${constraint.summary}, but found ${type}`, start);
    return type;
  }

  resultTypes(): Type[] {
    return this.peek("(") ? this.list("(", ")", () => this.type()) : [this.type()];
  }

  attribute(type?: Type): Attribute {
    this.enter();
    return this.#leaveWith(parseAttributeValue(this, type));
  }

  #leaveWith<T extends Type | Attribute>(parsed: T): T {
    this.leave();
    if (parsed.text.length <= MAX_SPELLING) return parsed;
    return this.fail(`a type or attribute may be at most ${MAX_SPELLING} characters long, aliases expanded`);
  }

  optionalDictionary(): Attributes {
    if (!this.peek("{")) return NO_ATTRIBUTES;
    const entries = new Map<string, Attribute>();
    this.list("{", "}", () => {
      const start = this.location();
      if (!this.atString() && !this.atKeyword()) this.failExpected("an attribute name");
      const name = this.atString() ? this.string() : this.keyword();
      if (name === "") this.fail("expected valid attribute name", start);
      if (entries.has(name)) this.fail(`duplicate key '${name}' in dictionary attribute`, start);
      entries.set(name, this.accept("=") ? this.attribute() : unitAttr);
    });
    return Object.fromEntries(entries);
  }

  /** What follows a `!` or `#`: an alias, or a dialect's own type or attribute. */
  dialectSymbol<T>(
    sigil: "!" | "#",
    aliases: ReadonlyMap<string, T>,
    definitions: ReadonlyMap<string, { parse(parser: Parser): T }>,
    opaque: (spelling: string) => T,
  ): T {
    const start = this.location();
    const noun = sigil === "!" ? "type" : "attribute";
    const name = this.prefixedName();
    const hasBody = this.adjoins() && this.peek("<");
    if (!name.includes(".") && !hasBody) {
      const alias = aliases.get(name);
      return (
        alias ?? this.fail(`undefined symbol alias id '${name}'${didYouMean(name, aliases.keys())}`, start)
      );
    }
    const definition = definitions.get(name);
    if (definition) return definition.parse(this);
    if (!this.options.allowUnregistered)
      this.failUnknown(`${noun} '${sigil}${name}'`, name, definitions.keys(), start);
    return opaque(sigil + name + (hasBody ? this.bracketedText() : ""));
  }

  /** `didYouMean`, worked out once for each name, since a parser that goes on may meet it on every line. */
  protected suggestion(what: string, name: string, known: Iterable<string>): string {
    const found = this.#suggestions.get(what) ?? didYouMean(name, known);
    this.#suggestions.set(what, found);
    return found;
  }

  failUnknown(what: string, name: string, known: Iterable<string>, location: Location): never {
    const [dialect] = name.split(".", 1);
    const hint = this.options.registry.dialects.has(dialect)
      ? ""
      : `: dialect '${dialect}' is not registered${ALLOW_UNREGISTERED_HINT}`;
    return this.fail(`unknown ${what}${this.suggestion(what, name, known) || hint}`, location);
  }
}
