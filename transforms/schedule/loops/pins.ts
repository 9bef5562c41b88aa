/**
 * The choices of a schedule, as attributes. A user may write any of them; `tile-plan-schedule` fills in the
 * rest, and the pass that carries one out removes it.
 */
import {
  ArrayAttr,
  type Attribute,
  type Attributes,
  arrayAttr,
  boolAttr,
  DictionaryAttr,
  dictionaryAttr,
  edit,
  IntegerAttr,
  i1,
  integerAttr,
  type Operation,
  opError,
  unitAttr,
} from "../../../ir/index.ts";

/** The released names of pins, and the present ones. Both work, as options and as attributes. */
export const RETIRED_PINS: Readonly<Record<string, string>> = {
  band: "raster-width",
  issuers: "mma-warps",
  storer: "store-warp",
  teams: "ping-pong-tiles",
};

export const LARGEST_PIN = 2 ** 31 - 1;

const attributeFor = (option: string): string => `tile.${option.replaceAll("-", "_")}`;

export class Pin<T> {
  readonly #retired: string | undefined;

  constructor(
    readonly name: string,
    private readonly expected: string,
    readonly decode: (attribute: Attribute) => T | undefined,
    private readonly encode: (value: T) => Attribute,
  ) {
    const [retired] =
      Object.entries(RETIRED_PINS).find(([, present]) => attributeFor(present) === name) ?? [];
    this.#retired = retired && attributeFor(retired);
  }

  of(op: Operation): T | undefined {
    const name = this.#retired && !(this.name in op.attributes) ? this.#retired : this.name;
    const attribute = op.attributes[name];
    const value = attribute && this.decode(attribute);
    if (!attribute || value !== undefined) return value;
    throw opError(op, `attribute '${name}' must be ${this.expected}, but got ${attribute}`);
  }

  /** Undefined removes the attribute. */
  set(op: Operation, value: T | undefined): Operation {
    return edit(op, ({ attributes }) => {
      if (this.#retired) delete attributes[this.#retired];
      if (value === undefined) delete attributes[this.name];
      else attributes[this.name] = this.encode(value);
    });
  }

  /** For an op that is being built. */
  attributes(value: T | undefined): Attributes {
    return value === undefined ? {} : { [this.name]: this.encode(value) };
  }
}

function flag(name: string): Pin<boolean> {
  const decode = (attribute: Attribute): boolean | undefined =>
    attribute === unitAttr || attribute === boolAttr(true)
      ? true
      : attribute === boolAttr(false)
        ? false
        : undefined;
  return new Pin(name, "true or false", decode, (value) => (value ? unitAttr : boolAttr(false)));
}

function count(name: string, least: number, most = LARGEST_PIN): Pin<number> {
  const decode = (attribute: Attribute): number | undefined =>
    IntegerAttr.is(attribute) && attribute.type !== i1 && attribute.value >= least && attribute.value <= most
      ? Number(attribute.value)
      : undefined;
  return new Pin(name, `an integer from ${least} to ${most}`, decode, (value) => integerAttr(value));
}

function positions(name: string): Pin<readonly number[]> {
  const position = count(name, 0).decode;
  const decode = (attribute: Attribute): readonly number[] | undefined => {
    const list = ArrayAttr.is(attribute) ? attribute.elements.map(position) : [undefined];
    return list.every((item) => item !== undefined) ? list : undefined;
  };
  return new Pin(name, "a list of positions", decode, (list) =>
    arrayAttr(list.map((item) => integerAttr(item))),
  );
}

/** Named integers. */
export function recordPin<T extends Record<keyof T, number>>(
  name: string,
  fields: readonly (keyof T & string)[],
): Pin<T> {
  const decode = (attribute: Attribute): T | undefined => {
    const entries = fields.flatMap((field) => {
      const entry = DictionaryAttr.is(attribute) ? attribute.entries[field] : undefined;
      return entry && IntegerAttr.is(entry) ? [[field, Number(entry.value)]] : [];
    });
    return entries.length === fields.length ? Object.fromEntries(entries) : undefined;
  };
  const encode = (value: T): Attribute =>
    dictionaryAttr(Object.fromEntries(fields.map((field) => [field, integerAttr(value[field])])));
  return new Pin(name, `a dictionary of the integers ${fields.join(", ")}`, decode, encode);
}

/** On a `tile.grid`. */
export const gridPins = {
  /** The choices are made, so planning leaves the grid alone. */
  planned: flag("tile.planned"),
  specialize: flag("tile.specialize"),
  persistent: flag("tile.persistent"),
  /** Blocks in a cluster that shares loads. */
  multicast: count("tile.multicast", 1, 8),
  /** The width, in tiles, of the groups in which points are visited. */
  rasterWidth: count("tile.raster_width", 0),
  splitK: count("tile.split_k", 0),
  streamK: flag("tile.stream_k"),
  /** A warp of its own issues the stores by TMA. */
  storeWarp: flag("tile.store_warp"),
  /** What does not fit in the staging buffers waits in registers until the next point is under way. */
  holdStores: flag("tile.hold_stores"),
  /** The axis along which such a cluster lies. */
  multicastAxis: count("tile.multicast_axis", 0),
  /** Two consumer groups take the points in turn. */
  pingPongTiles: flag("tile.ping_pong_tiles"),
  pingPong: flag("tile.ping_pong"),
  overlap: flag("tile.overlap"),
  /** tcgen05 MMAs get warps of their own. */
  mmaWarps: flag("tile.mma_warps"),
  /** A cluster of two multiplies as a pair, each block holding half of B. */
  pair: flag("tile.pair"),
  /** A warpgroup of its own scales accumulators in TMEM. */
  rescaleWarps: flag("tile.rescale_warps"),
  /** A running maximum follows its row only in large steps. */
  lagMaxima: flag("tile.lag_maxima"),
  /** A persistent CTA takes over tiles whose CTAs have not started. */
  stealWork: flag("tile.steal_work"),
  splitMasks: flag("tile.split_masks"),
  prefetch: flag("tile.prefetch"),
  /** Gathers by consecutive indices become loads, which take shared memory where MMAs read them. */
  findRectangles: flag("tile.find_rectangles"),
  deferSums: flag("tile.defer_sums"),
  /** The function's arguments whose TMA copies L2 should drop first. */
  evictFirst: positions("tile.evict_first"),
  /** MMAs may use wgmma or tcgen05. */
  asyncMma: flag("tile.async_mma"),
  /** Accumulators of 64 rows lie on both halves of TMEM's lanes, even if they would fit on one. */
  foldAccumulators: flag("tile.fold_accumulators"),
  /** The slices of one tensor read one scratch buffer, which lives from the first of them to the last. */
  shareScratch: flag("tile.share_scratch"),
  /** Bytes of shared memory that rings and staging leave for the scratch space of later passes. */
  reserve: count("tile.reserve", 0),
} as const;

/** On an `scf.for`: how many iterations' loads may be under way. */
export const stagesPin = count("tile.stages", 1);

/** On an `scf.for` whose iterations are points of a grid, and so conflict only through atomics. */
export const pointsPin = flag("tile.independent");

/** On a `tile.alloc`: the buffer becomes a ring of this many slots, which its copies fill ahead of time. */
export const slotsPin = count("tile.slots", 1);

/** On a `tile.store` or `tile.atomic_add`: it goes out by TMA, through at most this many bytes of shared memory. */
export const stagingPin = count("tile.staging", 0);

/** On an exponential with `afn`: one in this many is a polynomial; 0 for none. */
export const polynomialPin = count("tile.polynomial", 0);

/** On an `arith.mulf` of tensors: a warp whose right operands are all one skips it. */
export const skipOnesPin = flag("tile.skip_ones");

/** On an `arith.mulf` of widened 16-bit factors: `mma.sync` makes these products, in the sum that takes them. */
export const dotProductPin = flag("tile.dot_product");

/** On an `mbarrier.alloc`, in IR that earlier releases printed. It has no effect. */
export const slackPin = flag("tile.slack");
