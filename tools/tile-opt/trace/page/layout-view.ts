/** Layouts as coloured grids over their last two axes. */
import { CHUNK_BYTES, LINE_BYTES, registerLayout, SharedLayout } from "../../../../layout/index.ts";
import type { LayoutPicture } from "../data.ts";
import { coloured } from "./colours.ts";
import { element } from "./dom.ts";

interface Cell {
  readonly colour: string;
  readonly text: string;
}

const BANK_BYTES = 4;
const LARGEST_SIDE = 640;
/** Steps of the golden angle keep neighbouring numbers far apart in hue. */
const HUE_STEP = 137.5;

function cellsOf(picture: LayoutPicture): (coordinates: number[]) => Cell {
  if (picture.kind === "shared") {
    const layout = new SharedLayout(
      picture.shape,
      picture.elementBytes,
      picture.slabBytes,
      picture.wideChunks,
    );
    return (coordinates) => {
      const byte = layout.byteOffset(coordinates);
      const chunk = Math.floor((byte % LINE_BYTES) / CHUNK_BYTES);
      return {
        colour: `hsl(${chunk * 45} 65% 60%)`,
        text: `byte ${byte}, bank ${Math.floor((byte % LINE_BYTES) / BANK_BYTES)}`,
      };
    };
  }
  const layout = registerLayout(picture.shape.length, picture.digits);
  return (coordinates) => {
    const { warp, lane, register } = layout.locate(coordinates);
    return {
      colour: `hsl(${warp * HUE_STEP} 65% ${30 + lane * 1.7}%)`,
      text: `warp ${warp}, lane ${lane}, register ${register}`,
    };
  };
}

export function layoutFigure(picture: LayoutPicture, values: readonly string[]): HTMLElement {
  const { shape } = picture;
  const [rows = 1, columns = 1] = [shape.at(-2), shape.at(-1)];
  const coordinates = (row: number, column: number): number[] =>
    [...shape.map(() => 0), row, column].slice(2);
  const cellAt = cellsOf(picture);
  const side = Math.max(1, Math.min(16, Math.floor(LARGEST_SIDE / Math.max(rows, columns))));
  const height = rows === 1 ? 16 : side;
  const canvas = Object.assign(element("canvas", ""), { width: columns * side, height: rows * height });
  const pen = canvas.getContext("2d");
  const gap = side > 4 ? 1 : 0;
  for (let row = 0; pen && row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      pen.fillStyle = cellAt(coordinates(row, column)).colour;
      pen.fillRect(column * side, row * height, side - gap, height - gap);
    }
  }
  const legend =
    picture.kind === "shared" ? "Colour: which 16 bytes of the 32 banks." : "Hue: warp. Lightness: lane.";
  const readout = element("div", "readout", `${legend} Point at an element for its place.`);
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const at = coordinates(
      Math.min(rows - 1, Math.floor(offsetY / height)),
      Math.min(columns - 1, Math.floor(offsetX / side)),
    );
    readout.textContent = `[${at.join(", ")}]: ${cellAt(at).text}`;
  };
  return element(
    "figure",
    "",
    element(
      "figcaption",
      "",
      ...coloured(`${values.join(", ")}${values.length > 0 ? " : " : ""}${picture.type}`),
    ),
    readout,
    canvas,
  );
}
