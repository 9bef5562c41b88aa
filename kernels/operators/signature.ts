/** An operator's arguments. Their extents have names, by which they are checked and the cost model refers to them. */
import { AssertOp } from "../../dialects/cf/index.ts";
import * as t from "../../frontend/index.ts";

export type Element = t.Type & { readonly width: number };

export interface TensorArgument {
  /** Extents of one name must be equal. */
  readonly shape: readonly (string | number)[];
  readonly element: Element;
  readonly align: number;
  readonly isStrided: boolean;
}

/** Row-major, with rows that start at multiples of `align` bytes. */
export function dense(shape: TensorArgument["shape"], element: Element, align = 16): TensorArgument {
  return { shape, element, align: Math.max(align, element.width / 8), isStrided: false };
}

/** With any outer strides that keep the alignment. */
export function strided(shape: TensorArgument["shape"], element: Element, align = 16): TensorArgument {
  return { ...dense(shape, element, align), isStrided: true };
}

/** A bare type is a scalar, and `false` an argument that these parameters do without. */
export type Signature = Readonly<Record<string, TensorArgument | t.Type | false>>;

/** For each size, the argument that gives it, and the axis if that is a tensor. */
export type SizeSources = Readonly<Record<string, readonly [argument: string, axis?: number]>>;

export interface Arguments {
  readonly tensors: Readonly<Record<string, t.Buffer>>;
  readonly scalars: Readonly<Record<string, t.Expr>>;
  readonly sizes: Readonly<Record<string, t.Expr>>;
}

export function isTensor(argument: Signature[string] | undefined): argument is TensorArgument {
  return typeof argument === "object" && "isStrided" in argument;
}

export function sizeSources(signature: Signature): SizeSources {
  const sources: Record<string, SizeSources[string]> = {};
  for (const [name, argument] of Object.entries(signature)) {
    if (argument === t.index) sources[name] = [name];
    if (!isTensor(argument)) continue;
    for (const [axis, size] of argument.shape.entries())
      if (typeof size === "string") sources[size] ??= [name, axis];
  }
  return sources;
}

/** Has the launcher refuse a call unless the condition holds. */
export function demand(condition: t.Expr, message: string): void {
  t.emit(AssertOp, { arg: condition.value, msg: message });
}

function declare({ shape, element, align, isStrided }: TensorArgument): t.GlobalTensor {
  const extents = shape.map((size) => (typeof size === "string" ? "?" : size));
  const strides = isStrided ? shape.map((_, axis) => (axis === shape.length - 1 ? 1 : "?")) : undefined;
  return t.memref(extents, element, { align, strides });
}

/** A kernel that first checks that its arguments' extents agree. */
export function checkedKernel(name: string, signature: Signature, body: (args: Arguments) => void): t.Kernel {
  const declared = Object.entries(signature).flatMap(([key, argument]) =>
    argument ? [[key, isTensor(argument) ? declare(argument) : argument] as const] : [],
  );
  const sources = sizeSources(signature);
  return t.kernel(name, Object.fromEntries(declared), (given: Record<string, t.Buffer | t.Expr>) => {
    const tensors: Record<string, t.Buffer> = {};
    const scalars: Record<string, t.Expr> = {};
    const sizes: Record<string, t.Expr> = {};
    for (const [key, value] of Object.entries(given)) {
      const argument = signature[key];
      if (value instanceof t.Expr) {
        scalars[key] = value;
        if (key in sources) sizes[key] = value;
      } else if (isTensor(argument)) {
        tensors[key] = value;
        for (const [axis, extent] of value.shape.entries()) {
          const size = argument.shape[axis];
          if (typeof size !== "string") continue;
          const [first, firstAxis] = sources[size];
          const problem = `argument '${key}' must have the extent on axis ${axis} that '${first}' ${firstAxis === undefined ? "gives" : `has on axis ${firstAxis}`}`;
          if (size in sizes) demand(extent.eq(sizes[size]), problem);
          sizes[size] ??= extent;
        }
      }
    }
    body({ tensors, scalars, sizes });
  });
}
