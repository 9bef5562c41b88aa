/** One GPU: its memory, streams and clock. */
import { bestTargetFor, runsOn, type Target, type TargetName } from "../../targets/index.ts";
import { NoDeviceError } from "../errors.ts";
import { cudaDriver, type Driver } from "./driver.ts";

const attributes = { multiprocessors: 16, l2Bytes: 38, major: 75, minor: 76, sharedBytes: 97 } as const;
const POOL_RELEASE_THRESHOLD = 4;
/** A flush overwrites this many times the size of L2. */
const FLUSHED_CACHES = 4;
const MAX_FLUSHES = 64;

export class Stream {
  constructor(
    readonly gpu: Gpu,
    /** The CUstream. Zero is the default stream. */
    readonly handle: bigint,
  ) {}

  synchronize(): void {
    this.gpu.driver.call("cuStreamSynchronize", this.handle);
  }

  destroy(): void {
    this.gpu.driver.call("cuStreamDestroy_v2", this.handle);
  }
}

export interface Timing {
  readonly medianMs: number;
  readonly minMs: number;
  readonly runs: number;
  /** Of each run, in order. */
  readonly timesMs: readonly number[];
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

export class Gpu {
  private static readonly opened = new Map<number, Gpu>();
  private static current: Gpu | undefined;

  readonly name: string;
  readonly computeCapability: number;
  readonly multiprocessors: number;
  readonly defaultStream = new Stream(this, 0n);
  private readonly device: number;
  private readonly context: bigint;

  private constructor(
    private readonly api: Driver,
    ordinal: number,
  ) {
    this.device = Number(api.create("cuDeviceGet", ordinal));
    this.context = api.create("cuDevicePrimaryCtxRetain", this.device);
    const name = Buffer.alloc(256);
    api.call("cuDeviceGetName", name, name.length, this.device);
    this.name = name.toString("utf8", 0, name.indexOf(0));
    this.computeCapability = 10 * this.attribute("major") + this.attribute("minor");
    this.multiprocessors = this.attribute("multiprocessors");
    // By default the pool hands workspaces back to the system at every synchronisation.
    const pool = api.create("cuDeviceGetDefaultMemPool", this.device);
    api.call("cuMemPoolSetAttribute", pool, POOL_RELEASE_THRESHOLD, BigUint64Array.of(1n << 30n));
  }

  /** Throws a NoDeviceError on a machine without a driver or a GPU. */
  static open(ordinal = 0): Gpu {
    const gpu = Gpu.opened.get(ordinal) ?? new Gpu(cudaDriver(), ordinal);
    Gpu.opened.set(ordinal, gpu);
    return gpu;
  }

  /** The first GPU, if there is one. */
  static find(): Gpu | undefined {
    try {
      return Gpu.open();
    } catch (error) {
      if (error instanceof NoDeviceError) return undefined;
      throw error;
    }
  }

  /** The driver, with this GPU's context current. */
  get driver(): Driver {
    if (Gpu.current !== this) this.api.call("cuCtxSetCurrent", this.context);
    Gpu.current = this;
    return this.api;
  }

  private attribute(name: keyof typeof attributes): number {
    return Number(this.api.create("cuDeviceGetAttribute", attributes[name], this.device));
  }

  canRun(target: Target): boolean {
    return runsOn(target, this.computeCapability);
  }

  /** The latest target whose every kernel runs here. */
  bestTarget(): TargetName {
    const best = bestTargetFor(this.computeCapability, this.attribute("sharedBytes"));
    if (!best) throw new NoDeviceError(`no target suits the ${this.name} (sm_${this.computeCapability})`);
    return best;
  }

  allocate(bytes: number): bigint {
    return this.driver.create("cuMemAlloc_v2", Math.max(bytes, 1));
  }

  /** After a kernel's fault every call fails, and the first failure is the one to report. */
  free(address: bigint): void {
    this.driver.attempt("cuMemFree_v2", address);
  }

  write(address: bigint, bytes: Uint8Array): void {
    if (bytes.length > 0) this.driver.call("cuMemcpyHtoD_v2", address, bytes, bytes.length);
  }

  /** Waits for the work of every stream. */
  read(address: bigint, into: Uint8Array): void {
    if (into.length > 0) this.driver.call("cuMemcpyDtoH_v2", into, address, into.length);
  }

  fill(address: bigint, bytes: number, byte: number, stream: Stream = this.defaultStream): void {
    if (bytes > 0) this.driver.call("cuMemsetD8Async", address, byte, bytes, stream.handle);
  }

  /** Streams run side by side, and are ordered with the default stream. */
  createStream(): Stream {
    return new Stream(this, this.driver.create("cuStreamCreate", 0));
  }

  synchronize(): void {
    this.driver.call("cuCtxSynchronize");
  }

  /** Times what each function puts on the default stream, in turns, after a warm-up, with L2 flushed each time. */
  time(contenders: readonly (() => void)[], runs = 30): Timing[] {
    if (!Number.isInteger(runs) || runs < 1) throw new RangeError(`cannot time ${runs} runs`);
    const flushBytes = FLUSHED_CACHES * this.attribute("l2Bytes");
    const flush = this.allocate(flushBytes);
    const event = (): bigint => this.driver.create("cuEventCreate", 0);
    const events = contenders.map(() => Array.from({ length: runs }, () => [event(), event()]));
    const enqueueTimed = (enqueue: () => void, [start, end]: readonly bigint[]): void => {
      // Had the GPU reached the first event already, the host's time would count. More flushes hold it back.
      for (let flushes = 1; flushes <= MAX_FLUSHES; flushes *= 4) {
        for (let i = 0; i < flushes; i++) this.fill(flush, flushBytes, 0);
        this.driver.call("cuEventRecord", start, 0n);
        enqueue();
        this.driver.call("cuEventRecord", end, 0n);
        if (this.driver.attempt("cuEventQuery", start) !== 0) return;
      }
    };
    try {
      for (const enqueue of contenders) enqueue();
      for (let run = 0; run < runs; run++) {
        const order = [...contenders.keys()];
        for (const i of run % 2 ? order.reverse() : order) enqueueTimed(contenders[i], events[i][run]);
      }
      this.synchronize();
      return events.map((pairs) => {
        const times = new Float32Array(runs);
        for (const [i, pair] of pairs.entries())
          this.driver.call("cuEventElapsedTime", times.subarray(i), ...pair);
        const timesMs = [...times];
        return { medianMs: median(timesMs), minMs: Math.min(...timesMs), runs, timesMs };
      });
    } finally {
      for (const handle of events.flat(2)) this.driver.attempt("cuEventDestroy_v2", handle);
      this.free(flush);
    }
  }
}
