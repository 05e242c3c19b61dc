// Every page works without script. With it, a page fetches itself in the background and stays up to date.
import "./forms.js";
import "./keys.js";
import "./live.js";
import "./mistakes.js";
import "./zone.js";

// A notice is shown once, so its parameters leave the address.
const here = new URL(location);
for (const name of ["done", "found", "repeats", "gone", "judged"]) here.searchParams.delete(name);
history.replaceState(history.state, "", here);

// A page that the browser kept for Back may be out of date, or signed out. It is hidden and reloaded.
addEventListener("pagehide", ({ persisted }) => (document.documentElement.hidden = persisted));
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

document.querySelector("[data-print]")?.addEventListener("click", () => print());
