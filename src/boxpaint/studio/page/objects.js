// Changes to the layout. Objects are never changed in place, so that undo can keep the old ones.

import { movedMask } from "./masks.js";
import { commit, state } from "./state.js";

const PALETTE = ["#5cc8ff", "#ff6b81", "#ffd166", "#6ee7a8", "#c08bff", "#ff9f5a", "#4fe0d8", "#f78fe0", "#b8e356"];

export const objects = () => state.scene.layout.objects;
export const selected = () => objects().find((item) => item.id === state.selected);
export const canvasSize = () => state.scene.layout.size ?? state.model.size;
export const clamp = (value, least = 0, most = 1) => Math.min(most, Math.max(least, value));

export function colorOf(label) {
  const key = label.toLowerCase();
  const known = state.model.labels.findIndex((name) => name.toLowerCase() === key);
  const index = known >= 0 ? known : [...key].reduce((sum, letter) => sum + letter.codePointAt(0), 0);
  return PALETTE[index % PALETTE.length];
}

const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
const depth = (item) => item.z ?? 0;
export const frontFirst = (items) => [...items].sort((a, b) => depth(b) - depth(a) || area(a) - area(b));

// An edit follows objects by id, so none is used again while the locked picture knows it.
export function freshId(items = [...objects(), ...(state.scene.base?.layout?.objects ?? [])]) {
  return 1 + Math.max(0, ...items.map((item) => Number(item.id)).filter(Number.isSafeInteger));
}

export function withIds(layout) {
  const seen = new Set();
  let next = freshId(layout.objects);
  const items = layout.objects.map((item) => {
    const id = item.id === undefined || seen.has(item.id) ? next++ : item.id;
    seen.add(id);
    return { ...item, id };
  });
  return { ...layout, objects: items };
}

export const changeLayout = (changes, more) => commit({ layout: { ...state.scene.layout, ...changes } }, more);

export function put(item) {
  const others = objects().some(({ id }) => id === item.id);
  const items = others ? objects().map((old) => (old.id === item.id ? item : old)) : [...objects(), item];
  changeLayout({ objects: items }, { selected: item.id });
}

export const remove = (item) => changeLayout({ objects: objects().filter(({ id }) => id !== item.id) });

// The scale and shift, on each axis, that take one box to another.
export function mapping(from, to) {
  const scale = [0, 1].map((axis) => (to[axis + 2] - to[axis]) / (from[axis + 2] - from[axis]));
  return { scale, shift: [0, 1].map((axis) => to[axis] - scale[axis] * from[axis]) };
}

export function shifted(box, dx, dy) {
  const shift = [clamp(dx, -box[0], 1 - box[2]), clamp(dy, -box[1], 1 - box[3])];
  return box.map((value, index) => value + shift[index % 2]);
}

export async function place(item, exact) {
  const box = exact.map((value) => Number(clamp(value).toFixed(4)));
  const { scale, shift } = mapping(item.box, box);
  const polygon = item.polygon?.map((point) => point.map((value, axis) => value * scale[axis] + shift[axis]));
  put({ ...item, box, polygon, mask: item.mask && (await movedMask(item.mask, scale, shift)) });
}

// One place toward the front (-1) or the back (1).
export function reorder(item, step) {
  const order = frontFirst(objects());
  const at = order.indexOf(item);
  order.splice(clamp(at + step, 0, order.length - 1), 0, ...order.splice(at, 1));
  // Only as many depths change as must: an edit redraws each object whose depth did.
  const depths = new Map();
  let behind = null;
  for (const next of order.reverse()) {
    const inFront = !behind || frontFirst([behind, next])[0] === next;
    behind = inFront ? next : { ...next, z: depth(behind) + (area(next) < area(behind) ? 0 : 1) };
    depths.set(next.id, behind);
  }
  changeLayout({ objects: objects().map(({ id }) => depths.get(id)) }, { selected: item.id });
}
