/** Text in MLIR's generic syntax, generated without help from our printer. */
import fc from "fast-check";

/** Not f80 or f128, whose decimal text mlir-opt itself reads back through a double. */
const FLOAT_WIDTHS = {
  f16: 16,
  bf16: 16,
  f32: 32,
  f64: 64,
  tf32: 19,
  f8E4M3FN: 8,
  f8E5M2: 8,
  f8E4M3: 8,
  f8E3M4: 8,
  f8E4M3FNUZ: 8,
  f8E5M2FNUZ: 8,
  f8E4M3B11FNUZ: 8,
  f8E8M0FNU: 8,
  f6E2M3FN: 6,
  f6E3M2FN: 6,
  f4E2M1FN: 4,
};
const floatName = fc.constantFrom(...Object.keys(FLOAT_WIDTHS));
const integerName = fc
  .tuple(fc.constantFrom("i", "si", "ui"), fc.constantFrom(2, 8, 13, 32, 64, 100))
  .map((parts) => parts.join(""));
const scalarType = fc.oneof(floatName, integerName, fc.constantFrom("index", "i1"));
const list = (element, maxLength = 3) => fc.array(element, { maxLength }).map((items) => items.join(", "));
const template = (strings, ...parts) =>
  fc.tuple(...parts).map((values) => String.raw({ raw: strings }, ...values));

function literal(type) {
  if (type === "i1") return fc.constantFrom("true", "false");
  if (type in FLOAT_WIDTHS) {
    const bits = fc
      .bigInt(0n, 2n ** BigInt(FLOAT_WIDTHS[type]) - 1n)
      .map((value) => `0x${value.toString(16)}`);
    const decimal = fc.double({ min: 1e-3, max: 5, noNaN: true }).map((value) => value.toExponential(17));
    return fc.oneof(bits, decimal);
  }
  const width = type === "index" ? 64n : BigInt(type.replace(/\D/g, ""));
  const half = 2n ** (width - 1n);
  return fc
    .bigInt(type.startsWith("u") ? 0n : -half, type.startsWith("u") ? 2n * half - 1n : half - 1n)
    .map(String);
}

const byte = fc.nat(255).map((value) => `\\${value.toString(16).padStart(2, "0")}`);
const string = fc
  .array(fc.oneof(byte, fc.constantFrom("a", " ", "é", "𝄞", "\\n", '\\"', "\\\\", ">", "%0")), {
    maxLength: 5,
  })
  .map((pieces) => `"${pieces.join("")}"`);
const shape = (extent) =>
  fc.array(extent, { maxLength: 3 }).map((extents) => extents.map((each) => `${each}x`).join(""));
const anyShape = shape(fc.constantFrom("?", 0, 1, 7, 128));

const dense = fc
  .tuple(scalarType, fc.constantFrom([1, 1], [2, 3], [3, 40]))
  .chain(([type, [rows, columns]]) => {
    const exactly = (element, length) =>
      fc.array(element, { minLength: length, maxLength: length }).map((items) => `[${items}]`);
    const contents = fc.oneof(literal(type), exactly(exactly(literal(type), columns), rows));
    return contents.map((text) => `dense<${text}> : tensor<${rows}x${columns}x${type}>`);
  });

const dictionaryOf = (value) =>
  fc
    .uniqueArray(
      fc.tuple(fc.constantFrom("a", "b.c", '"with space"', "__proto__", "constructor", "Z"), value),
      { maxLength: 3, selector: ([key]) => key },
    )
    .map((entries) => `{${entries.map(([key, text]) => `${key} = ${text}`).join(", ")}}`);

const { type, attribute } = fc.letrec((tie) => ({
  type: fc.oneof(
    { maxDepth: 2 },
    scalarType,
    fc.constantFrom(
      "none",
      "!other.thing",
      '!other.pair<[1, "]"] -> x>',
      "complex<f32>",
      "tensor<*xf32>",
      "vector<2x[4]xi8>",
    ),
    template`tensor<${anyShape}${scalarType}${fc.constantFrom("", ', "encoded"')}>`,
    template`memref<${anyShape}${scalarType}${fc.constantFrom("", ", 0", ", 3")}>`,
    template`memref<?x4xf32, strided<[${fc.constantFrom("?", -4, 8)}, 1], offset: ${fc.constantFrom("?", 0, 5)}>>`,
    template`tuple<${list(tie("type"))}>`,
    template`(${list(tie("type"))}) -> (${list(tie("type"))})`,
  ),
  attribute: fc.oneof(
    { maxDepth: 2 },
    scalarType.chain((name) => literal(name).map((text) => (name === "i1" ? text : `${text} : ${name}`))),
    fc.constantFrom(
      "unit",
      "-7",
      "2.5",
      "@f",
      '@a::@"b c"',
      "#other.flag",
      "#other.pair<1, (2)> : i32",
      "array<i64>",
    ),
    fc
      .constantFrom("i1", "i8", "i64", "f32", "f64")
      .chain((name) => template`array<${fc.constant(name)}: ${literal(name)}, ${literal(name)}>`),
    string,
    dense,
    tie("type"),
    template`[${list(tie("attribute"))}]`,
    dictionaryOf(tie("attribute")),
  ),
}));

export { attribute, type };

const location = fc.constantFrom(
  "",
  "",
  " loc(unknown)",
  ' loc("a.py":3:4)',
  ' loc("a.py":3:4 to 5:6)',
  ' loc(callsite("f"("b":1:2) at "c":3:4))',
  ' loc(fused<"why">["a":1:1, "b":2:2])',
);

const { operation } = fc.letrec((tie) => ({
  operation: fc.record({
    uses: fc.array(fc.nat(), { maxLength: 3 }),
    results: fc.array(type, { maxLength: 3 }),
    grouped: fc.boolean(),
    attributes: dictionaryOf(attribute),
    properties: fc.option(dictionaryOf(attribute), { freq: 2 }),
    location,
    regions: fc.oneof(
      { maxDepth: 2 },
      fc.constant([]),
      fc.array(fc.array(tie("block"), { maxLength: 3 }), { maxLength: 2 }),
    ),
  }),
  block: fc.record({
    arguments: fc.array(type, { maxLength: 2 }),
    operations: fc.array(tie("operation"), { maxLength: 2 }),
    jumps: fc.array(fc.nat(), { maxLength: 2 }),
  }),
}));

function render(operations) {
  let count = 0;
  const fresh = (valueType) => ({ name: `%v${count++}`, type: valueType });
  const regionText = (blocks, outer) => {
    // The entry block dominates the others, so they may use its values.
    const fromEntry = [...outer];
    const texts = blocks.map((block, i) => {
      const args = block.arguments.map(fresh);
      const visible = i === 0 ? fromEntry : [...fromEntry];
      visible.push(...args);
      const body = block.operations.map((op) => opText(op, visible));
      const targets =
        blocks.length > 1 ? block.jumps.map((jump) => `^b${1 + (jump % (blocks.length - 1))}`) : [];
      if (blocks.length > 1)
        body.push(`"other.jump"()${targets.length > 0 ? `[${targets}]` : ""} : () -> ()`);
      return `^b${i}(${args.map((arg) => `${arg.name}: ${arg.type}`)}):\n${body.join("\n")}`;
    });
    return `{\n${texts.join("\n")}\n}`;
  };
  const opText = (op, visible) => {
    const operands = visible.length > 0 ? op.uses.map((use) => visible[use % visible.length]) : [];
    const regions =
      op.regions.length > 0 ? `(${op.regions.map((blocks) => regionText(blocks, visible))})` : "";
    const group = op.grouped && op.results.length > 0 ? fresh().name : undefined;
    const results = op.results.map((each, i) =>
      group ? { name: `${group}#${i}`, type: each } : fresh(each),
    );
    visible.push(...results);
    const names = group ? `${group}:${results.length}` : results.map(({ name }) => name).join(", ");
    const signature = `(${operands.map((operand) => operand.type)}) -> (${op.results})`;
    const properties = op.properties ? `<${op.properties}>` : "";
    return `${names && `${names} = `}"other.op"(${operands.map(({ name }) => name)}) ${properties} ${regions} ${op.attributes} : ${signature}${op.location}`;
  };
  const visible = [];
  return `${operations.map((op) => opText(op, visible)).join("\n")}\n`;
}

export const genericModule = fc.array(operation, { minLength: 1, maxLength: 3 }).map(render);
