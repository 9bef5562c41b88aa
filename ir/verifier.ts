/** Checks a whole tree: every op against its definition, and dominance, isolation, terminators and symbols. */
import { DiagnosticError, type Note } from "./diagnostics.ts";
import { dominatorTree } from "./dominance.ts";
import type { Attribute } from "./interned.ts";
import { knownFormsOf } from "./known-forms.ts";
import type { OpDefinition, OpView } from "./op-definition.ts";
import type { Block, BlockLabel, Operation, Region, Value } from "./operation.ts";
import { constantOf } from "./pattern.ts";
import { symbolNameOf, symbolsOf } from "./symbols.ts";
import { hasGraphRegions, IsolatedFromAbove, NoTerminator, SymbolTable, Terminator } from "./traits.ts";
import { ValueTable } from "./value-table.ts";
import { checkInferredResults, checkStructure, opError, type VerifyContext } from "./verify-op.ts";
import { blocksOf, findOp } from "./walk.ts";

/** A block whose values are visible while it is open. */
interface Scope {
  readonly parent: Operation;
  open: boolean;
}

interface Definition {
  readonly producer: Operation | undefined;
  readonly scope: Scope;
}

class Verifier implements VerifyContext {
  readonly errors: DiagnosticError[] = [];
  /** Outermost first. */
  readonly #path: Operation[];
  /** The values of the innermost isolated op. */
  #definitions = new ValueTable<Definition>();
  #current: Operation;

  constructor(
    private readonly root: Operation,
    ancestors: readonly Operation[],
  ) {
    this.#path = ancestors.toReversed();
    this.#current = root;
  }

  /** Bound, since V8 puts an arrow function here in the old generation, where it keeps the tables alive. */
  readonly error: VerifyContext["error"] = this.#fail.bind(this);

  #fail(message: string, notes?: readonly Note[]): never {
    throw opError(this.#current, message, notes);
  }

  get parent(): Operation | undefined {
    return this.#path.at(-1);
  }

  get ancestors(): readonly Operation[] {
    return this.#path.toReversed();
  }

  enclosing<V extends OpView, F extends object>(definition: OpDefinition<V, F>): V | undefined {
    return definition.match(this.#path.findLast((op) => definition.is(op)));
  }

  parentOf(value: Value): Operation | undefined {
    return this.#definitions.get(value)?.scope.parent;
  }

  lookupSymbol(name: string): Operation | undefined {
    const table = this.#path.findLast((op) => op.hasTrait(SymbolTable));
    const symbol = table && symbolsOf(table).get(name);
    if (symbol?.definition.registered) checkStructure(symbol);
    return symbol;
  }

  definingOp(value: Value): Operation | undefined {
    return this.#definitions.get(value)?.producer;
  }

  producer<V extends OpView, F extends object>(value: Value, definition: OpDefinition<V, F>): V | undefined {
    return definition.match(this.definingOp(value));
  }

  constant(value: Value): Attribute | undefined {
    return constantOf(this.definingOp(value));
  }

  /** A fault ends the check of one isolated op, so that each function gets to report its first. */
  checkIsolated(op: Operation): void {
    const outer = this.#definitions;
    const depth = this.#path.length;
    try {
      this.#checkOp(op);
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      this.errors.push(error);
    }
    this.#definitions = outer;
    this.#path.length = depth;
  }

  #checkOp(op: Operation): void {
    const { definition } = op;
    const { spec } = definition;
    this.#current = op;
    const forms = knownFormsOf(definition);
    if (forms.has(op)) {
      const { contextualTraits } = forms;
      for (let i = 0; i < contextualTraits.length; i++) contextualTraits[i].verify?.(op, this);
      spec.verify?.(definition.view(op), this);
      return;
    }
    if (definition.registered) checkStructure(op);
    if (spec.traits) for (const trait of spec.traits) trait.verify?.(op, this);
    const view = spec.verify || spec.inferResults || spec.verifyRegions ? definition.view(op) : undefined;
    if (view) {
      spec.verify?.(view, this);
      checkInferredResults(op, view);
    }
    forms.add(op);
    if (op.regions.length === 0) return;
    if (op.hasTrait(SymbolTable)) checkSymbols(op);
    if (op.hasTrait(IsolatedFromAbove)) this.#definitions = new ValueTable();
    this.#path.push(op);
    for (const region of op.regions) this.#checkRegion(region, op);
    this.#path.pop();
    this.#current = op;
    if (view) spec.verifyRegions?.(view, this);
  }

  #checkRegion(region: Region, parent: Operation): void {
    const { blocks } = region;
    const labels = new Set(blocks.map((block) => block.label));
    for (const block of blocks) checkTerminator(block, parent, labels, blocks[0].label);
    if (blocks.length === 1) {
      this.#checkBlock(blocks[0], parent, hasGraphRegions(parent.definition)).open = false;
      return;
    }
    const tree = dominatorTree(region);
    const children = new Map<Block | undefined, Block[]>([[undefined, []]]);
    for (const block of tree.order) {
      children.set(block, []);
      children.get(tree.parent.get(block))?.push(block);
    }
    const scopes: Scope[] = [];
    const pending: (Block | Scope)[] = blocks.slice(0, 1);
    for (let next = pending.pop(); next; next = pending.pop()) {
      if ("open" in next) {
        next.open = false;
        continue;
      }
      const scope = this.#checkBlock(next, parent, false);
      scopes.push(scope);
      pending.push(scope, ...(children.get(next) ?? []).toReversed());
    }
    // Dominance means nothing where control never arrives: such blocks see all of the region's values.
    const unreachable = blocks.filter((block) => !children.has(block));
    if (unreachable.length === 0) return;
    for (const scope of scopes) scope.open = true;
    for (const block of unreachable) scopes.push(this.#openBlock(block, parent, true));
    for (const block of unreachable) for (const op of block.operations) this.#checkNested(op);
    for (const scope of scopes) scope.open = false;
  }

  #openBlock(block: Block, parent: Operation, unordered: boolean): Scope {
    const scope = { parent, open: true };
    this.#define(block.arguments, undefined, scope);
    if (unordered) for (const op of block.operations) this.#define(op.results, op, scope);
    return scope;
  }

  #checkBlock(block: Block, parent: Operation, unordered: boolean): Scope {
    const scope = this.#openBlock(block, parent, unordered);
    const { operations } = block;
    for (let i = 0; i < operations.length; i++) {
      const op = operations[i];
      this.#checkNested(op);
      if (!unordered) this.#define(op.results, op, scope);
    }
    return scope;
  }

  #checkNested(op: Operation): void {
    const { operands } = op;
    for (let i = 0; i < operands.length; i++) {
      if (!this.#definitions.get(operands[i])?.scope.open) throw this.#invisibleOperand(op, i);
    }
    if (op.regions.length > 0 && op.hasTrait(IsolatedFromAbove)) this.checkIsolated(op);
    else this.#checkOp(op);
  }

  #define(values: readonly Value[], producer: Operation | undefined, scope: Scope): void {
    const definitions = this.#definitions;
    for (let i = 0; i < values.length; i++) {
      if (definitions.set(values[i], { producer, scope })) {
        throw opError(
          producer ?? scope.parent,
          "defines a value that is already defined; copies need fresh values",
        );
      }
    }
  }

  #invisibleOperand(op: Operation, position: number): DiagnosticError {
    const value = op.operands[position];
    const defines = (candidate: Operation): boolean =>
      candidate.results.includes(value) ||
      blocksOf(candidate).some((block) => block.arguments.includes(value));
    const isolated = this.#path.findLast((ancestor) => ancestor.hasTrait(IsolatedFromAbove)) ?? this.root;
    const owner = findOp(isolated, defines);
    if (owner) {
      const note = { location: value.location ?? owner.location, message: "operand defined here" };
      return new DiagnosticError(op.location, `operand #${position} does not dominate this use`, [note]);
    }
    if (!findOp(this.root, defines))
      return opError(op, `operand #${position} has no definition in this '${isolated.name}'`);
    const note = { location: isolated.location, message: "required by region isolation constraints" };
    return opError(op, "using value defined outside the region", [note]);
  }
}

function checkTerminator(
  block: Block,
  parent: Operation,
  labels: ReadonlySet<BlockLabel>,
  entry: BlockLabel,
): void {
  const { operations } = block;
  for (let i = 0; i < operations.length - 1; i++) {
    const op = operations[i];
    if (op.successors.length > 0 || op.hasTrait(Terminator)) {
      throw opError(op, "must be the last operation in the parent block");
    }
  }
  const last = operations.at(-1);
  for (const label of last?.successors ?? []) {
    if (label === entry) throw opError(parent, "entry block of region may not have predecessors");
    if (last && !labels.has(label)) throw opError(last, "branches to a block of another region");
  }
  if (labels.size === 1 && (!parent.definition.registered || parent.hasTrait(NoTerminator))) return;
  if (!last) throw new DiagnosticError(parent.location, "empty block: expect at least a terminator");
  if (last.definition.registered && !last.hasTrait(Terminator)) {
    throw new DiagnosticError(last.location, `block with no terminator, ends in '${last.name}'`);
  }
  const implicit = parent.definition.spec.implicitTerminator;
  if (implicit && !implicit.is(last)) {
    throw opError(parent, `expects regions to end with '${implicit.name}', found '${last.name}'`);
  }
}

function checkSymbols(table: Operation): void {
  const symbols = symbolsOf(table);
  for (const op of blocksOf(table).flatMap((block) => block.operations)) {
    const name = symbolNameOf(op);
    const first = name === undefined ? undefined : symbols.get(name);
    if (!first || first === op) continue;
    const note = { location: first.location, message: "see existing symbol definition here" };
    throw new DiagnosticError(op.location, `redefinition of symbol named '${name}'`, [note]);
  }
}

/**
 * Throws a DiagnosticError that holds the first fault of each isolated op. To check one function
 * of a module, pass its `ancestors`, innermost first.
 */
export function verify(root: Operation, ancestors: readonly Operation[] = []): void {
  const verifier = new Verifier(root, ancestors);
  verifier.checkIsolated(root);
  const [first, ...further] = verifier.errors.flatMap((error) => error.diagnostics);
  if (first) throw new DiagnosticError(first.location, first.message, first.notes, further);
}
