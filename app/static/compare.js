// The Compare tab: runs a comparison when its settings change, and draws its panels at the clock's frame.
/** @import { Catalogue, Header, Tick } from "./messages" */
/** @import { Request } from "./run.js" */
import { columns as chosenColumns, startChooser } from "./chooser.js";
import { position, showClock, showProgress, startClock, wind } from "./clock.js";
import { Column } from "./column.js";
import { startCosts } from "./costs.js";
import { drawCurves, moveCursors } from "./curves.js";
import { find, findAll, placeOf } from "./dom.js";
import { startExports } from "./exports.js";
import { inspect, startInspector } from "./inspector.js";
import { designFor, pictureModel, textModel } from "./models.js";
import { clearProblem } from "./notice.js";
import { Panel } from "./panel.js";
import { picture } from "./picker.js";
import { Run } from "./run.js";
import { skipping } from "./server.js";
import { announce, follow, onEnter, state, typing } from "./state.js";

const SETTLE_MS = 250; // a slider that is being dragged starts no run

/** @type {Panel<"compare", Request>} */
let panel;
/** @type {Run | null} */
let run = null;
/** @type {Column[]} */
let columns = [];
/** The settings as they were when a run was last started or planned, as JSON. A stopped run is not started again. */
let asked = "";
let planned = 0;
/** @type {Promise<unknown>} */
let running = Promise.resolve();

/** @param {Catalogue} catalogue @returns {Partial<Settings>} */
export const settings = ({ defaults: { columns, steps, depth, align } }) => ({
  columns: columns.map(({ kind }) => kind).join(","),
  steps,
  depth,
  align,
  at: -1,
  kind: "cumulative",
  medium: "picture",
  pick: "",
  bits: false,
});

/** All that the cost in bits depends on. */
function data() {
  const { sentence, seed } = state;
  const columns = chosenColumns();
  const models = { picture_model: pictureModel().name, text_model: textModel().name };
  return { ...models, ...designFor(columns), picture: [...picture()], columns, sentence, seed };
}

/** @returns {Request} */
const request = () => ({ ...data(), steps: state.steps, depth: state.depth, align: state.align });

/** Starts a run after `delay`, or with null cancels one that was planned. @param {number | null} delay */
function plan(delay) {
  clearTimeout(planned);
  planned = delay === null ? 0 : setTimeout(() => compare(false), delay);
  find("#compare .columns").ariaBusy = String(delay !== null);
}

function planIfChanged() {
  if (state.tab !== "compare" || typing) {
    if (planned) asked = "";
    if (planned) plan(null);
    return;
  }
  const before = asked;
  asked = JSON.stringify(request());
  if (asked === before) return;
  const answered = panel.busy ? !panel.outrun : panel.status === "current";
  if (answered) clearProblem();
  plan(answered ? null : run ? SETTLE_MS : 0);
}

/** @param {boolean} replay */
function compare(replay) {
  plan(null);
  asked = JSON.stringify(request());
  const finished = panel.run((messages, _, wanted) => {
    for (const message of messages) {
      if (message.clock) begin(wanted, message, replay);
      else add(message);
    }
    showProgress(true);
    show();
  });
  running = finished.then(() => {
    showProgress(panel.busy);
    announce("compared");
  });
}

/** @param {Request} wanted @param {Header} header @param {boolean} replay */
function begin(wanted, header, replay) {
  const focusable = () => findAll("#compare .column [tabindex]");
  const focused = placeOf(focusable(), document.activeElement);
  const fresh = new Run(wanted, header);
  if (run) clearProblem();
  run?.abandon();
  run = fresh;
  find("#sentence-note").textContent = header.note;
  for (const column of columns) column.remove();
  find("#compare .columns").style.setProperty("--count", String(header.columns.length));
  columns = header.columns.map((_, index) => new Column(fresh, index));
  focusable()[focused]?.focus({ preventScroll: true });
  drawCurves(fresh);
  wind(fresh, replay);
}

/** @param {Tick} moment */
function add(moment) {
  if (!run) return;
  run.moments.push(moment);
  for (const column of columns) column.receive(run.moments.length - 1);
}

// Heatmaps are slower than the rest, so they skip to wherever the clock has got to.
const drawHeatmaps = skipping(async () => {
  if (!run) return;
  const picked = run.picked(state.pick);
  await Promise.all(columns.map((column) => column.heat.draw(position(), picked)));
  await new Promise(requestAnimationFrame);
});

function show() {
  drawHeatmaps();
  if (!run?.moments.length) return;
  const [at, picked] = [position(), run.picked(state.pick)];
  showClock();
  for (const column of columns) column.show(at, picked);
  moveCursors(run, at);
  inspect(run, at, picked);
}

/** The run that the settings ask for, once all its frames are there. Null if it fails or is stopped on the way. */
async function wholeRun() {
  if (panel.status !== "current" && (!panel.busy || panel.outrun)) compare(false);
  while (panel.busy) await running;
  return panel.status === "current" ? run : null;
}

function showDepth() {
  const { depth, align } = state;
  find("#depth-label").textContent =
    align === "time" ? `Corrupt up to t = ${depth}` : `Corrupt until ${depth / 10}% is lost`;
}

export function start() {
  panel = new Panel(find("#compare"), "compare", request, { stop: find("#stop") });
  startChooser();
  startClock();
  startInspector();
  startCosts(data, () => (["current", "stopped"].includes(panel.status) ? run : null));
  startExports(() => run, wholeRun);
  find("#run").onclick = () => compare(true);
  find("#stop").addEventListener("click", () => plan(null));
  onEnter("[data-key=sentence]", () => state.tab === "compare" && compare(true));
  follow(null, planIfChanged);
  follow(["depth", "align"], showDepth);
  follow(["at", "pick", "kind", "medium", "tab", "view"], show);
  follow(["heatmaps"], drawHeatmaps);
  follow(["tab", "view"], () => run && drawCurves(run));
}
