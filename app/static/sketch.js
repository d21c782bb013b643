// Plotly needs longer than a frame. While the clock moves, a chart's data are sketched on a canvas over its plotting
// area, and Plotly gets its turn when the clock rests.
import { bytes, make, paint } from "./draw.js";
import { follow } from "./state.js";

const REST_MS = 150;
export const VIRIDIS = ["#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725"];
let colours = null;
let views = 0; // a new theme, width or tab changes every chart's frame
follow(["view", "tab"], () => views++);

// A heatmap's colour levels, row by row, with its side.
export async function inflate(base64) {
  const stream = new Response(bytes(base64)).body.pipeThrough(new DecompressionStream("deflate"));
  const levels = new Uint8Array(await new Response(stream).arrayBuffer());
  return { levels, size: Math.sqrt(levels.length) };
}

export function matrixImage({ levels, size }, canvas = make("canvas")) {
  if (!colours) {
    const scale = make("canvas", { width: 256, height: 1 }).getContext("2d");
    scale.fillStyle = scale.createLinearGradient(1, 0, 256, 0);
    VIRIDIS.forEach((stop, i) => scale.fillStyle.addColorStop(i / (VIRIDIS.length - 1), stop));
    scale.fillRect(1, 0, 255, 1);
    colours = scale.getImageData(0, 0, 256, 1).data.filter((_, i) => i % 4 < 3);
  }
  return paint(canvas, levels, { shape: [size, size, 1], colours });
}

// `sketch` is given a pen, and the width and height to fill. `finish` calls Plotly, and at once if `fixed`, which stands
// for all that a sketch leaves as it is, has changed.
export async function redraw(element, fixed, sketch, finish) {
  const [ticket, frame] = [(element.ticket = {}), `${views} ${fixed}`];
  const settle = async () => {
    if (element.ticket !== ticket || !element.isConnected) return;
    await finish();
    element.frame = frame;
    if (element.ticket === ticket) element.classList.remove("sketching");
  };
  if (element.frame !== frame || !element.layout) return settle();
  const { width, height, margin: { l, r, t, b } } = element.layout;
  const canvas = (element.sketch ??= element.appendChild(make("canvas", { className: "sketch" })));
  const [across, down] = [width - l - r, height - t - b];
  Object.assign(canvas.style, { left: `${l}px`, top: `${t}px`, width: `${across}px`, height: `${down}px` });
  Object.assign(canvas, { width: across * devicePixelRatio, height: down * devicePixelRatio });
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  pen.scale(devicePixelRatio, devicePixelRatio);
  sketch(pen, across, down);
  element.classList.add("sketching");
  setTimeout(settle, REST_MS);
}
