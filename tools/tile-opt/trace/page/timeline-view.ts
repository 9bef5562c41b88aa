/** A schedule as lanes of bars: one group of lanes for each role, and one lane for each unit that it uses. */
import type { TimelineBar, TimelinePicture } from "../data.ts";
import { button, element } from "./dom.ts";

/** The order of the lanes, with their hues. */
const UNITS = new Map([
  ["tensor cores", 215],
  ["SFU", 285],
  ["ALU", 140],
  ["shared memory", 35],
  ["L2", 185],
  ["waiting", 0],
]);

const MOST_TICKS = 8;

function axis(cycles: number): HTMLElement {
  const magnitude = 10 ** Math.floor(Math.log10(cycles / MOST_TICKS));
  const step = Math.max(1, magnitude * ([1, 2, 5].find((it) => it * magnitude * MOST_TICKS >= cycles) ?? 10));
  const ticks = Array.from({ length: Math.ceil(cycles / step) }, (_, i) => {
    const tick = element("span", "tick", String(i * step));
    tick.style.left = `${(100 * i * step) / cycles}%`;
    return tick;
  });
  return element("div", "lane axis", element("span", "unit", "cycles"), element("div", "track", ...ticks));
}

export function timelineFigure(
  { title, summary, roles }: TimelinePicture,
  selectedLine: number | undefined,
  onPick: (sourceLine: number | undefined) => void,
): HTMLElement {
  const cycles = roles
    .flatMap(({ bars }) => bars)
    .reduce((most, bar) => Math.max(most, bar.start + bar.length), 1);
  const readout = element("div", "readout", summary);
  const barElement = ({ unit, op, start, length, origins }: TimelineBar): HTMLElement => {
    const bar = button("bar", () => onPick(origins[0]), op.replace(/^\w+\./, ""));
    const place = origins.length > 0 ? `, line ${origins[0]}` : "";
    bar.title = `${op}${place}: ${unit} for ${Math.round(length)} cycles, from cycle ${Math.round(start)}`;
    bar.onmouseenter = () => readout.replaceChildren(bar.title);
    bar.onmouseleave = () => readout.replaceChildren(summary);
    bar.classList.toggle("picked", origins.includes(selectedLine ?? 0));
    Object.assign(bar.style, { left: `${(100 * start) / cycles}%`, width: `${(100 * length) / cycles}%` });
    bar.style.setProperty("--hue", String(UNITS.get(unit)));
    return bar;
  };
  const groups = roles.map(({ name, bars }) => {
    const lanes = [...UNITS.keys()].flatMap((unit) => {
      const own = bars.filter((bar) => bar.unit === unit).map(barElement);
      return own.length > 0
        ? element("div", "lane", element("span", "unit", unit), element("div", "track", ...own))
        : [];
    });
    return element("div", "role", element("h2", "", name), ...lanes);
  });
  return element("figure", "timeline", element("figcaption", "", title), ...groups, axis(cycles), readout);
}
