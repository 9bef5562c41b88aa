/** How an op tells layout inference what its instructions can take. */

import type { Implementation } from "../ir/implementations.ts";
import { RegistryInterface } from "../ir/implementations.ts";
import type { Registry } from "../ir/index.ts";
import { defineInterface, TensorType, type Type, type Value } from "../ir/index.ts";
import type { RegisterLayout, SharedLayout } from "../layout/index.ts";
import { removeAxis } from "../layout/registers.ts";
import type { IndexFacts } from "./integer-ranges.ts";

export interface LayoutContext {
  /** Of the role or grid that runs the op. */
  readonly warps: number;
  /** The role reduces rows or chains MMAs, so splitting a row over warps would cost an exchange. */
  readonly keepRowsWhole: boolean;
  readonly facts: IndexFacts;
}

export interface TensorNeed {
  /** An operand or a result. */
  readonly value: Value;
  /** Inference gives the value one of these: a neighbour's layout if it is listed, else the first. */
  readonly choices: readonly RegisterLayout[];
}

export interface SharedNeed {
  readonly buffer: Value;
  /** Why the op cannot use the buffer in this layout, if it cannot. */
  objection(layout: SharedLayout): string | undefined;
}

export const LayoutNeeds = defineInterface<{
  tensors?(context: LayoutContext): readonly TensorNeed[];
  shared?(context: LayoutContext): readonly SharedNeed[];
}>("LayoutNeeds");

/** For an op with one result: the layouts that let each thread work on its own registers. */
export interface Transfer {
  /** The result's layout, given that of the tensor operands. */
  forward?(operand: RegisterLayout): RegisterLayout | undefined;
  backward?(result: RegisterLayout): RegisterLayout | undefined;
}

export const LayoutTransfer = defineInterface<Transfer>("LayoutTransfer");

/** For an op whose tensors all take their layouts from that of one of them. */
export interface LeadingTensor {
  readonly leader: Value<TensorType>;
  /** Whether the op can work in this layout; if not, it gets a blocked one with `wholeAxis` in each warp. */
  accepts?(layout: RegisterLayout): boolean;
  readonly wholeAxis?: number;
  /** The leader's axes that another of the op's tensors lacks. */
  axesLacking(tensor: Value<TensorType>): readonly number[];
}

export const FollowsLeader = defineInterface<LeadingTensor | undefined>("FollowsLeader");

export function layoutBeside(
  rule: LeadingTensor,
  tensor: Value<TensorType>,
  leading: RegisterLayout,
): RegisterLayout {
  return rule.axesLacking(tensor).reduceRight((layout, axis) => removeAxis(layout, axis), leading);
}

/** Another dialect's type that is spread over registers as a tensor is, with a layout that its warps decide. */
export interface DistributedType {
  /** The tensor, with its layout, whose registers a value of `type` has. */
  tensorOf(type: Type, warps: number): TensorType | undefined;
}

const DistributedTypes = new RegistryInterface<DistributedType>();

/** For a plugin's `implementations`. */
export function distributedType(model: DistributedType): Implementation {
  return DistributedTypes.implement(model);
}

/** Finds the tensor that a type is, or stands for. */
export function distributedTypesIn(registry: Registry): DistributedType {
  const models = DistributedTypes.modelsIn(registry);
  return {
    tensorOf: (type, warps) =>
      TensorType.is(type) ? type : models.map((model) => model.tensorOf(type, warps)).find(Boolean),
  };
}
