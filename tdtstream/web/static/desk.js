// Every page works without this. It asks for the same pages in the background, and swaps their [data-region]s in.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const one = (selector, within = document) => within?.querySelector(selector);
const items = () => all("[data-item]");

function tell(problem) {
  const line = Object.assign(document.createElement("p"), { className: "problem", textContent: problem });
  one("#notice").replaceChildren(line);
}

// Keeps the reader's place: the focus, the open folds, and the story under the pointer or at the top.
function swap(page, only) {
  const focused = document.activeElement;
  const item = focused.closest("[data-item]");
  const place = items().indexOf(item);
  const home = focused.closest("[data-region]");
  const top = scrollY > 0 && items().find((each) => each.getBoundingClientRect().bottom > 0);
  const held = one("[data-item]:has(form:hover)") || top;
  const before = held && held.getBoundingClientRect().top;
  const known = new Set(items().map((each) => each.id));
  for (const region of all(only)) {
    const fresh = page.getElementById(region.id);
    if (!fresh) continue;
    for (const fold of all("details[id][open]", region)) page.getElementById(fold.id)?.setAttribute("open", "");
    region.replaceChildren(...fresh.childNodes);
  }
  for (const each of items()) each.classList.toggle("fresh", !known.has(each.id));
  const byId = (old) => old?.id && document.getElementById(old.id);
  if (byId(held)) scrollBy(0, byId(held).getBoundingClientRect().top - before);
  if (!focused.isConnected) {
    const next = byId(focused) || byId(item) || items()[Math.min(place, items().length - 1)] || one("input:not([type=hidden])", home);
    next?.focus({ preventScroll: true });
  }
  const name = page.getElementById("name");
  if (name) one("#name").placeholder = name.placeholder;
}

let changes = 0;

async function load(url, options, only = "[data-region]") {
  const asked = options ? ++changes : changes;
  try {
    const response = await fetch(url, options);
    if (new URL(response.url).pathname === "/sign-in") return location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (asked !== changes) return options || load(url, options, only);
    if (response.ok) swap(page, only);
    else tell(page.getElementById("problem")?.textContent ?? "The desk could not do that.");
  } catch {
    tell("The desk cannot be reached. Try again in a moment.");
  }
}

function send(form, button) {
  return load(form.action, { method: "POST", body: new URLSearchParams(new FormData(form, button)) });
}

// A form that previews itself as it is filled in. One request at a time; the last state wins.
for (const form of all("form[data-refresh]")) {
  let timer, busy, again;
  const refresh = async () => {
    if (busy) return (again = true);
    busy = true;
    form.ariaBusy = "true";
    await send(form);
    busy = false;
    form.ariaBusy = null;
    if (again) (again = false), refresh();
  };
  const soon = (delay) => {
    changes++;
    clearTimeout(timer);
    timer = setTimeout(refresh, delay);
  };
  form.addEventListener("input", ({ target }) => {
    if (target.matches("[data-quiet]")) return;
    if (target.name === "q") form.elements.p.value = 1;
    soon(target.matches("textarea, [type=search]") ? 300 : 0);
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.target.name !== "name" || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit(form.elements.save);
  });
  form.addEventListener("submit", (event) => {
    const { name, value } = event.submitter;
    if (name === "save") return;
    event.preventDefault();
    if (name === "turn") form.elements.p.value = value;
    for (const input of all("[name=example]", form)) if (name === "drop" && input.value === value) input.disabled = true;
    soon(0);
  });
}

// Verdicts are sent one after another, in place. Any other form is sent once, however often it is pressed.
let verdicts = Promise.resolve();
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  if (form.matches("[data-in-place]")) {
    event.preventDefault();
    const body = new URLSearchParams(new FormData(form, event.submitter));
    verdicts = verdicts.then(() => load(form.action, { method: "POST", body }));
  } else if (form.classList.contains("sent")) event.preventDefault();
  else form.classList.add("sent");
});
addEventListener("pageshow", () => all(".sent").forEach((form) => form.classList.remove("sent")));

// A hidden tab gives up its stream, since a browser has only six connections for one server.
for (const light of all("[data-stream]")) {
  const url = new URL(light.dataset.stream, location);
  let source, waiting, due;
  const show = (on) => {
    light.textContent = on ? "Live" : "Reconnecting";
    light.classList.toggle("on", on);
  };
  const update = async () => {
    if (waiting) return (due = true);
    waiting = true;
    await load(location.href, undefined, "#live");
    setTimeout(() => {
      waiting = false;
      if (due) (due = false), update();
    }, light.dataset.pace);
  };
  const connect = () => {
    source?.close();
    if (document.hidden) return;
    source = new EventSource(url);
    source.onopen = () => show(true);
    source.onmessage = ({ lastEventId }) => (url.searchParams.set("after", lastEventId), update());
    source.onerror = () => {
      show(false);
      if (source.readyState === EventSource.CLOSED) setTimeout(connect, 5000);
    };
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea, select")) return;
  const item = target.closest("[data-item]");
  if (key === "j" || key === "k") {
    const next = items()[item ? items().indexOf(item) + (key === "j" ? 1 : -1) : 0];
    return next?.focus();
  }
  if (event.repeat || (key === "Enter" && target !== item)) return;
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const control = one(selector, item) || all(selector).find((each) => !each.closest("[data-item]"));
  if (!control) return;
  event.preventDefault();
  control.matches("input") ? control.focus() : control.click();
});

const here = new URL(location);
for (const name of ["done", "found", "judged"]) here.searchParams.delete(name);
history.replaceState(null, "", here);
