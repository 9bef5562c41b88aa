// Generated from the definitions by `npm run reference`.
export {
  CallIndirectOp,
  CallOp,
  ConstantOp,
  FuncOp,
  ReturnOp,
} from "../../dialects/func/index.ts";
