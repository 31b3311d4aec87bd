// Changes to the layout's objects. Each is one undo step.

import { clamp, nextId, placed, reordered, shifted } from "./layouts.js";
import { model } from "./models.js";
import { changeView, commit, present, state, view } from "./state.js";
import { same } from "./steps.js";

// As shares of the canvas.
const NEW_SIDE = 0.25;
const LEAST_SIDE = 0.01;

export const objects = () => present().layout.objects;
export const selected = () => objects().find((item) => item.id === state.selected);

// What the next object will be called.
export const nextLabel = () => view().labels[present().model] ?? model().labels[0] ?? "object";

// An edit follows objects by id, so none is used again while a picture at hand knows it.
export function newObject() {
  const { base, pictures } = present();
  const pictured = [base, ...pictures].flatMap((picture) => picture?.recipe.layout?.objects ?? []);
  return { id: nextId([...objects(), ...pictured]), label: nextLabel() };
}

export function changeLayout(changes, more) {
  const layout = { ...present().layout, ...changes };
  if (!same(layout, present().layout)) commit({ layout }, more);
}

// Adds the object, or replaces the one with its id, and selects it.
export function put(item, more) {
  const isNew = !objects().some(({ id }) => id === item.id);
  const changed = isNew ? [...objects(), item] : objects().map((old) => (old.id === item.id ? item : old));
  changeLayout({ objects: changed }, { selected: item.id, ...more });
}

export const remove = (item) => changeLayout({ objects: objects().filter(({ id }) => id !== item.id) }, { selected: null });

// A square in the middle of the canvas.
export function addBox() {
  const { size } = present().layout;
  const [across, down] = size.map((side) => (NEW_SIDE * Math.min(...size)) / side / 2);
  const box = [0.5 - across, 0.5 - down, 0.5 + across, 0.5 + down];
  put(placed({ ...newObject(), box }, box));
}

export const duplicate = (item) => put(placed({ ...item, id: newObject().id }, shifted(item.box, 0.05, 0.05)));

export const nudge = (item, [dx, dy], more) => put(placed(item, shifted(item.box, dx, dy)), more);

// Moves the bottom right corner.
export function stretch(item, [dx, dy], more) {
  const [x0, y0, x1, y1] = item.box;
  const moved = (start, end, change) => clamp(end + change, Math.min(end, start + LEAST_SIDE));
  put(placed(item, [x0, y0, moved(x0, x1, dx), moved(y0, y1, dy)]), more);
}

export function reorder(item, way) {
  const changed = reordered(objects(), item, way);
  if (changed) changeLayout({ objects: changed }, { selected: item.id });
}

// With the box tool, a label renames the selected object. With the others, it starts a new one.
export function pickLabel(label) {
  const item = view().tool === "box" && selected();
  changeView({ labels: { ...view().labels, [present().model]: label } }, item ? {} : { selected: null });
  if (item && item.label !== label) put({ ...item, label, prompt: undefined });
}
