// Puts the caret of a query's field at its mistake: when a refused form comes back, or when the mistake is clicked.
import { one } from "./regions.js";

function goTo(mistake) {
  const field = document.getElementById(mistake.dataset.field);
  const at = field.value.length - field.value.trimStart().length + one("span", mistake).textContent.length;
  field.focus();
  field.setSelectionRange(at, at);
}

document.addEventListener("click", ({ target }) => target.closest("[data-field]") && goTo(target.closest("[data-field]")));
if (one("[data-field]") && document.activeElement.matches("[autofocus], body")) goTo(one("[data-field]"));
