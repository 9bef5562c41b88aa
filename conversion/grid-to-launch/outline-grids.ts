/**
 * Splits each function into kernels and the host part that launches them.
 *
 *   func @f(%A) {                        func @f(%A) attributes {launch.host} {
 *     tile.grid (%i) to (%n) ... {         %p = launch.address %A
 *       %p = launch.address %A      =>     launch.kernel @f_kernel(%p, ...) blocks(...)
 *       use(%i, %p)                      }
 *     }                                  func @f_kernel(%p, ...) attributes {ptx.kernel} {
 *   }                                      %i = ... ctaid.x ...;  use(%i, %p)
 *                                        }
 */

import { hostPartProblem, signatureProblem } from "../../analysis/host/host-part.ts";
import * as arith from "../../dialects/arith/index.ts";
import { entryBlock, FuncOp } from "../../dialects/func/index.ts";
import { hostAttribute, LaunchAddressOp } from "../../dialects/launch/index.ts";
import { DynamicSharedOp, isKernel } from "../../dialects/ptx/index.ts";
import { AllocOp, Collective, GridOp, type Index } from "../../dialects/tile/index.ts";
import {
  Block,
  type BlockLabel,
  Builder,
  blocksOf,
  collect,
  findOp,
  flatMapBlock,
  IntegerAttr,
  i32,
  integerAttr,
  ModuleOp,
  mapBlocks,
  mapOperands,
  mapOps,
  type Operation,
  opError,
  replaceOps,
  symbolsOf,
  UnrealizedConversionCastOp,
  UseIndex,
  unitAttr,
  Value,
} from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { eliminateCommonSubexpressions } from "../../rewrites/index.ts";
import { blockOrigins, countPoints } from "./grid-points.ts";
import { HostQueries, isQuery } from "./host-queries.ts";
import { KernelExtractor } from "./kernel-function.ts";

/** Replaces each op of the host part by what `change` leaves in the builder, if it returns true. */
function rewriteHostPart(root: Operation, change: (op: Operation, host: Builder) => boolean): Operation {
  return mapBlocks(root, (block) =>
    flatMapBlock(block, (op) => {
      const host = new Builder(op.location);
      return change(op, host) ? host.take() : rewriteHostPart(op, change);
    }),
  );
}

/** The bodies of flattened grids, set aside so that work on the host part does not walk them. */
type Bodies = Map<BlockLabel, Block>;

/** Gives an empty grid whose one bound is its number of blocks. Its body asks the host nothing. */
function flatten(
  op: Operation,
  host: Builder,
  queries: HostQueries,
  uses: UseIndex,
  bodies: Bodies,
): Operation {
  const literal = (operand: Index): Index => {
    const known = typeof operand === "number" ? undefined : uses.constant(operand);
    return IntegerAttr.is(known) && Number.isSafeInteger(Number(known.value)) ? Number(known.value) : operand;
  };
  const answered = (value: Value): Value => {
    const producer = uses.definingOp(value);
    return producer && isQuery(producer) ? queries.answer(producer, producer.results.indexOf(value)) : value;
  };
  const { bounds, steps, cluster, body } = GridOp.view(mapOperands(op, answered));
  const { axes, blocks } = countPoints(host, {
    bounds: bounds.map(literal),
    steps: steps.map(literal),
    cluster,
  });
  const kernel = new Builder(op.location);
  const origins = new Map(blockOrigins(kernel, axes).map((origin, axis) => [body.arguments[axis], origin]));
  const resolve = (value: Value): Value => origins.get(value) ?? answered(value);
  const swept = mapOps(op, (nested) => (isQuery(nested) ? [] : mapOperands(nested, resolve)));
  const empty = new Block([new Value(blocks.type)], []);
  bodies.set(empty.label, empty.withOperations([...kernel.take(), ...blocksOf(swept)[0].operations]));
  return GridOp.update(op, { bounds: [blocks], steps: [1], body: empty });
}

function flattenGrids(func: Operation, bodies: Bodies): Operation {
  const uses = UseIndex.of(func);
  const alignments = new Map<Value, number>();
  for (const { buffer, align } of collect(func, LaunchAddressOp)) {
    alignments.set(buffer, Math.max(align, alignments.get(buffer) ?? 1));
  }
  const flat = rewriteHostPart(func, (op, host) => {
    if (GridOp.is(op)) host.insert(flatten(op, host, new HostQueries(host, uses, alignments), uses, bodies));
    return GridOp.is(op);
  });
  // What the host part itself asks takes the same few forms.
  return replaceOps(flat, (op, host) => {
    if (!isQuery(op) || !uses.definingOp(op.results[0])) return undefined;
    const queries = new HostQueries(host, uses, alignments);
    return op.results.map((_, position) => queries.answer(op, position));
  });
}

/** A buffer that a plugin's op still uses becomes a cast of its address, for the plugin to look through. */
function castBuffers(func: Operation): Operation {
  return replaceOps(func, (op, builder) => {
    const alloc = AllocOp.match(op);
    if (alloc?.offset === undefined) return undefined;
    const base = builder.create(DynamicSharedOp, {}).result;
    const offset = builder.create(arith.ConstantOp, { value: integerAttr(alloc.offset, i32) }).result;
    const inputs = [builder.create(arith.AddIOp, { lhs: base, rhs: offset }).result];
    return builder.create(UnrealizedConversionCastOp, { inputs, outputs: [alloc.result.type] }).outputs;
  });
}

/** The host function, then its kernels. */
function outline(source: Operation, freshName: (stem: string) => string): Operation[] {
  const func = castBuffers(source);
  const bodies: Bodies = new Map();
  const flat = flattenGrids(func, bodies);
  const extractor = new KernelExtractor(flat);
  const kernels: Operation[] = [];
  const host = rewriteHostPart(flat, (op, builder) => {
    const grid = GridOp.match(op);
    const blocks = grid?.bounds[0];
    if (!grid || typeof blocks !== "object") return false;
    const whole = GridOp.view(GridOp.update(op, { body: bodies.get(grid.body.label) }));
    kernels.push(
      extractor.extract(whole, freshName(`${FuncOp.view(func).sym_name}_kernel`), blocks, builder),
    );
    return true;
  });
  const collective = findOp(func, (op) => op.hasTrait(Collective));
  if (collective) throw opError(collective, "must be lowered to threads before its grid is outlined");
  return [eliminateCommonSubexpressions(host).withAttribute(hostAttribute, unitAttr), ...kernels];
}

function outlineModule(module: Operation): Operation {
  const taken = new Set(symbolsOf(module).keys());
  const freshName = (stem: string): string => {
    let name = stem;
    for (let n = 2; taken.has(name); n++) name = `${stem}${n}`;
    taken.add(name);
    return name;
  };
  return mapBlocks(module, (block) =>
    flatMapBlock(block, (op) => {
      if (ModuleOp.is(op)) return outlineModule(op);
      if (!FuncOp.is(op) || isKernel(op) || op.attributes[hostAttribute]) return undefined;
      // A function without grids may be a helper that is not meant to be launched.
      const mustLaunch = findOp(op, (nested) => GridOp.is(nested)) !== undefined;
      if (!mustLaunch && (signatureProblem(op) || FuncOp.view(op).sym_visibility === "private"))
        return undefined;
      const functions = signatureProblem(op) ? [] : outline(op, freshName);
      const problem = signatureProblem(op) ?? hostPartProblem(entryBlock(functions[0]));
      if (problem && mustLaunch) throw problem;
      return problem ? undefined : functions;
    }),
  );
}

export const outlineGridsPass = definePass({
  name: "launch-outline-grids",
  summary: "Turns each grid of thread-level code into a kernel function and a launch of it.",
  anchor: ModuleOp,
  options: {},
  run: outlineModule,
});
