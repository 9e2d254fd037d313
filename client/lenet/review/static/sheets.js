// A page beside its cells, or the images of a dataset side by side. Any of them can be corrected.

import { byId, element, number, sentence, shape, show } from "./dom.js";
import { current, edit, mount, step, takeFocus } from "./editor.js";
import { call, freshItem, refresh, state, wholePicture } from "./server.js";

const GALLERY_COLUMNS = 8; // as in the style sheet
let index = null, sheet, selected, lines; // `lines` is the rows of cells as they are laid out

export async function openSheets() {
  const move = (down, across) => () => step(() => select(neighbour(down, across)));
  mount(byId("sheet-editor"), {
    saved: () => load(index, neighbour(...(state.isOfPages ? [1, 0] : [0, 1]))),
    undone: async (row, text) => load((await freshItem(row)).sheet, row, text),
    keys: {
      ArrowUp: move(-1, 0), ArrowDown: move(1, 0), ArrowLeft: move(0, -1), ArrowRight: move(0, 1),
      PageUp: () => turnTo(index - 1), PageDown: () => turnTo(index + 1),
    },
  });
  await refresh();
  await load(current?.sheet ?? 0, current?.number);
}

const turnTo = (wanted) => step(() => load(Math.min(Math.max(wanted, 0), state.sheets - 1)));

function neighbour(down, across) {
  if (across) return sheet.cells[sheet.cells.findIndex((cell) => cell.number === selected) + across]?.number ?? selected;
  const row = lines.findIndex((line) => line.includes(selected));
  const line = lines[row + down] ?? lines[row];
  return line[Math.min(lines[row].indexOf(selected), line.length - 1)];
}

async function load(wanted, row, text) {
  const found = await call(`sheets/${wanted}`);
  const picture = found.size && (await wholePicture(found.image));
  const isSame = wanted === index;
  [index, sheet] = [wanted, found];
  show("sheets");
  byId("sheet-title").textContent = sheet.title;
  Object.assign(byId("sheet-number"), { value: index + 1, max: state.sheets });
  byId("sheet-count").textContent = `of ${number(state.sheets)}`;
  byId("previous").disabled = index === 0;
  byId("next").disabled = index === state.sheets - 1;
  byId("sheet-page").hidden = !state.isOfPages;
  if (state.isOfPages) byId("sheet-page").replaceChildren(...(picture ? [picture, outlines()] : [element("p", {}, sentence(sheet.problem))]));
  const trouble = sheet.trouble ? [element("p", { class: "message failed" }, sentence(sheet.trouble))] : [];
  const { scrollTop, scrollLeft } = byId("cells");
  byId("cells").replaceChildren(...trouble, ...(state.isOfPages ? tables() : [gallery(isSame)]));
  byId("cells").scrollTo(isSame ? scrollLeft : 0, isSame ? scrollTop : 0);
  byId("sheet-editor").hidden = !sheet.cells.length;
  if (sheet.cells.length) await select(row ?? (sheet.cells.find((cell) => cell.isOpen) ?? sheet.cells[0]).number, text);
  else takeFocus(byId("sheet-number"));
}

async function select(row, text) {
  const found = await freshItem(row);
  selected = row;
  for (const node of byId("sheets").querySelectorAll("[data-number]")) node.classList.toggle("current", +node.dataset.number === row);
  edit(found, text);
  byId("cells").querySelector(".current").scrollIntoView({ block: "nearest", inline: "nearest" });
}

const lookOf = (cell) => ({ "data-number": cell.number, class: cell.isTheirs ? "theirs" : cell.isOpen ? "open" : cell.status });
const textOf = (cell) => (cell.status !== "rejected" || cell.isOpen ? cell.text : cell.isTheirs ? "unreadable" : "…");

function outlines() {
  const polygons = sheet.cells.map((cell) => shape("polygon", { ...lookOf(cell), points: sheet.outlines[cell.number].join(" ") }));
  return shape("svg", { viewBox: `0 0 ${sheet.size.join(" ")}`, "aria-hidden": true }, ...polygons);
}

function tables() {
  const groups = Map.groupBy(sheet.cells, (cell) => cell.table);
  lines = [];
  return [...groups].map(([table, cells]) => {
    const rows = [...Map.groupBy(cells, (cell) => cell.row ?? cell.field).values()];
    lines.push(...rows.map((row) => row.map((cell) => cell.number)));
    const heading = (row) => element("th", { scope: "row" }, String(row[0].row ?? row[0].field));
    const body = rows.map((row) => element("tr", {}, heading(row), ...row.map((cell) => element("td", lookOf(cell), textOf(cell)))));
    return element("table", {}, element("caption", {}, table ? `Table ${table}` : "Fields"), element("tbody", {}, ...body));
  });
}

function gallery(isSame) {
  const before = isSame ? [...byId("cells").querySelectorAll("img")] : [];
  const numbers = sheet.cells.map((cell) => cell.number);
  lines = [...Map.groupBy(numbers, (row, place) => Math.floor(place / GALLERY_COLUMNS)).values()];
  const figures = sheet.cells.map((cell, place) => {
    const image = before[place] ?? element("img", { alt: "", ...(cell.isAnswerable && { src: `items/${cell.number}/crop?small` }) });
    return element("figure", { ...lookOf(cell), title: cell.title }, image, element("figcaption", {}, textOf(cell)));
  });
  return element("div", { class: "gallery" }, ...figures);
}

byId("sheets").addEventListener("click", (event) => {
  const cell = event.target.closest("[data-number]");
  if (cell) step(() => select(+cell.dataset.number));
});
byId("previous").addEventListener("click", () => turnTo(index - 1));
byId("next").addEventListener("click", () => turnTo(index + 1));
byId("sheet-number").addEventListener("change", (event) => turnTo(Math.round(event.target.valueAsNumber || 1) - 1));
byId("sheet-number").addEventListener("keydown", (event) => {
  const turn = { PageUp: -1, PageDown: 1 }[event.key];
  if (turn) turnTo(index + turn);
});
