// One position's distributions and formulas. They follow the clock as fast as the server answers.
import { AXIS, colour, escaped, plot } from "./plots.js";
import { ask, skipping } from "./server.js";
import { find, findAll, set, state } from "./state.js";

const FLOOR = 1e-5; // of the charts' logarithmic axis
let wanted = null;
let drawn = null;

const number = (value) => (value && value < 1e-3 ? value.toExponential(2) : String(Number(value.toPrecision(3))));

function chart(figure, { curves, labels, marks }, tint) {
  const values = curves[figure.dataset.curve];
  const x = [...values.keys()];
  const y = values.map((value) => Math.max(value, FLOOR / 10));
  const hover = { customdata: values, hovertemplate: `${labels ? "" : "%{x}: "}%{customdata:.4g}<extra></extra>` };
  const shape = labels ? { type: "bar", marker: { color: tint } } : { mode: "lines", line: { color: tint, width: 1.5, shape: "hvh" }, fill: "tozeroy" };
  const marker = { size: 9, symbol: ["triangle-down", "triangle-up"], color: [colour(figure, "clean"), colour(figure, "noisy")] };
  const words = labels?.slice(0, -1).some((label) => label.length > 2);
  const named = labels && { tickvals: x, ticktext: escaped(labels.map((label) => (words ? label.slice(0, 8) : label.replace("mask", "_")))) };
  return plot(figure.querySelector(".plot"), figure.querySelector("figcaption").textContent, [{ x, y, ...shape, ...hover }, { x: marks, y: [2.2, 1.7 * FLOOR], mode: "markers", marker, hoverinfo: "skip" }], {
    margin: { l: 40, r: 8, t: 2, b: words ? 38 : 18, autoexpand: false },
    xaxis: { ...AXIS, ...named, showgrid: false, tickangle: words ? -45 : 0, tickfont: { size: 9 }, range: labels ? [-0.5, x.length - 0.5] : [-4, x.length + 3] },
    yaxis: { ...AXIS, type: "log", range: [Math.log10(FLOOR), 0.7], tickvals: [1e-4, 1e-2, 1], ticktext: ["0.0001", "0.01", "1"], tickfont: { size: 9 } },
  });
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
  await Promise.all(findAll("[data-curve]").map((figure) => chart(figure, answer, tint)));
  box.dataset.shown = `${column},${medium},${index} ${position}`;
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
