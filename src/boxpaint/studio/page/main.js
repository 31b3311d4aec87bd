// Starts the page, and wires its controls.

import { changeSettings, download, duplicate, lock, open, pickLabel, saveLayout, shuffle, startFrom, unlock } from "./actions.js";
import { describeModel } from "./api.js";
import { $, say } from "./dom.js";
import { abandon, cancel, run } from "./jobs.js";
import { canvasSize, changeLayout, place, put, remove, reorder, selected, shifted } from "./objects.js";
import { drawFixedPanels, drawPanels } from "./panels.js";
import { drawStage, listenToStage } from "./stage.js";
import { redo, restore, state, subscribe, undo, update } from "./state.js";

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
// Keys that repeat make one job.
const SETTLE_MILLISECONDS = 40;

const browse = () => $("file").click();
const useTool = (tool) => update({ tool, selected: tool === "brush" && !selected()?.mask ? null : state.selected });

function listenToControls() {
  const help = () => $("keys").showModal();
  const forget = () => confirm("Clear the history of pictures?") && update({ history: [] });
  const clicks = { undo, redo, open: browse, save: saveLayout, download, help, generate: run, shuffle, cancel, lock, unlock, forget };
  for (const [id, action] of Object.entries(clicks)) $(id).addEventListener("click", () => action());
  for (const button of $("tools").children) button.addEventListener("click", () => useTool(button.dataset.tool));

  const onChange = (ids, action) => ids.forEach((id) => $(id).addEventListener("change", () => action(id, $(id).value.trim() || undefined)));
  onChange(["file"], () => open($("file").files[0]));
  onChange(["live", "show"], (id) => update({ [id]: $(id).checked }));
  onChange(["label"], (id, value) => value && pickLabel(value));
  onChange(["prompt", "background", "negative_prompt"], (id, value) => changeLayout({ [id]: value }));
  onChange(["object-prompt"], (id, prompt) => selected() && put({ ...selected(), prompt }));
  onChange(["n", "steps", "guidance"], (id, value) => changeSettings({ [id]: value ? Number(value) : id === "n" ? 1 : undefined }));
  onChange(["seed"], (id, seed) => changeSettings({ seed: seed ?? "0" }));
  onChange(["width", "height"], () => {
    const size = ["width", "height"].map((id, axis) => Math.max(1, Math.round(Number($(id).value))) || canvasSize()[axis]);
    changeLayout({ size });
  });

  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", kind === "dragover");
      if (kind === "drop") open(event.dataTransfer.files[0]);
    });
  }
  document.addEventListener("paste", (event) => open(event.clipboardData.files[0]));
}

function actionFor(event) {
  const [key, item] = [event.key.toLowerCase(), selected()];
  if (event.ctrlKey || event.metaKey) {
    return { z: event.shiftKey ? redo : undo, y: redo, s: saveLayout, d: item && (() => duplicate(item)) }[key];
  }
  if (item && ARROWS[key]) return () => place(item, shifted(item.box, ...ARROWS[key].map((way) => way * (event.shiftKey ? 0.05 : 0.01))));
  if (/^[1-9]$/.test(key) && state.model.labels[key - 1]) return () => pickLabel(state.model.labels[key - 1]);
  const onItem = { delete: remove, backspace: remove, "]": (one) => reorder(one, -1), "[": (one) => reorder(one, 1) }[key];
  if (onItem) return item && (() => onItem(item));
  return {
    enter: event.target.matches("button") ? undefined : run,
    escape: state.running ? cancel : () => update({ selected: null }),
    r: shuffle,
    l: lock,
    d: download,
    o: browse,
    h: () => update({ show: !state.show }),
    b: () => useTool("box"),
    m: () => useTool("brush"),
    e: () => useTool("eraser"),
  }[key];
}

function listenToKeys() {
  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("input:not([type=checkbox], [type=range])");
    const action = !typing && !event.altKey && !$("keys").open && actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

function followChanges() {
  let timer;
  subscribe((changes) => {
    drawPanels(changes);
    drawStage();
    if (!("scene" in changes || "settings" in changes)) return;
    clearTimeout(timer);
    if ("pictures" in changes) return;
    if (state.scene.base && !state.scene.base.layout) {
      abandon();
      update({ pictures: [] });
    } else if (state.live) timer = setTimeout(run, SETTLE_MILLISECONDS);
  });
}

try {
  state.model = await describeModel();
  state.label = state.model.labels[0];
  const resumed = await restore(state.model).catch(() => say("This browser stores nothing, so a reload loses your work.", true));
  drawFixedPanels();
  listenToStage();
  listenToControls();
  listenToKeys();
  followChanges();
  drawPanels(state);
  if (!resumed) startFrom(Object.values(state.model.examples)[0]);
} catch (error) {
  say(error.message, true);
}
