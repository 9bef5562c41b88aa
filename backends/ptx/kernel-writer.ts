/** Writes one kernel, whose body is in the llvm and ptx dialects. */

import * as llvm from "../../dialects/llvm/index.ts";
import type { Statement } from "../../dialects/ptx/assembly.ts";
import type { Kernel, KernelParameter } from "../../dialects/ptx/index.ts";
import { type Instruction, InstructionInterface, linesOf } from "../../dialects/ptx/instruction.ts";
import {
  type Block,
  type BlockLabel,
  bitWidth,
  DiagnosticError,
  dominatorTree,
  i1,
  type Location,
  type Operation,
  opError,
  type ScalarAttr,
  sourcePosition,
  splatValueOf,
  Value,
} from "../../ir/index.ts";
import { alignUp } from "../../numerics/index.ts";
import { limits, type Target } from "../../targets/index.ts";
import { tensorMapBytes } from "../plan/format.ts";
import { coalesce } from "./coalesce.ts";
import { Registers } from "./registers.ts";
import { scalarSpellings } from "./scalar-instructions.ts";

function parameterBits({ value }: KernelParameter): number {
  return Math.max(8, 2 ** Math.ceil(Math.log2(bitWidth(value.type))));
}

function checkParameterSpace({ op, parameters }: Kernel): void {
  const sizes = parameters.map((each) => (each.tensorMap ? tensorMapBytes : parameterBits(each) / 8));
  const total = sizes.reduce((end, size) => alignUp(end, size) + size, 0);
  if (total <= limits.parameterBytes) return;
  throw new DiagnosticError(
    op.location,
    `this kernel's parameters take ${total} bytes, above the limit of ${limits.parameterBytes}; use fewer tensors in one grid`,
  );
}

export class KernelWriter {
  readonly #blocks: readonly Block[];
  readonly #positions: ReadonlyMap<BlockLabel, number>;
  readonly #instructions = new Map<Operation, Instruction>();
  readonly #registers: Registers;
  readonly #lines: string[] = [];
  #location: Location | undefined;

  constructor(
    private readonly kernel: Kernel,
    private readonly target: Target,
    private readonly fileNumber: (file: string) => number,
  ) {
    const [body] = kernel.op.regions;
    const reachable = new Set(dominatorTree(body).order);
    this.#blocks = body.blocks.filter((block) => reachable.has(block));
    this.#positions = new Map(this.#blocks.map(({ label }, position) => [label, position]));
    const constants = new Map<Value, ScalarAttr>();
    for (const { operations } of this.#blocks) {
      for (const op of operations) {
        const constant = llvm.ConstantOp.is(op) ? splatValueOf(op.attributes.value) : undefined;
        const instruction = InstructionInterface.of(op);
        if (constant) constants.set(op.results[0], constant);
        if (instruction) this.#instructions.set(op, instruction);
      }
    }
    this.#registers = new Registers(coalesce(this.#blocks, this.#instructions, constants), constants);
  }

  write(): string {
    checkParameterSpace(this.kernel);
    this.#locate(this.kernel.op.location);
    for (const [position, parameter] of this.kernel.parameters.entries())
      this.#loadParameter(parameter, position);
    for (const [position, block] of this.#blocks.entries()) {
      if (position > 0) this.#lines.push(`$block${position}:`);
      for (const op of block.operations) this.#writeOp(op, position);
    }
    const lines = [...this.#registers.declarations(), ...this.#registers.prologue, ...this.#lines];
    const body = lines.map((line) => (line.startsWith("$") ? line : `\t${line}`)).join("\n");
    return `${this.#header()}\n{\n${body}\n}\n`;
  }

  #header(): string {
    const { name, parameters, threads, cluster, minBlocks, maxRegisters } = this.kernel;
    const declared = parameters.map((parameter, position) =>
      parameter.tensorMap
        ? `\n\t.param .align 128 .b8 ${name}$${position}[128]`
        : `\n\t.param .b${parameterBits(parameter)} ${name}$${position}`,
    );
    const lines = [`.visible .entry ${name}(${declared.join(",")})`, `.reqntid ${threads}`];
    if (cluster !== undefined && cluster > 1) lines.push(".explicitcluster", `.reqnctapercluster ${cluster}`);
    // Without one of these bounds, ptxas ignores setmaxnreg.
    if (maxRegisters !== undefined) lines.push(`.maxnreg ${maxRegisters}`);
    // ptxas ignores a count that the chip cannot hold.
    const blocks = Math.min(
      minBlocks ?? 1,
      this.target.blocksPerSm,
      Math.floor(this.target.threadsPerSm / threads),
    );
    if (minBlocks !== undefined || maxRegisters === undefined) lines.push(`.minnctapersm ${blocks}`);
    return lines.join("\n");
  }

  #loadParameter(parameter: KernelParameter, position: number): void {
    const symbol = `${this.kernel.name}$${position}`;
    const register = this.#registers.of(parameter.value);
    if (parameter.tensorMap) {
      this.#lines.push(`mov.b64 ${register}, ${symbol};`, `cvta.param.u64 ${register}, ${register};`);
    } else if (parameter.value.type === i1) {
      const byte = this.#registers.fresh("b16");
      this.#lines.push(`ld.param.u8 ${byte}, [${symbol}];`, `setp.ne.s16 ${register}, ${byte}, 0;`);
    } else {
      this.#lines.push(`ld.param.b${parameterBits(parameter)} ${register}, [${symbol}];`);
    }
  }

  #locate(location: Location): void {
    const position = sourcePosition(location);
    if (!position || position === this.#location) return;
    this.#location = position;
    this.#lines.push(`.loc ${this.fileNumber(position.file)} ${position.line} ${position.column}`);
  }

  #writeOp(op: Operation, block: number): void {
    if (llvm.ConstantOp.is(op)) return;
    this.#locate(op.location);
    const instruction = this.#instructions.get(op);
    const spelling = scalarSpellings.get(op.definition);
    if (instruction) this.#writeInstruction(op, instruction);
    else if (spelling) this.#push(spelling(op, this.#registers));
    else if (op.successors.length > 0) this.#writeBranch(op, block);
    else if (llvm.ReturnOp.is(op)) this.#lines.push("ret;");
    else throw opError(op, "has no PTX form");
  }

  #push(lines: string | readonly string[]): void {
    if (typeof lines === "string") this.#lines.push(lines);
    else for (const line of lines) this.#lines.push(line);
  }

  #writeInstruction(op: Operation, instruction: Instruction): void {
    const { tied, guard } = instruction;
    if (guard) this.#push(op.results.map((result) => this.#registers.move(result, "0")));
    if (tied.length > 0) this.#push(this.#registers.parallelMoves(op.results, tied));
    for (const line of linesOf(op, instruction, this.target)) this.#lines.push(this.#fill(line));
  }

  #fill(statement: Statement): string {
    let text = "";
    for (const piece of statement) {
      if (typeof piece === "string") text += piece;
      else
        text += piece instanceof Value ? this.#registers.of(piece) : this.#registers.operand(piece.immediate);
    }
    return text;
  }

  #writeBranch(op: Operation, block: number): void {
    const edges = llvm.edgesOf(op).map(({ label, values }) => {
      const target = this.#positions.get(label) ?? 0;
      return { target, moves: this.#registers.parallelMoves(this.#blocks[target].arguments, values) };
    });
    const follow = ({ target, moves }: (typeof edges)[number], mayFallThrough: boolean): void => {
      this.#push(moves);
      if (!mayFallThrough || target !== block + 1) this.#lines.push(`bra $block${target};`);
    };
    if (edges.length === 1) {
      follow(edges[0], true);
      return;
    }
    const condition = this.#registers.of(op.operands[0]);
    const [whenTrue, whenFalse] = edges;
    const jumpIfFalse =
      whenFalse.moves.length === 0 && (whenTrue.target === block + 1 || whenTrue.moves.length > 0);
    const [taken, other] = jumpIfFalse ? [whenFalse, whenTrue] : [whenTrue, whenFalse];
    if (taken.moves.length === 0) {
      this.#lines.push(`@${jumpIfFalse ? "!" : ""}${condition} bra $block${taken.target};`);
      follow(other, true);
      return;
    }
    this.#lines.push(`@${condition} bra $edge${block};`);
    follow(whenFalse, false);
    this.#lines.push(`$edge${block}:`);
    follow(whenTrue, true);
  }
}
