/** Writes a layout into the type of every tensor and shared buffer, with conversions where two ops disagree. */

import { indexFacts } from "../../analysis/index-facts.ts";
import { checkUnrolledSize, MAX_ELEMENTS_PER_THREAD, tooManyElements } from "../../analysis/unrolled-size.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { ConvertLayoutOp, encodedLayout, layoutOf, TileType, withLayout } from "../../dialects/tile/index.ts";
import { mapGrids } from "../../dialects/tile/scope.ts";
import { LayoutTransfer } from "../../interfaces/layout-needs.ts";
import {
  Block,
  Builder,
  ConstantLike,
  counted,
  DenseElementsAttr,
  DiagnosticError,
  denseAttr,
  elementCount,
  hasType,
  type Location,
  mapBlocks,
  type Operation,
  TensorType,
  type Type,
  Value,
  withoutEncoding,
} from "../../ir/index.ts";
import { LANES, type RegisterLayout } from "../../layout/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { cheapestCopy } from "./costs.ts";
import type { LayoutPlan } from "./plan.ts";
import { cheapestPlan } from "./search.ts";
import { inferSharedTypes } from "./shared-layouts.ts";
import { type Tensor, TensorGraph, tensorsAmong } from "./tensor-graph.ts";

export const inferLayoutsPass = definePass({
  name: "tile-infer-layouts",
  summary: "Gives every tensor and shared buffer a layout, and converts between layouts where ops disagree.",
  anchor: FuncOp,
  run: (func) =>
    mapGrids(func, (grid) => {
      // Copies have become loads and stores since `tile-check` looked.
      checkUnrolledSize(grid);
      return new LayoutWriter(new TensorGraph(grid, indexFacts(func), func)).rewriteRegions(grid.op);
    }),
});

function checkTensor(tensor: Tensor, warps: number, location: Location): void {
  const { type } = tensor;
  const layout = encodedLayout(type);
  const fail = (problem: string): never => {
    throw new DiagnosticError(location, `${withoutEncoding(type)} ${problem}`);
  };
  if (!TileType.is(type))
    fail("cannot be held in registers: it needs static, positive extents and scalar elements");
  const each = layout?.size("register") ?? Math.ceil(elementCount(type.shape) / (warps * LANES));
  if (each > MAX_ELEMENTS_PER_THREAD) fail(tooManyElements(warps, each));
  if (type.encoding && !layout) fail(`has the encoding ${type.encoding}; expected #tile.layout`);
  if (!layout) return;
  if (layout.rank !== type.shape.length) fail(`has a layout of rank ${layout.rank}`);
  if (layout.size("warp") !== warps)
    fail(`has a layout for ${counted(layout.size("warp"), "warp")}, but ${warps} run this op`);
  if (layout.extents.some((extent, axis) => extent < type.shape[axis]))
    fail(`has a layout that covers only ${layout.extents.join("x")}`);
}

class LayoutWriter {
  private readonly plan: LayoutPlan;
  private readonly sharedTypes: ReadonlyMap<Value, Type>;
  private readonly builder = new Builder();
  private readonly retyped = new Map<Value, Value>();
  /** For each open block, the versions of tensors that are defined in it. */
  private readonly versions: Map<string, Value>[] = [];

  constructor(private readonly graph: TensorGraph) {
    for (const op of this.graph.operations) {
      for (const tensor of tensorsAmong(op.results))
        checkTensor(tensor, this.graph.contextOf(tensor).warps, op.location);
    }
    this.plan = cheapestPlan(this.graph);
    this.sharedTypes = inferSharedTypes(this.graph);
  }

  rewriteRegions(op: Operation): Operation {
    return mapBlocks(op, (block) => {
      this.versions.push(new Map());
      const args = block.arguments.map((argument) => this.retype(argument));
      const operations = this.builder.capture(() => {
        for (const argument of block.arguments) this.convert(argument);
        for (const nested of block.operations)
          if (!this.graph.rebuildable.has(nested.results[0])) this.rewrite(nested);
      });
      this.versions.pop();
      return new Block(args, operations, block.label);
    });
  }

  private rewrite(op: Operation): void {
    const layouts = this.plan.taken.get(op);
    const operands = op.operands.map((value, position) => {
      const layout = layouts?.[position];
      return layout && hasType(value, TensorType)
        ? this.inLayout(value, layout)
        : (this.retyped.get(value) ?? value);
    });
    const results = op.results.map((result) => this.retype(result));
    for (const tensor of tensorsAmong(results))
      checkTensor(tensor, this.graph.contextOf(op).warps, op.location);
    const rewritten = this.builder.insert(
      withConstantType(this.rewriteRegions(op).with({ operands, results })),
    );
    for (const result of op.results) this.convert(result, rewritten);
  }

  private retype(value: Value): Value {
    const layout = this.plan.produced.get(value);
    const type =
      layout && hasType(value, TensorType)
        ? withLayout(value.type, layout)
        : (this.sharedTypes.get(value) ?? value.type);
    const retyped = type === value.type ? value : new Value(type, value.name, value.location);
    this.retyped.set(value, retyped);
    return retyped;
  }

  /** Conversions follow the definition, so one that a loop needs is made once, before the loop. */
  private convert(value: Value, producer?: Operation): void {
    if (!hasType(value, TensorType)) return;
    const source = this.retyped.get(value) ?? value;
    for (const { layout, user } of this.plan.demands.get(value) ?? []) {
      const type = withLayout(value.type, layout);
      const converted = (): Value =>
        producer && cheapestCopy(value, producer, layoutOf(source.type), layout).reloads
          ? this.builder.insert(producer.with({ results: [new Value(type, value.name)] })).results[0]
          : this.builder.create(ConvertLayoutOp, { source, result: type }, { location: user.location })
              .result;
      const version = type === source.type ? source : converted();
      this.versions[this.versions.length - 1].set(`${value.id} ${type.id}`, version);
    }
  }

  private inLayout(value: Tensor, layout: RegisterLayout): Value {
    const type = withLayout(value.type, layout);
    const key = `${value.id} ${type.id}`;
    const known = this.versions.findLast((scope) => scope.has(key))?.get(key);
    const op = this.graph.rebuildable.get(value);
    if (known || !op) return known ?? value;
    const operandLayout = LayoutTransfer.of(op)?.backward?.(layout) ?? layout;
    const operands = op.operands.map((operand) =>
      hasType(operand, TensorType)
        ? this.inLayout(operand, operandLayout)
        : (this.retyped.get(operand) ?? operand),
    );
    const copy = new Value(type, value.name);
    this.builder.insert(withConstantType(op.with({ operands, results: [copy] })));
    this.versions[this.versions.length - 1].set(key, copy);
    return copy;
  }
}

/** A constant's value spells its type too. */
function withConstantType(op: Operation): Operation {
  const { value } = op.attributes;
  const type = op.results[0]?.type;
  if (!op.hasTrait(ConstantLike) || !DenseElementsAttr.is(value) || !TensorType.is(type)) return op;
  return op.withAttribute("value", denseAttr(type, value.elements));
}
