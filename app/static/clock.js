// Reads the stream of moments, and drives every panel from one clock. Moving it asks the server for nothing.
const TICK_MS = 70;
const find = (selector) => element.querySelector(selector);
const slider = find(".track input");
const curves = [...element.querySelectorAll(".curves figure")];

let header = null;
let headerLine = "";
let read = 0;
let moments = [];
let columns = [];
let position = 0;
let timer = null;
let drawing = false;

const total = () => 2 * header.times.length;

function receive() {
  const text = props.value;
  const opening = !header;
  const line = text.slice(0, text.indexOf("\n") + 1);
  if (line !== headerLine) begin(line);
  for (const message of text.slice(read).split("\n").filter(Boolean)) {
    moments.push(JSON.parse(message));
    columns.forEach((column) => column.receive(moments.at(-1), moments.length - 1));
  }
  read = Math.max(read, text.length);
  slider.style.setProperty("--ready", `${(100 * moments.length) / total()}%`);
  find(".progress").textContent = moments.length < total() ? `${moments.length} of ${total()} frames made` : "";
  seek(opening ? Math.round(0.68 * total()) : position);
}

function begin(line) {
  const opening = !header;
  [header, headerLine, read, moments, position] = [JSON.parse(line), line, line.length, [], 0];
  columns.forEach((column) => column.remove());
  find(".columns").style.setProperty("--count", header.columns.length);
  columns = header.columns.map((_, index) => new Column(find(".columns"), header, index, jump));
  curves.forEach((figure) => drawCurves(figure, header));
  slider.max = total() - 1;
  play(!opening && !matchMedia("(prefers-reduced-motion: reduce)").matches);
}

function seek(wanted) {
  position = Math.max(0, Math.min(wanted, moments.length - 1));
  const { t } = moments[position];
  slider.value = position;
  slider.ariaValueText = find("output").textContent =
    `t = ${t}, ${position < header.times.length ? "noising" : "denoising"}`;
  columns.forEach((column) => column.show(moments, position));
  curves.forEach((figure) => moveCursor(figure, t / header.T));
  drawHeatmaps();
}

function jump(wanted) {
  play(false);
  seek(wanted);
}

// Heatmaps are slower than the rest, so they skip to wherever the clock has got to.
async function drawHeatmaps() {
  if (drawing) return;
  drawing = true;
  const view = () => [header.run, position, find(".medium").value, find(".kind").value];
  try {
    for (let drawn = null; String(drawn) !== String(view()); ) {
      drawn = view();
      const [, at, medium, kind] = drawn;
      const forward = moments[Math.min(at, total() - 1 - at)];
      await Promise.all(columns.map(({ heatmap }, i) => heatmap.draw(forward.columns[i], forward.t, medium, kind)));
    }
  } finally {
    drawing = false;
  }
}

function play(on) {
  clearInterval(timer);
  timer = on ? setInterval(() => (position < total() - 1 ? seek(position + 1) : play(false)), TICK_MS) : null;
  find(".play").textContent = on ? "Pause" : "Play";
}

find(".play").onclick = () => {
  if (!timer && position === moments.length - 1) seek(0);
  play(!timer);
};
slider.oninput = () => jump(slider.valueAsNumber);
for (const button of element.querySelectorAll("[data-move]")) {
  button.onclick = () => jump({ first: 0, back: position - 1, on: position + 1, last: Infinity }[button.dataset.move]);
}
find(".medium").onchange = find(".kind").onchange = drawHeatmaps;
watch("value", receive);
receive();
