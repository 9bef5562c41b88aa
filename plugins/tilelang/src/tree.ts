/** Questions about the source tree that need no conversion. */
import {
  ArrayAttr,
  type Attribute,
  type Block,
  findOp,
  IntegerAttr,
  type Operation,
  StringAttr,
  UseIndex,
  type Value,
  type ViewOf,
  walk,
} from "tile-opt";
import {
  BindOp,
  BufferOp,
  CallOp,
  ConstantOp,
  EvaluateOp,
  ExprOp,
  ForOp,
  LoadOp,
  StoreOp,
  WhileOp,
} from "./dialect.ts";

export interface Call {
  /** Without the namespace, so `tl.tileop.copy` is `copy`. */
  readonly name: string;
  readonly args: readonly Value[];
  readonly keywords: ReadonlyMap<string, Value>;
  readonly result: Value;
}

export type Loop = ViewOf<typeof ForOp>;
export type Place = Pick<ViewOf<typeof LoadOp>, "buffer" | "indices">;

const isNode = (op: Operation): boolean =>
  ConstantOp.is(op) || ExprOp.is(op) || LoadOp.is(op) || CallOp.is(op);

/** A pointer or a region. It has no value of its own, so its name stands for its expression. */
export const isHandle = ({ type }: Value): boolean => type.text === "none";

/** A buffer over other memory is looked up where it is used, as an expression is. */
export function statementsOf(block: Block | undefined): Operation[] {
  return block?.operations.filter((op) => !isNode(op) && !BufferOp.match(op)?.data) ?? [];
}

export function integersOf(attribute: Attribute | undefined): number[] | undefined {
  if (!ArrayAttr.is(attribute)) return undefined;
  return attribute.elements.flatMap((element) => (IntegerAttr.is(element) ? [Number(element.value)] : []));
}

export function callOf(op: Operation | undefined): Call | undefined {
  const call = CallOp.match(op);
  if (!call) return undefined;
  const names = call.keywords?.elements.filter(StringAttr.is) ?? [];
  const count = call.inputs.length - names.length;
  return {
    name: call.callee.replace(/^(tl\.tileop|tl|tirx)\./, ""),
    args: call.inputs.slice(0, count),
    keywords: new Map(names.map(({ value }, i) => [value, call.inputs[count + i]])),
    result: call.result,
  };
}

export function findCall(root: Operation | Block, test: (name: string) => boolean): Operation | undefined {
  return findOp(root, (op) => CallOp.is(op) && test(callOf(op)?.name ?? ""));
}

export class Tree {
  readonly uses: UseIndex;

  constructor(private readonly func: Operation) {
    this.uses = UseIndex.of(func);
  }

  call(value: Value): Call | undefined {
    const op = this.uses.definingOp(value);
    return op && BindOp.is(op) && isHandle(value) ? this.call(op.operands[0]) : callOf(op);
  }

  /** The call that a statement makes for its effects. */
  callIn(statement: Operation): Call | undefined {
    return EvaluateOp.is(statement) ? this.call(statement.operands[0]) : undefined;
  }

  string(value: Value | undefined): string | undefined {
    const literal = value && this.uses.producer(value, ConstantOp)?.literal;
    return StringAttr.is(literal) ? literal.value : undefined;
  }

  /** The buffer that allocates the memory, or that stands for the argument. */
  owner(buffer: Value): ViewOf<typeof BufferOp> | undefined {
    const declared = this.uses.producer(buffer, BufferOp);
    return (declared?.data && this.owner(declared.data)) ?? declared;
  }

  scopeOf(buffer: Value): string {
    return this.owner(buffer)?.scope ?? "";
  }

  /** The buffer that a region, a pointer or a load lies in. */
  bufferOf(value: Value): Value | undefined {
    const first = this.call(value)?.args[0];
    return first ? this.bufferOf(first) : this.uses.producer(value, LoadOp)?.buffer;
  }

  /** Whether a parallel loop, a view, or a tile operator other than a fill uses a buffer. */
  isUsedTogether(buffer: Value): boolean {
    const callsOn = (op: Operation): Operation[] =>
      op.results.flatMap((result) => this.uses.users(result).filter((user) => CallOp.is(user)));
    const isOperand = (call: Operation): boolean =>
      callOf(call)?.name === "region" && callsOn(call).some((user) => callOf(user)?.name !== "fill");
    return this.uses
      .users(buffer)
      .some(
        (user) =>
          BufferOp.is(user) ||
          callsOn(user).some(isOperand) ||
          this.uses.ancestors(user).some((outer) => ForOp.match(outer)?.kind === "parallel"),
      );
  }

  isAccumulator(buffer: Value): boolean {
    const accumulates = (op: Operation): boolean => {
      const call = callOf(op);
      const result = call && ["gemm", "tcgen05_gemm"].includes(call.name) && this.bufferOf(call.args[2]);
      return !!result && this.owner(result)?.result === buffer;
    };
    return findOp(this.func, accumulates) !== undefined;
  }

  /** Whether any node of an expression passes the test. With `throughBinds`, names stand for their expressions. */
  contains(
    root: Value,
    test: (value: Value, op: Operation | undefined) => boolean,
    throughBinds = true,
  ): boolean {
    const seen = new Set([root]);
    for (const value of seen) {
      const op = this.uses.definingOp(value);
      if (test(value, op)) return true;
      if (op && (isNode(op) || (throughBinds && BindOp.is(op))))
        for (const operand of op.operands) seen.add(operand);
    }
    return false;
  }

  dependsOn(root: Value, variables: ReadonlySet<Value>): boolean {
    return this.contains(root, (value) => variables.has(value));
  }

  /** Every element that is named in a block, read or written. */
  placesIn(block: Block): Place[] {
    const places: Place[] = [];
    walk(block, (op) => {
      const place = LoadOp.match(op) ?? StoreOp.match(op);
      if (place) places.push(place);
    });
    return places;
  }

  /** The scopes of the buffers whose indices depend on a loop's counter, also through the bounds of inner loops. */
  scopesIndexedBy({ body }: Loop): Set<string> {
    const counters = new Set(body.arguments);
    walk(body, (op) => {
      const inner = ForOp.match(op);
      if (inner && op.operands.some((bound) => this.dependsOn(bound, counters)))
        counters.add(inner.body.arguments[0]);
    });
    const indexed = this.placesIn(body).filter(({ indices }) =>
      indices.some((i) => this.dependsOn(i, counters)),
    );
    return new Set(indexed.map(({ buffer }) => this.scopeOf(buffer)));
  }

  /** Whether a loop's body has one of these jumps for that loop, and not for an inner one. */
  jumps(body: Block, names: readonly string[]): boolean {
    let found = false;
    walk(body, (op) => {
      found ||= names.includes(callOf(op)?.name ?? "");
      return ForOp.is(op) || WhileOp.is(op) ? "skip" : undefined;
    });
    return found;
  }
}
