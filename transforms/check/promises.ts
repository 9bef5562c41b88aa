/** The `tile.align` promises on a function's arguments. */

import { ALIGN_ATTRIBUTE, alignmentPromise } from "../../analysis/alignment.ts";
import {
  byteWidth,
  DiagnosticError,
  DYNAMIC,
  IntegerAttr,
  MemRefType,
  type Operation,
  stridesOf,
} from "../../ir/index.ts";
import { isPowerOfTwo } from "../../numerics/integers.ts";

export function checkAlignmentPromises(func: Operation): void {
  for (const argument of func.regions[0].blocks[0]?.arguments ?? []) {
    const promise = alignmentPromise(func, argument);
    if (!promise) continue;
    const refuse = (problem: string): never => {
      throw new DiagnosticError(argument.location ?? func.location, `'${ALIGN_ATTRIBUTE}' ${problem}`);
    };
    const type = MemRefType.is(argument.type)
      ? argument.type
      : refuse(`applies to a memref, but got ${argument.type}`);
    const bytes = IntegerAttr.is(promise) ? Number(promise.value) : 0;
    if (!isPowerOfTwo(bytes)) {
      refuse(`must be a power of two, but got ${IntegerAttr.is(promise) ? promise.value : promise}`);
    }
    const elementBytes = byteWidth(type.element);
    const outerStrides = stridesOf(type)?.strides.slice(0, -1) ?? [];
    const broken = outerStrides.find((stride) => stride !== DYNAMIC && (stride * elementBytes) % bytes !== 0);
    if (broken !== undefined) {
      refuse(
        `promises multiples of ${bytes} bytes, but ${type} has a stride of ${broken * elementBytes} bytes`,
      );
    }
  }
}
