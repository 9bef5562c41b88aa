import { FuncOp, ReturnOp } from "../dialects/func/index.ts";
import { renderDiagnostic } from "../ir/diagnostics.ts";
import {
  type Attributes,
  buildModule,
  DYNAMIC,
  functionType,
  integerAttr,
  memrefType,
  type Operation,
  ScalarType,
  StridedLayoutAttr,
  Type,
  typesOf,
  Value,
  verify,
  walk,
} from "../ir/index.ts";
import { elementTypeOf, i1 } from "../ir/types.ts";
import { UseIndex } from "../ir/use-index.ts";
import { printOp } from "../syntax/index.ts";
import { currentBuilder, emit, fail, here, traced, userCode, withNewBuilder } from "./context.ts";
import { Expr } from "./expr.ts";
import { Buffer } from "./memory.ts";

/** `?` is known only at run time. */
export type Extent = number | "?";

/** The declaration of a tensor argument. */
export interface GlobalTensor {
  readonly type: Type;
  readonly attributes: Attributes;
}

export interface TensorOptions {
  /** Promises that the base and the outer strides are multiples of this many bytes. */
  readonly align?: number;
  /** In elements. Default: row-major. */
  readonly strides?: readonly Extent[];
}

export const memref = traced(
  (shape: readonly Extent[], element: Type, options: TensorOptions = {}): GlobalTensor => {
    const { align, strides } = options;
    const encode = (extent: Extent): number => {
      if (extent === "?") return DYNAMIC;
      return Number.isSafeInteger(extent) && extent >= 0
        ? extent
        : fail(`${extent} is not an extent or a stride`);
    };
    if (strides && strides.length !== shape.length)
      fail(`${shape.length} axes need as many strides, not ${strides.length}`);
    const layout = strides && StridedLayoutAttr.get({ strides: strides.map(encode), offset: 0 });
    return {
      type: memrefType(shape.map(encode), element, layout),
      attributes: align === undefined ? {} : { "tile.align": integerAttr(align) },
    };
  },
);

export type Signature = Readonly<Record<string, GlobalTensor | Type>>;
export type Arguments<S extends Signature> = { readonly [K in keyof S]: S[K] extends Type ? Expr : Buffer };

/** A verified module of one function. */
export class Kernel {
  constructor(
    readonly name: string,
    readonly module: Operation,
  ) {}

  /** The kernel as IR, ready for tile-opt. With `locations`, diagnostics go on pointing at the TypeScript. */
  toString(options: { readonly locations?: boolean } = {}): string {
    return printOp(this.module, options);
  }
}

/** Builds and verifies a function with these arguments, in this order. Throws a KernelError. */
export const kernel = traced(
  <S extends Signature>(name: string, signature: S, body: (args: Arguments<S>) => void): Kernel =>
    withNewBuilder(() => {
      const declared = Object.entries(signature).map(([argument, given]) => {
        const { type, attributes } = given instanceof Type ? { type: given, attributes: {} } : given;
        if (given instanceof Type && !ScalarType.is(type))
          fail(`argument '${argument}' must be a scalar type or memref(...)`);
        const value = new Value(type, argument, here());
        return {
          argument,
          value,
          attributes,
          handle: given instanceof Type ? new Expr(value) : new Buffer(value),
        };
      });
      const values = declared.map(({ value }) => value);
      const handles = Object.fromEntries(declared.map(({ argument, handle }) => [argument, handle]));
      const entry = currentBuilder().block(values, () => {
        userCode(() => body(handles as Arguments<S>));
        emit(ReturnOp, {});
      });
      const func = emit(FuncOp, {
        sym_name: name,
        function_type: functionType(typesOf(values), []),
        arg_attrs: declared.map(({ attributes }) => attributes),
        body: entry,
      });
      const module = buildModule([func.op], here());
      verify(module);
      warnOfUnusedComparisons(module);
      return new Kernel(name, module);
    }),
);

/** To JavaScript's `if`, `&&` and `?:`, a kernel's value is an object, and so always true. */
function warnOfUnusedComparisons(module: Operation): void {
  const uses = UseIndex.of(module);
  walk(module, ({ results: [result], location }) => {
    if (!result || elementTypeOf(result.type) !== i1 || uses.users(result).length > 0) return;
    const message =
      "this condition is never used; a JavaScript 'if' always takes it for true, so use t.when, t.choose or .select";
    process.emitWarning(
      renderDiagnostic({ severity: "warning", location, message, notes: [] }, () => undefined).trimEnd(),
      "KernelWarning",
    );
  });
}
