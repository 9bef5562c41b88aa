import { alignUp } from "../numerics/integers.ts";
import { TensorMapFences } from "./checks/tensor-map-fences.ts";
import { type SimDiagnostic, SimulatorError, type SwitchLevel, type SwitchName } from "./diagnostics.ts";
import { LIMITS } from "./limits.ts";
import { FIRST_SHARED_OFFSET } from "./machine/address-map.ts";
import { blocksPerMultiprocessor, chipOf, DEFAULT_MULTIPROCESSORS } from "./machine/chip.ts";
import { type DeviceMemory, type Heap, heapOf } from "./machine/device-memory.ts";
import { type Dim3, type Grid, seededRandom, volume } from "./machine/grid.ts";
import { type Allocation, Region } from "./machine/region.ts";
import { Scheduler } from "./machine/scheduler.ts";
import { encodeTensorMap, type TensorMapSpec } from "./machine/tensor-map.ts";
import { LoadedModule, type PtxModule } from "./module.ts";
import { architectureOf } from "./program/builder.ts";
import type { Program } from "./program/program.ts";
import { failAt } from "./ptx/source.ts";
import { Reporter } from "./reporter.ts";

/** A parameter's little-endian bytes, or a tensor map or a struct passed by value. */
export type LaunchParameter =
  Uint8Array | { readonly tensorMap: TensorMapSpec } | { readonly struct: readonly LaunchParameter[] };

/** How a launch is simulated. */
export interface SimulationOptions {
  /** Picks the schedule; the same seed gives the same run. The default is 0. */
  readonly seed?: number;
  /** Whether to look for races and other unsafe code. The default is true. */
  readonly checks?: boolean;
  /** The steps that one cluster may take. */
  readonly stepLimit?: number;
  readonly warnings?: Partial<Record<SwitchName, SwitchLevel>>;
  /** Rounds inside every MMA as the tensor cores do, which is several times slower. */
  readonly exactMma?: boolean;
  /** Those of the simulated GPU: they bound a cooperative launch, and give `%nsmid`. The default is 132. */
  readonly multiprocessors?: number;
  /** Hears, now and then, which of the clusters the run has come to. The first is 1. */
  readonly onProgress?: (started: number, clusters: number) => void;
}

export interface LaunchOptions extends SimulationOptions {
  readonly kernel: string;
  /** In blocks. Missing axes are 1. */
  readonly grid: readonly number[];
  readonly block: readonly number[];
  /** The default is what the kernel requires, or one block. */
  readonly cluster?: readonly number[];
  readonly dynamicSharedBytes?: number;
  /** All blocks run at once, so they may wait for each other. The launch is refused if they do not fit. */
  readonly cooperative?: boolean;
  /** One for each `.param`, in order. */
  readonly params: readonly LaunchParameter[];
}

export interface LaunchResult {
  /** No diagnostic is an error. Otherwise the launch may have stopped early. */
  readonly ok: boolean;
  readonly diagnostics: readonly SimDiagnostic[];
  /** What the kernel printed. */
  readonly output: string;
  readonly steps: number;
}

const MAX_GRID: Dim3 = [2 ** 31 - 1, 65535, 65535];
const MAX_BLOCK: Dim3 = [1024, 1024, 64];
const MAX_CLUSTER_BLOCKS = 16;

function refuse({ syntax }: Program, problem: string): never {
  return failAt(syntax.site, "launch", `cannot launch '${syntax.name}': ${problem}`);
}

function padded([x = 1, y = 1, z = 1]: readonly number[]): Dim3 {
  return [x, y, z];
}

function shapeOf(program: Program, what: string, extents: readonly number[], maximum: Dim3): Dim3 {
  if (
    extents.length > 3 ||
    !extents.every((extent, axis) => Number.isInteger(extent) && extent >= 1 && extent <= maximum[axis])
  ) {
    refuse(
      program,
      `the ${what} [${extents.join(", ")}] is not within [1, 1, 1] and [${maximum.join(", ")}]`,
    );
  }
  return padded(extents);
}

function requireShape(program: Program, directive: string, what: string, shape: Dim3): void {
  const required = program.syntax.directives.get(directive);
  if (required && padded(required).join() !== shape.join()) {
    refuse(
      program,
      `the ${what} is [${shape.join(", ")}], but .${directive} requires [${padded(required).join(", ")}]`,
    );
  }
}

function launchShapes(
  program: Program,
  options: LaunchOptions,
  architecture: number,
): Pick<Grid, "shape" | "blockShape" | "clusterShape" | "clusterCounts" | "sharedEnd"> {
  const { directives } = program.syntax;
  const shape = shapeOf(program, "grid", options.grid, MAX_GRID);
  const blockShape = shapeOf(program, "block", options.block, MAX_BLOCK);
  const clusterShape = shapeOf(
    program,
    "cluster",
    options.cluster ?? directives.get("reqnctapercluster") ?? [],
    [16, 16, 16],
  );
  requireShape(program, "reqntid", "block", blockShape);
  requireShape(program, "reqnctapercluster", "cluster", clusterShape);
  const maxThreads = Math.min(volume(padded(directives.get("maxntid") ?? [1024])), 1024);
  if (volume(blockShape) > maxThreads)
    refuse(program, `the block has ${volume(blockShape)} threads; the most is ${maxThreads}`);
  const maxCluster = architecture >= 90 ? MAX_CLUSTER_BLOCKS : 1;
  if (volume(clusterShape) > maxCluster)
    refuse(
      program,
      `the cluster has ${volume(clusterShape)} blocks; the most on this target is ${maxCluster}`,
    );
  const clusterCounts = padded(shape.map((extent, axis) => extent / clusterShape[axis]));
  if (!clusterCounts.every(Number.isInteger))
    refuse(
      program,
      `the grid [${shape.join(", ")}] does not divide into clusters of [${clusterShape.join(", ")}]`,
    );
  if (volume(shape) > LIMITS.blocksPerLaunch)
    refuse(
      program,
      `the grid has ${volume(shape)} blocks; the simulator's limit is ${LIMITS.blocksPerLaunch}`,
    );
  const dynamic = options.dynamicSharedBytes ?? 0;
  if (!Number.isInteger(dynamic) || dynamic < 0)
    refuse(program, `${dynamic} is not a size for dynamic shared memory`);
  const sharedEnd = program.dynamicSharedOffset + dynamic;
  const maxShared = chipOf(architecture).sharedBytes;
  if (sharedEnd - FIRST_SHARED_OFFSET > maxShared) {
    refuse(
      program,
      `it needs ${sharedEnd - FIRST_SHARED_OFFSET} bytes of shared memory; a block on this target has at most ${maxShared}`,
    );
  }
  return { shape, blockShape, clusterShape, clusterCounts, sharedEnd };
}

function requireResident(grid: Grid): void {
  const { program, multiprocessors } = grid;
  const each = blocksPerMultiprocessor(chipOf(grid.architecture), volume(grid.blockShape), grid.sharedEnd);
  if (volume(grid.shape) > each * multiprocessors)
    refuse(
      program,
      `a cooperative launch needs all its ${volume(grid.shape)} blocks resident, but ${multiprocessors} SMs hold at most ${each} each`,
    );
}

/** The driver's words for cooperative groups: their size, and the counter of the grid's barrier. */
function allocateGridWorkspace(heap: Heap): Allocation {
  const workspace = heap.allocate(8, "the grid's barrier");
  workspace.words.set([workspace.size, 0]);
  workspace.written = null;
  return workspace;
}

/** Lays a value out as C does. A scalar is aligned to its size. */
function layOut(value: LaunchParameter): { bytes: Uint8Array; alignment: number } {
  if ("tensorMap" in value) return { bytes: encodeTensorMap(value.tensorMap), alignment: 64 };
  if (!("struct" in value)) return { bytes: value, alignment: value.length & -value.length || 1 };
  let end = 0;
  const members = value.struct.map(layOut).map((member) => {
    const offset = alignUp(end, member.alignment);
    end = offset + member.bytes.length;
    return { ...member, offset };
  });
  const alignment = Math.max(1, ...members.map((member) => member.alignment));
  const bytes = new Uint8Array(alignUp(Math.max(end, 1), alignment));
  for (const member of members) bytes.set(member.bytes, member.offset);
  return { bytes, alignment };
}

function packParameters(program: Program, values: readonly LaunchParameter[]): Region {
  const { parameters } = program;
  if (values.length !== parameters.length)
    refuse(program, `it has ${parameters.length} parameters, but the launch gives ${values.length}`);
  const region = new Region(program.parameterBytes);
  for (const [index, { declaration, offset }] of parameters.entries()) {
    const { bytes } = layOut(values[index]);
    if (bytes.length !== declaration.bytes) {
      failAt(
        declaration.site,
        "launch",
        `parameter ${index}, '${declaration.name}', has ${declaration.bytes} bytes, but the launch gives ${bytes.length}`,
      );
    }
    region.bytes.set(bytes, offset);
  }
  return region;
}

function prepare(
  module: LoadedModule,
  memory: DeviceMemory,
  options: LaunchOptions,
  reporter: Reporter,
): Grid {
  const program = module.program(options.kernel);
  const architecture = architectureOf(module.syntax);
  const heap = heapOf(memory);
  const { checks = true, multiprocessors = DEFAULT_MULTIPROCESSORS } = options;
  if (!Number.isInteger(multiprocessors) || multiprocessors < 1)
    refuse(program, `${multiprocessors} is not a number of multiprocessors`);
  const grid: Grid = {
    program,
    architecture,
    multiprocessors,
    explicitCluster: options.cluster !== undefined || program.syntax.directives.has("reqnctapercluster"),
    workspace: null,
    heap,
    ...launchShapes(program, options, architecture),
    parameters: packParameters(program, options.params),
    globalAddresses: module.globalAddresses(
      program.addresses.map(({ variable }) => variable),
      heap,
    ),
    checks,
    tensorMapFences: checks ? new TensorMapFences() : null,
    exactMma: options.exactMma ?? false,
    stepLimit: options.stepLimit ?? LIMITS.steps,
    reporter,
    random: seededRandom(options.seed ?? 0),
    spareRegisters: [],
    nextCluster: 0,
    signals: 0,
    progress: 0,
    output: "",
  };
  if (options.cooperative) {
    requireResident(grid);
    grid.workspace = allocateGridWorkspace(heap);
  }
  return grid;
}

/** Runs one kernel to its end. A faulty kernel or launch gives diagnostics, not an exception. */
export function launch(module: PtxModule, memory: DeviceMemory, options: LaunchOptions): LaunchResult {
  if (!(module instanceof LoadedModule)) throw new TypeError("the module does not come from loadPtx");
  const reporter = new Reporter(options.warnings);
  let grid: Grid | undefined;
  let scheduler: Scheduler | undefined;
  try {
    grid = prepare(module, memory, options, reporter);
    scheduler = new Scheduler(grid);
    grid.heap.beginLaunch(grid.checks);
    scheduler.run(options.onProgress);
  } catch (error) {
    if (!(error instanceof SimulatorError)) throw error;
    reporter.add(error.diagnostic);
  } finally {
    grid?.heap.endLaunch();
    if (grid?.workspace) grid.heap.free(grid.workspace);
  }
  return {
    ok: reporter.errors === 0,
    diagnostics: reporter.diagnostics,
    output: grid?.output ?? "",
    steps: scheduler?.steps ?? 0,
  };
}
