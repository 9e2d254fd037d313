import { byId, element, number, sentence, show, tell } from "./dom.js";
import { takeFocus } from "./editor.js";
import { fetched, refresh, state } from "./server.js";

const buttons = [...document.querySelectorAll("[data-format]")];

export async function openDownload() {
  await refresh();
  byId("download-left").textContent = state.left ? `Still doubtful, and marked so: ${number(state.left)}.` : "";
  tell("download-message", "");
  show("download");
  takeFocus(buttons[0]);
}

// A plain link would leave the page on an error, and show nothing while a large workbook is made.
async function download(format) {
  tell("download-message", "Preparing the file…");
  try {
    const href = URL.createObjectURL(await (await fetched(`download/${format}`)).blob());
    const name = `${state.name.replace(/\.[^.]*$/, "")}-reviewed.${format}`;
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    tell("download-message", `Downloaded as ${name}`);
  } catch (error) {
    tell("download-message", sentence(error.message), true);
  }
}

for (const button of buttons) button.addEventListener("click", () => download(button.dataset.format));
