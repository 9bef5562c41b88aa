// Generated from the definitions by `npm run reference`.
export {
  PoisonAttr,
  PoisonOp,
  UnreachableOp,
} from "../../dialects/ub/index.ts";
