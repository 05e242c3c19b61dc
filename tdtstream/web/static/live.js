// A page with a light asks for the desk's pulse, and refreshes itself when something that it watches has changed.
import { ask, isUnreachable, one, reconnected, refresh } from "./regions.js";

const POLL = 1000;
const OLDEST = 60_000; // even with no news, "5 min ago" goes out of date and embargoes end

const sleep = (time) => new Promise((wake) => setTimeout(wake, time));

function show(light, connected) {
  light.textContent = !connected ? "Reconnecting" : one("[data-idle]") ? "" : "Live";
  light.classList.toggle("on", connected);
  if (connected) reconnected();
}

async function watch(light) {
  const { watch, pace, event } = light.dataset;
  const address = event ? `/pulse?${new URLSearchParams({ event })}` : "/pulse";
  let shown = JSON.parse(document.body.dataset.pulse);
  let refreshed = Date.now();
  while (light.isConnected) {
    let wait = POLL;
    try {
      if (!document.hidden) {
        const response = await ask(address);
        if (!response.ok) throw new Error(response.statusText);
        const pulse = await response.json();
        const began = Date.now();
        const stale = watch.split(" ").some((name) => pulse[name] !== shown[name]) || began - refreshed > OLDEST;
        if (stale && (await refresh())) {
          [shown, refreshed] = [pulse, Date.now()];
          wait = Math.max(pace, 2 * (refreshed - began)); // a slow page must not keep the desk busy
        }
        show(light, true);
      }
    } catch {
      show(light, false);
    }
    await sleep(wait);
  }
}

async function awaitReconnection() {
  for (;;) {
    await sleep(POLL);
    if (isUnreachable()) await fetch("/healthz").then(reconnected, () => {});
  }
}

if (one("[data-watch]")) watch(one("[data-watch]"));
else awaitReconnection();
