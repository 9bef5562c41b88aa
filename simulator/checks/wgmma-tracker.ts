import type { SimNote } from "../diagnostics.ts";
import type { Instruction, RegisterUse } from "../program/program.ts";
import { locate } from "../ptx/source.ts";
import { type Access, describeThread, KINDS, shortName, WarpAgent, WHOLE_WARP } from "./access.ts";
import type { WarpOrder } from "./warp-order.ts";

/** What a register was last used for. */
interface RegisterState {
  /** The wgmma that uses it, by its number in the warp's sequence; 0 for none. */
  wgmma: number;
  user: Instruction | null;
  /** The accumulator's shape, or null for an A operand. */
  shape: string | null;
  /** Its last ordinary access, and how many fences came before that. */
  toucher: Instruction | null;
  touchedAfterFences: number;
}

const WAIT = { message: "missing: wgmma.commit_group, and a wgmma.wait_group that covers it, before this" };

/** A warp's wgmmas in flight, and the registers that they hold. They are numbered from 1, alike in all four warps. */
export class WgmmaTracker {
  private issued = 0;
  private fences = 0;
  private batchIsFenced = false;
  private readonly groups: number[] = [];
  private readonly registers = new Map<number, RegisterState>();
  private readonly order: WarpOrder;
  private readonly names: ReadonlyMap<number, string>;

  constructor(order: WarpOrder, names: ReadonlyMap<number, string>) {
    this.order = order;
    this.names = names;
  }

  private get done(): number {
    return this.order.reached[WarpAgent.wgmma];
  }

  private state(slot: number): RegisterState {
    let state = this.registers.get(slot);
    if (!state) {
      state = { wgmma: 0, user: null, shape: null, toucher: null, touchedAfterFences: -1 };
      this.registers.set(slot, state);
    }
    return state;
  }

  private subject(instruction: Instruction): string {
    return `${shortName(instruction)} by ${describeThread(this.order.actor, WHOLE_WARP)}`;
  }

  private userNote({ user, shape }: RegisterState): SimNote[] {
    return user
      ? [
          {
            message: `this wgmma may still be using it as ${shape ? "its accumulator" : "its A operand"}`,
            location: locate(user),
          },
        ]
      : [];
  }

  private reportBusy(instruction: Instruction, slot: number, verb: string): void {
    const state = this.state(slot);
    this.order.reporter.error("race", instruction, state.user, () => ({
      message: `race: ${this.subject(instruction)} ${verb} register ${this.names.get(slot)}`,
      notes: [...this.userNote(state), WAIT],
    }));
  }

  /** An ordinary instruction uses registers that some wgmma also uses. */
  use(instruction: Instruction, { reads, writes, isCopy }: RegisterUse): void {
    if (isCopy && (reads[0] === writes[0] || this.copyPending(instruction, reads[0], writes[0]))) return;
    for (const slot of reads) {
      const state = this.state(slot);
      if (state.shape !== null && state.wgmma > this.done) this.reportBusy(instruction, slot, "reads");
      if (state.shape !== null) this.touch(state, instruction);
    }
    for (const slot of writes) {
      const state = this.state(slot);
      if (state.wgmma > this.done) this.reportBusy(instruction, slot, "writes");
      this.touch(state, instruction);
    }
  }

  private touch(state: RegisterState, instruction: Instruction): void {
    state.toucher = instruction;
    state.touchedAfterFences = this.fences;
  }

  /** ptxas gives both sides of such a `mov` one register when it can, so the copy is as busy as its source. */
  private copyPending(instruction: Instruction, from: number, to: number): boolean {
    const source = this.state(from);
    if (source.shape === null || source.wgmma <= this.done) return false;
    this.order.reporter.departure("wgmma-register-copy", "race", instruction, () => ({
      message: `${this.subject(instruction)} copies register ${this.names.get(from)} while a wgmma writes it; ptxas must remove the copy or serialise the wgmmas`,
      notes: this.userNote(source),
    }));
    this.registers.set(to, { ...source });
    return true;
  }

  fence(): void {
    this.fences++;
    this.batchIsFenced = true;
  }

  /** Returns the access with which the wgmma reads shared memory. */
  issue(instruction: Instruction, shape: string, accumulators: Int32Array, operands: Int32Array): Access {
    this.issued++;
    if (this.fences === 0) this.reportUnfenced(instruction, "is the warp's first wgmma", null);
    for (const slot of operands) this.hold(instruction, slot, null);
    for (const slot of accumulators) this.hold(instruction, slot, shape);
    const { order } = this;
    return order.access(
      KINDS.wgmmaRead,
      instruction,
      order.actor.firstAgent + WarpAgent.wgmma,
      WHOLE_WARP,
      this.issued,
    );
  }

  private hold(instruction: Instruction, slot: number, shape: string | null): void {
    const state = this.state(slot);
    if (state.wgmma > this.done && state.shape !== shape)
      this.reportBusy(instruction, slot, shape ? "accumulates in" : "reads");
    if (state.touchedAfterFences === this.fences)
      this.reportUnfenced(instruction, `uses register ${this.names.get(slot)}`, state.toucher);
    state.wgmma = this.issued;
    state.user = instruction;
    state.shape = shape;
  }

  private reportUnfenced(instruction: Instruction, problem: string, toucher: Instruction | null): void {
    const finding = (): { message: string; notes: SimNote[] } => ({
      message: `no wgmma fence: ${this.subject(instruction)} ${problem}`,
      notes: [
        ...(toucher ? [{ message: "the register was last accessed here", location: locate(toucher) }] : []),
        {
          message:
            "missing: wgmma.fence before the first wgmma, and after every other access to its accumulator or A registers",
        },
      ],
    });
    // Compilers let register moves drift below the fence that opens a batch.
    if (this.batchIsFenced) this.order.reporter.departure("wgmma-fence-order", "fence", instruction, finding);
    else this.order.reporter.error("fence", instruction, null, finding);
  }

  commit(): void {
    this.groups.push(this.issued);
    this.batchIsFenced = false;
  }

  wait(pending: number): void {
    while (this.groups.length > pending) this.order.reached[WarpAgent.wgmma] = this.groups.shift() ?? 0;
  }
}
