/** The parser of ops, blocks and regions. */

import {
  type ArgumentName,
  type Attributes,
  Block,
  BlockLabel,
  counted,
  IsolatedFromAbove,
  type Location,
  ModuleOp,
  mapBlocks,
  type OpDefinition,
  type Operation,
  type OpParser,
  Region,
  type Type,
  Value,
} from "../ir/index.ts";
import { AttributeParser } from "./attribute-parser.ts";
import { formatOf } from "./format.ts";
import { parseWithFormat } from "./format-parser.ts";
import { parseGenericOp } from "./generic-syntax.ts";
import { MAX_RESULT_GROUP } from "./limits.ts";
import { parseLocationBody } from "./location-syntax.ts";
import { parsePlain, plainFormOf } from "./plain-form.ts";
import { atType } from "./type-syntax.ts";
import { PENDING_TYPE, ValueScopes } from "./value-scopes.ts";

/** `%a, %b:2 =`, which opens the next op rather than continuing this one. */
export const RESULT_LIST = /%[\w$.-]+(?:\s*:\s*\d+)?(?:\s*,\s*%[\w$.-]+(?:\s*:\s*\d+)?)*\s*=/y;

/** What is known about the op being read. */
interface OpenOp {
  readonly resultNames: readonly string[];
  definition: OpDefinition | undefined;
  attributes: Attributes | undefined;
  sawDictionary: boolean;
}

interface BlockName {
  readonly label: BlockLabel;
  readonly firstUse: Location;
  defined: boolean;
}

export function keyOf(name: string): string {
  return name[name.length - 2] === "#" && name.endsWith("0") ? name.slice(0, -2) : name;
}

export class OperationParser extends AttributeParser implements OpParser {
  protected readonly scopes = new ValueScopes();
  #blockNames = new Map<string, BlockName>();
  #defaultDialect = "builtin";
  #regionDepth: number | undefined;
  #op: OpenOp = { resultNames: [], definition: undefined, attributes: undefined, sawDictionary: false };
  /** The latest op's first operand that has neither a definition nor a type so far. */
  #untypedUse: Value | undefined;
  /** Where the latest op's operands stand, so that a wrong type can be shown at the operand. */
  readonly #operandPositions: number[] = [];
  readonly #operandValues: Value[] = [];
  #operandCount = 0;

  get resultCount(): number {
    return this.#op.resultNames.length;
  }

  atType(): boolean {
    return atType(this);
  }

  atOperand(): boolean {
    return this.peek("%") && !(this.atLineStart() && this.matchHere(RESULT_LIST));
  }

  operand(): Value {
    if (!this.peek("%")) this.failExpected("an SSA operand");
    const start = this.position;
    let key = this.prefixedName();
    if (this.adjoins() && this.accept("#")) key = keyOf(`${key}#${this.decimal()}`);
    let value = this.scopes.lookup(key);
    if (!value) {
      value = this.scopes.forwardUse(key, this.locationOf(start));
      if (this.#untypedUse?.type !== PENDING_TYPE) this.#untypedUse = value;
    }
    this.#operandPositions[this.#operandCount] = start;
    this.#operandValues[this.#operandCount++] = value;
    return value;
  }

  operands(): Value[] {
    if (!this.atOperand()) return [];
    const values = [this.operand()];
    while (this.peek(",")) {
      const comma = this.bookmark();
      this.expect(",");
      if (!this.peek("%")) {
        this.jumpTo(comma);
        break;
      }
      values.push(this.operand());
    }
    return values;
  }

  expectType(value: Value, type: Type): void {
    if (value.type === type) return;
    if (value.type === PENDING_TYPE) {
      Object.assign(value, { type });
      return;
    }
    const position =
      this.#operandPositions[this.#operandValues.slice(0, this.#operandCount).indexOf(value)] ??
      this.position;
    const problem = `expects different type than prior uses: '${type}' vs '${value.type}'`;
    this.fail(`use of value '%${value.name}' ${problem}`, this.locationOf(position));
  }

  expectTypes(values: readonly Value[], types: readonly Type[]): void {
    if (values.length !== types.length) {
      const location = this.locationOf(this.#operandCount > 0 ? this.#operandPositions[0] : this.position);
      this.fail(
        `${counted(values.length, "operand")} present, but ${counted(types.length, "type")} given`,
        location,
      );
    }
    for (let i = 0; i < values.length; i++) this.expectType(values[i], types[i]);
  }

  typedOperands(): Value[] {
    const values = this.operands();
    if (values.length === 0) return values;
    this.expect(":");
    this.expectTypes(
      values,
      this.commaSeparated(() => this.type()),
    );
    return values;
  }

  argumentName(): ArgumentName {
    const location = this.location();
    if (!this.peek("%")) this.failExpected("an SSA name");
    return { name: this.prefixedName(), location };
  }

  argument({ name, location }: ArgumentName, type: Type): Value {
    return new Value(type, name, this.trailingLocation() ?? location);
  }

  protected trailingLocation(): Location | undefined {
    return this.accept("loc") ? parseLocationBody(this) : undefined;
  }

  attributeDictionary(options?: { readonly keyword?: boolean }): void {
    this.#op.sawDictionary = true;
    if (!(options?.keyword ? this.accept("attributes") : this.peek("{"))) return;
    if (!this.peek("{")) this.failExpected("'{'");
    this.#op.attributes = { ...this.#op.attributes, ...this.optionalDictionary() };
  }

  successor(): BlockLabel {
    return this.#blockName().label;
  }

  #blockName(): BlockName {
    const firstUse = this.location();
    if (!this.peek("^")) this.failExpected("a block name");
    const name = this.prefixedName();
    const entry = this.#blockNames.get(name) ?? { label: new BlockLabel(), firstUse, defined: false };
    this.#blockNames.set(name, entry);
    return entry;
  }

  block(entryArguments?: readonly Value[]): Block {
    const start = this.location();
    const { blocks } = this.region(entryArguments);
    if (blocks.length > 1) this.fail(`expected a region of one block, but it has ${blocks.length}`, start);
    return blocks[0] ?? new Block([], []);
  }

  region(entryArguments: readonly Value[] = []): Region {
    // The printer always writes the outermost module, so that one does not count.
    const outerDepth = this.#regionDepth;
    this.#regionDepth = outerDepth === undefined ? Number(this.#op.definition !== ModuleOp) : outerDepth + 1;
    this.checkDepth(this.#regionDepth);
    this.expect("{");
    const [op, blockNames, defaultDialect] = [this.#op, this.#blockNames, this.#defaultDialect];
    const isolated = op.definition?.traits.has(IsolatedFromAbove) ? this.scopes.unresolved() : undefined;
    const mark = this.scopes.open();
    this.#blockNames = new Map();
    this.#defaultDialect = op.definition?.spec.defaultDialect ?? "";

    const blocks: Block[] = [];
    for (const value of entryArguments)
      this.define(value.name ?? "", value, value.location ?? this.location());
    if (this.peek("^") && entryArguments.length > 0)
      this.fail("invalid block name in region with named arguments");
    if (entryArguments.length > 0 || !(this.peek("^") || this.peek("}"))) {
      blocks.push(new Block([...entryArguments], this.#blockBody()));
    }
    while (!this.accept("}")) blocks.push(this.#labelledBlock());

    this.checkBlockNames();
    if (isolated) this.checkValueNames(isolated);
    this.scopes.close(mark);
    [this.#op, this.#blockNames, this.#defaultDialect] = [op, blockNames, defaultDialect];
    this.#regionDepth = outerDepth;
    return new Region(blocks);
  }

  protected define(key: string, value: Value, at: Location): void {
    this.scopes.define(key, value, at);
  }

  /** Gives a function that leaves whatever was entered after this call, for a parser that goes on after an error. */
  protected checkpoint(): () => void {
    const saved = [this.#op, this.#blockNames, this.#defaultDialect, this.#regionDepth, this.depth] as const;
    const mark = this.scopes.open();
    return () => {
      [this.#op, this.#blockNames, this.#defaultDialect, this.#regionDepth, this.depth] = saved;
      this.#untypedUse = undefined;
      this.scopes.close(mark);
    };
  }

  checkBlockNames(): void {
    for (const [name, { defined, firstUse }] of this.#blockNames) {
      if (!defined) this.fail(`reference to an undefined block '^${name}'`, firstUse);
    }
  }

  /** Refuses uses that found no definition, other than those in `excused`. */
  checkValueNames(excused: readonly string[] = []): void {
    const [key] = this.scopes.unresolved().filter((name) => !excused.includes(name));
    if (key !== undefined) throw this.scopes.undeclared(key);
  }

  /** An operand with no definition and no type derails the rest of its op, so it is the error to report. */
  rootCause(error: unknown): unknown {
    const use = this.#untypedUse;
    return (use?.type === PENDING_TYPE && this.scopes.undeclared(use.name ?? "")) || error;
  }

  #labelledBlock(): Block {
    const start = this.location();
    const entry = this.#blockName();
    if (entry.defined) this.fail("redefinition of block", start);
    entry.defined = true;
    const parseArgument = (): Value => {
      const { name, location } = this.argumentName();
      this.expect(":");
      const value = this.scopes.create(
        name,
        name,
        this.type(),
        location,
        this.trailingLocation() ?? location,
      );
      this.define(name, value, location);
      return value;
    };
    const args = this.peek("(") ? this.list("(", ")", parseArgument) : [];
    this.expect(":");
    return new Block(args, this.#blockBody(), entry.label);
  }

  #blockBody(): Operation[] {
    const operations: Operation[] = [];
    while (!this.peek("}") && !this.peek("^")) {
      if (this.atEnd()) this.failExpected("'}' to close the region");
      operations.push(this.operation());
    }
    return operations;
  }

  #resultNames(): string[] {
    if (!this.peek("%")) return [];
    const first = this.prefixedName();
    if (this.accept("=")) return [first];
    const names: string[] = [];
    do {
      if (names.length > 0 && !this.peek("%")) this.failExpected("an SSA name");
      const name = names.length > 0 ? this.prefixedName() : first;
      const count = this.accept(":") ? this.decimal() : 1;
      if (count < 1 || count > MAX_RESULT_GROUP)
        this.fail(`a result group holds 1 to ${MAX_RESULT_GROUP} values`);
      if (count === 1) names.push(name);
      else for (let i = 0; i < count; i++) names.push(`${name}#${i}`);
    } while (this.accept(","));
    this.expect("=");
    return names;
  }

  operation(): Operation {
    this.#untypedUse = undefined;
    this.#operandCount = 0;
    const resultNames = this.#resultNames();
    const location = this.location();
    this.#op = { resultNames, definition: undefined, attributes: undefined, sawDictionary: false };
    const makeResult = (type: Type, i: number): Value => {
      if (type === PENDING_TYPE) this.fail("the result's type depends on a value that is not yet defined");
      const name = resultNames[i];
      return name === undefined ? new Value(type) : this.scopes.create(keyOf(name), name, type, location);
    };
    const op = this.atString()
      ? parseGenericOp(this, location, makeResult)
      : this.#customOp(location, makeResult);

    const { results } = op;
    if (resultNames.length > 0 && resultNames.length !== results.length) {
      const provided = `was provided ${resultNames.length} to bind`;
      this.fail(`operation defines ${counted(results.length, "result")} but ${provided}`, location);
    }
    for (let i = 0; i < resultNames.length; i++) this.define(keyOf(resultNames[i]), results[i], location);
    const stated = this.trailingLocation();
    return stated ? relocate(op, stated) : op;
  }

  /** Tells the regions about to be read which op they belong to. */
  beginOp(definition: OpDefinition): void {
    this.#op.definition = definition;
  }

  #definitionOf(name: string, location: Location): OpDefinition {
    const { operations, dialects } = this.options.registry;
    const definition = operations.get(name) ?? operations.get(`${this.#defaultDialect}.${name}`);
    if (definition) return definition;
    const prefix = `${this.#defaultDialect}.`;
    const known = [...operations.keys()].map((full) =>
      full.startsWith(prefix) && !name.includes(".") ? full.slice(prefix.length) : full,
    );
    const unprefixed = known.find((full) => full.endsWith(`.${name}`));
    const [dialect] = name.split(".", 1);
    const missing =
      name.includes(".") && !dialects.has(dialect) ? `: dialect '${dialect}' is not registered` : "";
    const hint = unprefixed
      ? `; did you mean '${unprefixed}'?`
      : this.suggestion(prefix + name, name, known) || missing;
    return this.fail(`custom op '${name}' is unknown${hint}`, location);
  }

  #customOp(location: Location, makeResult: (type: Type, position: number) => Value): Operation {
    if (!this.atKeyword()) this.failExpected("an operation name");
    const definition = this.#definitionOf(this.keyword(), location);
    const open = this.#op;
    this.beginOp(definition);
    const plain = plainFormOf(definition);
    if (plain?.canBeParsed) {
      const { previousEnd } = this;
      const start = this.bookmark();
      const op = parsePlain(this, plain, location, makeResult);
      if (op) return op;
      this.#operandCount = 0;
      this.jumpTo(start);
      this.previousEnd = previousEnd;
    }
    const format = formatOf(definition);
    const fields = format ? parseWithFormat(this, format) : definition.spec.parse?.(this);
    if (!fields)
      this.fail(`'${definition.name}' has no custom syntax; write it as "${definition.name}"(...)`, location);
    if (!open.sawDictionary && !this.peek("{-#")) this.attributeDictionary();
    const op = definition.build(fields, location, { attributes: open.attributes, makeResult });
    for (const name in open.attributes) {
      const [listed, kept] = [open.attributes[name], op.attributes[name]];
      if (kept && kept !== listed)
        this.fail(
          `'${name}' is ${listed} in the dictionary, but the op's own syntax makes it ${kept}`,
          location,
        );
    }
    return op;
  }
}

/** Gives `op` its stated location, and likewise the implicit terminators that were made for it. */
function relocate(op: Operation, location: Location): Operation {
  if (!op.definition.spec.implicitTerminator) return op.with({ location });
  const follow = (nested: Operation): Operation =>
    nested.location === op.location ? nested.with({ location }) : nested;
  return mapBlocks(op, (block) => block.withOperations(block.operations.map(follow))).with({ location });
}
