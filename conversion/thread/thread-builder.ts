/** What a lowering from tiles to one thread's program is written with. */

import type { IndexFacts } from "../../analysis/index-facts.ts";
import * as arith from "../../dialects/arith/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { encodedLayout, layoutOf } from "../../dialects/tile/layout-attrs.ts";
import { AddressOp, WarpIdOp } from "../../dialects/tile/ops/lowered.ts";
import { sharedLayoutOf } from "../../dialects/tile/shared-layout.ts";
import type { DistributedType } from "../../interfaces/layout-needs.ts";
import {
  type Builder,
  bitWidth,
  DiagnosticError,
  i32,
  integerType,
  type ProducerLookup,
  type TensorType,
  type Type,
  typesOf,
  UnrealizedConversionCastOp,
  type Value,
} from "../../ir/index.ts";
import {
  type Digit,
  LANES,
  LINE_BYTES,
  REPLICATED,
  type RegisterLayout,
  type SharedLayout,
} from "../../layout/index.ts";
import { registerOffsets } from "../../layout/registers.ts";
import { limits, type Target } from "../../targets/index.ts";
import { Int, type IntLike } from "./int.ts";
import { type Condition, ScalarBuilder } from "./scalars.ts";

/** Where the op that is being lowered stands. */
export interface ThreadScope {
  readonly target: Target;
  readonly firstWarp: number;
  /** Of the role, or of the block outside roles. */
  readonly warps: number;
  readonly blockWarps: number;
  readonly perThread: boolean;
  readonly facts: IndexFacts;
  readonly distributed: DistributedType;
  /** The bytes that a memref's base and outer strides are multiples of. */
  alignmentOf(memref: Value): number;
  isReadOnly(memref: Value): boolean;
}

const WORD_BITS = 32;
const MAX_SHARED_ADDRESS = 2 ** 30;

export class ThreadBuilder extends ScalarBuilder {
  readonly target: Target;
  readonly warps: number;
  readonly firstWarp: number;
  readonly perThread: boolean;
  readonly lane: Int;
  /** The warp's number in its role; the same in all lanes as far as ptxas can tell, so it can stay in a uniform register. */
  readonly warp: Int;
  readonly blockWarp: Int;
  /** The thread's number in its role. */
  readonly thread: Int;

  constructor(
    builder: Builder & ProducerLookup,
    readonly scope: ThreadScope,
  ) {
    super(builder);
    const { target, warps, firstWarp, blockWarps, perThread } = scope;
    this.target = target;
    this.warps = warps;
    this.firstWarp = firstWarp;
    this.perThread = perThread;
    const id = (): Value => this.once("tid", () => this.create(ptx.SpecialOp, { register: "tid.x" }).result);
    // A warp reaches the quarter of TMEM that its number in the block gives it, so a role of whole warpgroups'
    // worth of warps is numbered round from the one that reaches the first.
    const turn = warps % limits.warpsPerWarpgroup === 0 ? firstWarp % limits.warpsPerWarpgroup : 0;
    const inRole = (value: Value, perWarp: number): Value => {
      const moved =
        firstWarp === turn ? value : this.binary(arith.SubIOp, value, (firstWarp - turn) * perWarp);
      return turn === 0 ? moved : this.binary(arith.RemUIOp, moved, warps * perWarp);
    };
    // A lane is not taken from the role's thread number, which would claim bounds that hold only in the role.
    this.lane = this.source("lane", LANES - 1, () => this.binary(arith.AndIOp, id(), LANES - 1));
    this.thread = this.source("thread", warps * LANES - 1, () => inRole(id(), LANES));
    const uniformWarp = (): Value => this.once("uniform warp", () => this.create(WarpIdOp, {}).result);
    this.blockWarp = this.source("block warp", blockWarps - 1, uniformWarp);
    this.warp = this.source("warp", warps - 1, () => inRole(uniformWarp(), 1));
  }

  fail(message: string): never {
    throw new DiagnosticError(this.builder.location, message);
  }

  /** True in one lane of each warp, always the same. */
  elected(): Value {
    const elects = this.target.features.has("tma") && !this.perThread;
    return this.once("elected", () =>
      elects ? this.create(ptx.ElectOp, {}).result : this.equal(this.lane, 0),
    );
  }

  /** True in one thread of the role, always the same. */
  leader(): Value {
    return this.warps === 1 ? this.elected() : this.and(this.equal(this.warp, 0), this.elected());
  }

  /** The coordinates of the element in this thread's register 0. */
  origin(layout: RegisterLayout): Int[] {
    const origin = Array.from({ length: layout.rank }, () => Int.of(0));
    for (const [digit, value] of this.threadDigits(layout)) {
      if (digit.axis !== REPLICATED) origin[digit.axis] = origin[digit.axis].plus(value.times(digit.stride));
    }
    return origin;
  }

  /** True in one of the threads that hold the same elements. */
  ownsElements(layout: RegisterLayout): Condition {
    if (this.perThread) return true;
    const copies = this.threadDigits(layout).filter(([digit]) => digit.axis === REPLICATED);
    return this.all(copies.map(([, value]) => this.equal(value, 0)));
  }

  /** For each register, whether this thread answers for it: one that is a copy or padding must cause no effect. */
  ownedRegisters(type: TensorType): Condition[] {
    const layout = layoutOf(type);
    const origin = this.origin(layout);
    return registerOffsets(layout).map((offset) => {
      const inside = type.shape.map((extent, axis) => {
        const coordinate = origin[axis].plus(offset[axis]);
        return coordinate.max < extent || this.less(coordinate, extent);
      });
      return this.all([this.ownsElements(layout), ...inside]);
    });
  }

  private threadDigits(layout: RegisterLayout): [Digit, Int][] {
    let place = 1;
    return [...layout.digits.lane, ...layout.digits.warp].map((digit) => {
      const value = this.rem(this.div(this.thread, place), digit.size);
      place *= digit.size;
      return [digit, value];
    });
  }

  /** Of a shared buffer or a group of mbarriers. */
  address(buffer: Value): Int {
    return this.source(
      `address ${buffer.id}`,
      MAX_SHARED_ADDRESS,
      () => this.create(AddressOp, { buffer }).result,
    );
  }

  /** The bytes from a buffer's start to an element, before the swizzle. */
  sharedOffset(layout: SharedLayout, coordinates: readonly IntLike[]): Int {
    let offset = Int.of(0);
    for (const [axis, coordinate] of coordinates.entries()) {
      const digits = layout.offsets.digitsAlong(axis);
      for (const { size, stride, place } of digits) {
        const above = this.div(coordinate, stride);
        const digit = stride === digits[digits.length - 1].stride ? above : this.rem(above, size);
        offset = offset.plus(digit.times(place * layout.elementBytes));
      }
    }
    return offset;
  }

  sharedAddress(
    buffer: Value,
    coordinates: readonly IntLike[],
    options: { swizzled?: boolean; layout?: SharedLayout } = {},
  ): Int {
    const { swizzled = true, layout = sharedLayoutOf(buffer.type) } = options;
    const base = this.address(buffer);
    const offset = this.sharedOffset(layout, coordinates);
    const { swizzledChunks: chunks, chunkBytes } = layout;
    if (!swizzled || chunks === 1) return base.plus(offset);
    const chunk = this.xor(
      this.rem(this.div(offset, chunkBytes), chunks),
      this.rem(this.div(offset, LINE_BYTES), chunks),
    );
    const row = this.div(offset, layout.slabBytes).times(layout.slabBytes);
    return base.plus(row).plus(chunk.times(chunkBytes)).plus(this.rem(offset, chunkBytes));
  }

  /** The thread's elements of a tensor, by register. */
  registers(tensor: Value): readonly Value[] {
    const type = this.tensorTypeOf(tensor.type);
    return this.unpackAll(this.words(tensor), type.element, layoutOf(type).size("register"));
  }

  tensor(registers: readonly Value[], type: Type): Value {
    return this.tensorOfWords(this.packAll(registers), type);
  }

  /** The thread's elements with narrow ones packed into i32 words, which is how tensors cross control flow. */
  words(tensor: Value): readonly Value[] {
    const outputs = wordTypes(this.tensorTypeOf(tensor.type));
    const made = this.builder.producer(tensor, UnrealizedConversionCastOp);
    if (made?.inputs.length === outputs.length && made.inputs[0].type === outputs[0]) return made.inputs;
    return this.create(UnrealizedConversionCastOp, { inputs: [tensor], outputs }).outputs;
  }

  tensorOfWords(words: readonly Value[], type: Type): Value {
    return this.create(UnrealizedConversionCastOp, { inputs: words, outputs: [type] }).outputs[0];
  }

  packAll(scalars: readonly Value[]): readonly Value[] {
    const perWord = elementsPerWord(scalars[0].type, scalars.length);
    if (perWord === 1) return scalars;
    return Array.from({ length: scalars.length / perWord }, (_, word) =>
      this.pack(scalars.slice(word * perWord, (word + 1) * perWord)),
    );
  }

  unpackAll(words: readonly Value[], element: Type, count: number): readonly Value[] {
    return elementsPerWord(element, count) === 1
      ? words
      : words.flatMap((word) => this.unpack(word, element));
  }

  /** One integer as wide as all the parts, the first lowest. */
  pack(parts: readonly Value[]): Value {
    if (parts.length === 1) return parts[0];
    const whole = this.builder.producer(parts[0], ptx.UnpackOp);
    if (whole?.parts.length === parts.length && whole.parts.every((part, i) => part === parts[i]))
      return whole.word;
    const result = integerType(bitWidth(parts[0].type) * parts.length);
    return this.once(
      `pack ${parts.map(({ id }) => id)}`,
      () => this.create(ptx.PackOp, { parts, result }).result,
    );
  }

  unpack(word: Value, element: Type): readonly Value[] {
    if (word.type === element) return [word];
    const count = bitWidth(word.type) / bitWidth(element);
    if (count === 1) return [this.create(arith.BitcastOp, { source: word, result: element }).result];
    const packed = this.builder.producer(word, ptx.PackOp)?.parts;
    if (packed && typesOf(packed).every((type) => type === element)) return packed;
    return this.create(ptx.UnpackOp, { word, parts: new Array<Type>(count).fill(element) }).parts;
  }

  private tensorTypeOf(type: Type): TensorType {
    const tensor = this.scope.distributed.tensorOf(type, this.warps);
    if (tensor && encodedLayout(tensor)) return tensor;
    return this.fail(`${type} has no layout; run tile-infer-layouts before lowering to threads`);
  }
}

function elementsPerWord(element: Type, count: number): number {
  const bits = bitWidth(element);
  return (bits === 8 || bits === 16) && count % (WORD_BITS / bits) === 0 ? WORD_BITS / bits : 1;
}

/** The types of `ThreadBuilder.words`. */
export function wordTypes(type: TensorType): Type[] {
  const count = layoutOf(type).size("register");
  const perWord = elementsPerWord(type.element, count);
  return new Array<Type>(count / perWord).fill(perWord === 1 ? type.element : i32);
}
