import type { Scalar } from "../../dialects/arith/scalars.ts";
import * as tile from "../../dialects/tile/index.ts";
import { TensorType, type Value } from "../../ir/index.ts";
import { bitWidth, elementTypeOf, f32 } from "../../ir/types.ts";
import { elementCodec } from "../../numerics/elements.ts";
import { philoxBits, roundStochastically } from "../../numerics/random.ts";
import { type Agent, defineRule } from "../agent.ts";
import { elementName, type RuntimeValue, Tile } from "../values.ts";

function mapElements(
  agent: Agent,
  { type }: Value,
  compute: (read: (operand: Value) => Scalar) => Scalar,
): [RuntimeValue] {
  const { fit } = elementCodec(elementName(elementTypeOf(type)));
  const at = (i: number): Scalar =>
    fit(
      compute((operand) =>
        TensorType.is(operand.type) ? agent.tile(operand).elements[i] : agent.scalar(operand),
      ),
    );
  return [TensorType.is(type) ? Tile.generate(type, at) : at(0)];
}

defineRule(tile.RandomOp, ({ seed, offsets, result }, agent) =>
  mapElements(agent, result, (read) => {
    const [key, offset] = [seed, offsets].map((value) =>
      BigInt.asUintN(bitWidth(elementTypeOf(value.type)), BigInt(read(value))),
    );
    const bits = philoxBits(key, offset);
    return elementTypeOf(result.type) === f32 ? Number(bits >> 8n) * 2 ** -24 : bits;
  }),
);

defineRule(tile.StochasticRoundOp, ({ source, bits, result }, agent) =>
  mapElements(agent, result, (read) =>
    roundStochastically(Number(read(source)), Number(read(bits)), elementTypeOf(result.type).text),
  ),
);
