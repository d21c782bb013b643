// Jobs on the server, read as streams of JSON lines.
import { notify } from "./state.js";

export const url = (path) => new URL(`../${path}`, import.meta.url);

async function* lines(path, body, signal) {
  const response = await fetch(url(path), { method: "POST", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", ended = false; !ended; ) {
    const { value = "\n", done } = await reader.read();
    const parts = (rest + value).split("\n");
    [rest, ended] = [parts.pop(), done];
    yield parts.filter(Boolean).map((part) => JSON.parse(part));
  }
}

// Hands each batch of messages to `receive`, and says whether the job finished. Any failure is shown to the visitor.
export async function stream(path, body, receive, signal) {
  let [finished, waiting] = [false, false];
  try {
    for await (const batch of lines(path, body, signal)) {
      if (signal?.aborted) return false;
      const { error, done, progress } = batch.at(-1) ?? {};
      if (progress || (waiting && batch.length)) notify(progress ?? "");
      waiting = Boolean(progress) || (waiting && !batch.length);
      const messages = batch.filter((message) => !(message.error || message.done || message.progress));
      if (messages.length) receive(messages);
      if (error) return notify(error, true) ?? false;
      finished ||= Boolean(done);
    }
    if (!finished) notify("The server broke off. Please try again.", true);
  } catch (error) {
    if (signal?.aborted) return false;
    notify("The server did not answer. Please try again.", true);
    console.error(error);
  }
  return finished;
}

export const job = (name, request, receive, signal) => stream(`jobs/${name}`, JSON.stringify(request), receive, signal);

export async function ask(name, request) {
  let answer = null;
  await job(name, request, (messages) => (answer = messages.at(-1)));
  return answer;
}

// One job at a time: a new one ends the last, which also stops its work on the server.
export class Slot {
  async run(name, request, receive) {
    this.stop();
    const mine = (this.controller = new AbortController());
    const finished = await job(name, request, receive, mine.signal);
    if (this.controller === mine) this.controller = null;
    return finished;
  }

  stop() {
    this.controller?.abort();
    this.controller = null;
  }
}

// For work slower than its triggers: calls that come meanwhile become one more, so it skips to the latest state.
export function skipping(work) {
  let [busy, again] = [false, false];
  return async () => {
    again = true;
    if (busy) return;
    busy = true;
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      busy = false;
    }
  };
}
