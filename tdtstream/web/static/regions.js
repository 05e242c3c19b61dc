// Fetches a page, and swaps its regions into the page that is open.
import { widenMarks } from "./marks.js";

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];
export const one = (selector, within = document) => within?.querySelector(selector);
export const items = () => all("[data-item]");
const byId = (old, page = document) => old?.id && page.getElementById(old.id);

const LIVE = "#live, [data-live]";
const UNREACHABLE = "The desk cannot be reached. Try again in a moment.";

function showProblem(problem) {
  const line = Object.assign(document.createElement("p"), { className: "problem", textContent: problem });
  one("#notice").replaceChildren(line);
}

export const isUnreachable = () => one("#notice").textContent === UNREACHABLE;

export function reconnected() {
  if (isUnreachable()) one("#notice").replaceChildren();
}

// Fetches. If the session has ended, it reloads this page, which then redirects to the sign-in page.
export async function request(url, options) {
  const response = await fetch(url, options);
  if (new URL(response.url).pathname !== "/sign-in") return response;
  location.reload();
  return new Promise(() => {});
}

function isInUse(region) {
  const typed = all("textarea, input:not([type=hidden], [type=checkbox], [type=radio])", region);
  return typed.some((field) => field.value !== field.defaultValue);
}

// Keeps the reader's place: the focus, the open folds, and the story under the pointer or at the top.
function swap(page, selector, inBackground) {
  const focused = document.activeElement;
  const item = focused.closest("[data-item]");
  const place = items().indexOf(item);
  const home = focused.closest("[data-region]");
  const top = scrollY > 0 && items().find((each) => each.getBoundingClientRect().bottom > 0);
  const held = one("[data-item]:has(form:hover)") || (inBackground && item) || top;
  const before = held && held.getBoundingClientRect().top;
  const known = new Set(items().map((each) => each.id));
  for (const region of all(selector)) {
    const fresh = byId(region, page);
    if (!fresh || (inBackground && isInUse(region))) continue;
    for (const fold of all("details[id][open]", region)) byId(fold, page)?.setAttribute("open", "");
    // New stories must not push the focused one off the page, or the next key would judge another.
    if (inBackground && region.contains(item) && !byId(item, page)) {
      item.classList.add("kept");
      (all("[data-item]", fresh).at(-1) ?? fresh.lastChild).after(item);
    }
    widenMarks(fresh);
    region.replaceChildren(...fresh.childNodes);
  }
  for (const each of items()) each.classList.toggle("fresh", !known.has(each.id));
  if (byId(held)) scrollBy(0, byId(held).getBoundingClientRect().top - before);
  if (document.activeElement !== focused) {
    const following = !item?.matches(".kept") && items()[Math.min(place, items().length - 1)];
    const next = byId(focused) || byId(item) || following || one("input:not([type=hidden])", home);
    next?.focus({ preventScroll: true });
  }
  for (const field of all("input[id][placeholder]")) field.placeholder = byId(field, page)?.placeholder ?? field.placeholder;
}

const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

// A response to a request from before the latest change is discarded.
let changes = 0;
export const changed = () => ++changes;

export async function post(url, body) {
  const asked = changed();
  try {
    const response = await request(url, { method: "POST", body });
    const page = await parse(response);
    if (!response.ok) showProblem(page.getElementById("problem")?.textContent ?? "The desk could not do that.");
    else if (asked === changes) swap(page, "[data-region]", false);
    changed(); // a refresh that began meanwhile may have read the page as it was before
  } catch {
    showProblem(UNREACHABLE);
  }
}

// Brings the live regions up to date, and says whether it did. It throws if the desk cannot answer.
export async function refresh() {
  const asked = changes;
  const keep = document.activeElement.closest("[data-item]")?.id ?? "";
  const response = await request(location.href, { headers: { "x-refresh": "1", "x-keep": keep } });
  const page = await parse(response);
  if (response.redirected) location.replace(response.url);
  else if (response.status === 404 && one("[data-watch]", page)) return true; // it is waiting for what it will show
  else if ([403, 404].includes(response.status)) one("main").replaceChildren(...one("main", page).childNodes);
  else if (!response.ok) throw new Error(response.statusText);
  else if (asked !== changes) return false;
  else swap(page, LIVE, true);
  return true;
}

widenMarks(document);
