import "./page.css";
import type { TraceData } from "../data.ts";
import { Viewer } from "./viewer.ts";

const packed = Uint8Array.from(atob(document.getElementById("data")?.textContent ?? ""), (byte) =>
  byte.charCodeAt(0),
);
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
const data: TraceData = await new Response(unpacked).json();

document.title = `${data.file}: tile-opt trace`;
const viewer = new Viewer(data);
document.body.append(viewer.root);
viewer.render();
