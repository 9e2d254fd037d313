// One item after another: the doubtful ones, or a random sample of the accepted.

import { byId, element, number, shape, show } from "./dom.js";
import { edit, mount, step, takeFocus, undo } from "./editor.js";
import { item, refresh, state } from "./server.js";

let isSpotCheck, position = -1, hasSkipped = false;

export async function openQueue(spotCheck) {
  isSpotCheck = spotCheck;
  // In a spot check, skipping the hard ones would flatter the model.
  const skip = !isSpotCheck && (() => step(async () => ((hasSkipped = true), await refresh(position), advance())));
  const undone = async (row, text) => present(await item(row), text);
  mount(byId("queue-editor"), { saved: advance, undone, skip, keys: { ArrowDown: skip, ArrowUp: undo } });
  await refresh(Math.max(position - 1, -1));
  await advance();
}

async function advance() {
  if (!isSpotCheck && !state.open.length && state.left && !hasSkipped) await refresh();
  const [first, ...later] = isSpotCheck ? state.drawn : state.open;
  if (first === undefined) return finish();
  present(await item(first));
  for (const row of later) item(row).catch(() => {}); // it fails again when it is due
}

function present(found, text) {
  if (!isSpotCheck) position = found.number;
  show("queue");
  showEstimate(byId("estimate"));
  byId("context").hidden = !found.whole;
  if (found.whole) byId("context").replaceChildren(found.whole, marker(found));
  edit(found, text);
}

function marker({ outline, size: [width, height] }) {
  const [xs, ys] = [0, 1].map((axis) => outline.map((point) => point[axis]));
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  const [x, y] = [(left + right) / 2, (top + bottom) / 2];
  const cross = `M0 ${y}H${left}M${right} ${y}H${width}M${x} 0V${top}M${x} ${bottom}V${height}`;
  return shape(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true },
    shape("path", { d: cross, class: "cross" }),
    shape("polygon", { points: outline.join(" "), class: "current" }),
  );
}

const percent = (share) => `${(100 * share).toFixed(share && share < 0.1 ? 1 : 0)}%`;

function showEstimate(panel) {
  const { checked, wrong, unchecked, least, most } = state.estimate;
  panel.hidden = !isSpotCheck || !(checked || unchecked);
  const found = `${number(wrong)} wrong in ${number(checked)} checked: ${percent(wrong / checked)}`;
  const rest = `That is ${number(Math.floor(least * unchecked))} to ${number(Math.ceil(most * unchecked))}`;
  const lines = !checked
    ? ["Can you trust the accepted answers?", `They come in random order, from all ${number(unchecked)}. If the first 100 are right, under 4% of all are wrong.`]
    : unchecked
      ? [found, `With 95% confidence, the error rate is between ${percent(least)} and ${percent(most)}. ${rest} of the other ${number(unchecked)}.`]
      : [found, "That is all of them."];
  panel.replaceChildren(element("b", {}, lines[0]), lines[1]);
}

function ending() {
  if (isSpotCheck && !state.estimate.checked) return ["–", "Nothing to check", "The model accepted no answer that is still unchecked."];
  if (isSpotCheck) return ["✓", "All accepted answers are checked", ""];
  if (state.left) return ["↓", `${number(state.left)} left`, "You have come to the end, but skipped some on the way."];
  if (!state.answered) return ["✓", "Nothing to review", "No answer is in doubt. A spot check shows how far you can trust them."];
  return ["✓", "All done", "Every doubtful item has an answer, and all are saved."];
}

function finish() {
  show("end");
  ["sign", "title", "text"].forEach((part, index) => (byId(`end-${part}`).textContent = ending()[index]));
  showEstimate(byId("end-estimate"));
  byId("again").hidden = isSpotCheck || !state.left;
  byId("to-spot").hidden = isSpotCheck || !state.drawn.length;
  byId("end-undo").hidden = !state.answered;
  takeFocus(byId("end-title")); // and no button, which one Enter too many would press
  [position, hasSkipped] = [-1, false];
}

byId("again").addEventListener("click", () => step(() => openQueue(false)));
byId("end-undo").addEventListener("click", undo);
byId("end").addEventListener("keydown", (event) => event.key === "ArrowUp" && !event.repeat && state.answered && undo());
