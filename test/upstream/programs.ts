/** Functions of arith, math, scf and cf with no undefined behaviour, biased toward the values that folders look for. */
import fc from "fast-check";

const INTEGERS = { i1: 1, i8: 8, i32: 32, i64: 64 };
const FLOATS = ["f16", "f32", "f64"];
const ARGUMENTS = ["i1", "i8", "i8", "i32", "i64", "f16", "f32", "f64"];
const BINARY = "addi addi subi subi muli andi ori xori maxsi minsi maxui minui".split(" ");
const DIVISIONS = "divsi divui ceildivsi ceildivui floordivsi remsi remui".split(" ");
const FLOAT_BINARY = "addf subf mulf divf maximumf minimumf".split(" ");
const FLOAT_UNARY =
  "arith.negf arith.negf math.absf math.ceil math.floor math.round math.roundeven math.trunc".split(" ");
const PREDICATES = "eq ne slt sle sgt sge ult ule ugt uge".split(" ");
const FLOAT_PREDICATES = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true".split(" ");
const FLOAT_VALUES = [0, -0, 1, -1, 0.5, 2.5, -3.5, 1024, Infinity, -Infinity, Number.NaN];
const NON_FINITE = {
  f16: ["0x7C00", "0xFC00", "0x7E00"],
  f32: ["0x7F800000", "0xFF800000", "0x7FC00000"],
  f64: ["0x7FF0000000000000", "0xFFF0000000000000", "0x7FF8000000000000"],
};

function integerValues(type) {
  const half = 2n ** BigInt(INTEGERS[type] - 1);
  return type === "i1" ? [0n, 1n] : [0n, 1n, -1n, 2n, 3n, -7n, 100n, half - 1n, -half];
}

/** Writes a function, taking each decision from a list of numbers, so that fast-check can shrink it. */
class Writer {
  lines = [];
  visible = ARGUMENTS.map((type, i) => ({ name: `%a${i}`, type }));
  count = 0;

  constructor(private readonly choices) {}

  pick(options) {
    return options[(this.choices.pop() ?? 0) % options.length];
  }

  fresh(type) {
    const name = `%v${this.count++}`;
    this.visible.push({ name, type });
    return name;
  }

  define(type, text) {
    const name = this.fresh(type);
    this.lines.push(`${name} = ${text}`);
    return name;
  }

  constant(type, value = this.pick(type in INTEGERS ? integerValues(type) : FLOAT_VALUES)) {
    const special = NON_FINITE[type]?.[FLOAT_VALUES.slice(-3).findIndex((other) => Object.is(other, value))];
    const finite = () => (Object.is(value, -0) ? "-0.0" : FLOATS.includes(type) ? value.toFixed(1) : value);
    return this.define(type, `arith.constant ${special ?? finite()} : ${type}`);
  }

  operand(type) {
    const known = this.visible.filter((value) => value.type === type).map(({ name }) => name);
    return this.pick([
      () => known.at(-1),
      () => this.constant(type),
      () => this.pick(known.slice(-3)),
      () => this.pick(known),
    ])();
  }

  /** Statements whose values are visible only until `finish` returns. */
  scope(depth, finish) {
    const outer = [...this.visible];
    for (let left = this.pick([0, 1, 3]); left > 0; left--) this.statement(depth + 1);
    finish();
    this.visible = outer;
  }

  yieldAll(types, op = "scf.yield") {
    const values = types.map((type) => this.operand(type));
    this.lines.push(`${op} ${values.join(", ")} : ${types.join(", ")}`);
  }

  withRegions(types, header, writeRegions) {
    const group = `%v${this.count++}`;
    const outer = [...this.visible];
    this.lines.push(`${group}:${types.length} = ${header}`);
    writeRegions();
    this.lines.push("}");
    this.visible = [...outer, ...types.map((type, i) => ({ name: `${group}#${i}`, type }))];
  }

  controlFlow(depth) {
    const types = [this.pick(ARGUMENTS), this.pick(ARGUMENTS)];
    const arm = (opening) => {
      if (opening) this.lines.push(opening);
      this.scope(depth, () => this.yieldAll(types));
    };
    const small = () =>
      this.define("i8", `arith.remsi ${this.operand("i8")}, ${this.constant("i8", 4n)} : i8`);
    const branch = () =>
      this.withRegions(types, `scf.if ${this.operand("i1")} -> (${types}) {`, () => [arm(), arm("} else {")]);
    const table = () => {
      const selector = this.define("index", `arith.index_cast ${small()} : i8 to index`);
      this.withRegions(types, `scf.index_switch ${selector} -> ${types}`, () =>
        ["case 1 {", "} case -1 {", "} default {"].map(arm),
      );
    };
    const loop = () => {
      const bounds = `${small()} to ${small()} step ${this.constant("i8", this.pick([1n, 2n]))}`;
      const inits = types.map((type) => this.operand(type));
      const outer = [...this.visible];
      const header = `scf.for ${this.fresh("i8")} = ${bounds} iter_args(${types.map((type, i) => `${this.fresh(type)} = ${inits[i]}`)})`;
      const inner = this.visible;
      this.visible = outer;
      this.withRegions(types, `${header} -> (${types}) : i8 {`, () => {
        this.visible = inner;
        arm();
      });
    };
    const once = () => this.withRegions(types, `scf.execute_region -> (${types}) {`, () => arm());
    const neighbours = () => {
      const condition = this.operand("i1");
      const opposite = this.define("i1", `arith.xori ${condition}, ${this.constant("i1", 1n)} : i1`);
      for (const tested of [condition, this.pick([condition, opposite])])
        this.withRegions(types, `scf.if ${tested} -> (${types}) {`, () => [arm(), arm("} else {")]);
    };
    const nested = () => {
      const [outer, inner] = [this.operand("i1"), this.operand("i1")];
      const otherwise = `} else {\nscf.yield ${types.map((type) => this.operand(type))} : ${types}`;
      this.withRegions(types, `scf.if ${outer} -> (${types}) {`, () => {
        this.withRegions(types, `scf.if ${inner} -> (${types}) {`, () => [arm(), this.lines.push(otherwise)]);
        this.lines.push(`scf.yield ${this.visible.slice(-2).map(({ name }) => name)} : ${types}`, otherwise);
      });
    };
    const countDown = () => {
      const all = ["i8", ...types];
      const [zero, one, ...inits] = [
        this.constant("i8", 0n),
        this.constant("i8", 1n),
        small(),
        ...types.map((type) => this.operand(type)),
      ];
      const outer = [...this.visible];
      const carried = all.map((type) => this.fresh(type));
      const inner = this.visible;
      this.visible = outer;
      this.withRegions(
        all,
        `scf.while (${carried.map((name, i) => `${name} = ${inits[i]}`)}) : (${all}) -> (${all}) {`,
        () => {
          this.visible = inner;
          const goesOn = this.define("i1", `arith.cmpi sgt, ${carried[0]}, ${zero} : i8`);
          this.lines.push(
            `scf.condition(${goesOn}) ${carried[0]}, ${types.map((type) => this.operand(type))} : ${all}`,
          );
          this.visible = [...outer];
          const passed = all.map((type) => this.fresh(type));
          this.lines.push(`} do {\n^body(${passed.map((name, i) => `${name}: ${all[i]}`)}):`);
          const left = this.define("i8", `arith.subi ${passed[0]}, ${one} : i8`);
          this.scope(depth, () =>
            this.lines.push(`scf.yield ${left}, ${types.map((type) => this.operand(type))} : ${all}`),
          );
        },
      );
    };
    const parallel = () => {
      const [from, to] = [small(), small()].map((bound) =>
        this.define("index", `arith.index_cast ${bound} : i8 to index`),
      );
      const [zero, one] = [0, 1].map((value) => this.constant("index", value));
      const [i, j] = ["i", "j"].map((stem) => `%${stem}${this.count++}`);
      const header = `scf.parallel (${i}, ${j}) = (${from}, ${zero}) to (${to}, ${one}) step (${one}, ${one}) init (${this.operand("i8")}) -> i8 {`;
      this.withRegions(["i8"], header, () => {
        this.define("i8", `arith.index_cast ${this.pick([i, j])} : index to i8`);
        this.scope(depth, () => {
          const sum = "^bb0(%p: i8, %q: i8):\n%r = arith.addi %p, %q : i8\nscf.reduce.return %r : i8";
          this.lines.push(`scf.reduce(${this.operand("i8")} : i8) {\n${sum}\n}`);
        });
      });
    };
    this.pick([branch, table, loop, once, neighbours, nested, countDown, parallel])();
  }

  statement(depth) {
    const [int, float] = [this.pick(["i8", "i8", "i32", "i64", "i1"]), this.pick(FLOATS)];
    const wide = int === "i1" ? "i8" : int;
    const two = (type) => `${this.operand(type)}, ${this.operand(type)}`;
    const cast = (op, from, to) => this.define(to, `arith.${op} ${this.operand(from)} : ${from} to ${to}`);
    const widths = () =>
      this.pick([
        ["i1", "i8"],
        ["i8", "i32"],
        ["i8", "i64"],
        ["i32", "i64"],
      ]);
    const precisions = () =>
      this.pick([
        ["f16", "f32"],
        ["f32", "f64"],
      ]);
    const binary = () => this.define(int, `arith.${this.pick(BINARY)} ${two(int)} : ${int}`);
    const byConstant = (ops, values) =>
      this.define(
        wide,
        `arith.${this.pick(ops)} ${this.operand(wide)}, ${this.constant(wide, this.pick(values))} : ${wide}`,
      );
    const pair = (op, second, types) => {
      const operands = two(wide);
      this.lines.push(`${this.fresh(wide)}, ${this.fresh(second)} = arith.${op} ${operands} : ${types}`);
    };
    this.pick([
      binary,
      binary,
      () => [binary(), binary(), binary()],
      () => byConstant(DIVISIONS, [1n, 2n, 7n, -3n]),
      () => byConstant(["shli", "shrsi", "shrui"], [0n, 1n, 7n]),
      () =>
        this.define(
          wide,
          `math.${this.pick(["absi", "ctlz", "cttz", "ctpop"])} ${this.operand(wide)} : ${wide}`,
        ),
      () => this.define("i1", `arith.cmpi ${this.pick(PREDICATES)}, ${two(int)} : ${int}`),
      () => this.define("i1", `arith.cmpf ${this.pick(FLOAT_PREDICATES)}, ${two(float)} : ${float}`),
      () => this.define("i1", `arith.xori ${this.operand("i1")}, ${this.constant("i1", 1n)} : i1`),
      () => this.define(int, `arith.select ${this.operand("i1")}, ${two(int)} : ${int}`),
      () => this.define(float, `arith.${this.pick(FLOAT_BINARY)} ${two(float)} : ${float}`),
      () => this.define(float, `${this.pick(FLOAT_UNARY)} ${this.operand(float)} : ${float}`),
      () => cast(this.pick(["extsi", "extui"]), ...widths()),
      () => cast("trunci", ...widths().toReversed()),
      () => cast("extf", ...precisions()),
      () => cast("truncf", ...precisions().toReversed()),
      () => cast(this.pick(["sitofp", "uitofp"]), int, float),
      () => pair(this.pick(["mulsi_extended", "mului_extended"]), wide, wide),
      () => pair("addui_extended", "i1", `${wide}, i1`),
      ...(depth < 2 ? [() => this.controlFlow(depth), () => this.controlFlow(depth)] : []),
    ])();
  }

  /** Two or three ways into one block. */
  diamond() {
    const type = this.pick(ARGUMENTS);
    const [side, join] = [`^side${this.count}`, `^join${this.count++}`];
    const direct = () => `${join}(${this.operand(type)} : ${type})`;
    const other = () => this.pick([direct, () => side])();
    const branch = () => `cf.cond_br ${this.operand("i1")}, ${direct()}, ${other()}`;
    const table = () =>
      `cf.switch ${this.operand("i8")} : i8, [default: ${side}, -1: ${direct()}, 1: ${other()}]`;
    this.lines.push(this.pick([branch, table])(), `${side}:`);
    this.scope(0, () => this.lines.push(`cf.br ${direct()}`));
    this.lines.push(`${join}(${this.fresh(type)}: ${type}):`);
  }

  function() {
    while (this.choices.length > 0)
      this.pick([...Array(11).fill(() => this.statement(0)), () => this.diamond()])();
    const results = this.visible
      .filter(({ type }) => type !== "index")
      .filter((_, i, all) => i % 3 === 0 || i > all.length - 4);
    const types = results.map(({ type }) => type);
    const parameters = ARGUMENTS.map((type, i) => `%a${i}: ${type}`);
    const end = `return ${results.map(({ name }) => name)} : ${types}`;
    return [`func.func @f(${parameters}) -> (${types}) {`, ...this.lines, end, "}"].join("\n");
  }
}

export const program = fc
  .array(fc.noBias(fc.nat(5039)), { minLength: 10, maxLength: 250, size: "max" })
  .map((choices) => new Writer([...choices]).function());

const argument = (type) => fc.constantFrom(...(type in INTEGERS ? integerValues(type) : FLOAT_VALUES));
export const argumentLists = fc.array(fc.tuple(...ARGUMENTS.map(argument)), { minLength: 3, maxLength: 3 });
