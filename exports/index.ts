/**
 * `tile-opt`: the framework, for plugins and for programs that drive the compiler.
 * Every name in this folder is a promise to users, so each is listed on purpose.
 */

// biome-ignore-all assist/source/organizeImports: the names are grouped by topic

// The IR
export {
  Block,
  BlockLabel,
  Builder,
  buildModule,
  hasType,
  ModuleOp,
  Operation,
  Region,
  typesOf,
  UnrealizedConversionCastOp,
  Value,
  verify,
} from "../ir/index.ts";
export { fileLocation, type Location, sourcePosition, unknownLocation } from "../ir/index.ts";

// Types
export {
  bf16,
  bitWidth,
  DYNAMIC,
  elementCount,
  elementTypeOf,
  FloatType,
  FunctionType,
  f8E4M3FN,
  f8E5M2,
  f8E8M0FNU,
  f16,
  f32,
  f64,
  functionType,
  IndexType,
  IntegerType,
  i1,
  i8,
  i16,
  i32,
  i64,
  i4,
  f4E2M1FN,
  index,
  integerType,
  isStaticShape,
  MemRefType,
  memrefType,
  sameShape,
  shapeText,
  TensorType,
  Type,
  tensorType,
  VectorType,
  vectorType,
  withElementType,
} from "../ir/index.ts";
export {
  AnyType,
  anyOf,
  exactly,
  IntegerOrIndexType,
  ScalarType,
  ShapedType,
  type TypeConstraint,
  typeConstraint,
} from "../ir/index.ts";

// Attributes
export {
  ArrayAttr,
  Attribute,
  type Attributes,
  arrayAttr,
  attributeType,
  boolAttr,
  DenseArrayAttr,
  DenseElementsAttr,
  DictionaryAttr,
  denseArrayAttr,
  denseAttr,
  dictionaryAttr,
  FloatAttr,
  floatAttr,
  IntegerAttr,
  integerAttr,
  StringAttr,
  SymbolRefAttr,
  scalarAttr,
  scalarText,
  splatAttr,
  splatValueOf,
  stringAttr,
  symbolRefAttr,
  TypeAttr,
  typeAttr,
  unitAttr,
} from "../ir/index.ts";

// Defining a dialect
export {
  type AttributeOf,
  attr,
  type Dialect,
  defineAttribute,
  defineDialect,
  defineInterface,
  defineOp,
  defineOperand,
  defineTrait,
  defineType,
  type Effect,
  type FieldsOf,
  type FoldContext,
  type FoldResult,
  OpDefinition,
  type OpParser,
  type OpPrinter,
  optional,
  type Parser,
  type Trait,
  type TypeOf,
  type VerifyContext,
  type ViewOf,
  variadic,
} from "../ir/index.ts";

// Traits and interfaces
export {
  CallLike,
  CarriesValues,
  Commutative,
  ConstantLike,
  Elementwise,
  ExecutionBorder,
  hasParent,
  IsolatedFromAbove,
  LoopLike,
  NoMemoryEffect,
  NoTerminator,
  Pure,
  RecursiveEffects,
  SameOperandsAndResultType,
  Speculatable,
  SymbolTable,
  Terminator,
} from "../ir/index.ts";

export { InfersRanges, type RangeContext } from "../interfaces/integer-ranges.ts";
export { type IntegerRange, integerRange } from "../numerics/ranges.ts";

// Reading and changing snapshots
export {
  blocksOf,
  cloneOp,
  collect,
  edit,
  effectsOf,
  findOp,
  freeValues,
  mapOps,
  replaceOps,
  substitute,
  symbolNameOf,
  symbolsOf,
  terminatorOf,
  UseIndex,
  walk,
} from "../ir/index.ts";

// Diagnostics
export {
  type Diagnostic,
  DiagnosticError,
  emitRemark,
  emitWarning,
  type Note,
  opError,
  renderDiagnostic,
  UsageError,
  withDiagnosticHandler,
} from "../ir/index.ts";

// Patterns
export {
  definePattern,
  erase,
  noMatch,
  type Pattern,
  type RewriteResult,
  type Rewriter,
  replaceWith,
  updateTo,
} from "../ir/index.ts";
export {
  applyConversion,
  applyGreedily,
  type Conversion,
  type ConversionPattern,
  type ConversionRewriter,
  countStatistic,
  defineConversion,
  inDialects,
  replaceWithParts,
} from "../rewrites/index.ts";

export { functionSignaturePatterns } from "../conversion/function-signatures/patterns.ts";

// Passes, pipelines, back ends and plugins
export {
  type Artifact,
  type Backend,
  boolOption,
  type CompilerRegistry,
  canonicalizePass,
  csePass,
  DoesNotFitError,
  dcePass,
  defineBackend,
  definePass,
  definePipeline,
  definePlugin,
  enumOption,
  extensionPoint,
  firstThatFits,
  inlinePass,
  intOption,
  licmPass,
  listOption,
  nest,
  type Option,
  OptionValueError,
  optionalOption,
  type Pass,
  type PassContext,
  type Pipeline,
  type Plugin,
  type Step,
  stringOption,
  symbolDcePass,
} from "../pass-manager/index.ts";

// Driving the compiler
export { createRegistry, loadModule, lowerModule, runPasses } from "../pipelines/index.ts";
export { printOp } from "../syntax/index.ts";
export { type TargetName, targetNames } from "../targets/index.ts";
