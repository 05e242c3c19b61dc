// Forms that preview themselves, forms that are sent in place, and the draft of a new event.
import { all, changed, one, post } from "./regions.js";
import { sendInPlace } from "./verdicts.js";

const fields = (form, button) => new URLSearchParams(new FormData(form, button));

// The draft lives in the address, so that Back and reload find it. An article is too long for that.
function keepDraft(form) {
  const draft = fields(form);
  const article = draft.get("article");
  draft.delete("article");
  history.replaceState({ article }, "", `?${new URLSearchParams([...draft].filter(([, value]) => value))}`);
}

// One request at a time; the last state wins.
function previewAsFilled(form) {
  let timer, busy, again, turned;
  const preview = async () => {
    if (busy) return (again = true);
    busy = true;
    form.ariaBusy = "true";
    await post(form.action, fields(form));
    busy = false;
    form.ariaBusy = null;
    if (again) return (again = false), preview();
    if (turned && one("#results").getBoundingClientRect().top < 0) one("#results").scrollIntoView();
    turned = false;
  };
  const soon = (delay) => {
    changed();
    clearTimeout(timer);
    timer = setTimeout(preview, delay);
  };
  const keep = () => form.matches("[data-draft]") && keepDraft(form);
  form.addEventListener("input", ({ target }) => {
    if (target.name === "q") form.elements.p.value = 1;
    keep();
    if (!target.matches("[data-quiet]")) soon(target.matches("textarea, [type=search]") ? 300 : 0);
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
    if (name === "go_to_page") (form.elements.p.value = value), (turned = true);
    for (const input of all("[name=example]", form)) if (name === "drop" && input.value === value) input.disabled = true;
    keep();
    soon(0);
  });
  if (form.matches("[data-draft]") && history.state?.article) {
    form.elements.article.value = history.state.article;
    form.elements.article.closest("details").open = true;
    soon(0);
  }
  // Someone may have typed or ticked before this script arrived.
  if (all("input, textarea", form).some((field) => (field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue))) soon(0);
  keep();
}
all("form[data-refresh]").forEach(previewAsFilled);

// A form that is not sent in place is sent once, however often it is pressed.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  if (form.matches("[data-in-place]")) {
    event.preventDefault();
    sendInPlace(event.submitter?.getAttribute("formaction") ?? form.getAttribute("action"), fields(form, event.submitter));
  } else if (form.classList.contains("sent")) event.preventDefault();
  else form.classList.add("sent");
});
