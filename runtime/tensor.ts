/** Typed, strided tensors in the host's memory or a GPU's. */
import {
  countElements,
  type ElementName,
  elementBytes,
  elementCodec,
  isElementName,
  isIntegerElement,
  rowMajorStrides,
  type Scalar,
  stridedPositions,
} from "../numerics/index.ts";
import { formatShape, spanBytes, type TensorView } from "./arguments.ts";
import { Gpu } from "./cuda/gpu.ts";
import { LaunchError } from "./errors.ts";
import { normalSampler } from "./random.ts";

/** Strides and the offset from the start of the storage count elements. */
export interface TensorLayout {
  readonly shape: readonly number[];
  readonly strides: readonly number[];
  readonly offset: number;
}

const MAX_HOST_BYTES = 2 ** 32;
/** Large random tensors repeat, to save time. The period is a prime, so no wrong stride can match it. */
const RANDOM_PERIOD = 1_048_573;

function denseLayout(type: ElementName, shape: readonly number[]): TensorLayout {
  if (!isElementName(type)) throw new LaunchError(`'${type}' is not an element type`);
  if (!shape.every((extent) => Number.isSafeInteger(extent) && extent >= 0)) {
    throw new LaunchError(`the extents of a tensor are whole numbers, unlike those of ${formatShape(shape)}`);
  }
  return { shape: [...shape], strides: rowMajorStrides(shape), offset: 0 };
}

abstract class StridedTensor<Self> implements TensorLayout {
  readonly shape: readonly number[];
  readonly strides: readonly number[];
  readonly offset: number;

  protected constructor(
    readonly type: ElementName,
    layout: TensorLayout,
  ) {
    this.shape = layout.shape;
    this.strides = layout.strides;
    this.offset = layout.offset;
  }

  protected abstract withLayout(layout: TensorLayout): Self;

  /** A view of indices `start` up to `end` on one axis. It shares this tensor's memory. */
  slice(axis: number, start: number, end: number): Self {
    if (![start, end].every(Number.isInteger) || !(start >= 0 && start <= end && end <= this.shape[axis])) {
      throw new LaunchError(`cannot take ${start} to ${end} on axis ${axis} of ${formatShape(this.shape)}`);
    }
    const offset = this.offset + start * this.strides[axis];
    return this.withLayout({ shape: this.shape.with(axis, end - start), strides: this.strides, offset });
  }

  /** A view whose axis i is this tensor's axis `order[i]`. */
  permute(order: readonly number[]): Self {
    if (order.length !== this.shape.length || !this.shape.every((_, axis) => order.includes(axis))) {
      throw new LaunchError(`[${order.join(", ")}] is not an order of ${this.shape.length} axes`);
    }
    const pick = (values: readonly number[]): number[] => order.map((axis) => values[axis]);
    return this.withLayout({ shape: pick(this.shape), strides: pick(this.strides), offset: this.offset });
  }

  /** This tensor, had its storage been placed at `base`. */
  viewAt(base: bigint): TensorView {
    const { type, shape, strides } = this;
    return { type, shape, strides, address: base + BigInt(this.offset * elementBytes(type)) };
  }
}

export class HostTensor extends StridedTensor<HostTensor> {
  /** Views of one tensor share the same `storage` object, which devices place at an aligned address. */
  constructor(
    type: ElementName,
    layout: TensorLayout,
    readonly storage: Uint8Array,
  ) {
    super(type, layout);
    const span = spanBytes(this);
    if (span > 0 && this.offset * elementBytes(type) + span > storage.length) {
      throw new LaunchError(`${storage.length} bytes are too few for ${formatShape(this.shape)} ${type}`);
    }
  }

  static zeros(type: ElementName, shape: readonly number[]): HostTensor {
    const layout = denseLayout(type, shape);
    const bytes = countElements(shape) * elementBytes(type);
    if (bytes > MAX_HOST_BYTES) {
      throw new LaunchError(
        `${formatShape(shape)} ${type} takes ${bytes} bytes; the limit is ${MAX_HOST_BYTES}`,
      );
    }
    return new HostTensor(type, layout, new Uint8Array(bytes));
  }

  /** From values in row-major order, or a function of the flat index. Floats round and integers wrap. */
  static from(
    type: ElementName,
    shape: readonly number[],
    values: ArrayLike<Scalar> | ((index: number) => Scalar),
  ): HostTensor {
    const tensor = HostTensor.zeros(type, shape);
    const count = countElements(shape);
    if (typeof values !== "function" && values.length !== count) {
      throw new LaunchError(`${formatShape(shape)} has ${count} elements, but ${values.length} were given`);
    }
    const { write, bytes } = elementCodec(type);
    const view = tensor.dataView();
    const whole = isIntegerElement(type);
    for (let i = 0; i < count; i++) {
      const value = typeof values === "function" ? values(i) : values[i];
      if (whole && typeof value === "number" && !Number.isInteger(value)) {
        throw new LaunchError(`element ${i} is ${value}, but ${type} holds integers`);
      }
      write(view, i * bytes, value);
    }
    return tensor;
  }

  /** N(0, 1) floats; integers are 16 times that, rounded. */
  static random(type: ElementName, shape: readonly number[], seed = 0): HostTensor {
    const sample = normalSampler(seed);
    const tensor = HostTensor.zeros(type, shape);
    const period = Math.min(countElements(shape), RANDOM_PERIOD);
    const { storage } = HostTensor.from(
      type,
      [period],
      isIntegerElement(type) ? () => Math.round(16 * sample()) : sample,
    );
    for (let at = 0; at < tensor.storage.length; at += storage.length) {
      tensor.storage.set(storage.subarray(0, tensor.storage.length - at), at);
    }
    return tensor;
  }

  protected withLayout(layout: TensorLayout): HostTensor {
    return new HostTensor(this.type, layout, this.storage);
  }

  private dataView(): DataView {
    return new DataView(this.storage.buffer, this.storage.byteOffset, this.storage.length);
  }

  /** Reads the element at a row-major flat index, exactly. */
  reader(): (index: number) => Scalar {
    const { read, bytes } = elementCodec(this.type);
    const view = this.dataView();
    if (rowMajorStrides(this.shape).every((stride, axis) => stride === this.strides[axis])) {
      return (index) => read(view, (this.offset + index) * bytes);
    }
    const positions = stridedPositions(this.shape, this.strides, this.offset);
    return (index) => read(view, positions[index] * bytes);
  }

  /** The elements in row-major order. Exact, except for integers beyond 2 ** 53. */
  toArray(): number[] {
    const read = this.reader();
    return Array.from({ length: countElements(this.shape) }, (_, i) => Number(read(i)));
  }

  /** The same view of a copy of the storage. */
  clone(): HostTensor {
    return new HostTensor(this.type, this, new Uint8Array(this.storage));
  }

  /** A copy of the elements, laid out with the given strides. */
  withStrides(strides: readonly number[]): HostTensor {
    const { type, shape } = this;
    const size = spanBytes({ type, shape, strides }) / elementBytes(type);
    const copy = HostTensor.zeros(type, [size]).withLayout({ shape, strides, offset: 0 });
    const { write, bytes } = elementCodec(type);
    const [read, view] = [this.reader(), copy.dataView()];
    for (const [i, position] of stridedPositions(shape, strides).entries())
      write(view, position * bytes, read(i));
    return copy;
  }

  toCuda(gpu: Gpu = Gpu.open()): CudaTensor {
    const storage = new GpuStorage(gpu, this.storage.length);
    gpu.write(storage.address, this.storage);
    return new CudaTensor(this.type, this, storage);
  }
}

const unreachableStorage = new FinalizationRegistry<() => void>((free) => free());

/** GPU memory that is freed on request, or when no tensor refers to it any more. */
class GpuStorage {
  private base: bigint | undefined;

  constructor(
    readonly gpu: Gpu,
    readonly bytes: number,
  ) {
    this.base = gpu.allocate(bytes);
    unreachableStorage.register(this, gpu.free.bind(gpu, this.base), this);
  }

  get address(): bigint {
    if (this.base === undefined) throw new LaunchError("the tensor's memory has been freed");
    return this.base;
  }

  free(): void {
    if (unreachableStorage.unregister(this)) this.gpu.free(this.address);
    this.base = undefined;
  }
}

export class CudaTensor extends StridedTensor<CudaTensor> implements TensorView {
  constructor(
    type: ElementName,
    layout: TensorLayout,
    private readonly storage: GpuStorage,
  ) {
    super(type, layout);
  }

  static zeros(type: ElementName, shape: readonly number[], gpu: Gpu = Gpu.open()): CudaTensor {
    const layout = denseLayout(type, shape);
    const storage = new GpuStorage(gpu, countElements(shape) * elementBytes(type));
    gpu.fill(storage.address, storage.bytes, 0);
    return new CudaTensor(type, layout, storage);
  }

  get gpu(): Gpu {
    return this.storage.gpu;
  }

  get address(): bigint {
    return this.viewAt(this.storage.address).address;
  }

  protected withLayout(layout: TensorLayout): CudaTensor {
    return new CudaTensor(this.type, layout, this.storage);
  }

  /** Waits for the GPU's work, then copies. */
  toHost(): HostTensor {
    const bytes = new Uint8Array(this.storage.bytes);
    this.gpu.read(this.storage.address, bytes);
    return new HostTensor(this.type, this, bytes);
  }

  toArray(): number[] {
    return this.toHost().toArray();
  }

  /** Frees the memory of this tensor and all its views now, without waiting for the garbage collector. */
  free(): void {
    this.storage.free();
  }
}
