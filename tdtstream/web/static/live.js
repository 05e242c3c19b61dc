// A page with a Live indicator polls the desk's change counters, and refreshes when one that it watches has changed.
import { request, isUnreachable, one, reconnected, refresh } from "./regions.js";

const POLL = 1000;
const OLDEST = 60_000; // even with no news, "5 min ago" goes out of date and embargoes end

const sleep = (time) => new Promise((wake) => setTimeout(wake, time));

function show(indicator, connected) {
  indicator.textContent = !connected ? "Reconnecting" : one("[data-idle]") ? "" : "Live";
  indicator.classList.toggle("on", connected);
  if (connected) reconnected();
}

async function watch(indicator) {
  const { watch, pace, event } = indicator.dataset;
  const address = event ? `/changes?${new URLSearchParams({ event })}` : "/changes";
  let shown = JSON.parse(document.body.dataset.counters);
  let refreshed = Date.now();
  while (indicator.isConnected) {
    let wait = POLL;
    try {
      if (!document.hidden) {
        const response = await request(address);
        if (!response.ok) throw new Error(response.statusText);
        const counters = await response.json();
        const began = Date.now();
        const stale = watch.split(" ").some((name) => counters[name] !== shown[name]) || began - refreshed > OLDEST;
        if (stale && (await refresh())) {
          [shown, refreshed] = [counters, Date.now()];
          wait = Math.max(pace, 2 * (refreshed - began)); // a slow page must not keep the desk busy
        }
        show(indicator, true);
      }
    } catch {
      show(indicator, false);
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
