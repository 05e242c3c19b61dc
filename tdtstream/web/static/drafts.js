// The editor of a draft warns of unsaved text and of a colleague's changes. A briefing that is leaving shows its progress.
import { one } from "./regions.js";

const form = one("form.draft");
if (form) {
  let unsaved = form.matches("[data-unsaved]");
  form.addEventListener("input", ({ target }) => (unsaved ||= target.name !== "q"));
  form.addEventListener("submit", () => (unsaved = false));
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  form.elements.q.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit(one("[value=search][name=action]", form));
  });
  setInterval(async () => {
    const response = document.hidden ? null : await fetch(`/api/drafts/${form.dataset.draftId}`).catch(() => null);
    if (response?.status === 401) one("#colleague").textContent = "You are signed out. Sign in again in another tab before you save, or your changes are lost.";
    const { draft } = response?.ok ? await response.json() : {};
    if (!draft || draft.version === Number(form.elements.version.value)) return;
    const who = draft.changed_by || "Someone";
    const warning = draft.state === "sent"
      ? `${who} has sent this briefing. If you save, your changes become a new draft.`
      : `${who} has changed this draft. When you save, their changes are merged with yours.`;
    if (one("#colleague").textContent !== warning) one("#colleague").textContent = warning;
  }, 5000);
}

// Only the panel is replaced, so that the reader keeps their place in the mail.
async function followProgress() {
  const response = await fetch(location.href).catch(() => null);
  const page = new DOMParser().parseFromString(response?.ok ? await response.text() : "", "text/html");
  const now = one("#progress", page);
  if (now && page.title !== document.title) return location.replace(location.pathname);
  if (now && now.innerHTML !== one("#progress").innerHTML) one("#progress").replaceWith(now);
  if (one("[data-leaving]")) setTimeout(followProgress, 2000);
}
if (one("[data-leaving]")) setTimeout(followProgress, 1000);
