/**
 * Changing a tensor's layout by warp shuffles, where each warp already holds the elements that it needs.
 *
 * Both layouts are cut into common pieces, each of which lies in one input of the source and one of the result.
 * A shuffle lets the receiver choose the lane, but only the sender choose the register. So the hard pieces are
 * those that go from registers to lanes. For such a bit x, in order of preference:
 *
 *  - Two lanes hold the same elements. One sends x = 0 and the other x = 1.
 *  - A bit y goes the other way. In round j, the lanes with y send their x = j ^ y, and the lanes that want x
 *    read from those with y = j ^ x. Every shuffle is useful to every lane.
 *  - Both registers are shuffled, and each receiver drops one.
 */
import { REPLICATED } from "./digits.ts";
import { LANES, type RegisterInput, type RegisterLayout } from "./registers.ts";

/** The digit `number / place % size`, of a register's number or of a thread's in its role. */
export interface Field {
  readonly place: number;
  readonly size: number;
}

/** A digit of the source's register number that a digit of the thread's number decides. */
export interface Pick {
  readonly register: number;
  readonly by: Field;
}

export interface Rotation {
  /** The places of x in the source's register number and in the receiver's lane. */
  readonly x: { readonly register: number; readonly lane: number };
  /** The places of y in the sender's lane and in the result's register number. */
  readonly y: { readonly lane: number; readonly register: number };
}

/** A digit of the receiver's thread or register number, and the place that it has in the source. */
export interface Move {
  readonly from: Field;
  readonly place: number;
}

export interface ShufflePlan {
  /** Where the result's first element lies. */
  readonly start: { readonly register: number; readonly lane: number };
  readonly registerByRegister: readonly Move[];
  readonly laneByRegister: readonly Move[];
  readonly laneByThread: readonly Move[];
  readonly sendersPicks: readonly Pick[];
  readonly rotations: readonly Rotation[];
  readonly receiversPicks: readonly Pick[];
}

interface Place {
  readonly input: RegisterInput;
  readonly place: number;
}

/** Without `to`, the result has only one of the piece's values. */
interface Piece {
  readonly size: number;
  readonly from: Place;
  readonly to?: Place;
}

const LANE_BITS = Array.from({ length: Math.log2(LANES) }, (_, bit) => 1 << bit);

/** The strides at which a layout's digits end, and each bit of its lanes. */
function cutsOf(layout: RegisterLayout, axis: number): number[] {
  return layout
    .digitsAlong(axis)
    .flatMap(({ input, size, stride }) =>
      input === "lane"
        ? LANE_BITS.filter((bit) => bit < size).map((bit) => 2 * bit * stride)
        : [size * stride],
    );
}

function placeOf(layout: RegisterLayout, axis: number, stride: number): Place | undefined {
  const digit = layout.digitsAlong(axis).find((it) => stride < it.stride * it.size);
  return digit && { input: digit.input, place: (digit.place * stride) / digit.stride };
}

function piecesAlong(
  from: RegisterLayout,
  to: RegisterLayout,
  axis: number,
  extent: number,
  offset: number,
): Piece[] | undefined {
  const wanted = [1, ...cutsOf(to, axis)];
  const cuts = [
    ...new Set([...cutsOf(from, axis), ...wanted.slice(0, wanted.findIndex((cut) => cut >= extent) + 1)]),
  ].sort((a, b) => a - b);
  const span = cuts.find((cut) => cut >= extent) ?? extent;
  if (offset % span !== 0 || cuts.some((cut, i) => i > 0 && cut % cuts[i - 1] !== 0)) return undefined;
  return cuts.slice(0, -1).flatMap((stride, i) => {
    const source = placeOf(from, axis, stride);
    const result = stride < span ? placeOf(to, axis, stride) : undefined;
    return source ? [{ size: cuts[i + 1] / stride, from: source, to: result }] : [];
  });
}

function threadField({ input, place }: Place, size: number): Field {
  return { place: input === "warp" ? place * LANES : place, size };
}

/** Takes the item that `fits` out of a list, or else the first. */
function takeBest<T>(items: T[], fits: (item: T) => boolean): T | undefined {
  return items.splice(Math.max(0, items.findIndex(fits)), 1)[0];
}

/** How the tile of `shape` at `offsets` in `from` gets the layout `to`, unless an element would leave its warp. */
export function planShuffles(
  from: RegisterLayout,
  to: RegisterLayout,
  shape: readonly number[],
  offsets: readonly number[],
): ShufflePlan | undefined {
  const pieces: Piece[] = [];
  for (const [axis, extent] of shape.entries()) {
    const along = piecesAlong(from, to, axis, extent, offsets[axis]);
    if (!along) return undefined;
    pieces.push(...along);
  }
  const leavesWarp = ({ from, to }: Piece): boolean =>
    from.input === "warp" && (to?.input !== "warp" || to.place !== from.place);
  if (pieces.some(leavesWarp)) return undefined;

  const going = (source: RegisterInput, result: RegisterInput): { size: number; from: number; to: Place }[] =>
    pieces.flatMap(({ size, from, to }) =>
      from.input === source && to?.input === result ? [{ size, from: from.place, to }] : [],
    );
  const moves = (source: RegisterInput, result: RegisterInput): Move[] =>
    going(source, result).map(({ size, from, to }) => ({ from: threadField(to, size), place: from }));

  const laneByThread = [...moves("lane", "lane"), ...moves("lane", "warp")];
  const laneByRegister = moves("lane", "register");
  const sendersPicks = moves("register", "warp").map(({ from, place }) => ({ register: place, by: from }));
  const [rotations, receiversPicks]: [Rotation[], Pick[]] = [[], []];
  const copies = LANE_BITS.filter((bit) =>
    from
      .digitsAlong(REPLICATED)
      .some(({ input, place, size }) => input === "lane" && place <= bit && bit < place * size),
  );
  // A bit whose own lanes hold copies goes first: it needs no shuffle.
  const spread = moves("register", "lane").sort(
    (a, b) => Number(copies.includes(b.from.place)) - Number(copies.includes(a.from.place)),
  );
  for (const { from: by, place: register } of spread) {
    const copy = takeBest(copies, (bit) => bit === by.place);
    const y = copy ? undefined : takeBest(laneByRegister, ({ place }) => place === by.place);
    if (copy) sendersPicks.push({ register, by: { place: copy, size: 2 } });
    else if (y)
      rotations.push({ x: { register, lane: by.place }, y: { lane: y.place, register: y.from.place } });
    else receiversPicks.push({ register, by });
    const sender = copy ?? y?.place;
    if (sender) laneByThread.push({ from: by, place: sender });
  }
  laneByThread.push(...copies.map((place) => ({ from: { place, size: 2 }, place })));
  return {
    start: from.locate(offsets),
    registerByRegister: moves("register", "register"),
    laneByRegister,
    laneByThread: laneByThread.sort((a, b) => a.place - b.place),
    sendersPicks,
    rotations,
    receiversPicks,
  };
}

/** Whether the lane that a thread reads is its own, but for a constant mask. */
export function isButterfly({ laneByThread }: ShufflePlan): boolean {
  return laneByThread.filter(({ from, place }) => from.place === place).length === LANE_BITS.length;
}

/** What a plan is carried out with: a compiler's instructions, or a count of them. */
export interface Warp<Word> {
  /** The option that a digit of the thread's number names. */
  select(by: Field, options: readonly Word[]): Word;
  /** From the lane that the plan's `laneByThread` gives, with the bits of `mask` flipped. */
  shuffle(word: Word, mask: number): Word;
}

/** One register of the result, from those of the source. */
export function shuffledRegister<Word>(
  plan: ShufflePlan,
  source: readonly Word[],
  result: number,
  warp: Warp<Word>,
): Word {
  const digit = (number: number, { place, size }: Field): number => Math.floor(number / place) % size;
  const placed = (moves: readonly Move[]): number =>
    moves.reduce((sum, { from, place }) => sum + digit(result, from) * place, 0);
  const bit = (place: number): Field => ({ place, size: 2 });
  const options = ({ size }: Field, option: (value: number) => Word): Word[] =>
    Array.from({ length: size }, (_, value) => option(value));

  const picked = (picks: readonly Pick[], register: number, then: (register: number) => Word): Word => {
    const [pick, ...rest] = picks;
    if (!pick) return then(register);
    const option = (value: number): Word => picked(rest, register + value * pick.register, then);
    return warp.select(pick.by, options(pick.by, option));
  };
  // In `register`, each x stands for its round until the sender has put its own x in that place.
  const sent = ([rotation, ...rest]: readonly Rotation[], register: number): Word => {
    if (!rotation) return picked(plan.sendersPicks, register, (at) => source[at]);
    const { x, y } = rotation;
    const other = register + (digit(register, bit(x.register)) ? -x.register : x.register);
    return warp.select(bit(y.lane), [sent(rest, register), sent(rest, other)]);
  };
  const received = ([rotation, ...rest]: readonly Rotation[], register: number, mask: number): Word => {
    if (!rotation)
      return picked(plan.receiversPicks, register, (at) => {
        const word = sent(plan.rotations, at);
        return mask === 0 && isButterfly(plan) ? word : warp.shuffle(word, mask);
      });
    const { x, y } = rotation;
    const option = (wanted: number): Word => {
      const round = wanted ^ digit(result, bit(y.register));
      return received(rest, register + round * x.register, mask + round * y.lane);
    };
    return warp.select(bit(x.lane), options(bit(x.lane), option));
  };
  return received(
    plan.rotations,
    plan.start.register + placed(plan.registerByRegister),
    plan.start.lane + placed(plan.laneByRegister),
  );
}
