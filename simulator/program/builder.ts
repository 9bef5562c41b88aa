/** Decodes a kernel into a flat list of instructions, with its calls inlined. */

import { type SimNote, SimulatorError } from "../diagnostics.ts";
import { externalFunction, findInstruction } from "../instructions/index.ts";
import { restoreStack, saveStack } from "../instructions/stack.ts";
import { LIMITS } from "../limits.ts";
import { failAt, type Site } from "../ptx/source.ts";
import type {
  Declaration,
  FunctionSyntax,
  InstructionSyntax,
  ModuleSyntax,
  Operand,
  Statement,
} from "../ptx/syntax.ts";
import { type Decode, type DecodeContext, Decoder } from "./decoder.ts";
import type { OperandUse } from "./program.ts";
import { type Instruction, type Label, type Parameter, type Program, TRUE } from "./program.ts";
import { type Binding, Scope } from "./scope.ts";
import { alignUp, Storage } from "./storage.ts";
import { watchUnwrittenRegisters } from "./unwritten-registers.ts";
import { watchTmemLoads, watchWgmmaRegisters } from "./watched-registers.ts";

const MAX_PARAMETER_BYTES = 32764;

/** Names that no PTX text can spell, for the code that a call turns into. */
const FORMAL = "#formal";
const AFTER_CALL = "#after";

function named(name: string): Operand {
  return { kind: "name", name, negated: false, offset: 0n };
}

/** Such a function frees its stack when it returns. */
function allocatesStack(body: readonly Statement[]): boolean {
  return body.some((statement) =>
    statement.kind === "block"
      ? allocatesStack(statement.statements)
      : statement.kind === "instruction" && statement.opcode.startsWith("alloca."),
  );
}

export function architectureOf(module: ModuleSyntax): number {
  return Number(/\d+/.exec(module.target)?.[0] ?? 0);
}

class Builder {
  private readonly storage = new Storage();
  private readonly code: Instruction[] = [];
  private readonly uses: OperandUse[] = [];
  private readonly globals = new Scope();
  private readonly callStack: FunctionSyntax[] = [];
  private readonly unmodelled = new Map<string, SimNote>();
  private readonly module: ModuleSyntax;
  private context: DecodeContext;
  private statementsSeen = 0;
  private depth = 0;

  constructor(module: ModuleSyntax) {
    this.module = module;
    this.context = { storage: this.storage, architecture: architectureOf(module), returnLabel: null };
    for (const variable of module.variables) this.declare(variable, this.globals);
  }

  build(kernel: FunctionSyntax): Program {
    const scope = new Scope(this.globals);
    let parameterBytes = 0;
    const parameters = kernel.parameters.map((declaration): Parameter => {
      const offset = alignUp(parameterBytes, declaration.alignment);
      parameterBytes = offset + declaration.bytes;
      if (parameterBytes > MAX_PARAMETER_BYTES) {
        failAt(declaration.site, "limit", `the parameters take more than ${MAX_PARAMETER_BYTES} bytes`);
      }
      scope.bind(declaration.name, { kind: "variable", declaration, space: "param", offset });
      return { declaration, offset };
    });
    this.block(kernel.body ?? [], scope, kernel.site);
    this.synthesize(kernel.site, "exit", [], scope);
    const suspectRegisters = watchUnwrittenRegisters(this.code, this.uses, this.storage);
    watchWgmmaRegisters(this.code, this.uses, this.storage.wgmmaSlots);
    watchTmemLoads(this.code, this.uses);
    const { slots, predicates, registerNames, constants, specials, addresses } = this.storage;
    const storage = { slots, predicates, registerNames, constants, specials, addresses };
    return {
      syntax: kernel,
      code: this.code,
      parameters,
      parameterBytes,
      suspectRegisters,
      ...storage,
      ...this.storage.placeLocal(),
      ...this.storage.placeShared(),
    };
  }

  private declare(declaration: Declaration, scope: Scope): void {
    const { space, name } = declaration;
    if (space === "reg") scope.declareRegisters(declaration);
    else if (space === "local" || space === "param") {
      scope.bind(name, {
        kind: "variable",
        declaration,
        space: "local",
        offset: this.storage.local(declaration),
      });
    } else
      scope.bind(name, {
        kind: "variable",
        declaration,
        space: space === "const" ? "global" : space,
        offset: 0,
      });
  }

  private block(statements: readonly Statement[], parent: Scope, site: Site): void {
    this.statementsSeen += statements.length;
    if (this.statementsSeen > LIMITS.instructions) {
      failAt(
        site,
        "limit",
        `with its calls inlined, the kernel is above the limit of ${LIMITS.instructions} instructions`,
      );
    }
    if (++this.depth > 2 * LIMITS.nesting)
      failAt(site, "limit", `calls nest deeper than the limit of ${LIMITS.nesting}`);
    const scope = new Scope(parent);
    const { localTop } = this.storage;
    const labels = new Map<Statement, Label>();
    for (const statement of statements) {
      if (statement.kind === "targets") scope.bind(statement.name, statement);
      if (statement.kind !== "label") continue;
      if (scope.declares(statement.name))
        failAt(statement.site, "syntax", `the label '${statement.name}' is defined twice`);
      const label = { pc: 0 };
      labels.set(statement, label);
      scope.bind(statement.name, { kind: "label", label });
    }
    for (const statement of statements) {
      const label = labels.get(statement);
      if (label) label.pc = this.code.length;
      else if (statement.kind === "declaration") this.declare(statement, scope);
      else if (statement.kind === "block") this.block(statement.statements, scope, site);
      else if (statement.kind === "instruction") this.instruction(statement, scope);
    }
    this.storage.localTop = localTop;
    this.depth--;
  }

  /** An instruction that is not modelled stops only a run that reaches it. */
  private instruction(syntax: InstructionSyntax, scope: Scope): void {
    try {
      this.modelledInstruction(syntax, scope);
    } catch (error) {
      if (!(error instanceof SimulatorError) || error.diagnostic.kind !== "unsupported") throw error;
      const { unmodelled } = this;
      const { message, location } = error.diagnostic;
      if (!unmodelled.has(message)) unmodelled.set(message, { message: `also, ${message}`, location });
      const stop = (): never => {
        const others = [...unmodelled].filter(([other]) => other !== message).map(([, note]) => note);
        throw new SimulatorError("unsupported", message, location, others);
      };
      this.emit({ ...syntax, operands: [] }, [], scope, () => stop);
    }
  }

  private modelledInstruction(syntax: InstructionSyntax, scope: Scope): void {
    if (syntax.opcode === "call" || syntax.opcode === "call.uni") {
      this.call(syntax, scope);
      return;
    }
    const found = findInstruction(syntax.opcode);
    if (!found) failAt(syntax.site, "unsupported", `the instruction '${syntax.opcode}' is not modelled`);
    this.emit(syntax, found.modifiers, scope, found.decode);
  }

  private synthesize(site: Site, opcode: string, operands: Operand[], scope: Scope, guard?: Operand): void {
    this.instruction({ kind: "instruction", site, opcode, operands, guard }, scope);
  }

  private emit(syntax: InstructionSyntax, modifiers: string[], scope: Scope, decode: Decode): void {
    const decoder = new Decoder(syntax, modifiers, scope, this.context);
    const guard = syntax.guard ? decoder.predicate(syntax.guard) : TRUE;
    const run = decode(decoder);
    decoder.finish();
    const { members, targets, reads, writes, predicateReads, predicateWrites, isCopy } = decoder;
    const { file, offset, origin } = syntax.site;
    this.code.push({
      file,
      offset,
      origin,
      opcode: syntax.opcode,
      run,
      guard,
      members,
      targets,
      watched: null,
    });
    this.uses.push({ reads, writes, predicateReads, predicateWrites, isCopy });
  }

  private call(syntax: InstructionSyntax, caller: Scope): void {
    const { site, guard } = syntax;
    const operands = [...syntax.operands];
    const takeList = (): readonly Operand[] => {
      const [next] = operands;
      if (next?.kind !== "list") return [];
      operands.shift();
      return next.elements;
    };
    const results = takeList();
    const target = operands.shift();
    const inputs = takeList();
    const callee = target?.kind === "name" ? this.module.functions.get(target.name) : undefined;
    if (!callee || callee.isKernel || operands.length > 0) {
      failAt(site, "unsupported", "only direct calls of declared functions are modelled");
    }
    if (inputs.length !== callee.parameters.length || results.length !== callee.results.length) {
      failAt(
        site,
        "syntax",
        `'${callee.name}' has ${callee.parameters.length} parameters and ${callee.results.length} results`,
      );
    }
    if (this.callStack.includes(callee))
      failAt(site, "unsupported", `the recursive call of '${callee.name}' is not modelled`);

    const after: Label = { pc: 0 };
    const bridge = new Scope(caller);
    bridge.bind(AFTER_CALL, { kind: "label", label: after });
    if (guard?.kind === "name")
      this.synthesize(site, "bra", [named(AFTER_CALL)], bridge, { ...guard, negated: !guard.negated });
    const inner = new Scope(this.globals);
    const { localTop } = this.storage;
    for (const [index, formal] of callee.parameters.entries())
      this.pass(site, formal, inputs[index], bridge, inner, "in")();
    const returns = callee.results.map((formal, index) =>
      this.pass(site, formal, results[index], bridge, inner, "out"),
    );
    if (callee.body) this.inline(callee, callee.body, inner, site);
    else {
      const decode = externalFunction(callee.name);
      if (!decode) failAt(site, "unsupported", `the external function '${callee.name}' is not modelled`);
      const formals = [...callee.results, ...callee.parameters].map(
        ({ name }): Operand => ({ kind: "address", base: named(name) }),
      );
      this.emit({ kind: "instruction", site, opcode: callee.name, operands: formals }, [], inner, decode);
    }
    for (const copyOut of returns) copyOut();
    this.storage.localTop = localTop;
    after.pc = this.code.length;
  }

  private inline(callee: FunctionSyntax, body: readonly Statement[], scope: Scope, site: Site): void {
    const outer = this.context;
    const returnLabel: Label = { pc: 0 };
    this.context = { ...outer, returnLabel };
    const frame = allocatesStack(body) ? this.storage.allocate(site, 1) : null;
    const emitOnFrame = (opcode: string, operation: typeof saveStack): void => {
      if (frame !== null)
        this.emit({ kind: "instruction", site, opcode, operands: [] }, [], scope, () => operation(frame, 32));
    };
    emitOnFrame("stacksave", saveStack);
    this.callStack.push(callee);
    this.block(body, scope, site);
    this.callStack.pop();
    this.context = outer;
    returnLabel.pc = this.code.length;
    emitOnFrame("stackrestore", restoreStack);
  }

  /** Binds a formal parameter or result in `inner`. The function that it returns emits the copy, if one is needed. */
  private pass(
    site: Site,
    formal: Declaration,
    actual: Operand,
    caller: Scope,
    inner: Scope,
    direction: "in" | "out",
  ): () => void {
    const given = actual.kind === "name" ? caller.lookup(actual.name) : undefined;
    if (formal.space === "param" && given?.kind === "variable" && given.space === "local") {
      inner.bind(formal.name, given);
      return () => {};
    }
    this.declare(formal, inner);
    const binding: Binding | undefined = inner.lookup(formal.name);
    if (!binding) failAt(formal.site, "syntax", "a parameter cannot be a range of registers");
    const bridge = new Scope(caller);
    bridge.bind(FORMAL, binding);
    const inMemory = binding.kind === "variable";
    const place: Operand = inMemory ? { kind: "address", base: named(FORMAL) } : named(FORMAL);
    const opcode = inMemory ? `${direction === "in" ? "st" : "ld"}.param` : "mov";
    const operands = direction === "in" ? [place, actual] : [actual, place];
    return () => this.synthesize(site, `${opcode}.${formal.type.name}`, operands, bridge);
  }
}

export function buildProgram(module: ModuleSyntax, kernel: FunctionSyntax): Program {
  return new Builder(module).build(kernel);
}
