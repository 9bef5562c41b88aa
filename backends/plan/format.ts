/**
 * The launch plan: what a host must do to call each function of a module, as plain JSON data.
 * Launchers read it and know nothing of tiles.
 */
import type { HostType, OperationName } from "../../analysis/host/host-operations.ts";
import { type ElementName, elementBytes } from "../../numerics/index.ts";
import type { TargetName } from "../../targets/index.ts";

export type { HostType, OperationName };

export const planVersion = 1;

export interface LaunchPlan {
  readonly version: typeof planVersion;
  readonly target: TargetName;
  readonly functions: readonly HostFunction[];
}

/** A plan with the kernels that it launches. */
export interface Program {
  readonly plan: LaunchPlan;
  readonly ptx: string;
}

/** Argument i is variable i. Steps number their results from there on. */
export interface HostFunction {
  readonly name: string;
  readonly arguments: readonly Argument[];
  readonly steps: readonly Step[];
}

export type Argument = ScalarArgument | TensorArgument;

export interface ScalarArgument {
  readonly kind: "scalar";
  readonly name: string;
  readonly type: ElementName;
}

export interface TensorArgument {
  readonly kind: "tensor";
  readonly name: string;
  readonly type: ElementName;
  /** Null stands for any extent. */
  readonly shape: readonly (number | null)[];
  /** In elements, with null for any stride. Absent for a row-major tensor. */
  readonly strides?: readonly (number | null)[];
  /** The kernels rely on the address and the outer strides being multiples of this many bytes. */
  readonly align: number;
  readonly written: boolean;
}

export function isWritten(argument: Argument | undefined): boolean {
  return argument?.kind === "tensor" && argument.written;
}

export type Variable = number;

/** A literal is a decimal integer, or a float as JavaScript spells it ("-0" and "NaN" included). */
export type Operand = { readonly variable: Variable } | { readonly literal: string };

/** Means what the `arith` op or comparison predicate of that name does. */
export interface ComputeStep {
  readonly step: "compute";
  readonly result: Variable;
  readonly operation: OperationName;
  readonly type: HostType;
  /** The type of the last operand. */
  readonly from: HostType;
  readonly operands: readonly Operand[];
}

/** An axis of a tensor. Strides count elements. */
export interface AxisStep {
  readonly step: "extent" | "stride";
  readonly result: Variable;
  readonly tensor: Variable;
  readonly axis: number;
}

export interface AddressStep {
  readonly step: "address";
  readonly result: Variable;
  readonly tensor: Variable;
}

export interface MultiprocessorsStep {
  readonly step: "multiprocessors";
  readonly result: Variable;
}

/** A row-major tensor with undefined contents, which lives until the call's kernels have run. */
export interface WorkspaceStep {
  readonly step: "workspace";
  readonly result: Variable;
  readonly name: string;
  readonly type: ElementName;
  readonly shape: readonly Operand[];
  readonly align: number;
}

/** Sets a row-major tensor's bytes to zero. */
export interface ClearStep {
  readonly step: "clear";
  readonly tensor: Variable;
}

/**
 * A tiled tensor map over the listed axes, outermost first. The driver cannot describe an empty tensor,
 * so the map of one covers a single zero in fresh memory: loads give zero and stores change nothing.
 */
export interface TensorMapStep {
  readonly step: "tensorMap";
  readonly result: Variable;
  readonly tensor: Variable;
  readonly type: ElementName;
  readonly axes: readonly number[];
  readonly box: readonly number[];
  readonly swizzleBytes: number;
  /** The 128-byte swizzle moves chunks of 32 bytes, not 16. */
  readonly wideChunks?: boolean;
  readonly patch?: TensorMapPatch;
}

/**
 * Mends what the driver encodes. A bit of the map is cleared if the tensor spans fewer than `belowBytes` from
 * its first element to its last, and the chip's compute capability is at most `lastCapability`.
 */
export interface TensorMapPatch {
  readonly clearBit: number;
  readonly belowBytes: number;
  readonly lastCapability: number;
}

export interface KernelParameter {
  readonly type: ElementName | "tensorMap";
  readonly value: Operand;
}

/** Launches `blocks` blocks along x, unless that is zero. The kernel itself states its cluster size too. */
export interface LaunchStep {
  readonly step: "launch";
  readonly kernel: string;
  readonly blocks: Operand;
  readonly threads: number;
  readonly cluster: number;
  readonly sharedBytes: number;
  readonly parameters: readonly KernelParameter[];
  /** It may start before the kernel ahead of it in the stream has ended, which it then waits for itself. */
  readonly dependent?: boolean;
  /** Its blocks wait for each other, so all must be resident at once. */
  readonly cooperative?: boolean;
}

/** The CUlaunchAttributeID of each attribute that the launch sets to 1. With none, `cuLaunchKernel` will do. */
export function launchAttributes({ dependent, cooperative }: LaunchStep): number[] {
  const ids = { cooperative: 2, programmaticStreamSerialization: 6 };
  return [
    ...(cooperative ? [ids.cooperative] : []),
    ...(dependent ? [ids.programmaticStreamSerialization] : []),
  ];
}

/** Ends the call with an error unless the condition holds. */
export interface AssertStep {
  readonly step: "assert";
  readonly condition: Operand;
  readonly message: string;
}

export interface Body {
  readonly steps: readonly Step[];
  readonly yields: readonly Operand[];
}

export interface Result {
  readonly variable: Variable;
  readonly type: ElementName;
}

export interface IfStep {
  readonly step: "if";
  readonly results: readonly Result[];
  readonly condition: Operand;
  readonly whenTrue: Body;
  readonly whenFalse: Body;
}

/** The results start as `initial`, are visible in the body, and take its yields after each iteration. */
export interface ForStep {
  readonly step: "for";
  readonly results: readonly Result[];
  readonly initial: readonly Operand[];
  readonly index: Variable;
  readonly from: Operand;
  readonly to: Operand;
  readonly by: Operand;
  readonly body: Body;
}

export type Step =
  | ComputeStep
  | AxisStep
  | AddressStep
  | MultiprocessorsStep
  | WorkspaceStep
  | ClearStep
  | TensorMapStep
  | LaunchStep
  | AssertStep
  | IfStep
  | ForStep;

/** Every step, nested ones included, in order. */
export function allSteps(steps: readonly Step[]): Step[] {
  return steps.flatMap((step) => {
    if (step.step === "if")
      return [step, ...allSteps(step.whenTrue.steps), ...allSteps(step.whenFalse.steps)];
    return step.step === "for" ? [step, ...allSteps(step.body.steps)] : [step];
  });
}

export function launchesOf(functions: readonly HostFunction[]): LaunchStep[] {
  return functions.flatMap(({ steps }) => allSteps(steps)).filter((step) => step.step === "launch");
}

/** The pairs of arguments that may not share memory, the written one first. */
export function exclusivePairs(args: readonly Argument[]): [Variable, Variable][] {
  return args.flatMap((first, i) =>
    args.flatMap((second, j): [Variable, Variable][] => {
      if (first.kind !== "tensor" || second.kind !== "tensor" || !first.written) return [];
      return i < j || (i > j && !second.written) ? [[i, j]] : [];
    }),
  );
}

/** How an operation reads integer operands; those that are not listed give the same bits either way. */
export function operandSignedness(operation: OperationName): "signed" | "unsigned" | undefined {
  if (/^u(lt|le|gt|ge|itofp)$|ui$/.test(operation)) return "unsigned";
  return /^s(lt|le|gt|ge|itofp)$|(?<!fpto)si$/.test(operation) ? "signed" : undefined;
}

export function dividesIntegers(operation: OperationName): boolean {
  return /(div|rem)[su]i$/.test(operation);
}

export const tensorMapBytes = 128;

/** The driver's CUtensorMapDataType, in the order of its values. */
export const tensorMapTypes = ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16"] as const;
export type TensorMapType = (typeof tensorMapTypes)[number];

/** Only reducing stores care for more than the width. */
export function tensorMapType(type: ElementName): TensorMapType {
  if (type === "f16" || type === "bf16" || type === "f32" || type === "f64") return type;
  const bytes = elementBytes(type);
  return bytes === 1 ? "u8" : bytes === 2 ? "u16" : bytes === 4 ? "s32" : "u64";
}

/** The driver's CUtensorMapDataType and CUtensorMapSwizzle for a map. */
export function tensorMapEnums(
  map: Pick<TensorMapStep, "type" | "swizzleBytes" | "wideChunks">,
): [number, number] {
  const swizzle = map.wideChunks ? 4 : [0, 32, 64, 128].indexOf(map.swizzleBytes);
  return [tensorMapTypes.indexOf(tensorMapType(map.type)), swizzle];
}
