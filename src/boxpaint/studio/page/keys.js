// The keyboard.

import { run } from "./commands.js";
import { $ } from "./dom.js";
import { takeInTyping } from "./fields.js";
import { dismiss } from "./messages.js";
import { model } from "./models.js";
import { nudge, pickLabel, remove, reorder, selected, stretch } from "./objects.js";
import { changeView, state, update, view } from "./state.js";
import { corners, dropDraft, removeLastCorner, useTool } from "./tools.js";

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
// As shares of the canvas, without and with Shift.
const [NEAR, FAR] = [0.01, 0.05];
const COMMANDS = { r: "shuffle", l: "lock", u: "unlock", d: "download", o: "open", n: "add", "?": "help" };
const TOOLS = { b: "box", p: "polygon", m: "brush", e: "eraser" };

const command = (name) => name && (() => run(name));

// Backs out of one thing at a time.
function escape() {
  if (state.draft) dropDraft();
  else if (state.job) run("cancel");
  else if ($("notices").firstChild) dismiss($("notices").firstChild);
  else update({ selected: null });
}

function save() {
  takeInTyping();
  run("save");
}

// The move of a key that is held down. Its repeats join that undo step.
let heldMove = null;

function arrow(event, way) {
  const before = state.moves;
  const by = way.map((sign) => sign * (event.shiftKey ? FAR : NEAR));
  (event.altKey ? stretch : nudge)(selected(), by, { merge: event.repeat && heldMove === before });
  if (state.moves !== before) heldMove = state.moves;
}

function actionFor(event) {
  // Picking a suggestion sends an event without a key.
  const [key, item, { target }] = [event.key?.toLowerCase(), selected(), event];
  // Some keyboards type brackets with AltGr, which Windows reports as Ctrl and Alt.
  const withControl = (event.ctrlKey && !event.altKey) || event.metaKey;
  if (withControl && key === "s") return save;
  if (target.matches("input:not([type=checkbox], [type=range])")) return null;
  if (withControl) return command({ z: event.shiftKey ? "redo" : "undo", y: "redo", d: "duplicate" }[key]);
  if (target.matches("select")) return null;
  if (ARROWS[key]) return item && !target.matches("[type=range]") && (() => arrow(event, ARROWS[key]));
  if (key === "]" || key === "[") return item && (() => reorder(item, key === "]" ? -1 : 1));
  if (event.altKey) return null;
  if (key === "escape") return escape;
  if (key === "enter") return !target.matches("button, summary") && command(corners().length ? "finish" : "generate");
  if (key === "delete" || key === "backspace") return corners().length ? removeLastCorner : item && (() => remove(item));
  if (key === "h") return () => changeView({ show: !view().show });
  if (/^[1-9]$/.test(key)) return model().labels[key - 1] && (() => pickLabel(model().labels[key - 1]));
  return TOOLS[key] ? () => useTool(TOOLS[key]) : command(COMMANDS[key]);
}

export function listenToKeys() {
  document.addEventListener("keydown", (event) => {
    const action = !$("keys").open && actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
