// The link, a slide, an animation and the frames.
import { position, run } from "./compare.js";
import { bytes, make, paint, percent, tokenState } from "./draw.js";
import { ask } from "./server.js";
import { address, findAll, notify } from "./state.js";

const [WIDTH, HEIGHT, GIF_SCALE, GIF_FRAMES] = [1920, 1080, 0.5, 60];
const TINTS = { uniform: "#0072b2", absorbing: "#a86400", gaussian: "#a8458d", design: "#007a5a" }; // slides are light

function save(blob, name) {
  const href = URL.createObjectURL(blob);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function drawSentence(pen, sentence, given, [left, top, width], tint) {
  const size = Math.min(30, Math.floor(Math.sqrt((width * 115) / sentence.words.join("").length)));
  let [x, y] = [left, top];
  Object.assign(pen, { font: `${size}px monospace`, textAlign: "left" });
  sentence.words.forEach((word, i) => {
    const span = pen.measureText(word).width;
    if (x + span > left + width) [x, y] = [left, y + 1.35 * size];
    pen.fillStyle = { masked: "#d9dce1", changed: `${tint}40`, "": "#fff" }[tokenState(sentence, i, given)];
    pen.fillRect(x, y - size, span, 1.3 * size);
    pen.fillStyle = "#111";
    pen.fillText(word, x, y);
    x += span;
  });
}

function slide(shown, at, scale) {
  const canvas = make("canvas", { width: WIDTH * scale, height: HEIGHT * scale });
  const pen = canvas.getContext("2d");
  const text = (words, x, y, font, fillStyle = "#111") => Object.assign(pen, { font: `${font} sans-serif`, fillStyle, textAlign: "center" }).fillText(words, x, y);
  pen.scale(scale, scale);
  Object.assign(pen, { fillStyle: "#fff", imageSmoothingEnabled: false }).fillRect(0, 0, WIDTH, HEIGHT);
  text(`Discrete diffusion: ${shown.caption(at)}`, WIDTH / 2, 84, "bold 50px");
  const pitch = Math.min(620, (WIDTH - 60) / shown.columns.length);
  const [height, width] = shown.model.shape;
  shown.columns.forEach((panels, i) => {
    const [centre, tint] = [WIDTH / 2 + (i - (shown.columns.length - 1) / 2) * pitch, TINTS[shown.request.columns[i].kind]];
    const [left, inner] = [centre - pitch / 2 + 24, pitch - 48];
    const picture = (packed, x, y, side) => {
      const zoom = side / Math.max(height, width);
      pen.drawImage(paint(make("canvas"), shown.states(packed), shown.model), x + (side - zoom * width) / 2, y, zoom * width, zoom * height);
    };
    const [now, clean] = [at, 0].map((each) => shown.moments[each].columns[i]);
    text(shown.name(i), centre, 190, "bold 40px", tint);
    if (now.picture) {
      const [side, small] = [inner / 2 - 8, inner / 6];
      picture(now.picture.x, left, 225, side);
      picture(now.picture.guess ?? clean.picture.x, left + side + 16, 225, side);
      text(`t = ${panels.picture.times[shown.tick(at)]}, ${percent(panels.picture.left[shown.tick(at)])} left`, left + side / 2, 262 + side, "25px");
      text(now.picture.guess ? "the model's guess" : "the input", left + 1.5 * side + 16, 262 + side, "25px");
      for (let n = 0; n < 12; n++) {
        const moment = shown.moments[Math.round(((n % 6) * (shown.clock.length - 1)) / 5) + (n > 5) * shown.clock.length];
        if (moment) picture(moment.columns[i].picture.x, left + (n % 6) * small, 345 + side + (n > 5) * small, small - 6);
      }
      text("noising, then denoising", centre, 332 + side, "22px", "#555");
    }
    if (now.text) drawSentence(pen, now.text.x, clean.text.x.x, [left, 880, inner], tint);
  });
  const { picture_model, text_model, seed } = shown.request;
  text(`D3PM Playground · ${picture_model} and ${text_model} · seed ${seed}`, WIDTH / 2, HEIGHT - 24, "22px", "#555");
  return canvas;
}

async function saveAnswer(name, request, type) {
  const answer = await ask(name, request);
  if (answer) save(new Blob([bytes(answer.file)], { type }), `d3pm.${name}`);
}

export async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    notify(`${what} is copied.`);
  } catch {
    prompt("Copy this:", text); // the clipboard needs https or localhost
  }
}

const EXPORTS = {
  link: () => copy(address(), "The link"),
  png: () => slide(run, position, 1).toBlob((blob) => save(blob, "d3pm.png")),
  npz: () => saveAnswer("npz", run.request, "application/zip"),
  gif() {
    const count = Math.min(GIF_FRAMES, run.moments.length);
    const places = Array.from({ length: count }, (_, i) => Math.round((i * (run.moments.length - 1)) / Math.max(1, count - 1)));
    return saveAnswer("gif", { frames: places.map((at) => slide(run, at, GIF_SCALE).toDataURL().split(",")[1]) }, "image/gif");
  },
};

export function startExports() {
  for (const button of findAll("[data-export]")) {
    button.onclick = async () => {
      if (button.ariaBusy === "true" || !run?.moments.length) return;
      button.ariaBusy = true;
      await EXPORTS[button.dataset.export]();
      button.ariaBusy = false;
    };
  }
}
