/** Writes one function of a launch plan as Python that calls support.py. */
import {
  type ElementName,
  elementBits,
  elementBytes,
  elementFloatName,
  floatToBits,
  isIntegerElement,
} from "../../numerics/index.ts";
import {
  type Argument,
  type Body,
  type ComputeStep,
  dividesIntegers,
  exclusivePairs,
  type HostFunction,
  type Operand,
  type OperationName,
  operandSignedness,
  type Result,
  type Step,
  type TensorArgument,
  tensorMapEnums,
} from "../plan/format.ts";
import { commonExpressions, fillTemplate, indent } from "../plan/source-text.ts";

const torchTypes: Record<ElementName, readonly string[]> = {
  i1: ["bool"],
  i8: ["int8", "uint8", "bool"],
  i16: ["int16", "uint16"],
  i32: ["int32", "uint32"],
  i64: ["int64", "uint64"],
  index: ["int64", "uint64"],
  f16: ["float16"],
  bf16: ["bfloat16"],
  f32: ["float32"],
  f64: ["float64"],
  f8E4M3FN: ["float8_e4m3fn"],
  f8E5M2: ["float8_e5m2"],
  f8E8M0FNU: ["float8_e8m0fnu", "uint8"],
};

/** The result's bits follow the operands. */
const expressions: Record<OperationName, string> = {
  ...commonExpressions,
  divsi: "_quotient({0}, {1})",
  divui: "{0} // {1}",
  ceildivsi: "-(-{0} // {1})",
  ceildivui: "-(-{0} // {1})",
  floordivsi: "{0} // {1}",
  remsi: "{0} - {1} * _quotient({0}, {1})",
  divf: "_float_quotient({0}, {1})",
  onef: "{0} < {1} or {0} > {1}",
  ueqf: "not ({0} < {1} or {0} > {1})",
  sitofp: "_to_float({0}, {1})",
  uitofp: "_to_float({0}, {1})",
  fptosi: "_saturate({0}, {1})",
  minsi: "{0} if {0} < {1} else {1}",
  minui: "{0} if {0} < {1} else {1}",
  maxsi: "{0} if {0} > {1} else {1}",
  maxui: "{0} if {0} > {1} else {1}",
  select: "{1} if {0} else {2}",
};

const staysInRange: readonly OperationName[] = [
  "minsi",
  "maxsi",
  "andi",
  "ori",
  "xori",
  "shrsi",
  "remsi",
  "select",
];

/** A Python string literal in ASCII. */
export function quote(text: string): string {
  const escaped = (character: string): string =>
    `\\U${character.codePointAt(0)?.toString(16).padStart(8, "0")}`;
  return `"${text.replace(/[^ !#-[\]-~]/gu, escaped)}"`;
}

export function tuple(items: readonly (string | number | null)[]): string {
  return `(${items.map((item) => item ?? "None").join(", ")}${items.length === 1 ? "," : ""})`;
}

export function truth(value: boolean): string {
  return value ? "True" : "False";
}

function isNarrowFloat(type: ElementName): boolean {
  return !isIntegerElement(type) && elementBytes(type) < 4;
}

/** The `struct` code of a kernel parameter. Narrow floats travel as their bits. */
export function structCode(type: ElementName): string {
  if (type === "f32" || type === "f64") return type === "f32" ? "f" : "d";
  const code = "bhiq"[Math.log2(elementBytes(type))];
  return isNarrowFloat(type) ? code.toUpperCase() : code;
}

function operand(value: Operand, type: ElementName = "i64"): string {
  if ("variable" in value) return `v${value.variable}`;
  if (isIntegerElement(type)) return value.literal.startsWith("-") ? `(${value.literal})` : value.literal;
  if (isNarrowFloat(type)) return String(floatToBits(elementFloatName(type), Number(value.literal)));
  return `float(${quote(value.literal)})`;
}

function computation({ operation, operands, type, from, result }: ComputeStep): string[] {
  const signedness = operandSignedness(operation);
  const texts = operands.map((value, i) => {
    let text = operand(value, operation === "select" && i === 0 ? "i1" : from);
    if (signedness === "unsigned" && !/^\d+$/.test(text)) text = `(${text} % 2**${elementBits(from)})`;
    if (signedness === "signed" && from === "i1") text = `(-${text})`;
    return dividesIntegers(operation) && i === 1 && !/^[1-9]/.test(text) ? `_divisor(${text})` : text;
  });
  const text = fillTemplate(expressions[operation], [...texts, `${elementBits(type)}`]);
  if (!isIntegerElement(type)) return [`v${result} = ${type === "f32" ? `_f32(${text})` : text}`];
  if (type === "i1") return [`v${result} = (${text}) & 1`];
  const bits = elementBits(type);
  // Testing is much cheaper than the call, and a call's host time counts.
  const wrap = `if not -(2**${bits - 1}) <= v${result} < 2**${bits - 1}: v${result} = _wrap(v${result}, ${bits})`;
  return [`v${result} = ${text}`, ...(staysInRange.includes(operation) ? [] : [wrap])];
}

function assignment(results: readonly Result[], values: readonly Operand[]): string[] {
  if (results.length === 0) return [];
  const names = results.map(({ variable }) => `v${variable}`);
  return [`${names.join(", ")} = ${results.map(({ type }, i) => operand(values[i], type)).join(", ")}`];
}

/** What a function's code refers to outside itself. */
export interface ModuleScope {
  /** Defines a module-level constant and returns its name. */
  constant(expression: string): string;
  kernelIndex(name: string): number;
}

function tensorSpec(scope: ModuleScope, tensor: Omit<TensorArgument, "kind">): string {
  const fields = [
    quote(tensor.name),
    `_dtypes(${torchTypes[tensor.type].map(quote).join(", ")})`,
    tensor.shape.length,
    tuple(tensor.shape.flatMap((extent, axis) => (extent === null ? [] : [tuple([axis, extent])]))),
    tensor.strides ? tuple(tensor.strides) : "None",
    tensor.align,
    truth(tensor.written),
  ];
  return scope.constant(`_TensorSpec(${fields.join(", ")})`);
}

function checkedArgument(scope: ModuleScope, argument: Argument, value: string): string {
  if (argument.kind === "tensor") return `_Tensor(${tensorSpec(scope, argument)}, ${value}, session.index)`;
  const { type } = argument;
  if (isIntegerElement(type)) return `_integer(${quote(argument.name)}, ${value}, ${elementBits(type)})`;
  const real = `_real(${quote(argument.name)}, ${value})`;
  if (isNarrowFloat(type)) return `_narrow_bits(${real}, ${quote(torchTypes[type][0])})`;
  return type === "f32" ? `_f32(${real})` : real;
}

function body(scope: ModuleScope, { steps, yields }: Body, results: readonly Result[]): string[] {
  const lines = [...steps.flatMap((step) => statement(scope, step)), ...assignment(results, yields)];
  return indent(lines.length > 0 ? lines : ["pass"]);
}

function statement(scope: ModuleScope, step: Step): string[] {
  switch (step.step) {
    case "compute":
      return computation(step);
    case "extent":
      return [`v${step.result} = v${step.tensor}.layout.shape[${step.axis}]`];
    case "stride":
      return [`v${step.result} = v${step.tensor}.layout.strides[${step.axis}]`];
    case "address":
      return [`v${step.result} = v${step.tensor}.address`];
    case "multiprocessors":
      return [`v${step.result} = session.device.multiprocessors`];
    case "workspace": {
      const spec = tensorSpec(scope, { ...step, shape: step.shape.map(() => null), written: true });
      return [
        `v${step.result} = session.workspace(${[spec, ...step.shape.map((v) => operand(v))].join(", ")})`,
      ];
    }
    case "clear":
      return [`v${step.tensor}.clear()`];
    case "tensorMap": {
      const fields = [...tensorMapEnums(step), tuple(step.axes.toReversed()), tuple(step.box.toReversed())];
      const { patch } = step;
      if (patch) fields.push(`_MapPatch${tuple([patch.clearBit, patch.belowBytes, patch.lastCapability])}`);
      const spec = scope.constant(`_MapSpec(${fields.join(", ")})`);
      return [`v${step.result} = session.tensor_map(${spec}, v${step.tensor})`];
    }
    case "launch": {
      const values = step.parameters.map(({ type, value }) =>
        operand(value, type === "tensorMap" ? "i64" : type),
      );
      const launcher = `session.launchers[${scope.kernelIndex(step.kernel)}]`;
      return [`${launcher}(${["stream", operand(step.blocks), ...values].join(", ")})`];
    }
    case "assert":
      return [`if not ${operand(step.condition)}:`, `    raise ValueError(${quote(step.message)})`];
    case "if":
      return [
        `if ${operand(step.condition)}:`,
        ...body(scope, step.whenTrue, step.results),
        "else:",
        ...body(scope, step.whenFalse, step.results),
      ];
    case "for":
      return [
        ...assignment(step.results, step.initial),
        `for v${step.index} in _loop(${[step.from, step.to, step.by].map((v) => operand(v)).join(", ")}):`,
        ...body(scope, step.body, step.results),
      ];
  }
}

export function pythonType(argument: Argument): string {
  if (argument.kind === "tensor") return "torch.Tensor";
  return argument.type === "i1" ? "bool" : isIntegerElement(argument.type) ? "int" : "float";
}

/** Defines `name(session, stream, *arguments)`. */
export function hostCode(scope: ModuleScope, name: string, host: HostFunction): string[] {
  const parameters = host.arguments.map((argument, i) => `a${i}: ${pythonType(argument)}`);
  const lines = [
    ...host.arguments.map((argument, i) => `v${i} = ${checkedArgument(scope, argument, `a${i}`)}`),
    ...exclusivePairs(host.arguments).map(([written, other]) => `v${written}.apart_from(v${other})`),
    ...host.steps.flatMap((step) => statement(scope, step)),
  ];
  return [
    `def ${name}(${["session: _Session", "stream: int", ...parameters].join(", ")}) -> None:`,
    ...indent(lines.length > 0 ? lines : ["pass"]),
  ];
}
