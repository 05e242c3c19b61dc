// Forms that are sent in place, such as verdicts. They are sent one after another, in the order given.
// People type faster than the desk answers, so a key acts on the verdicts in this queue as if the page showed them.
import { one, post } from "./regions.js";

const queue = [];
const queuedFor = (story) => story && queue.findLast(({ body }) => body.get("story") === story);

export async function sendInPlace(url, body) {
  const answer = queuedFor(body.get("story"))?.body.get("answer");
  if (answer) body.set("seen", answer === "undo" ? "none" : answer);
  if (queue.push({ url, body }) > 1) return;
  for (; queue.length; queue.shift()) await post(queue[0].url, queue[0].body);
}

// Undoes the item's queued verdict or, if the item has no verdict, the latest queued one. Says whether one was queued.
export function undoQueued(item) {
  const own = queuedFor(one("[name=story]", item)?.value);
  const verdict = own || (!one("[data-key=u]", item) && queue.at(-1));
  if (!verdict || !verdict.body.has("story")) return false;
  const body = new URLSearchParams(verdict.body);
  body.set("answer", "undo");
  if (verdict.body.get("answer") !== "undo") sendInPlace(verdict.url, body);
  return true;
}
