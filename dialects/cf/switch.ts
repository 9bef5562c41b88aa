import {
  AnyType,
  attr,
  type BlockLabel,
  Branches,
  ChoosesPath,
  DenseElementsAttr,
  defineOp,
  denseAttr,
  IntegerAttr,
  IntegerType,
  i32,
  integerAttr,
  Pure,
  Terminator,
  type Value,
  variadic,
  vectorType,
} from "../../ir/index.ts";
import { edgeText, parseEdge, verifyEdge } from "./edges.ts";

export interface SwitchCase {
  readonly value: bigint;
  readonly dest: BlockLabel;
  readonly operands: readonly Value[];
}

interface StoredCases {
  readonly case_values: DenseElementsAttr | undefined;
  readonly case_operand_segments: readonly number[];
  readonly caseDests: readonly BlockLabel[];
  readonly caseOperands: readonly Value[];
}

export function casesOf({
  case_values,
  case_operand_segments,
  caseDests,
  caseOperands,
}: StoredCases): SwitchCase[] {
  const values = case_values?.elements ?? [];
  let end = 0;
  return caseDests.map((dest, i) => {
    end += case_operand_segments[i];
    return {
      value: BigInt((values[i] ?? values[0]).value),
      dest,
      operands: caseOperands.slice(end - case_operand_segments[i], end),
    };
  });
}

export function storedCases(cases: readonly SwitchCase[], type: IntegerType): StoredCases {
  const values = cases.map(({ value }) => integerAttr(value, type));
  return {
    case_values: cases.length > 0 ? denseAttr(vectorType([cases.length], type), values) : undefined,
    case_operand_segments: cases.map(({ operands }) => operands.length),
    caseDests: cases.map(({ dest }) => dest),
    caseOperands: cases.flatMap(({ operands }) => operands),
  };
}

export const SwitchOp = defineOp({
  name: "cf.switch",
  summary: "Jumps to the block whose case equals the flag, or else to the default one.",
  operands: { flag: IntegerType, defaultOperands: variadic(AnyType), caseOperands: variadic(AnyType) },
  attributes: { case_values: attr.of(DenseElementsAttr).optional(), case_operand_segments: attr.intsOf(i32) },
  successors: { defaultDest: "label", caseDests: "labels" },
  traits: [Pure, Terminator],
  parse(parser) {
    const flag = parser.operand();
    parser.expect(":");
    const type = parser.type(IntegerType);
    parser.expectType(flag, type);
    for (const token of [",", "[", "default", ":"]) parser.expect(token);
    const [defaultDest, defaultOperands] = parseEdge(parser);
    const cases: SwitchCase[] = [];
    while (parser.accept(",")) {
      const value = parser.bigInteger();
      parser.expect(":");
      const [dest, operands] = parseEdge(parser);
      cases.push({ value, dest, operands });
    }
    parser.expect("]");
    return { flag, defaultDest, defaultOperands, ...storedCases(cases, type) };
  },
  print(view, printer) {
    const { flag, defaultDest, defaultOperands } = view;
    const cases = casesOf(view);
    printer.write(` ${printer.value(flag)} : ${flag.type}, [`);
    printer.newline();
    printer.write(`  default: ${edgeText(printer, defaultDest, defaultOperands)}`);
    for (const { value, dest, operands } of cases) {
      printer.write(",");
      printer.newline();
      printer.write(`  ${BigInt.asUintN(flag.type.width, value)}: ${edgeText(printer, dest, operands)}`);
    }
    if (cases.length > 0) printer.newline();
    printer.write("]");
  },
  verify(view, context) {
    const { flag, case_values, case_operand_segments: segments, caseDests, caseOperands } = view;
    const expected = caseDests.length > 0 ? vectorType([caseDests.length], flag.type) : undefined;
    if (case_values?.type !== expected) {
      context.error(
        `has ${caseDests.length} case destinations, so its case values must be ${expected ?? "absent"}`,
      );
    }
    const total = segments.reduce((sum, size) => sum + size, 0);
    if (
      segments.length !== caseDests.length ||
      total !== caseOperands.length ||
      segments.some((size) => size < 0)
    ) {
      context.error(
        `'case_operand_segments' [${segments.join(", ")}] does not divide its ${caseOperands.length} case operands`,
      );
    }
    verifyEdge(view.defaultDest, view.defaultOperands, context);
    for (const { dest, operands } of casesOf(view)) verifyEdge(dest, operands, context);
  },
});

Branches.attach(SwitchOp, (view) => [view.defaultOperands, ...casesOf(view).map(({ operands }) => operands)]);
ChoosesPath.attach(SwitchOp, (view) => (position, constant) => {
  const known = constant(view.flag);
  return (
    !IntegerAttr.is(known) || position === casesOf(view).findIndex(({ value }) => value === known.value) + 1
  );
});
