// What the buttons do, and when they can. A command's name is its button's id, and keys.js uses the same table.

import { commonSettings, generate, lock, shuffle, unlock } from "./actions.js";
import { $, set } from "./dom.js";
import { download, saveLayout } from "./files.js";
import { cancel } from "./jobs.js";
import { say } from "./messages.js";
import { addBox, duplicate, selected } from "./objects.js";
import { changeDocument, commit, present, redo, state, undo } from "./state.js";
import { canDraw, downloadable, same, shownPicture } from "./steps.js";
import { corners, finishPolygon, useTool } from "./tools.js";

function cancelJob() {
  cancel();
  say("Cancelled.");
}

// Undo steps hold pictures too, so they must go for this to make room.
function forget() {
  if (confirm("Clear the history of pictures, and the undo steps?")) changeDocument({ history: [], past: [], future: [] });
}

function addAndSelect() {
  useTool("box");
  addBox();
}

// Each has its action, and perhaps a test of whether it can run.
const COMMANDS = {
  undo: [undo, () => state.document.past.length],
  redo: [redo, () => state.document.future.length],
  open: [() => $("file").click()],
  save: [saveLayout],
  download: [download, () => downloadable(present())],
  help: [() => $("keys").showModal()],
  generate: [generate, () => canDraw(present())],
  shuffle: [shuffle, () => canDraw(present())],
  cancel: [cancelJob, () => state.job],
  lock: [lock, () => (present().base ? present().boxing || canDraw(present()) : shownPicture(present()))],
  unlock: [unlock, () => present().base],
  add: [addAndSelect],
  duplicate: [() => duplicate(selected()), selected],
  finish: [finishPolygon, () => corners().length >= 3],
  reset: [() => commit({ settings: commonSettings(present().settings) }), () => !same(present().settings, commonSettings(present().settings))],
  forget: [forget],
};

const canRun = (name) => Boolean((COMMANDS[name][1] ?? (() => true))());

export const run = (name) => canRun(name) && COMMANDS[name][0]();

export function listenToButtons() {
  for (const name of Object.keys(COMMANDS)) $(name).addEventListener("click", () => run(name));
  for (const button of $("tools").children) button.addEventListener("click", () => useTool(button.dataset.tool));
}

// A button that is `disabled` would lose the keyboard's focus, so it is only marked so.
export function drawButtons() {
  for (const name of Object.keys(COMMANDS)) set($(name), { "aria-disabled": !canRun(name) });
}
