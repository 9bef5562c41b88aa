import { constant } from "../../dialects/arith/index.ts";
import { PoisonOp } from "../../dialects/ub/index.ts";
import {
  elementTypeOf,
  findOp,
  isStaticShape,
  noMatch,
  replaceWith,
  ScalarType,
  TensorType,
} from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { applyConversion, defineConversion } from "../../rewrites/index.ts";

const poisonToZero = defineConversion({
  name: "poison-to-zero",
  root: PoisonOp,
  rewrite({ result: { type } }, rewriter) {
    const element = TensorType.is(type) && isStaticShape(type.shape) ? elementTypeOf(type) : type;
    if (!ScalarType.is(element)) return noMatch(`${type} is not a number or a tensor of a static shape`);
    return replaceWith(constant(rewriter, 0, type));
  },
});

export const ubToArithPass = definePass({
  name: "convert-ub-to-arith",
  summary: "Turns ub.poison into zero, which is one of the values that it allows.",
  run: (root) =>
    findOp(root, (op) => PoisonOp.is(op)) ? applyConversion(root, { patterns: [poisonToZero] }) : root,
});
