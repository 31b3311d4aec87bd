// Starts the page, and connects its parts.

import { firstStep, followCatalog } from "./actions.js";
import { drawButtons, listenToButtons } from "./commands.js";
import { $ } from "./dom.js";
import { drawFields, listenToFields, takeInTyping } from "./fields.js";
import { open } from "./files.js";
import { drawIfLive } from "./jobs.js";
import { listenToKeys } from "./keys.js";
import { report, say } from "./messages.js";
import { refreshCatalog } from "./models.js";
import { drawOtherWork, drawPanels } from "./panels.js";
import { drawStage } from "./stage.js";
import { newDocument, state, subscribe, update } from "./state.js";
import { load, save } from "./storage.js";
import { listenToStage } from "./tools.js";

function listenToFiles() {
  $("file").addEventListener("change", () => {
    open([...$("file").files]);
    $("file").value = "";
  });
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", kind === "dragover");
      if (kind === "drop") open([...event.dataTransfer.files]);
    });
  }
  document.addEventListener("paste", (event) => open([...event.clipboardData.files]));
}

function listenToWindow() {
  new ResizeObserver(drawStage).observe($("stage"));
  // The studio may have been started again, or another tab used, while this one was behind.
  addEventListener("focus", () => {
    refreshCatalog().catch(() => {});
    drawOtherWork();
  });
  addEventListener("beforeunload", (event) => {
    takeInTyping();
    if (state.storage !== "saved") event.preventDefault();
  });
}

function follow(changes) {
  drawPanels();
  drawFields();
  drawButtons();
  drawStage();
  if ("document" in changes) save();
  if ("catalog" in changes) followCatalog();
  if ("moves" in changes) {
    if (!state.job) say("");
    drawIfLive();
  }
}

async function start() {
  await refreshCatalog();
  const { opening, named } = state.catalog;
  const stored = await load();
  subscribe(follow);
  update({ document: stored ?? newDocument(firstStep(opening), named[0]) });
  for (const listen of [listenToStage, listenToButtons, listenToFields, listenToKeys, listenToFiles, listenToWindow]) listen();
  followCatalog();
  // This also takes up a job that a reload cut short.
  drawIfLive();
  await drawOtherWork();
  document.body.classList.remove("starting");
}

start().catch(report);
