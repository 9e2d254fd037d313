// One item, its answer and the keys. The view that holds the editor says what comes next.

import { byId, element, sentence } from "./dom.js";
import { Refusal, call, fail, forget, freshItem, setState } from "./server.js";

const input = byId("answer");
const mine = []; // the items that were answered in this tab
export let current;
let view, isBusy = false, typedAhead = [], checks = 0;

// `holder` has `saved(item)`, `undone(number, text)`, and `keys`: by name, what a key does there.
export function mount(parent, holder) {
  view = holder;
  parent.append(byId("editor"));
  byId("skip").hidden = !view.skip;
  byId("undo-key").textContent = view.keys.ArrowUp === undo ? "↑" : "Ctrl Z";
}

export function edit(item, text = item.text) {
  current = item;
  byId("title").textContent = item.title;
  byId("why").textContent = item.why;
  const guess = item.isTheirs ? `The model's guess was ${item.guess}.` : `Confidence ${Math.floor(100 * item.confidence)}%.`;
  byId("guess").textContent = item.guess ? guess : "";
  byId("crop").replaceChildren(item.crop ?? element("p", {}, sentence(item.problem)));
  for (const id of ["accept", "blank", "illegible"]) byId(id).disabled = !canAnswer();
  input.readOnly = !canAnswer();
  input.value = text;
  input.setSelectionRange(0, text.length);
  takeFocus(input);
  showFaults([]);
  check();
}

const canAnswer = () => current.isAnswerable && !current.problem;

function showFaults(faults) {
  const isFirm = faults.some((fault) => fault.is_firm);
  byId("faults").replaceChildren(...faults.map((fault) => element("p", { class: fault.is_firm ? "firm" : "" }, fault.words)));
  input.setAttribute("aria-invalid", isFirm);
  byId("overrule").hidden = !isFirm;
  byId("accept").hidden = isFirm;
}

function showError(error) {
  showFaults([]);
  byId("faults").append(element("p", { class: "firm" }, sentence(error.message)));
}

let refused = "text"; // the kind of answer that "Keep it anyway" stands for

async function check() {
  const ticket = ++checks;
  refused = "text";
  if (!input.value.trim() || !canAnswer()) return showFaults([]);
  const body = { kind: "text", text: input.value };
  const { faults } = await call(`items/${current.number}/check`, "POST", body).catch(() => ({ faults: [] }));
  if (ticket === checks) showFaults(faults);
}

let running = Promise.resolve(), focusedBefore;

// Unless the person has moved it while the step ran: their next Enter is meant for what they moved it to.
export function takeFocus(node) {
  if ([focusedBefore, document.body].includes(document.activeElement)) node.focus();
}

// Nothing else happens until this is done, but what is typed meanwhile is not lost.
export function step(action) {
  if (!isBusy) running = run(action);
}

export async function afterSteps(action) {
  while (isBusy) await running;
  step(action);
}

async function run(action) {
  [isBusy, focusedBefore] = [true, document.activeElement];
  document.body.setAttribute("aria-busy", true);
  try {
    await action();
  } catch (error) {
    typedAhead = [];
    if (error instanceof Refusal && input.checkVisibility()) showError(error);
    else fail(error);
  }
  isBusy = false;
  document.body.removeAttribute("aria-busy");
  while (typedAhead.length && !isBusy) replay(typedAhead.shift());
}

const save = (kind, overrule = false) =>
  step(async () => {
    if (!canAnswer()) return;
    checks++;
    if (kind === "text" && !input.value.trim() && current.status === "blank") kind = "blank";
    const body = { kind, text: input.value, revision: current.revision, overrule };
    const reply = await call(`items/${current.number}/answer`, "POST", body).catch(async (error) => {
      if (error.status === 409) edit(await freshItem(current.number));
      checks++;
      throw error;
    });
    if (reply.faults) {
      [typedAhead, refused] = [[], kind];
      return showFaults(reply.faults);
    }
    mine.push(current.number);
    forget(current.number);
    setState(reply.state);
    await view.saved(current);
  });

export function undo() {
  return step(async () => {
    const reply = await call("undo", "POST", { number: mine.at(-1) }).catch((error) => {
      if (error.status === 422) mine.pop(); // another tab has undone it
      throw error;
    });
    mine.pop();
    forget(reply.number);
    setState(reply.state);
    await view.undone(reply.number, reply.text || undefined);
  });
}

// What the key does here, if it is not for typing.
function commandFor({ key, shiftKey, ctrlKey, metaKey }) {
  const isUntouched = input.selectionEnd - input.selectionStart === input.value.length;
  if (key === "Enter") return shiftKey ? () => save(refused, true) : () => save("text");
  if (key === "z" && (ctrlKey || metaKey)) return isUntouched && undo;
  if (key === " ") return isUntouched && (() => save("blank"));
  if (key === "?") return isUntouched && (() => save("illegible"));
  if (key === "Escape") return () => edit(current);
  return (isUntouched || !["ArrowLeft", "ArrowRight"].includes(key)) && view.keys[key];
}

const ANSWERS = ["Enter", " ", "?"];
const isTyping = (event) => event.key.length === 1 && !event.ctrlKey && !event.metaKey;

function replay(event) {
  if (!input.checkVisibility()) return;
  const command = commandFor(event);
  if (command) return command();
  if (input.readOnly) return;
  const erases = event.key === "Backspace" && input.selectionStart === input.selectionEnd;
  input.setRangeText(isTyping(event) ? event.key : "", Math.max(input.selectionStart - erases, 0), input.selectionEnd, "end");
  check();
}

input.addEventListener("keydown", (event) => {
  if (event.isComposing || event.altKey) return;
  const isAnswer = ANSWERS.includes(event.key);
  if (isBusy) {
    if (!isAnswer && !isTyping(event) && event.key !== "Backspace" && !view.keys[event.key]) return;
    event.preventDefault();
    // A key that is pressed twice must not answer for an item that nobody has seen.
    const follows = typedAhead.length && !ANSWERS.includes(typedAhead.at(-1).key) && isTyping(typedAhead.at(-1));
    if (!event.repeat && (!isAnswer || follows)) typedAhead.push(event);
    return;
  }
  const command = commandFor(event);
  if (!command) return;
  event.preventDefault();
  if (!(event.repeat && (isAnswer || command === undo))) command();
});
input.addEventListener("input", check);

const buttons = {
  accept: () => save("text"),
  overrule: () => save(refused, true),
  blank: () => save("blank"),
  illegible: () => save("illegible"),
  skip: () => view.skip(),
  undo,
};
for (const [id, command] of Object.entries(buttons)) byId(id).addEventListener("click", () => (input.focus(), command()));
