/** One kernel at the thread level as a `@cute.kernel` function. Each value is assigned once, bar those that loops and branches carry. */

import * as llvm from "../../dialects/llvm/index.ts";
import type { Kernel } from "../../dialects/ptx/index.ts";
import { type Instruction, InstructionInterface, requireSupport } from "../../dialects/ptx/instruction.ts";
import * as scf from "../../dialects/scf/index.ts";
import {
  type Block,
  bodyOf,
  i32,
  type Operation,
  opError,
  sourcePosition,
  UseIndex,
  type Value,
  type ViewOf,
} from "../../ir/index.ts";
import type { Target } from "../../targets/index.ts";
import { inlineAssembly } from "../inline-assembly.ts";
import { indent } from "../plan/source-text.ts";
import { quote } from "../python/host-code.ts";
import { dslCalls } from "./dsl-calls.ts";
import { type Helpers, scalarExpression } from "./scalar-expressions.ts";
import { dslType, hasDslType, listOf, Scope, zero } from "./scope.ts";

/** A Python variable for some neighbours among the values that an op carries. */
interface Variable {
  readonly name: string;
  readonly start: number;
  readonly end: number;
}

/** From this many neighbours of one type on, carried values share a list. */
const SHORTEST_LIST = 8;

function suite(header: string, lines: readonly string[]): string[] {
  return [header, ...indent(lines.length > 0 ? lines : ["pass"])];
}

export class KernelWriter {
  readonly #uses: UseIndex;
  readonly #scope: Scope;
  #sourceLine: number | undefined;

  constructor(
    private readonly kernel: Kernel,
    private readonly target: Target,
    identifier: (name: string) => string,
    private readonly helpers: Helpers,
  ) {
    this.#uses = UseIndex.of(kernel.op);
    this.#scope = new Scope(this.#uses, identifier);
  }

  write(name: string): string[] {
    const { op, parameters, cluster, maxRegisters } = this.kernel;
    const [entry, second] = op.regions[0].blocks;
    if (second) throw opError(op, "has several blocks, but CuTe DSL has only structured control flow");
    const prologue: string[] = [];
    if (cluster) prologue.push(`require("nvvm.cluster_dim", "array<i32: ${cluster}, 1, 1>")`);
    if (maxRegisters) prologue.push(`require("nvvm.maxnreg", "${maxRegisters} : i32")`);
    const declared = parameters.map(({ value, tensorMap }) => {
      this.#requireDslTypes(op, [value]);
      if (!tensorMap) return `${this.#scope.define([value])}: ${dslType(value.type)},`;
      const map = this.#scope.fresh(`${value.name ?? "map"}_argument`);
      prologue.push(`${this.#scope.define([value])} = Int64(${map}.get_ptr().toint())`);
      return `${map}: TensorMapArgument,`;
    });
    prologue.push(`keep_parameters(${this.#scope.list(entry.arguments)})`);
    return [
      "@cute.kernel",
      `def ${name}(`,
      ...indent(declared),
      ...suite(") -> None:", [...prologue, ...this.#body(entry)]),
    ];
  }

  #requireDslTypes(op: Operation, values: readonly Value[]): void {
    const odd = values.find(({ type }) => !hasDslType(type));
    if (odd) throw opError(op, `has a value of type ${odd.type}, which CuTe DSL lacks`);
  }

  #body(block: Block): string[] {
    return bodyOf(block).flatMap((op) => {
      this.#requireDslTypes(op, op.results);
      if (llvm.ConstantOp.is(op) || llvm.PoisonOp.is(op)) return [];
      const line = sourcePosition(op.location)?.line;
      const comment = line === undefined || line === this.#sourceLine ? [] : [`# line ${line}`];
      this.#sourceLine = line;
      return [...comment, ...this.#statements(op)];
    });
  }

  #statements(op: Operation): string[] {
    const instruction = InstructionInterface.of(op);
    if (instruction) return this.#instruction(op, instruction);
    if (scf.ForOp.is(op)) return this.#for(scf.ForOp.view(op));
    if (scf.IfOp.is(op)) return this.#if(scf.IfOp.view(op));
    if (scf.WhileOp.is(op)) return this.#while(scf.WhileOp.view(op));
    if (op.definition.dialect !== "llvm") throw opError(op, "has no form in CuTe DSL");
    return [this.#assign(op.results, scalarExpression(op, this.#scope, this.helpers))];
  }

  #assign(results: readonly Value[], expression: string): string {
    return results.length === 0 ? expression : `${this.#scope.define(results)} = ${expression}`;
  }

  #instruction(op: Operation, instruction: Instruction): string[] {
    const { guard, tied, flight } = instruction;
    const scope = this.#scope;
    const first = op.results.length === 1 ? "[0]" : "";
    requireSupport(op, this.target, instruction.requires);
    const call = dslCalls.get(op.definition)?.(op, scope, this.target);
    if (call && tied.length > 0 && flight !== "starts") {
      // Registers are written before a fence, and read after a wait.
      const pin = this.#assign(op.results, `pinned(${scope.list(tied)})${first}`);
      return op.name.endsWith("fence") ? [pin, call] : [call, pin];
    }
    if (call) return guard ? suite(`if ${scope.of(guard)}:`, [call]) : [this.#assign(op.results, call)];
    const { text, inputs, initial, pure } = inlineAssembly(op, instruction, this.target, (value) =>
      this.#uses.constant(value),
    );
    const types = op.results.map(({ type }) => type);
    const args = [quote(text), ...inputs.map((value) => scope.of(value))];
    if (initial) args.push(`tied=${initial === "zero" ? listOf(types.map(zero)) : scope.list(initial)}`);
    else if (types.length > 0) args.push(`results=${listOf(types.map(dslType))}`);
    return [this.#assign(op.results, `ptx(${args.join(", ")}${pure ? ", pure=True" : ""})${first}`)];
  }

  #variables(values: readonly Value[]): Variable[] {
    const variables: Variable[] = [];
    for (let start = 0, end = 0; start < values.length; start = end) {
      while (end < values.length && values[end].type === values[start].type) end++;
      if (end - start < SHORTEST_LIST) end = start + 1;
      variables.push({ name: this.#scope.fresh(values[start].name), start, end });
    }
    return variables;
  }

  #bind(variables: readonly Variable[], values: readonly Value[]): void {
    for (const { name, start, end } of variables) this.#scope.define(values.slice(start, end), name);
  }

  /** All at once, since one new value may be another variable's old one. */
  #update(variables: readonly Variable[], values: readonly Value[]): string[] {
    const expressions = variables.map(({ start, end }) =>
      end - start === 1 ? this.#scope.of(values[start]) : this.#scope.list(values.slice(start, end)),
    );
    return variables.length === 0
      ? []
      : [`${variables.map(({ name }) => name).join(", ")} = ${expressions.join(", ")}`];
  }

  #for({
    lowerBound,
    upperBound,
    step,
    unsignedCmp,
    inits,
    body,
    results,
  }: ViewOf<typeof scf.ForOp>): string[] {
    const [counter, ...carried] = body.arguments;
    const variables = this.#variables(carried);
    const start = this.#update(variables, inits);
    const [lower, upper, by] = [lowerBound, upperBound, step].map((value) => this.#scope.of(value));
    const index = this.#scope.define([counter]);
    this.#bind(variables, carried);
    const lines = [...this.#body(body), ...this.#update(variables, scf.yieldedBy(body))];
    this.#bind(variables, results);
    if (!unsignedCmp && counter.type === i32)
      return [
        ...start,
        ...suite(`for ${index} in cutlass.range(${lower}, ${upper}, ${by}, unroll=1):`, lines),
      ];
    // The DSL's ranges count in signed 32 bits.
    const test = unsignedCmp ? `below(${index}, ${upper})` : `${index} < ${upper}`;
    const advance = `${index} = ${dslType(counter.type)}(${index} + ${by})`;
    return [...start, `${index} = ${lower}`, ...suite(`while ${test}:`, [...lines, advance])];
  }

  #if({ condition, thenBlock, elseBlock, results }: ViewOf<typeof scf.IfOp>): string[] {
    const variables = this.#variables(results);
    const arm = (header: string, block: Block): string[] =>
      suite(header, [...this.#body(block), ...this.#update(variables, scf.yieldedBy(block))]);
    // The DSL needs every variable that a branch sets to exist before it. Values without a name read as zero.
    const lines = [
      ...this.#update(variables, results),
      ...arm(`if ${this.#scope.of(condition)}:`, thenBlock),
      ...(elseBlock ? arm("else:", elseBlock) : []),
    ];
    this.#bind(variables, results);
    return lines;
  }

  /** The DSL cannot leave a loop in the middle, so the second half runs under the loop's own condition. */
  #while({ inits, before, after, results }: ViewOf<typeof scf.WhileOp>): string[] {
    const [carried, passed] = [this.#variables(before.arguments), this.#variables(results)];
    const [condition, ...args] = before.operations[before.operations.length - 1].operands;
    const proceed = this.#scope.fresh("proceed");
    const start = [
      ...this.#update(carried, inits),
      ...this.#update(passed, results),
      `${proceed} = Boolean(True)`,
    ];
    this.#bind(carried, before.arguments);
    const test = [
      ...this.#body(before),
      ...this.#update(passed, args),
      `${proceed} = ${this.#scope.of(condition)}`,
    ];
    this.#bind(passed, after.arguments);
    const step = suite(`if ${proceed}:`, [
      ...this.#body(after),
      ...this.#update(carried, scf.yieldedBy(after)),
    ]);
    this.#bind(passed, results);
    return [...start, ...suite(`while ${proceed}:`, [...test, ...step])];
  }
}
