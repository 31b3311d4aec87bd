// Everything around the stage.

import { pickLabel, showPicture, shownPicture, startFrom } from "./actions.js";
import { $, html, svg } from "./dom.js";
import { canvasSize, colorOf, frontFirst, objects, remove, reorder, selected } from "./objects.js";
import { state, update } from "./state.js";

const MOST_CHIPS = 16;

export function drawFixedPanels() {
  const { name, labels, examples, sampling, limits, distilled, reads_prompts: readsPrompts } = state.model;
  $("model").textContent = name;
  $("vocabulary").replaceChildren(...labels.map((value) => html("option", { value })));
  $("label").hidden = !readsPrompts && labels.length <= MOST_CHIPS;
  document.querySelector(".prompts").hidden = !readsPrompts;
  for (const key of ["steps", "guidance"]) Object.assign($(key), { placeholder: sampling[key], disabled: distilled });
  for (const key of ["n", "steps"]) $(key).max = limits[key];
  const choices = Object.entries({ ...examples, Empty: { objects: [] } });
  $("examples").replaceChildren(
    ...choices.map(([title, layout]) => html("button", { onclick: () => startFrom(layout) }, sketch(layout), title)),
  );
}

function sketch(layout) {
  const boxes = layout.objects.map(({ label, box: [x, y, right, bottom] }) =>
    svg("rect", { x, y, width: right - x, height: bottom - y, rx: 0.03, fill: colorOf(label), opacity: 0.8 }),
  );
  return svg("svg", { viewBox: "0 0 1 1" }, ...boxes);
}

function hint() {
  const { base } = state.scene;
  if (base && !base.layout) return "Box the objects that you want to move or remove, then lock the photo.";
  if (state.tool !== "box") return selected() ? "Paint this object's shape. Pick a label to start another." : "Paint a new object's shape.";
  if (base) return "Locked: move, resize, add or delete boxes, and only those parts are redrawn.";
  return "Drag to draw a box. Drag a box to move it. Lock a picture that you like, to edit it.";
}

function thumbnail(picture, title, pressed, onclick) {
  return html("button", { title, "aria-pressed": pressed, onclick }, html("img", { src: picture.image, alt: title }));
}

function objectRow(item) {
  const button = (text, title, onclick) => html("button", { title, "aria-label": title, onclick }, text);
  return html(
    "li",
    { class: item.id === state.selected ? "selected" : "", color: colorOf(item.label) },
    html("button", { class: "name", onclick: () => update({ selected: item.id }) }, item.label),
    button("↑", "Bring forward", () => reorder(item, -1)),
    button("↓", "Send back", () => reorder(item, 1)),
    button("×", "Delete", () => remove(item)),
  );
}

// Only what changed is rebuilt: a button that is replaced under the mouse loses its click.
export function drawPanels(changes) {
  const { scene, settings, model } = state;
  const changed = (...keys) => keys.some((key) => key in changes);
  const label = (state.tool === "box" && selected()?.label) || state.label;
  if (changed("scene", "selected", "label", "tool")) {
    const chip = (name) => html("button", { color: colorOf(name), "aria-pressed": name === label, onclick: () => pickLabel(name) }, name);
    $("labels").replaceChildren(...model.labels.slice(0, MOST_CHIPS).map(chip));
    $("objects").replaceChildren(...frontFirst(objects()).map(objectRow));
  }
  if (changed("pictures", "shown")) {
    const choice = (picture, index) => thumbnail(picture, `Variation ${index + 1}`, index === state.shown, () => update({ shown: index }));
    $("variations").replaceChildren(...state.pictures.map(choice));
  }
  if (changed("history")) {
    $("history").replaceChildren(...state.history.map((picture) => thumbnail(picture, "Go back to this picture", undefined, () => showPicture(picture))));
  }

  const [width, height] = canvasSize();
  const { prompt, background, negative_prompt } = scene.layout;
  const { n, seed, steps, guidance } = settings;
  const values = { label, prompt, background, negative_prompt, n, seed, steps, guidance, width, height, "object-prompt": selected()?.prompt };
  for (const [id, value] of Object.entries(values)) if (document.activeElement !== $(id)) $(id).value = value ?? "";
  for (const id of ["live", "show"]) $(id).checked = state[id];
  for (const button of $("tools").children) button.setAttribute("aria-pressed", button.dataset.tool === state.tool);

  const boxing = scene.base && !scene.base.layout;
  const enabled = {
    undo: state.past.length,
    redo: state.future.length,
    download: shownPicture(),
    lock: boxing || shownPicture(),
    cancel: state.running,
    generate: !boxing,
    shuffle: !boxing,
    width: !scene.base,
    height: !scene.base,
    "object-prompt": selected(),
  };
  for (const [id, isEnabled] of Object.entries(enabled)) $(id).disabled = !isEnabled;
  $("unlock").hidden = !scene.base;
  $("brush-row").hidden = state.tool === "box";
  $("generate").textContent = scene.base ? "Edit" : "Generate";
  $("lock").textContent = boxing ? "Lock photo" : scene.base ? "Keep this edit" : "Lock picture";
  $("hint").textContent = hint();
}
