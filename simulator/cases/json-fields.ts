/** A launch description, or a file that it names, is wrong. */
export class CaseError extends Error {}

/** A value in a JSON file, read with errors that give its path. */
export class Field {
  readonly value: unknown;
  private readonly file: string;
  private readonly path: string;

  constructor(value: unknown, file: string, path: string = "") {
    this.value = value;
    this.file = file;
    this.path = path;
  }

  fail(problem: string): never {
    throw new CaseError(`${this.file}: ${this.path || "the file"} ${problem}`);
  }

  private expected(what: string): never {
    return this.fail(
      this.value === undefined
        ? `is missing; it must be ${what}`
        : `must be ${what}, not ${JSON.stringify(this.value).slice(0, 60)}`,
    );
  }

  /** The members of an object. If `known` is given, any other name is an error. */
  members(known?: readonly string[]): [string, Field][] {
    const { value } = this;
    if (typeof value !== "object" || value === null || Array.isArray(value)) this.expected("an object");
    return Object.entries(value).map(([name, member]) => {
      const field = new Field(member, this.file, this.path ? `${this.path}.${name}` : name);
      if (known && !known.includes(name)) field.fail(`is not one of the known fields: ${known.join(", ")}`);
      return [name, field];
    });
  }

  optional(name: string): Field | undefined {
    return this.members().find(([key]) => key === name)?.[1];
  }

  get(name: string): Field {
    return this.optional(name) ?? new Field(undefined, this.file, this.path ? `${this.path}.${name}` : name);
  }

  items(): Field[] {
    if (!Array.isArray(this.value)) this.expected("an array");
    return this.value.map((item, index) => new Field(item, this.file, `${this.path}[${index}]`));
  }

  string(): string {
    return typeof this.value === "string" ? this.value : this.expected("a string");
  }

  boolean(): boolean {
    return typeof this.value === "boolean" ? this.value : this.expected("true or false");
  }

  number(): number {
    return typeof this.value === "number" ? this.value : this.expected("a number");
  }

  integer(minimum: number = 0, maximum: number = Number.MAX_SAFE_INTEGER): number {
    const { value } = this;
    if (typeof value === "number" && Number.isInteger(value) && value >= minimum && value <= maximum)
      return value;
    return this.expected(`an integer from ${minimum} to ${maximum}`);
  }

  /** A double cannot hold every 64-bit integer, so digits in a string count too. */
  bigInteger(minimum: bigint, maximum: bigint): bigint {
    const digits = typeof this.value === "object" ? "" : String(this.value);
    if (/^-?\d+$/.test(digits) && BigInt(digits) >= minimum && BigInt(digits) <= maximum)
      return BigInt(digits);
    return this.expected(`an integer from ${minimum} to ${maximum}`);
  }

  counts(): number[] {
    return this.items().map((item) => item.integer());
  }

  keyOf<Key extends string>(table: Readonly<Record<Key, unknown>>): Key {
    const keys = Object.keys(table).filter((key): key is Key => key in table);
    return keys.find((key) => key === this.value) ?? this.expected(`one of ${keys.join(", ")}`);
  }
}
