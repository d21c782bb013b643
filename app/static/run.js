// One comparison, as far as it has arrived.
/** @import { Chain, Compare, Header, Tick } from "./messages" */
import { percent, states } from "./draw.js";
import { kindName, pictureModel, SCHEDULES } from "./models.js";
import { job } from "./server.js";
import { announce } from "./state.js";

/** @typedef {"picture" | "text"} Medium */
/** @typedef {"step" | "cumulative"} Kind */
/** @typedef {{ column: number, medium: Medium, index: number }} Picked */
/** @typedef {{ ticks: (string | null)[][], loaded: Promise<boolean> }} Heatmaps `ticks` fills up as they arrive */
/** @typedef {Compare & Required<Omit<Compare, "design">>} Request */

/** @type {Medium[]} */
export const MEDIA = ["picture", "text"];
export const CLOCK = 1000; // the clock counts thousandths: of T, or of the information
const RETRY_MS = 2000;

/** A position is a frame of the clock, there and back. A tick is one of the times that both ways pass. */
export class Run {
  /** @type {Tick[]} */
  moments = [];
  /** @type {Map<string, Heatmaps>} */
  #heatmaps = new Map();
  #wanted = new AbortController();

  /** @param {Request} request @param {Header} header */
  constructor(request, { clock, columns }) {
    this.request = request;
    this.clock = clock;
    this.columns = columns;
    this.model = pictureModel(request.picture_model);
    this.total = 2 * clock.length;
  }

  /** The way back has the times of the way there, reversed. @param {number} position */
  tick = (position) => Math.min(position, this.total - 1 - position);
  /** @param {number} position */
  reversed = (position) => position >= this.clock.length;

  /** Null where the model cannot take the column's corruption. @param {number} column @param {Medium} medium @returns {Chain | null} */
  chain(column, medium) {
    const chain = this.columns[column]?.[medium];
    return chain?.times ? chain : null;
  }

  /** @param {number} position @param {number} column @param {Medium} medium */
  x(position, column, medium) {
    const { picture, text } = this.moments[position].columns[column];
    return (medium === "text" ? text?.x.x : picture && states(picture.x, this.model)) ?? [];
  }

  /** One kind of heatmap for one medium. They go on arriving when the run is stopped. @param {Medium} medium @param {Kind} kind */
  heatmaps(medium, kind) {
    const heatmaps = this.#heatmaps.get(medium + kind) ?? this.#fetch(medium, kind);
    this.#heatmaps.set(medium + kind, heatmaps);
    return heatmaps;
  }

  /** @param {Medium} medium @param {Kind} kind @returns {Heatmaps} */
  #fetch(medium, kind) {
    /** @type {Heatmaps["ticks"]} */
    const ticks = [];
    /** @param {{ columns: (string | null)[] }[]} messages */
    const receive = (messages) => {
      ticks.push(...messages.map(({ columns }) => columns));
      announce("heatmaps");
    };
    const loaded = job("heatmaps", { ...this.request, medium, kind }, receive, this.#wanted.signal);
    const askAgainLater = () => setTimeout(() => this.#heatmaps.delete(medium + kind), RETRY_MS);
    loaded.then((finished) => finished || askAgainLater());
    return { ticks, loaded };
  }

  /** Call this when another run takes its place. */
  abandon() {
    this.#wanted.abort();
  }

  /** With a `medium`, a stand-in for Gaussian noise goes by its own name. @param {number} column @param {Medium} [medium] */
  name(column, medium) {
    const { kind, schedule = "usual" } = this.request.columns[column];
    const standsIn = medium && this.chain(column, medium)?.corruption === "neighbours";
    const own = schedule === "usual" || kind === "design" ? "" : `, ${SCHEDULES[schedule]}`;
    return (standsIn ? "Neighbours" : kindName(kind)) + own;
  }

  /** A chain's own t, which a design counts out of a T of its own, and its information left. @param {number} position @param {Chain} chain */
  when(position, { times, left, T }) {
    const tick = this.tick(position);
    return { t: times[tick] + (T === CLOCK ? "" : ` of ${T}`), left: percent(left[tick]) };
  }

  /** @param {number} position */
  caption(position) {
    const now = this.clock[this.tick(position)];
    const where = this.request.align === "time" ? `t = ${now}` : `${percent(1 - now / CLOCK)} left`;
    return `${where}, ${this.reversed(position) ? "denoising" : "noising"}`;
  }

  /** What the server needs to find one corruption at one time. @param {number} position @param {number} column @param {Medium} medium */
  about(position, column, medium) {
    const { picture_model, text_model, design, columns } = this.request;
    const t = this.chain(column, medium)?.times[this.tick(position)] ?? 0;
    return { picture_model, text_model, design, column: columns[column], medium, t };
  }

  /** The position that "column,medium,index" names, if this run has it. @param {string} text @returns {Picked | null} */
  picked(text) {
    const parts = text.split(",");
    const [column, medium, index] = [Number(parts[0]), MEDIA.find((each) => each === parts[1]), Number(parts[2])];
    if (!medium || !this.chain(column, medium) || !this.moments.length) return null;
    return this.x(0, column, medium)[index] === undefined ? null : { column, medium, index };
  }
}
