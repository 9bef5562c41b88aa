/** `--emit=schedule`: what the compiler made of each grid, what bounds it, and where it waits. */

import { registersAtEntry } from "../../analysis/register-pressure.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { AllocOp, accessesOf, bufferInfo, RoleOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { gridsOf, warpsOf } from "../../dialects/tile/scope.ts";
import { TmemReleaseOp, TmemViewOp } from "../../dialects/tmem/index.ts";
import type { Location, Value } from "../../ir/index.ts";
import { collect, findOp, IntegerAttr, type Operation, opError, UseIndex, walk } from "../../ir/index.ts";
import { defineBackend } from "../../pass-manager/index.ts";
import type { Target } from "../../targets/index.ts";
import type { Rates } from "../../targets/rates.ts";
import { rates as ratesByTarget } from "../../targets/rates.ts";
import { targetOf } from "../target.ts";
import { handlesTensors, mmaOf } from "./costs.ts";
import { type Iteration, iterationsOf, placeOf } from "./iterations.ts";
import { memoriesOf, predict, unitsOf } from "./prediction.ts";
import { stallsOf } from "./stalls.ts";

const distinct = (lines: readonly string[]): string[] => [...new Set(lines)];
const section = (title: string, lines: readonly string[]): string[] =>
  lines.length > 0 ? [title, ...lines.map((line) => `  ${line}`)] : [];

function instructionOf(op: Operation): string | undefined {
  const mma = mmaOf(op);
  if (mma)
    return `${mma.instruction} ${mma.product.m}x${mma.product.n}x${mma.product.k} ${mma.product.elements.a}`;
  const accesses = accessesOf(op);
  const global = accesses.find(({ region }) => region.space === "global");
  const isScalar = accesses.length === 1 && !handlesTensors(op);
  if (!global || isScalar) return undefined;
  const engine = global.proxy ? "TMA" : global.completion ? "cp.async" : "thread";
  return `${engine} ${{ read: "loads", write: "stores", atomic: "atomics" }[global.kind]}`;
}

function rolesOf(grid: Grid): string[] {
  const roles = collect(grid.body, RoleOp);
  return (roles.length > 0 ? roles : [undefined]).map((role) => {
    const { first = 0, count = grid.warps } = (role && warpsOf([role.op, grid.op])) ?? {};
    const instructions: string[] = [];
    walk((role ?? grid).body, (op) => void instructions.push(instructionOf(op) ?? ""));
    const registers = role?.registers ?? registersAtEntry(grid.warps * integerOf(grid, "min_blocks", 1));
    const work =
      distinct(instructions).filter(Boolean).join(", ") ||
      (findOp((role ?? grid).body, handlesTensors) ? "work in registers" : "idle");
    return `warps ${first} to ${first + count}, up to ${registers} registers: ${work}`;
  });
}

function integerOf({ op }: Grid, name: string, fallback: number): number {
  const attribute = op.attributes[name];
  return attribute && IntegerAttr.is(attribute) ? Number(attribute.value) : fallback;
}

function buffersOf(grid: Grid): string[] {
  const uses = UseIndex.of(grid.op);
  return collect(grid.body, AllocOp).map(({ op, result }) => {
    const { shape, element } = result.type;
    const fills = uses
      .users(result)
      .flatMap((user) => accessesOf(user))
      .filter(({ region, kind }) => region.buffer === result && kind === "write");
    const isRing = fills.some(({ region }) => !region.kept.includes(0) && shape.length > 1);
    const contents = `${shape.slice(Number(isRing)).join("x")}x${element}`;
    return `${placeOf(op)}: ${isRing ? `${shape[0]} ${shape[0] === 1 ? "stage" : "stages"} of ` : ""}${contents}`;
  });
}

function tensorMemoryOf(grid: Grid): string[] {
  const lines: string[] = [];
  const uses = UseIndex.of(grid.op);
  // After placement, what is freed is the columns that all buffers lie in.
  const isFreed = (buffer: Value): boolean => uses.users(buffer).some((user) => TmemReleaseOp.is(user));
  walk(grid.body, (op) => {
    for (const { type } of TmemViewOp.is(op) && !isFreed(op.results[0]) ? op.results : []) {
      const buffer = bufferInfo(type);
      if (buffer?.space === "tmem") lines.push(`${placeOf(op)}: ${buffer.shape.join("x")}x${buffer.element}`);
    }
  });
  return lines;
}

function describeIteration(
  { at, work }: Iteration,
  grid: Grid,
  rates: Rates,
  loop = `the loop at ${placeOf(at)}`,
): string[] {
  const busy = Object.entries({ ...unitsOf(work), ...memoriesOf(work, rates) }).filter(
    ([, cycles]) => cycles >= 1,
  );
  const predictions = (["L2", "DRAM"] as const).map((source) => {
    const { bound, cycles } = predict(work, rates, source);
    return `from ${source}: ${Math.round(cycles / rates.gigahertz)} ns, bound by ${bound}`;
  });
  return section(at === grid.op ? "Each tile, outside its loops" : `Each iteration of ${loop}`, [
    `${work.flops} FLOP in MMAs, ${work.loaded} bytes loaded, ${work.stored} stored`,
    `cycles: ${busy.map(([unit, cycles]) => `${unit} ${Math.round(cycles)}`).join(", ") || "under 1"}`,
    ...predictions,
  ]);
}

function describeWarps(grid: Grid): string[] {
  const cluster = grid.cluster ? `, in clusters of ${grid.cluster} CTAs` : "";
  return section(`${grid.warps} warps${cluster}`, rolesOf(grid));
}

function sharedMemoryOf(grid: Grid, target: Target): string {
  return `${integerOf(grid, "shared_bytes", 0)} of ${target.sharedBytesPerBlock} bytes of shared memory`;
}

function describeGrid(grid: Grid, func: Operation, target: Target): string[] {
  const rates = ratesByTarget[target.name];
  const stalls = stallsOf(grid).map(({ at, cause }) => `${placeOf(at)}: ${cause}`);
  return section(`@${FuncOp.view(func).sym_name}, the grid at ${placeOf(grid.op)}`, [
    ...describeWarps(grid),
    ...section(sharedMemoryOf(grid, target), distinct(buffersOf(grid))),
    ...section("Tensor memory", tensorMemoryOf(grid)),
    ...iterationsOf(grid, func, rates).flatMap((iteration) => describeIteration(iteration, grid, rates)),
    ...section("Stalls", distinct(stalls)),
  ]);
}

/** A part of the report, with the place in the source that it speaks of. */
export interface Finding {
  readonly location: Location;
  readonly isStall: boolean;
  readonly text: string;
}

/** The report for an editor, on a module as `tile-to-llvm{lower=false}` leaves it. */
export function findingsOf(module: Operation, target: Target): Finding[] {
  const rates = ratesByTarget[target.name];
  const finding = ({ location }: Operation, lines: readonly string[], isStall = false): Finding => ({
    location,
    isStall,
    text: lines.join("\n"),
  });
  const findings = collect(module, FuncOp).flatMap(({ op: func }) =>
    gridsOf(func).flatMap((grid) => [
      finding(grid.op, [...describeWarps(grid), sharedMemoryOf(grid, target)]),
      ...iterationsOf(grid, func, rates).map((it) =>
        finding(it.at, describeIteration(it, grid, rates, "this loop")),
      ),
      ...stallsOf(grid).map(({ at, cause }) => finding(at, [cause], true)),
    ]),
  );
  return [...new Map(findings.map((it) => [JSON.stringify(it), it])).values()];
}

export const scheduleBackend = defineBackend({
  name: "schedule",
  summary:
    "A report on each grid: its roles and stages, the unit that bounds each loop, and where it stalls.",
  pipeline: "tile-to-llvm{lower=false}",
  emit([input]) {
    const target = targetOf(input, "schedule");
    const { device, gigahertz } = ratesByTarget[target.name];
    const grids = collect(input.module, FuncOp).flatMap(({ op }) =>
      gridsOf(op).map((grid) => ({ grid, func: op })),
    );
    const unplaced = grids.find(({ grid }) => !("synchronized" in grid.op.attributes));
    if (unplaced || grids.length === 0)
      throw opError(
        unplaced?.grid.op ?? input.module,
        "cannot be reported on: that needs grids as 'tile-to-llvm{lower=false}' leaves them",
      );
    const reports = grids.map(({ grid, func }) => describeGrid(grid, func, target).join("\n"));
    const heading = `${target.name}. Times are one SM's, on a busy ${device} at ${gigahertz} GHz.`;
    return [{ name: "schedule.txt", contents: `${[heading, ...reports].join("\n\n")}\n` }];
  },
});
