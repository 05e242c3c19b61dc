// j and k move among the items. Any other key presses the control that names it in data-key.
import { all, items, one } from "./regions.js";
import { undoQueued } from "./verdicts.js";

// A verdict can remove its story and pass the focus on. A `u` straight after it still means that verdict.
let previousKey;
document.addEventListener("pointerdown", () => (previousKey = null));

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea, select")) return;
  const followsVerdict = previousKey === "y" || previousKey === "n";
  const item = key === "u" && followsVerdict ? null : target.closest("[data-item]");
  previousKey = key;
  if (key === "j" || key === "k") {
    const visible = items().filter((each) => each.checkVisibility?.() ?? true);
    return visible[item ? visible.indexOf(item) + (key === "j" ? 1 : -1) : 0]?.focus();
  }
  if (event.repeat || (key === "Enter" && target !== item)) return;
  if (key === "u" && undoQueued(item)) return;
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const control = one(selector, item) || all(selector).find((each) => !each.closest("[data-item]"));
  if (!control) return;
  event.preventDefault();
  control.matches("input") ? control.focus() : control.click();
});
