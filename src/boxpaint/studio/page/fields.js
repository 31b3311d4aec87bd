// The text fields, menus and switches: what each shows, and what a change to it does.

import { changeSettings, switchModel } from "./actions.js";
import { $, onChange } from "./dom.js";
import { drawIfLive } from "./jobs.js";
import { resized } from "./layouts.js";
import { report } from "./messages.js";
import { changeLayout, nextLabel, pickLabel, put, selected } from "./objects.js";
import { changeView, present, view } from "./state.js";

const MORE_SETTINGS = ["preset", "sampler", "layered", "vector", "strength", "overlap"];

export const shownLabel = () => (view().tool === "box" && selected()?.label) || nextLabel();

const setting = (key) => [key, () => present().settings[key], (value) => changeSettings({ [key]: value })];
const caption = (key) => [key, () => present().layout[key], (value) => changeLayout({ [key]: value })];

function side(id, axis) {
  const change = (value) => value && changeLayout(resized(present().layout, present().layout.size.with(axis, value)));
  return [id, () => present().layout.size[axis], change];
}

function setLive(live) {
  changeView({ live });
  drawIfLive();
}

// Each field's id, its value, and what to do with a new one. An empty field gives undefined.
const FIELDS = [
  ["model", () => present().model, switchModel],
  ["label", shownLabel, (label) => label && pickLabel(label)],
  ["object-prompt", () => selected()?.prompt, (prompt) => selected() && put({ ...selected(), prompt })],
  ...["prompt", "background", "negative_prompt"].map(caption),
  ["n", () => present().settings.n, (n = 1) => changeSettings({ n })],
  // A seed stays text, because a number could not hold all its 64 bits.
  ["seed", () => present().settings.seed, (seed = "0") => changeSettings({ seed: String(BigInt(seed)) })],
  ...["steps", "guidance", ...MORE_SETTINGS].map(setting),
  side("width", 0),
  side("height", 1),
  ["live", () => view().live, setLive],
  ["show", () => view().show, (show) => changeView({ show })],
];

// The field with text that has been typed but not yet taken in. Drawing leaves it alone.
let typing = null;

export const takeInTyping = () => typing?.dispatchEvent(new Event("change"));

function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  const text = field.value.trim();
  return text === "" ? undefined : field.type === "number" ? Number(text) : text;
}

export function listenToFields() {
  for (const [id, , change] of FIELDS) {
    const field = $(id);
    field.addEventListener("input", () => (typing = field));
    field.addEventListener("blur", () => typing === field && takeInTyping());
    field.addEventListener("change", () => {
      typing = null;
      if (field.checkValidity()) change(valueOf(field));
      else report(new Error(`${field.labels[0].firstChild.textContent}: ${field.dataset.rule ?? field.validationMessage}`));
      drawFields();
    });
  }
}

// No setting that acts is out of sight, unless the user folds it away.
const unfold = onChange((...values) => values.some((value) => value !== undefined) && ($("more").open = true));

export function drawFields() {
  for (const [id, value] of FIELDS) {
    const field = $(id);
    if (field === typing) continue;
    if (field.type === "checkbox") field.checked = value();
    else if (field.value !== String(value() ?? "") || field.validity.badInput) field.value = value() ?? "";
  }
  for (const id of ["width", "height"]) $(id).disabled = Boolean(present().base);
  $("object-prompt").disabled = !selected();
  unfold(...MORE_SETTINGS.map((key) => present().settings[key]));
}
