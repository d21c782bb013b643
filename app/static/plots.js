// Plotly heatmaps and information curves. All numbers come from the server; this only draws.
const COLOURS = { uniform: "#0072b2", absorbing: "#d58a00", gaussian: "#b5569b" };
const CONFIG = { displayModeBar: false, responsive: true };
const CURVE_MARGIN = { l: 44, r: 16, t: 22, b: 20 };

const bytes = (base64) => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
const capital = (word) => word[0].toUpperCase() + word.slice(1);

function layout(extra) {
  const font = { size: 11, family: "inherit", color: getComputedStyle(element).color };
  return { font, paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(128,128,128,0.1)", dragmode: false, ...extra };
}

async function inflate(base64, size) {
  const stream = new Blob([bytes(base64)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const levels = Float32Array.from(new Uint8Array(await new Response(stream).arrayBuffer()), (v) => v || NaN);
  return Array.from({ length: size }, (_, row) => levels.subarray(row * size, (row + 1) * size));
}

class Heatmap {
  constructor(box, column, symbols) {
    this.plot = box.querySelector(".plot");
    this.tip = box.querySelector(".tip");
    this.column = column;
    this.letters = [...symbols.replace(" ", "␣")];
  }

  async draw(frame, t, medium, kind) {
    const shown = `${medium} ${kind} ${t}`;
    if (shown === this.plot.dataset.shown) return;
    const { states, ticks } = this.column[medium];
    const z = await inflate(frame[medium][kind], states);
    if (!this.plot.isConnected) return;
    const colorbar = { ...ticks, thickness: 8, outlinewidth: 0, xpad: 4, ypad: 0, tickfont: { size: 10 } };
    const trace = { type: "heatmap", z, zmin: 1, zmax: 255, colorscale: "Viridis", hoverinfo: "none", colorbar };
    const marks =
      medium === "text"
        ? { tickvals: [...this.letters.keys()], ticktext: this.letters, tickangle: 0, tickfont: { size: 9 } }
        : { tickvals: [0, 64, 128, 192, 255] };
    const axis = { ...marks, fixedrange: true, showgrid: false, zeroline: false, ticks: "" };
    const sparse = medium === "text" ? { ticktext: this.letters.map((c, i) => (i % 2 ? c : "")) } : {};
    const title = (text) => ({ text, standoff: 2, font: { size: 11 } });
    const from = kind === "step" ? "x<sub>t−1</sub>" : "x<sub>0</sub>";
    await Plotly.react(this.plot, [trace], layout({
      plot_bgcolor: "#000",
      margin: { l: 44, r: 56, t: 6, b: 32, autoexpand: false },
      xaxis: { ...axis, title: title(`${kind === "step" ? "Q" : "Q̄"}<sub>${t}</sub>: the chance of each x<sub>t</sub> (black is 0)`) },
      yaxis: { ...axis, ...sparse, autorange: "reversed", title: title(`given ${from}`) },
    }), CONFIG);
    if (!this.view) {
      this.plot.on("plotly_hover", ({ points: [point] }) => this.explain(point));
      this.plot.on("plotly_unhover", () => this.explain(null));
    }
    this.view = { column: this.column.name, medium, kind, t };
    this.plot.dataset.shown = shown;
    this.explain(null);
  }

  // Colours have 8 bits, so the exact value is fetched once the pointer rests.
  explain(point) {
    clearTimeout(this.waiting);
    this.tip.hidden = true;
    if (!point) return void (this.waiting = null);
    const cell = { ...this.view, from: point.y, to: point.x };
    const ticket = (this.waiting = setTimeout(async () => {
      const value = await server.entry(cell);
      if (ticket !== this.waiting || typeof value !== "number") return;
      const name = (state) => (cell.medium === "text" ? this.letters[state] : state);
      this.tip.textContent = `${name(cell.from)} → ${name(cell.to)}: ${value && value.toPrecision(4)}`;
      this.tip.style.left = `${point.bbox.x0}px`;
      this.tip.style.top = `${point.bbox.y0}px`;
      this.tip.hidden = false;
    }, 40));
  }

  remove() {
    this.explain(null);
    Plotly.purge(this.plot);
  }
}

function drawCurves(figure, header) {
  const medium = figure.dataset.medium;
  const traces = header.columns.map((column) => ({
    ...column[medium].information,
    name: capital(column[medium].corruption),
    mode: "lines",
    line: { color: COLOURS[column.name], width: 2.5, dash: column.name === "gaussian" ? "dash" : "solid" },
    hovertemplate: "t = %{x}: %{y:.1%}",
  }));
  const axis = { fixedrange: true, gridcolor: "rgba(128,128,128,0.2)", zeroline: false };
  const text = `Information left in a ${medium === "text" ? "letter" : "pixel"}, against t`;
  Plotly.react(figure.querySelector(".plot"), traces, layout({
    margin: { ...CURVE_MARGIN, autoexpand: false },
    title: { text, font: { size: 12 }, x: 0, xref: "paper", y: 1, yref: "paper", yanchor: "bottom", pad: { b: 6 } },
    showlegend: true,
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "top", bgcolor: "rgba(0,0,0,0)" },
    xaxis: { ...axis, range: [0, header.T] },
    yaxis: { ...axis, range: [-0.03, 1.03], tickformat: ".0%", tickvals: [0, 0.5, 1] },
  }), CONFIG);
}

function moveCursor(figure, share) {
  const { l, r } = CURVE_MARGIN;
  figure.querySelector(".cursor").style.left = `calc(${l}px + (100% - ${l + r}px) * ${share})`;
}
