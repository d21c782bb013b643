// Every setting, in one flat object that the address mirrors and that controls with a data-key are tied to.
export const state = {};
export const defaults = {};
const listeners = [];
let root = null;
let controls = [];
let saving = null;

export const find = (selector) => root.querySelector(selector);
export const findAll = (selector) => [...root.querySelectorAll(selector)];

function typed(key, text) {
  const usual = defaults[key];
  if (typeof usual === "boolean") return String(text) === "true";
  if (typeof usual !== "number") return text.toWellFormed();
  return text.trim() && Number.isFinite(Number(text)) ? Number(text) : usual;
}

function fromAddress() {
  const given = [...new URLSearchParams(location.hash.slice(1))].filter(([key]) => Object.hasOwn(defaults, key));
  return { ...defaults, ...Object.fromEntries(given.map(([key, text]) => [key, typed(key, text)])) };
}

// After the #, so that a visitor's sentence reaches no server's log.
export function address() {
  const changed = Object.entries(state).filter(([key, value]) => value !== defaults[key]);
  return Object.assign(new URL(location), { hash: new URLSearchParams(changed).toString() }).href;
}

export function begin(element, usual) {
  root = element;
  Object.assign(defaults, usual);
  Object.assign(state, fromAddress());
  controls = findAll("[data-key]");
  for (const control of controls) {
    const { key } = control.dataset;
    if (control.tagName === "DETAILS") control.ontoggle = () => set({ [key]: control.open });
    else control.onchange = () => set({ [key]: typed(key, control.value) });
    if (control.type === "range") control.oninput = () => set({ [key]: control.valueAsNumber });
  }
  find("#notice").onclick = () => notify("");
  addEventListener("keydown", ({ key }) => key === "Escape" && notify(""));
  addEventListener("hashchange", () => set(fromAddress()));
}

export function show(keys = Object.keys(state)) {
  for (const control of controls.filter(({ dataset }) => keys.includes(dataset.key))) {
    const value = state[control.dataset.key];
    if (control.tagName === "DETAILS") control.open = value;
    else control.value = value;
    const output = control.nextElementSibling;
    if (output?.tagName === "OUTPUT") output.textContent = Math.round(100 * value) / 100;
  }
}

export function set(changes) {
  const keys = Object.keys(changes).filter((key) => state[key] !== changes[key]);
  if (!keys.length) return;
  Object.assign(state, changes);
  show(keys);
  clearTimeout(saving);
  saving = setTimeout(() => history.replaceState(null, "", address()), 150);
  if (keys.includes("tab")) notify("");
  announce(...keys);
}

// Tells those who follow `keys`, which may also name things that are not settings.
export function announce(...keys) {
  for (const [wanted, listener] of listeners) if (wanted.some((key) => keys.includes(key))) listener();
}

// Calls `listener` now, and whenever one of `keys` changes.
export function follow(keys, listener) {
  listeners.push([keys, listener]);
  listener();
}

// Enter in a text field takes what was typed, and then does `act`.
export function onEnter(key, act) {
  find(`[data-key=${key}]`).addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    set({ [key]: typed(key, event.target.value) });
    act();
  });
}

export function notify(text, problem = false) {
  Object.assign(find("#notice"), { textContent: text, className: problem ? "problem" : "" });
}
