// Starting and watching the fine-tuning, and what came of it.

import { byId, element, number, sentence, show, tell } from "./dom.js";
import { takeFocus } from "./editor.js";
import { call, fail, refresh, setState, state } from "./server.js";

const POLL_MILLISECONDS = 500;
let timer;

export async function openLearn() {
  await refresh();
  show("learn");
  takeFocus(byId("learn-start"));
}

function render() {
  const { isRunning, progress, failure, lacking } = state.learning;
  byId("learn-start").disabled = Boolean(isRunning || lacking);
  byId("learn-start").textContent = `Learn from ${number(state.answered)} answer${state.answered === 1 ? "" : "s"}`;
  byId("learn-stop").hidden = byId("learn-running").hidden = !isRunning;
  tell("learn-message", lacking || (failure && sentence(failure)) || "", Boolean(failure));
  const share = progress?.total ? progress.done / progress.total : 0;
  byId("learn-task").textContent = progress ? sentence(`${progress.task} … ${Math.floor(100 * share)}%`).slice(0, -1) : "Starting…";
  byId("learn-progress").value = share;
  byId("outcome").hidden = !state.learned || isRunning;
  if (state.learned) renderOutcome(state.learned);
  clearTimeout(timer);
  if (isRunning) timer = setTimeout(poll, POLL_MILLISECONDS);
}

// The queue's place is part of the state, so only the learning is taken from the reply.
const poll = () => call("state").then(({ learning, learned, left }) => setState({ ...state, learning, learned, left }), fail);

function renderOutcome({ is_better, run, before, after, open_before, accepted, reopened }) {
  byId("outcome-title").textContent = is_better ? "The new model is better" : "The new model is no better";
  byId("outcome-text").textContent = is_better
    ? `It accepted ${number(accepted)} of the ${number(open_before)} open items, and doubts ${number(reopened)} that had been accepted.`
    : "The old model and its answers stay. More answers may help.";
  byId("outcome-count").textContent = `Of ${number(before.count)} held out`;
  const rows = {
    "read right": (part) => part.accuracy,
    accepted: (part) => part.coverage,
    "accepted, but wrong": (part) => part.coverage * part.accepted_error,
  };
  byId("outcome-rows").replaceChildren(
    ...Object.entries(rows).map(([name, share]) => {
      const cells = [before, after].map((part) => element("td", {}, number(Math.round(share(part) * part.count))));
      return element("tr", {}, element("th", { scope: "row" }, name), ...cells);
    }),
  );
  byId("outcome-run").textContent = is_better ? `For more of the same paper, add --model ${run}` : "";
}

addEventListener("state", render);
byId("learn-start").addEventListener("click", () => call("learning", "POST").then(setState, fail));
byId("learn-stop").addEventListener("click", () => call("learning", "DELETE").then(setState, fail));
