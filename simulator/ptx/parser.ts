import { SimulatorError } from "../diagnostics.ts";
import { LIMITS } from "../limits.ts";
import { Lexer } from "./lexer.ts";
import { parseCount, parseOperand } from "./operands.ts";
import { failAt, type Origin, type Site } from "./source.ts";
import {
  type Declaration,
  type FunctionSyntax,
  type ModuleSyntax,
  type Operand,
  SCALAR_TYPES,
  type ScalarType,
  type Statement,
  type StateSpace,
} from "./syntax.ts";

const SPACES: readonly StateSpace[] = ["reg", "global", "shared", "local", "param", "const"];
const LINKAGE = [".visible", ".extern", ".weak", ".common"];
const FUNCTION_DIRECTIVES = [
  "maxntid",
  "reqntid",
  "minnctapersm",
  "maxnctapersm",
  "maxnreg",
  "noreturn",
  "explicitcluster",
  "reqnctapercluster",
  "maxclusterrank",
];

type DeclarationHead = Pick<Declaration, "space" | "type" | "vector" | "alignment">;

function flatten(operand: Operand): readonly Operand[] {
  return operand.kind === "list" ? operand.elements.flatMap(flatten) : [operand];
}

class Parser {
  private readonly lexer: Lexer;
  /** The last `.loc` of each position, which is what an `inlined_at` refers to. */
  private readonly origins = new Map<string, Origin>();
  private origin: Origin | undefined;

  constructor(lexer: Lexer) {
    this.lexer = lexer;
  }

  module(): ModuleSyntax {
    const { lexer } = this;
    lexer.expect(".version");
    lexer.take("number", "a version number");
    lexer.expect(".target");
    const targets = [lexer.take("word", "a target")];
    while (lexer.accept(",")) targets.push(lexer.take("word", "a target option"));
    const { site } = lexer;
    if (!lexer.accept(".address_size") || parseCount(lexer) !== 64) {
      failAt(site, "unsupported", "only '.address_size 64' is modelled");
    }
    const variables: Declaration[] = [];
    const functions = new Map<string, FunctionSyntax>();
    while (!lexer.at("end")) {
      if (this.annotation()) continue;
      while (LINKAGE.includes(lexer.text)) lexer.next();
      if (lexer.is(".entry") || lexer.is(".func")) {
        const parsed = this.function();
        const defined = functions.get(parsed.name)?.body;
        if (defined && parsed.body) failAt(parsed.site, "syntax", `'${parsed.name}' is defined twice`);
        if (!defined) functions.set(parsed.name, parsed);
      } else if (this.space() && !lexer.is(".reg") && !lexer.is(".param")) this.declarations(variables);
      else lexer.expected("a kernel, a function or a variable");
    }
    return { target: targets.find((name) => name.startsWith("sm_")) ?? targets[0], variables, functions };
  }

  /** Reads one directive that does not change what the code does. */
  private annotation(): boolean {
    const { lexer } = this;
    const { inInlineAsm } = lexer;
    if (lexer.accept(".file")) {
      const index = parseCount(lexer);
      const names = [lexer.take("string", "a file name")];
      if (lexer.at("string")) names.push(lexer.next());
      lexer.file.files.set(index, names.map(unquoted).join("/"));
      while (lexer.accept(",")) parseOperand(lexer);
    } else if (lexer.accept(".loc")) {
      const position = (): Origin => ({
        file: parseCount(lexer),
        line: parseCount(lexer),
        column: parseCount(lexer),
      });
      const key = ({ file, line, column }: Origin): string => `${file} ${line} ${column}`;
      let origin = position();
      while (lexer.accept(",")) {
        if (lexer.accept("inlined_at")) {
          const call = position();
          origin = { ...origin, inlinedAt: this.origins.get(key(call)) ?? call };
        } else if (lexer.accept("function_name")) parseOperand(lexer);
        else lexer.expected("'function_name' or 'inlined_at'");
      }
      // LLVM counts the lines of inline assembly as lines of the source, which for generated assembly
      // names the statements that follow. The position before the assembly is the right one.
      if (inInlineAsm && this.origin) return true;
      this.origin = origin;
      this.origins.set(key(origin), origin);
    } else if (lexer.accept(".pragma")) lexer.list(";", () => lexer.take("string", "a string"));
    else if (lexer.accept(".section")) this.skipPast("}");
    else return false;
    return true;
  }

  private skipPast(close: string): void {
    while (!this.lexer.accept(close)) {
      if (this.lexer.at("end")) this.lexer.expected(`'${close}'`);
      this.lexer.next();
    }
  }

  private space(): StateSpace | undefined {
    const name = this.lexer.text.split("::")[0];
    return SPACES.find((space) => name === `.${space}`);
  }

  private declarationHead(): DeclarationHead {
    const { lexer } = this;
    const space = this.space() ?? lexer.expected("a state space such as '.param'");
    lexer.next();
    let type: ScalarType | undefined;
    let vector = 1;
    let alignment: number | undefined;
    let describesPointee = false;
    while (lexer.at("directive")) {
      const { site } = lexer;
      const name = lexer.next().slice(1);
      if (name === "align") {
        const value = parseCount(lexer);
        if (value === 0 || value > 2 ** 20 || value & (value - 1))
          failAt(site, "syntax", `${value} is not an alignment`);
        if (!describesPointee) alignment = value;
      } else if (name === "ptr") describesPointee = true;
      else if (name === "attribute") this.skipPast(")");
      else if (/^v[248]$/.test(name)) vector = Number(name[1]);
      else if (SCALAR_TYPES.has(name)) type = SCALAR_TYPES.get(name);
      else if (!describesPointee)
        failAt(site, "unsupported", `variables declared '.${name}' are not modelled`);
    }
    if (!type) return lexer.expected("a type");
    return { space, type, vector, alignment: alignment ?? Math.ceil(type.bits / 8) * vector };
  }

  private declarator(head: DeclarationHead): Declaration {
    const { lexer } = this;
    const { site } = lexer;
    const name = lexer.take("word", "a name");
    const elementBytes = Math.ceil(head.type.bits / 8);
    let range: number | undefined;
    if (lexer.accept("<")) {
      range = parseCount(lexer);
      lexer.expect(">");
    }
    let bytes = elementBytes * head.vector;
    while (lexer.accept("[")) {
      bytes *= lexer.is("]") ? 0 : parseCount(lexer);
      lexer.expect("]");
      if (bytes > LIMITS.allocationBytes)
        failAt(site, "limit", `'${name}' is above the limit of ${LIMITS.allocationBytes} bytes`);
    }
    const initializer = lexer.accept("=") ? flatten(parseOperand(lexer)) : undefined;
    const initialBytes = (initializer?.length ?? 0) * elementBytes;
    if (bytes > 0 && initialBytes > bytes) failAt(site, "syntax", `'${name}' has too many initial values`);
    return { kind: "declaration", site, ...head, name, range, bytes: bytes || initialBytes, initializer };
  }

  private declarations(into: { push(declaration: Declaration): void }): void {
    const head = this.declarationHead();
    this.lexer.list(";", () => into.push(this.declarator(head)));
  }

  private parameters(): Declaration[] {
    return this.lexer.accept("(") ? this.lexer.list(")", () => this.declarator(this.declarationHead())) : [];
  }

  private function(): FunctionSyntax {
    const { lexer } = this;
    const isKernel = lexer.next() === ".entry";
    const results = isKernel ? [] : this.parameters();
    const { site } = lexer;
    const name = lexer.take("word", "a name");
    const parameters = this.parameters();
    const directives = new Map<string, number[]>();
    while (lexer.at("directive")) {
      if (this.annotation()) continue;
      if (!FUNCTION_DIRECTIVES.includes(lexer.text.slice(1))) {
        failAt(lexer.site, "unsupported", `the directive '${lexer.text}' is not modelled here`);
      }
      const values: number[] = [];
      directives.set(lexer.next().slice(1), values);
      if (lexer.at("number")) values.push(parseCount(lexer));
      while (lexer.accept(",")) values.push(parseCount(lexer));
    }
    this.origin = undefined;
    const body = lexer.accept(";") ? undefined : this.block();
    return { site, name, isKernel, results, parameters, directives, body };
  }

  private block(): Statement[] {
    const { lexer } = this;
    lexer.expect("{");
    const statements: Statement[] = [];
    while (!lexer.accept("}")) {
      if (lexer.is("{")) statements.push({ kind: "block", statements: lexer.nested(() => this.block()) });
      else if (!lexer.at("directive")) statements.push(this.instructionOrLabel());
      else if (!this.annotation()) {
        lexer.accept(".extern");
        if (!this.space())
          failAt(lexer.site, "unsupported", `the directive '${lexer.text}' is not modelled here`);
        this.declarations(statements);
      }
    }
    return statements;
  }

  private instructionOrLabel(): Statement {
    const { lexer } = this;
    const site: Site = { ...lexer.site, origin: this.origin };
    let guard: Operand | undefined;
    if (lexer.accept("@")) {
      guard = {
        kind: "name",
        negated: lexer.accept("!"),
        name: lexer.take("word", "a predicate"),
        offset: 0n,
      };
    }
    let opcode = lexer.take("word", "an instruction");
    if (!guard && lexer.accept(":")) {
      if (!lexer.accept(".branchtargets")) return { kind: "label", site, name: opcode };
      return { kind: "targets", name: opcode, labels: lexer.list(";", () => lexer.take("word", "a label")) };
    }
    while (lexer.at("directive")) opcode += lexer.next();
    const isCall = opcode === "call" || opcode.startsWith("call.");
    const operands = lexer.list(
      ";",
      (): Operand =>
        isCall && lexer.accept("(")
          ? { kind: "list", elements: lexer.list(")", () => parseOperand(lexer)) }
          : parseOperand(lexer),
    );
    return { kind: "instruction", site, opcode, guard, operands };
  }
}

/** An octal escape stands for one byte of UTF-8. */
function unquoted(literal: string): string {
  const bytes = Buffer.from(literal.slice(1, -1)).toString("latin1");
  const plain = bytes.replace(/\\([0-7]{3}|["\\])/g, (_, code: string) =>
    code.length > 1 ? String.fromCharCode(Number.parseInt(code, 8)) : code,
  );
  return Buffer.from(plain, "latin1").toString();
}

export function parsePtx(text: string, name: string): ModuleSyntax {
  if (text.length > LIMITS.textLength) {
    throw new SimulatorError(
      "limit",
      `${name} has ${text.length} characters; the limit is ${LIMITS.textLength}`,
    );
  }
  return new Parser(new Lexer({ name, text: text.replace(/^\uFEFF/, ""), files: new Map() })).module();
}
