// The frame around the views: which one shows, the count, the notes, and failures.

import { byId, element, number, sentence } from "./dom.js";
import { openDownload } from "./download.js";
import { afterSteps } from "./editor.js";
import { openLearn } from "./learn.js";
import { openQueue } from "./queue.js";
import { state } from "./server.js";
import { openSheets } from "./sheets.js";

const VIEWS = new Map([
  ["#doubtful", () => openQueue(false)],
  ["#sheets", openSheets],
  ["#spot", () => openQueue(true)],
  ["#learn", openLearn],
  ["#download", openDownload],
]);

function route() {
  const hash = VIEWS.has(location.hash) ? location.hash : "#doubtful";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === hash ? "page" : null;
  afterSteps(VIEWS.get(hash));
}

addEventListener("state", () => {
  byId("failure").hidden = true;
  byId("name").textContent = state.name;
  document.title = `${number(state.left)} left · ${state.name}`;
  byId("sheets-link").textContent = state.isOfPages ? "Pages" : "All images";
  byId("count").replaceChildren(element("b", {}, number(state.left)), ` left · ${number(state.answered)} answered`);
  byId("progress").value = state.left ? state.answered / (state.left + state.answered) : 1;
  byId("notes").hidden = !state.notes.length;
  byId("notes").firstElementChild.textContent = `${state.notes.length} note${state.notes.length > 1 ? "s" : ""}`;
  byId("notes").lastElementChild.replaceChildren(...state.notes.map((note) => element("li", {}, note)));
});

addEventListener("failure", ({ detail }) => {
  byId("failure-text").textContent = sentence(detail.message);
  byId("failure").hidden = false;
  byId("loading").hidden = true;
});

byId("retry").addEventListener("click", route);
addEventListener("hashchange", route);
route();
