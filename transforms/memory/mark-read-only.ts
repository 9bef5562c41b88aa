import { isReadOnly } from "../../analysis/read-only.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { readOnlyAttribute } from "../../dialects/launch/index.ts";
import { MemRefType, type Operation, unitAttr } from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";

function markArguments(func: Operation): Operation {
  const { function_type, arg_attrs, body } = FuncOp.view(func);
  if (body.blocks.length === 0) return func;
  const unmarked = function_type.inputs.map(
    (type, i) => MemRefType.is(type) && !arg_attrs?.[i][readOnlyAttribute] && isReadOnly(func, i),
  );
  if (!unmarked.includes(true)) return func;
  return FuncOp.update(func, {
    arg_attrs: unmarked.map((mark, i) => ({
      ...arg_attrs?.[i],
      ...(mark && { [readOnlyAttribute]: unitAttr }),
    })),
  });
}

export const markReadOnlyPass = definePass({
  name: "launch-mark-read-only",
  summary: "Marks the tensor arguments that nothing writes, while the ops that use them still say so.",
  anchor: FuncOp,
  options: {},
  run: markArguments,
});
