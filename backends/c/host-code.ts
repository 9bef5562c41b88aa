/** Writes one function of a launch plan as C that calls support.h. */
import {
  type ElementName,
  elementBits,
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
  type LaunchStep,
  type Operand,
  type OperationName,
  operandSignedness,
  type Result,
  type Step,
  type TensorArgument,
  tensorMapEnums,
} from "../plan/format.ts";
import { commonExpressions, fillTemplate, indent } from "../plan/source-text.ts";

/** Integer operands are int64_t where the operation is signed, and uint64_t elsewhere. The result's bits follow them. */
const expressions: Record<OperationName, string> = {
  ...commonExpressions,
  divsi: "tile_opt_divide({0}, {1}, 0)",
  divui: "{0} / {1}",
  ceildivsi: "tile_opt_divide({0}, {1}, 1)",
  ceildivui: "{0} / {1} + ({0} % {1} != 0)",
  floordivsi: "tile_opt_divide({0}, {1}, -1)",
  remsi: "{1} == -1 ? 0 : {0} % {1}",
  minsi: "{0} < {1} ? {0} : {1}",
  minui: "{0} < {1} ? {0} : {1}",
  maxsi: "{0} > {1} ? {0} : {1}",
  maxui: "{0} > {1} ? {0} : {1}",
  divf: "{0} / {1}",
  onef: "{0} < {1} || {0} > {1}",
  ueqf: "!({0} < {1} || {0} > {1})",
  sitofp: "{0}",
  uitofp: "{0}",
  fptosi: "tile_opt_saturate({0}, {1})",
  select: "{0} ? {1} : {2}",
};

/** A C string literal. Octal escapes cannot run on into the next character, and "?" could start a trigraph. */
export function quote(text: string): string {
  const characters = [...Buffer.from(text)].map((byte) => {
    const character = String.fromCharCode(byte);
    return /[\w .$-]/.test(character) ? character : `\\${byte.toString(8).padStart(3, "0")}`;
  });
  return `"${characters.join("")}"`;
}

function braces(items: readonly (string | number | null)[]): string {
  return `{${items.map((item) => item ?? -1).join(", ") || "0"}}`;
}

/** The type of an argument or a kernel parameter. Narrow floats travel as their bits. */
export function scalarType(type: ElementName): string {
  if (type === "f32" || type === "f64") return type === "f32" ? "float" : "double";
  return type === "i1" ? "int" : `${isIntegerElement(type) ? "" : "u"}int${elementBits(type)}_t`;
}

function variableType(type: ElementName): string {
  return isIntegerElement(type) ? "int64_t" : scalarType(type);
}

export function argumentType(argument: Argument): string {
  return argument.kind === "tensor" ? "tile_tensor" : scalarType(argument.type);
}

function operand(value: Operand, type: ElementName = "i64"): string {
  if ("variable" in value) return `v${value.variable}`;
  if (isIntegerElement(type)) {
    return BigInt(value.literal) === -(2n ** 63n) ? "INT64_MIN" : `((int64_t)${value.literal})`;
  }
  const number = Number(value.literal);
  if (type !== "f32" && type !== "f64") return String(floatToBits(elementFloatName(type), number));
  return `((${scalarType(type)})tile_opt_float(0x${floatToBits("f64", number).toString(16)}u))`;
}

function check(condition: string): string {
  return `if (!${condition}) return 0;`;
}

function refuseIf(condition: string, message: string): string {
  return `if (${condition}) return tile_opt_fail(call, CUDA_ERROR_INVALID_VALUE, "%s", ${quote(message)});`;
}

function computation({ operation, operands, type, from, result }: ComputeStep): string[] {
  const signedness = operandSignedness(operation);
  const texts = operands.map((value, i) => {
    if (operation === "select" && i === 0) return operand(value);
    const text = operand(value, from);
    if (!isIntegerElement(from)) return text;
    return signedness ? `tile_opt_${signedness}(${text}, ${elementBits(from)})` : `(uint64_t)${text}`;
  });
  const text = `(${fillTemplate(expressions[operation], [...texts, `${elementBits(type)}`])})`;
  const value = isIntegerElement(type)
    ? `tile_opt_wrap((uint64_t)${text}, ${elementBits(type)})`
    : `(${scalarType(type)})${text}`;
  return [
    ...(dividesIntegers(operation) ? [refuseIf(`${texts[1]} == 0`, "the host part divides by zero")] : []),
    declare(type, result, value),
  ];
}

/** The cast keeps compilers quiet about variables that nothing reads. */
function declare(type: ElementName, variable: number, value: string): string {
  return `${variableType(type)} v${variable} = ${value}; (void)v${variable};`;
}

function tensorSpec(tensor: Omit<TensorArgument, "kind">, variable: number): string {
  const { name, type, shape, strides, align, written } = tensor;
  const fields = [
    ...[quote(name), `TILE_${type === "index" ? "I64" : type.toUpperCase()}`, shape.length],
    ...[strides ? 0 : 1, align, written ? 1 : 0, braces(shape), braces(strides ?? [])],
  ];
  return `static const tile_opt_spec spec${variable} = ${braces(fields)};`;
}

function launch(step: LaunchStep, kernels: readonly string[]): string[] {
  const values = step.parameters.flatMap(({ type, value }, i) =>
    type === "tensorMap" ? [] : [`${scalarType(type)} p${i} = (${scalarType(type)})${operand(value, type)};`],
  );
  const pointers = step.parameters.map(({ type, value }, i) =>
    type === "tensorMap" ? `tile_opt_map_address(&${operand(value)})` : `&p${i}`,
  );
  const start = `tile_opt_start(call, ${kernels.indexOf(step.kernel)}, ${operand(step.blocks)}, parameters)`;
  return ["{", ...indent([...values, `void *parameters[] = ${braces(pointers)};`, check(start)], "  "), "}"];
}

function body({ steps, yields }: Body, results: readonly Result[], kernels: readonly string[]): string[] {
  const lines = [
    ...steps.flatMap((step) => statement(step, kernels)),
    // A yield may read a result that another one replaces.
    ...results.map(({ type }, i) => `${variableType(type)} next${i} = ${operand(yields[i], type)};`),
    ...results.map(({ variable }, i) => `v${variable} = next${i};`),
  ];
  return indent(lines, "  ");
}

function statement(step: Step, kernels: readonly string[]): string[] {
  switch (step.step) {
    case "compute":
      return computation(step);
    case "extent":
      return [declare("i64", step.result, `v${step.tensor}.shape[${step.axis}]`)];
    case "stride":
      return [declare("i64", step.result, `v${step.tensor}.strides[${step.axis}]`)];
    case "address":
      return [declare("i64", step.result, `(int64_t)v${step.tensor}.data`)];
    case "multiprocessors":
      return [
        declare("i64", step.result, "tile_opt_attribute(call, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)"),
      ];
    case "workspace": {
      const id = step.result;
      return [
        tensorSpec({ ...step, shape: step.shape.map(() => null), written: true }, id),
        `const int64_t shape${id}[] = ${braces(step.shape.map((extent) => operand(extent)))};`,
        `tile_tensor v${id};`,
        check(`tile_opt_workspace(call, &spec${id}, &v${id}, shape${id})`),
      ];
    }
    case "clear":
      return [check(`tile_opt_clear(call, v${step.tensor}.data, tile_opt_dense_bytes(&v${step.tensor}))`)];
    case "tensorMap": {
      const { result: id, axes, box, patch } = step;
      const fields = [
        ...tensorMapEnums(step),
        axes.length,
        braces(axes.toReversed()),
        braces(box.toReversed()),
        braces(patch ? [patch.clearBit, patch.belowBytes, patch.lastCapability] : [0, 0, 0]),
      ];
      return [
        `static const tile_opt_map_spec spec${id} = ${braces(fields)};`,
        `tile_opt_map v${id};`,
        check(`tile_opt_encode(call, &spec${id}, &v${id}, &v${step.tensor})`),
      ];
    }
    case "launch":
      return launch(step, kernels);
    case "assert":
      return [refuseIf(`!${operand(step.condition)}`, step.message)];
    case "if":
      return [
        ...step.results.map(({ type, variable }) => declare(type, variable, "0")),
        `if (${operand(step.condition)}) {`,
        ...body(step.whenTrue, step.results, kernels),
        "} else {",
        ...body(step.whenFalse, step.results, kernels),
        "}",
      ];
    case "for": {
      const [index, from, to, by] = [{ variable: step.index }, step.from, step.to, step.by].map((v) =>
        operand(v),
      );
      return [
        refuseIf(`${by} <= 0`, "a loop of the host part has a step that is not positive"),
        ...step.results.map(({ type, variable }, i) =>
          declare(type, variable, operand(step.initial[i], type)),
        ),
        `for (int64_t ${index} = ${from}; ${index} < ${to}; ${index} += ${by}) {`,
        ...body(step.body, step.results, kernels),
        "}",
      ];
    }
  }
}

function checkedArgument(argument: Argument, i: number): string[] {
  if (argument.kind === "scalar")
    return [declare(argument.type, i, argument.type === "i1" ? `a${i} != 0` : `a${i}`)];
  return [
    tensorSpec(argument, i),
    `tile_tensor v${i} = a${i};`,
    check(`tile_opt_argument(call, &spec${i}, &v${i})`),
  ];
}

/** Defines `int name(call, arguments...)`. `kernels` lists the program's kernels in order. */
export function hostCode(name: string, host: HostFunction, kernels: readonly string[]): string[] {
  const parameters = host.arguments.map((argument, i) => `${argumentType(argument)} a${i}`);
  const lines = [
    ...host.arguments.flatMap(checkedArgument),
    ...exclusivePairs(host.arguments).map(([written, other]) =>
      check(`tile_opt_apart(call, spec${written}.name, &v${written}, spec${other}.name, &v${other})`),
    ),
    ...host.steps.flatMap((step) => statement(step, kernels)),
    "return call->status.code == CUDA_SUCCESS;",
  ];
  return [
    `static inline int ${name}(${["tile_opt_call *call", ...parameters].join(", ")}) {`,
    ...indent(lines, "  "),
    "}",
  ];
}
