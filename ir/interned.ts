/** Types and attributes are interned by their text, so `===` compares them and printing is free. */
import type { Parser } from "./assembly.ts";

let nextId = 0;

abstract class Interned {
  /** A small integer for hashing. It depends on the order of creation, so no output may. */
  readonly id: number = nextId++;

  constructor(
    /** The name of the definition: `tensor`, `tile.shared`. */
    readonly kind: string,
    readonly text: string,
  ) {}

  toString(): string {
    return this.text;
  }
}

export class Type extends Interned {
  declare private readonly isType: true;
}

export class Attribute extends Interned {
  declare private readonly isAttribute: true;
}

/** A set of types, such as an operand accepts. Every type definition is one. */
export interface TypeConstraint<T extends Type = Type> {
  readonly summary: string;
  /** The only member, if there is just one. Syntax can then leave the type out. */
  readonly exact?: Type;
  is(type: Type | undefined): type is T;
}

/** The type that a definition or constraint stands for: `type Shared = TypeOf<typeof SharedType>`. */
export type TypeOf<C> = C extends TypeConstraint<infer T> ? T : never;
export type AttributeOf<D> = D extends {
  is(attribute: Attribute | undefined): attribute is infer A extends Attribute;
}
  ? A
  : never;

/** The members of one family, keyed by their text. */
export interface Family<Base extends Interned, P> {
  readonly name: string;
  readonly summary: string;
  get(parameters: P): Base & Readonly<P>;
  is(candidate: Base | undefined): candidate is Base & Readonly<P>;
}

function family<Base extends Interned, P extends object>(
  construct: new (kind: string, text: string) => Base,
  name: string,
  summary: string,
  spell: (parameters: P) => string,
): Family<Base, P> {
  const members = new Map<string, Base & Readonly<P>>();
  return {
    name,
    summary,
    is: (candidate): candidate is Base & Readonly<P> => candidate?.kind === name,
    get(parameters) {
      const text = spell(parameters);
      const known = members.get(text);
      if (known) return known;
      const member = new construct(name, text);
      // Callers may spread an existing member, and may go on changing the arrays that they passed.
      for (const [key, value] of Object.entries(parameters)) {
        if (key === "id" || key === "kind" || key === "text") continue;
        Reflect.set(member, key, Array.isArray(value) ? Object.freeze(value.slice()) : value);
      }
      const frozen = Object.freeze(member) as Base & Readonly<P>;
      members.set(text, frozen);
      return frozen;
    },
  };
}

export function typeFamily<P extends object>(
  name: string,
  summary: string,
  spell: (parameters: P) => string,
): Family<Type, P> {
  return family(Type, name, summary, spell);
}

export function attributeFamily<P extends object>(
  name: string,
  summary: string,
  spell: (parameters: P) => string,
): Family<Attribute, P> {
  return family(Attribute, name, summary, spell);
}

/** Parameters become fields of the type or attribute, so none may be called `id`, `kind` or `text`. */
export interface ParametricSpec<P> {
  /** With the dialect: `tile.shared`. */
  readonly name: string;
  readonly summary: string;
  readonly description?: string;
  /** Reads what follows the name, angle brackets included. */
  parse(parser: Parser): P;
  /** Writes what follows the name. Different parameters must give different text. */
  print(parameters: P): string;
  /** Says what is wrong with parameters that were parsed, if anything. */
  verify?(parameters: P): string | undefined;
}

export interface ParametricDefinition<Base extends Interned, P> extends Family<Base, P> {
  readonly description: string | undefined;
  /** Reads and checks what follows the name. */
  parse(parser: Parser): Base & Readonly<P>;
}

export type TypeDefinition<P = object> = ParametricDefinition<Type, P>;
export type AttributeDefinition<P = object> = ParametricDefinition<Attribute, P>;

function parametric<Base extends Interned, P>(
  members: Family<Base, P>,
  spec: ParametricSpec<P>,
): ParametricDefinition<Base, P> {
  return {
    ...members,
    description: spec.description,
    parse(parser) {
      const start = parser.location();
      const parameters = spec.parse(parser);
      const problem = spec.verify?.(parameters);
      return problem === undefined ? members.get(parameters) : parser.fail(problem, start);
    },
  };
}

/** A type or attribute that has no parameters, such as `!async.token`. Its one instance is `get({})`. */
export interface SingletonSpec extends Omit<ParametricSpec<object>, "parse" | "print"> {
  readonly parse?: undefined;
  readonly print?: undefined;
}

function withSyntax(spec: ParametricSpec<object> | SingletonSpec): ParametricSpec<object> {
  if (!spec.parse !== !spec.print) throw new TypeError(`'${spec.name}' needs both 'parse' and 'print'`);
  return spec.parse ? spec : { ...spec, parse: () => ({}), print: () => "" };
}

export function defineType<P extends object>(spec: ParametricSpec<P>): TypeDefinition<P>;
export function defineType(spec: SingletonSpec): TypeDefinition;
export function defineType(given: ParametricSpec<object> | SingletonSpec): TypeDefinition {
  const spec = withSyntax(given);
  const spell = (parameters: object): string => `!${spec.name}${spec.print(parameters)}`;
  return parametric(typeFamily(spec.name, spec.summary, spell), spec);
}

const aliasStems = new Map<string, string>();

/** For each attribute name that asked for one, what the printer calls its aliases. */
export const attributeAliasStems: ReadonlyMap<string, string> = aliasStems;

/** With an `alias`, the printer spells each distinct attribute once, as `#alias`, `#alias1` and so on. */
export function defineAttribute<P extends object>(
  spec: ParametricSpec<P> & { readonly alias?: string },
): AttributeDefinition<P>;
export function defineAttribute(spec: SingletonSpec): AttributeDefinition;
export function defineAttribute(
  given: (ParametricSpec<object> | SingletonSpec) & { readonly alias?: string },
): AttributeDefinition {
  if (given.alias) aliasStems.set(given.name, given.alias);
  const spec = withSyntax(given);
  const spell = (parameters: object): string => `#${spec.name}${spec.print(parameters)}`;
  return parametric(attributeFamily(spec.name, spec.summary, spell), spec);
}

export function typeConstraint<T extends Type>(
  summary: string,
  is: (type: Type) => type is T,
): TypeConstraint<T>;
export function typeConstraint(summary: string, is: (type: Type) => boolean): TypeConstraint;
export function typeConstraint(summary: string, is: (type: Type) => boolean): TypeConstraint {
  return { summary, is: (type): type is Type => type !== undefined && is(type) };
}

export const AnyType: TypeConstraint = typeConstraint("any type", () => true);

export function exactly<T extends Type>(expected: T): TypeConstraint<T> {
  return { summary: expected.text, exact: expected, is: (type): type is T => type === expected };
}

export function anyOf<Cs extends readonly TypeConstraint[]>(
  ...choices: Cs
): TypeConstraint<TypeOf<Cs[number]>> {
  return {
    summary: choices.map((choice) => choice.summary).join(" or "),
    is: (type): type is TypeOf<Cs[number]> => choices.some((choice) => choice.is(type)),
  };
}
