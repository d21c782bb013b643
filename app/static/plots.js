// Plotly charts. All numbers come from the server; this only draws.
import { bytes } from "./draw.js";

const CONFIG = { displayModeBar: false, responsive: true };
export const AXIS = { fixedrange: true, gridcolor: "rgba(128,128,128,0.2)", zeroline: false };
export const CURVE_MARGIN = { l: 44, r: 16, t: 22, b: 20, autoexpand: false };
export const SHARE_AXIS = { ...AXIS, range: [-0.03, 1.03], tickformat: ".0%", tickvals: [0, 0.5, 1] };

export const colour = (element, name) => getComputedStyle(element).getPropertyValue(`--${name}`);
export const title = (text) => ({ text, font: { size: 12 }, x: 0, xref: "paper", y: 1, yref: "paper", yanchor: "bottom", pad: { b: 6 } });
// Plotly reads its labels as HTML.
export const escaped = (labels) => labels.map((label) => label.replaceAll("&", "&amp;").replaceAll("<", "&lt;"));

// `label` is what a screen reader says in place of the chart.
export async function plot(element, label, traces, layout) {
  const font = { size: 11, family: "inherit", color: colour(element, "body-text-color") };
  const usual = { font, paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(128,128,128,0.1)", dragmode: false };
  const size = { width: element.clientWidth, height: element.clientHeight };
  if (!size.width) return; // its tab is closed, and it is drawn again when that opens
  // Plotly writes its automatic ranges into the layout, whose parts other plots share.
  await Plotly.react(element, traces, structuredClone({ ...usual, showlegend: false, ...size, ...layout }), CONFIG);
  Object.assign(element, { role: "img", ariaLabel: label });
  element.firstElementChild?.setAttribute("aria-hidden", true);
}

const short = (value) => (value >= 5e-4 ? value.toFixed(3) : value ? value.toExponential(0) : "0");

export async function inflate(base64) {
  const stream = new Blob([bytes(base64)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const levels = Float32Array.from(new Uint8Array(await new Response(stream).arrayBuffer()), (v) => v || NaN);
  const size = Math.sqrt(levels.length);
  return Array.from({ length: size }, (_, row) => levels.subarray(row * size, (row + 1) * size));
}

// `cross` is a row and a column to light up. `numbers` are written in the cells. `kept` lists the states to draw.
export async function heatmap(element, packed, { kind, t, ticks, labels, numbers, cross, kept, heading }) {
  let z = await inflate(packed);
  if (!element.isConnected) return;
  if (kept?.length < z.length) {
    z = kept.map((row) => kept.map((column) => z[row][column]));
    [labels, cross] = [kept.map((i) => labels[i]), cross?.map((i) => kept.indexOf(i))];
  }
  const colorbar = { ...ticks, thickness: 8, outlinewidth: 0, xpad: 4, ypad: 0, tickfont: { size: 10 } };
  const written = numbers ? { text: numbers.map((row) => row.map(short)), texttemplate: "%{text}" } : {};
  const trace = { type: "heatmap", z, zmin: 1, zmax: 255, colorscale: "Viridis", hoverinfo: "none", colorbar, ...written };
  const names = labels && escaped(labels.map((label) => label.slice(0, 10)));
  const words = labels?.slice(0, -1).some((label) => label.length > 2);
  const last = z.length - 1;
  const marks = labels
    ? { tickvals: [...labels.keys()], ticktext: names, tickfont: { size: 9 } }
    : { tickvals: [0, 0.25, 0.5, 0.75, 1].map((share) => Math.min(last, Math.round(share * z.length))) };
  const axis = { ...marks, fixedrange: true, showgrid: false, zeroline: false, ticks: "" };
  const name = (text) => ({ text, standoff: 2, font: { size: 11 } });
  const half = Math.max(0.5, z.length / 100);
  const outline = { type: "rect", line: { color: "#fff", width: 1.5 } };
  const [row, column] = cross ?? [-1, -1];
  const shapes = [
    ...(row < 0 ? [] : [{ ...outline, name: `row ${row}`, x0: -0.5, x1: last + 0.5, y0: row - half, y1: row + half }]),
    ...(column < 0 ? [] : [{ ...outline, name: `column ${column}`, y0: -0.5, y1: last + 0.5, x0: column - half, x1: column + half }]),
  ];
  await plot(element, `Heatmap of ${kind === "step" ? "step" : "all steps up to"} ${t}`, [trace], {
    plot_bgcolor: "#000",
    shapes,
    ...(heading ? { title: title(heading) } : {}),
    margin: { l: words ? 68 : 44, r: 62, t: heading ? 22 : 6, b: words ? 74 : 32, autoexpand: false },
    xaxis: {
      ...axis,
      range: [-0.5, last + 0.5],
      ...(labels && !words ? { ticktext: names.map((label) => label.replace("mask", "_")) } : {}),
      tickangle: words ? -90 : 0,
      title: name(`${kind === "step" ? "Q" : "Q̄"}<sub>${t}</sub>: the chance of each x<sub>t</sub> (black is 0)`),
    },
    yaxis: { ...axis, range: [last + 0.5, -0.5], title: name(`given x<sub>${kind === "step" ? "t−1" : 0}</sub>`) },
  });
}
