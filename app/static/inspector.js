// One position's distributions and formulas. They follow the clock as fast as the server answers.
import { AXIS, colour, escaped, plot } from "./plots.js";
import { ask, skipping } from "./server.js";
import { redraw } from "./sketch.js";
import { find, findAll, set, state } from "./state.js";

const FLOOR = 1e-5; // of the charts' logarithmic axis
let wanted = null;
let drawn = null;

const number = (value) => (value && value < 1e-3 ? value.toExponential(2) : String(Number(value.toPrecision(3))));

const HEIGHTS = [2.2, 1.7 * FLOOR]; // of the marks for x_0 and x_t
const RANGE = [Math.log10(FLOOR), 0.7];
const span = ({ curves, labels }) => (labels ? [-0.5, labels.length - 0.5] : [-4, curves.row.length + 3]);

function chart(figure, answer, tint, inks) {
  const { curves, labels, marks } = answer;
  const values = curves[figure.dataset.curve];
  const x = [...values.keys()];
  const y = values.map((value) => Math.max(value, FLOOR / 10));
  const hover = { customdata: values, hovertemplate: `${labels ? "" : "%{x}: "}%{customdata:.4g}<extra></extra>` };
  const shape = labels ? { type: "bar", marker: { color: tint } } : { mode: "lines", line: { color: tint, width: 1.5, shape: "hvh" }, fill: "tozeroy" };
  const marker = { size: 9, symbol: ["triangle-down", "triangle-up"], color: inks };
  const words = labels?.slice(0, -1).some((label) => label.length > 2);
  const named = labels && { tickvals: x, ticktext: escaped(labels.map((label) => (words ? label.slice(0, 8) : label.replace("mask", "_")))) };
  return plot(figure.querySelector(".plot"), figure.querySelector("figcaption").textContent, [{ x, y, ...shape, ...hover }, { x: marks, y: HEIGHTS, mode: "markers", marker, hoverinfo: "skip" }], {
    margin: { l: 40, r: 8, t: 2, b: words ? 38 : 18, autoexpand: false },
    xaxis: { ...AXIS, ...named, showgrid: false, tickangle: words ? -45 : 0, tickfont: { size: 9 }, range: span(answer) },
    yaxis: { ...AXIS, type: "log", range: RANGE, tickvals: [1e-4, 1e-2, 1], ticktext: ["0.0001", "0.01", "1"], tickfont: { size: 9 } },
  });
}

function sketch(pen, width, height, values, answer, tint, inks) {
  const [[left, right], [low, high], half] = [span(answer), RANGE, answer.labels ? 0.4 : 0.5];
  const across = (x) => (width * (x - left)) / (right - left);
  const down = (y) => (height * (high - Math.log10(Math.max(y, FLOOR / 10)))) / (high - low);
  values.forEach((y, x) => {
    const points = [[x - half, y], [x + half, y]];
    for (const [a, b] of answer.labels ? [[x - half, 0], ...points, [x + half, 0]] : points) pen.lineTo(across(a), down(b));
  });
  if (!answer.labels) Object.assign(pen, { strokeStyle: tint, lineWidth: 1.5 }).stroke();
  for (const x of [values.length - 0.5, -0.5]) pen.lineTo(across(x), down(0));
  Object.assign(pen, { fillStyle: tint, globalAlpha: answer.labels ? 1 : 0.5 }).fill();
  Object.assign(pen, { globalAlpha: 1, font: "15px sans-serif", textAlign: "center", textBaseline: "middle" });
  answer.marks.forEach((x, i) => Object.assign(pen, { fillStyle: inks[i] }).fillText("▼▲"[i], across(x), down(HEIGHTS[i])));
}

function story({ s, t, x0, xt, j, factors }) {
  if (!t) return "Nothing has happened yet at t = 0. Move the clock.";
  const move = `From t = ${t} back to s = ${s}, ${j === xt ? `it all but surely stays at j = “${j}”` : `its likeliest move is to j = “${j}”`}.`;
  const lost = factors.whole ? "" : ` The model has left your input here: “${xt}” cannot come from “${x0}”, so there is no true posterior.`;
  return `Clean, it is “${x0}”; now it is “${xt}”. ${move}${lost} In the formulas, r stands for the network's output.`;
}

const refresh = skipping(async () => {
  if (!wanted) return;
  const { run, position, picked: { column, medium, index } } = wanted;
  const about = run.about(position, column, medium);
  const key = JSON.stringify([position, state.pick, state.tab, find("#inspector").clientWidth, document.body.className]);
  if (drawn?.run === run && drawn.key === key) return;
  const s = run.columns[column][medium].times.findLast((time) => time < about.t) ?? 0;
  const x = [...run.x(position, column, medium)];
  const answer = await ask("position", { ...about, s, x, index, clean: run.x(0, column, medium)[index] });
  if (!answer || !wanted) return;
  drawn = { run, key };
  const box = find("#inspector");
  const [, width, channels] = run.model.shape;
  const pixel = Math.floor(index / channels);
  const where = medium === "text" ? `token ${index + 1}` : `row ${Math.floor(pixel / width) + 1}, column ${(pixel % width) + 1}`;
  const tint = colour(box, run.request.columns[column].kind);
  box.style.setProperty("--colour", tint);
  find("#inspector h2").textContent = `${run.name(column)}: ${where}`;
  find(".channel").hidden = medium === "text" || channels === 1;
  find(".channel select").value = index % channels;
  find(".channel select").onchange = ({ target }) => set({ pick: `${column},picture,${pixel * channels + Number(target.value)}` });
  find(".story").textContent = story(answer);
  find("math.true").style.visibility = answer.factors.whole ? "" : "hidden";
  findAll("[data-factor]").forEach((cell) => (cell.textContent = number(answer.factors[cell.dataset.factor])));
  // A large vocabulary shows other states at each time, and their names wait for Plotly.
  box.classList.toggle("partial", run.columns[column][medium].partial);
  const [figures, inks] = [findAll("[data-curve]"), [colour(box, "clean"), colour(box, "noisy")]];
  for (const figure of figures) {
    const finish = async () => {
      await chart(figure, answer, tint, inks);
      if (figure === figures.at(-1)) box.dataset.shown = `${column},${medium},${index} ${position}`;
    };
    const draw = (...area) => sketch(...area, answer.curves[figure.dataset.curve], answer, tint, inks);
    await redraw(figure.querySelector(".plot"), `${medium} ${run.request[`${medium}_model`]}`, draw, finish);
  }
});

export function inspect(run, position, picked) {
  const box = find("#inspector");
  const opening = picked && box.hidden;
  wanted = picked && { run, position, picked };
  box.hidden = !picked;
  box.style.setProperty("--after", 2 * picked?.column + 1); // on a phone, it comes right under its column
  if (opening) box.scrollIntoView({ block: "nearest" });
  refresh();
}

export function startInspector() {
  find(".columns").append(find("#inspector"));
  const close = () => {
    const inside = find("#inspector").contains(document.activeElement);
    if (inside) find(`.chosen ${wanted?.picked.medium === "text" ? "p" : "canvas"}.state`).focus();
    set({ pick: "" });
  };
  find("#inspector .close").onclick = close;
  find("#compare").addEventListener("keydown", ({ key }) => key === "Escape" && close());
}
