/** Runs a function of a launch plan on a device. */
import type {
  Body,
  HostFunction,
  KernelParameter,
  LaunchStep,
  Operand,
  Result,
  Step,
  TensorMapPatch,
  TensorMapStep,
  Variable,
  WorkspaceStep,
} from "../backends/plan/format.ts";
import {
  type ElementName,
  elementBytes,
  elementCodec,
  isIntegerElement,
  rowMajorStrides,
  type Scalar,
} from "../numerics/index.ts";
import { limits } from "../targets/index.ts";
import {
  type ArgumentValue,
  checkAlignment,
  checkArguments,
  checkExtents,
  spanBytes,
  type TensorView,
} from "./arguments.ts";
import { LaunchError } from "./errors.ts";
import { compute } from "./host-arithmetic.ts";

/** The arguments of cuTensorMapEncodeTiled, innermost axis first. */
export interface TensorMap {
  readonly address: bigint;
  readonly type: ElementName;
  readonly extents: readonly number[];
  /** Of all axes but the innermost. */
  readonly strideBytes: readonly number[];
  readonly box: readonly number[];
  readonly swizzleBytes: number;
  readonly wideChunks?: boolean;
  readonly patch?: TensorMapPatch;
}

/** A scalar's little-endian bytes, or a map. */
export type LaunchParameter = Uint8Array | TensorMap;

/** What a plan needs of a device. Everything takes effect in the order of the calls. */
export interface Launcher {
  readonly multiprocessors: number;
  /** 256-aligned memory that stays valid for the launches of this call. */
  workspace(bytes: number, name: string): bigint;
  clear(address: bigint, bytes: number): void;
  launch(step: LaunchStep, blocks: number, parameters: readonly LaunchParameter[]): void;
}

const STAND_IN_BYTES = 16;

class Execution {
  private readonly scalars: Scalar[] = [];
  private readonly tensors: TensorView[] = [];
  private readonly maps: TensorMap[] = [];

  constructor(
    private readonly launcher: Launcher,
    values: readonly (TensorView | Scalar)[],
  ) {
    for (const [variable, value] of values.entries()) {
      if (typeof value === "object") this.tensors[variable] = value;
      else this.scalars[variable] = value;
    }
  }

  run(steps: readonly Step[]): void {
    for (const step of steps) this.perform(step);
  }

  private perform(step: Step): void {
    const { scalars, tensors } = this;
    switch (step.step) {
      case "compute": {
        const typeOf = (i: number): ElementName =>
          step.operation === "select" && i === 0 ? "i1" : step.from;
        scalars[step.result] = compute(
          step,
          step.operands.map((operand, i) => this.scalar(operand, typeOf(i))),
        );
        break;
      }
      case "extent":
        scalars[step.result] = BigInt(tensors[step.tensor].shape[step.axis]);
        break;
      case "stride":
        scalars[step.result] = BigInt(tensors[step.tensor].strides[step.axis]);
        break;
      case "address":
        scalars[step.result] = tensors[step.tensor].address;
        break;
      case "multiprocessors":
        scalars[step.result] = BigInt(this.launcher.multiprocessors);
        break;
      case "workspace":
        tensors[step.result] = this.workspace(step);
        break;
      case "clear":
        this.launcher.clear(tensors[step.tensor].address, spanBytes(tensors[step.tensor]));
        break;
      case "tensorMap":
        this.maps[step.result] = this.tensorMap(step);
        break;
      case "launch":
        this.launch(step);
        break;
      case "assert":
        if (!this.integer(step.condition)) throw new LaunchError(step.message);
        break;
      case "if":
        this.runBody(this.integer(step.condition) ? step.whenTrue : step.whenFalse, step.results);
        break;
      case "for": {
        const [from, to, by] = [step.from, step.to, step.by].map((bound) => this.integer(bound));
        if (by <= 0n) throw new LaunchError(`a loop of the host part has step ${by}, which is not positive`);
        this.assign(step.results, step.initial);
        for (let index = from; index < to; index += by) {
          scalars[step.index] = index;
          this.runBody(step.body, step.results);
        }
        break;
      }
    }
  }

  private runBody(body: Body, results: readonly Result[]): void {
    this.run(body.steps);
    this.assign(results, body.yields);
  }

  private assign(results: readonly Result[], operands: readonly Operand[]): void {
    const values = results.map(({ type }, i) => this.scalar(operands[i], type));
    for (const [i, { variable }] of results.entries()) this.scalars[variable] = values[i];
  }

  private scalar(operand: Operand, type: ElementName): Scalar {
    if ("variable" in operand) return this.scalars[operand.variable];
    return isIntegerElement(type) ? BigInt(operand.literal) : Number(operand.literal);
  }

  private integer(operand: Operand): bigint {
    return BigInt(this.scalar(operand, "i64"));
  }

  private workspace(step: WorkspaceStep): TensorView {
    const shape = step.shape.map((extent) => Number(this.integer(extent)));
    checkExtents(step, shape);
    const layout = { type: step.type, shape, strides: rowMajorStrides(shape) };
    const view = { ...layout, address: this.launcher.workspace(spanBytes(layout), step.name) };
    checkAlignment(step, view);
    return view;
  }

  private tensorMap({ tensor, type, axes, box, swizzleBytes, wideChunks, patch }: TensorMapStep): TensorMap {
    const { address, shape, strides } = this.tensors[tensor];
    const inward = axes.toReversed();
    const common = { type, box: box.toReversed(), swizzleBytes, wideChunks, patch };
    if (!shape.includes(0)) {
      const strideBytes = inward.slice(1).map((axis) => strides[axis] * elementBytes(type));
      return { ...common, address, extents: inward.map((axis) => shape[axis]), strideBytes };
    }
    const zero = this.launcher.workspace(STAND_IN_BYTES, "the stand-in for an empty tensor");
    this.launcher.clear(zero, STAND_IN_BYTES);
    const strideBytes = inward.slice(1).map(() => STAND_IN_BYTES);
    return { ...common, address: zero, extents: inward.map(() => 1), strideBytes };
  }

  private parameter({ type, value }: KernelParameter): LaunchParameter {
    if (type === "tensorMap") return this.maps[variableOf(value)];
    const codec = elementCodec(type);
    const bytes = new Uint8Array(codec.bytes);
    codec.write(new DataView(bytes.buffer), 0, this.scalar(value, type));
    return bytes;
  }

  private launch(step: LaunchStep): void {
    const blocks = this.integer(step.blocks);
    if (blocks === 0n) return;
    if (blocks < 0n || blocks > limits.maxDimension) {
      throw new LaunchError(`the grid of '${step.kernel}' has more than ${limits.maxDimension} blocks`);
    }
    const parameters = step.parameters.map((parameter) => this.parameter(parameter));
    this.launcher.launch(step, Number(blocks), parameters);
  }
}

function variableOf(operand: Operand): Variable {
  if ("variable" in operand) return operand.variable;
  throw new Error(`the launch plan passes the literal ${operand.literal} as a tensor map`);
}

export function executePlan(host: HostFunction, values: readonly ArgumentValue[], launcher: Launcher): void {
  new Execution(launcher, checkArguments(host, values)).run(host.steps);
}
