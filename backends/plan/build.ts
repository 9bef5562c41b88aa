/** Reads the launch plan off the host functions of an outlined module. */

import { hostOperationOf } from "../../analysis/host/host-operations.ts";
import { hostPartProblem, signatureProblem } from "../../analysis/host/host-part.ts";
import { ConstantOp } from "../../dialects/arith/index.ts";
import { AssertOp } from "../../dialects/cf/index.ts";
import { entryBlock, FuncOp } from "../../dialects/func/index.ts";
import * as launch from "../../dialects/launch/index.ts";
import { AllocOp } from "../../dialects/memref/index.ts";
import { isKernel, kernelOf } from "../../dialects/ptx/index.ts";
import { ForOp, IfOp, yieldedBy } from "../../dialects/scf/index.ts";
import { GridOp, MultiprocessorsOp } from "../../dialects/tile/index.ts";
import {
  type Block,
  collect,
  DYNAMIC,
  findOp,
  ModuleOp,
  type Operation,
  opError,
  splatValueOf,
  symbolsOf,
  UseIndex,
  type Value,
} from "../../ir/index.ts";
import { type TargetName, targets } from "../../targets/index.ts";
import {
  type Body,
  type HostFunction,
  type KernelParameter,
  type LaunchPlan,
  type Operand,
  planVersion,
  type Result,
  type Step,
  type TensorMapPatch,
  type Variable,
} from "./format.ts";
import { elementOfValue, reliedAlignment, signatureOf } from "./signature.ts";

/**
 * For Blackwell, drivers set a bit that suits only larger tensors, and TMA then faults now and then on one that is
 * not dense (NVIDIA's release notes for 595.71.05). No driver version tells whether it is mended, and a mended
 * driver leaves the bit clear.
 */
function tensorMapPatch(target: TargetName): TensorMapPatch | undefined {
  const [firstCapability, lastCapability] = [100, 129];
  const { computeCapability } = targets[target];
  if (computeCapability < firstCapability || computeCapability > lastCapability) return undefined;
  return { clearBit: 85, belowBytes: 128 * 1024, lastCapability };
}

class FunctionPlanner {
  readonly #variables = new Map<Value, Variable>();
  readonly #uses: UseIndex;
  #count = 0;

  constructor(
    private readonly func: Operation,
    private readonly module: Operation,
    private readonly patch: TensorMapPatch | undefined,
  ) {
    this.#uses = UseIndex.of(func);
    for (const argument of entryBlock(func).arguments) this.#variable(argument);
  }

  steps(block: Block | undefined): Step[] {
    return block?.operations.flatMap((op) => this.#step(op) ?? []) ?? [];
  }

  #variable(value: Value): Variable {
    const variable = this.#variables.get(value) ?? this.#count++;
    this.#variables.set(value, variable);
    return variable;
  }

  #operand = (value: Value): Operand => {
    const known = splatValueOf(this.#uses.producer(value, ConstantOp)?.value)?.value;
    if (known === undefined) return { variable: this.#variable(value) };
    return { literal: Object.is(known, -0) ? "-0" : String(known) };
  };

  #body(block: Block | undefined): Body {
    return { steps: this.steps(block), yields: block ? yieldedBy(block).map(this.#operand) : [] };
  }

  #results(op: Operation): Result[] {
    return op.results.map((value) => ({
      variable: this.#variable(value),
      type: elementOfValue(this.func, value),
    }));
  }

  #step(op: Operation): Step | undefined {
    const result = (): Variable => this.#variable(op.results[0]);
    const tensor = (): Variable => this.#variable(op.operands[0]);
    const computed = hostOperationOf(op);
    if (computed)
      return { step: "compute", result: result(), ...computed, operands: op.operands.map(this.#operand) };
    switch (op.definition) {
      case launch.LaunchExtentOp:
        return {
          step: "extent",
          result: result(),
          tensor: tensor(),
          axis: launch.LaunchExtentOp.view(op).axis,
        };
      case launch.LaunchStrideOp:
        return {
          step: "stride",
          result: result(),
          tensor: tensor(),
          axis: launch.LaunchStrideOp.view(op).axis,
        };
      case launch.LaunchAddressOp:
        return { step: "address", result: result(), tensor: tensor() };
      case launch.LaunchClearOp:
        return { step: "clear", tensor: tensor() };
      case launch.LaunchTensorMapOp: {
        const { buffer, axes, box, swizzle, wide } = launch.LaunchTensorMapOp.view(op);
        const stray = this.#uses.users(op.results[0]).find((user) => !launch.LaunchKernelOp.is(user));
        if (stray) throw opError(stray, "uses a tensor map, which the host can only pass to a kernel");
        const type = elementOfValue(this.func, buffer);
        return {
          step: "tensorMap",
          result: result(),
          tensor: tensor(),
          type,
          axes,
          box,
          swizzleBytes: swizzle,
          ...(wide && { wideChunks: true }),
          ...(this.patch && { patch: this.patch }),
        };
      }
      case launch.LaunchKernelOp:
        return this.#launch(op);
      case MultiprocessorsOp:
        return { step: "multiprocessors", result: result() };
      case AllocOp:
        return this.#workspace(op);
      case AssertOp:
        return { step: "assert", condition: this.#operand(op.operands[0]), message: AssertOp.view(op).msg };
      case IfOp: {
        const { condition, thenBlock, elseBlock } = IfOp.view(op);
        const head = { results: this.#results(op), condition: this.#operand(condition) };
        return { step: "if", ...head, whenTrue: this.#body(thenBlock), whenFalse: this.#body(elseBlock) };
      }
      case ForOp:
        return this.#loop(op);
      default:
        return undefined;
    }
  }

  #workspace(op: Operation): Step {
    const { result, dynamicSizes } = AllocOp.view(op);
    const sizes = dynamicSizes.map(this.#operand);
    return {
      step: "workspace",
      result: this.#variable(result),
      name: result.name ?? "workspace",
      type: elementOfValue(this.func, result),
      shape: result.type.shape.flatMap((extent) =>
        extent === DYNAMIC ? sizes.splice(0, 1) : { literal: String(extent) },
      ),
      align: reliedAlignment(this.func, result),
    };
  }

  #loop(op: Operation): Step {
    const { lowerBound, upperBound, step, inits, body } = ForOp.view(op);
    const [index, ...carried] = body.arguments;
    const results = this.#results(op);
    for (const [i, value] of carried.entries()) this.#variables.set(value, results[i].variable);
    const [from, to, by] = [lowerBound, upperBound, step].map(this.#operand);
    const initial = inits.map(this.#operand);
    return {
      step: "for",
      results,
      initial,
      index: this.#variable(index),
      from,
      to,
      by,
      body: this.#body(body),
    };
  }

  #launch(op: Operation): Step {
    const view = launch.LaunchKernelOp.view(op);
    const callee = symbolsOf(this.module).get(view.kernel);
    if (!callee || !isKernel(callee)) throw opError(op, `launches @${view.kernel}, which is not a kernel`);
    const differs = collect(this.module, launch.LaunchKernelOp).some(
      (other) =>
        other.kernel === view.kernel &&
        (other.shared_bytes !== view.shared_bytes ||
          other.dependent !== view.dependent ||
          other.cooperative !== view.cooperative),
    );
    if (differs)
      throw opError(
        op,
        `must give @${view.kernel} the same shared_bytes and attributes as its other launches do`,
      );
    const { name, threads, cluster = 1, parameters: declared } = kernelOf(callee);
    const parameters = view.parameters.map((value, i): KernelParameter => {
      const isMap = this.#uses.producer(value, launch.LaunchTensorMapOp) !== undefined;
      if (isMap !== declared[i].tensorMap) {
        throw opError(op, `disagrees with @${view.kernel} on whether parameter ${i} is a tensor map`);
      }
      return { type: isMap ? "tensorMap" : elementOfValue(this.func, value), value: this.#operand(value) };
    });
    const blocks = this.#operand(view.blocks);
    return {
      step: "launch",
      kernel: name,
      blocks,
      threads,
      cluster,
      sharedBytes: view.shared_bytes,
      parameters,
      ...(view.dependent && { dependent: true }),
      ...(view.cooperative && { cooperative: true }),
    };
  }
}

function hostFunctions(module: Operation, target: TargetName): HostFunction[] {
  return ModuleOp.view(module).body.operations.flatMap((op) => {
    if (ModuleOp.is(op)) return hostFunctions(op, target);
    if (!FuncOp.is(op) || !op.attributes[launch.hostAttribute]) return [];
    const problem = signatureProblem(op) ?? hostPartProblem(entryBlock(op));
    if (problem) throw problem;
    return [
      {
        ...signatureOf(op),
        steps: new FunctionPlanner(op, module, tensorMapPatch(target)).steps(entryBlock(op)),
      },
    ];
  });
}

export function buildPlan(module: Operation, target: TargetName): LaunchPlan {
  const grid = findOp(module, (op) => GridOp.is(op));
  if (grid)
    throw opError(
      grid,
      "has no launch plan until it is lowered; give --target and no pipeline, or run 'tile-to-llvm'",
    );
  return { version: planVersion, target, functions: hostFunctions(module, target) };
}
