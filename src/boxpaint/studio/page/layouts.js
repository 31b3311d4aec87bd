// The geometry of layouts. Objects are never changed in place, so that undo can keep the old ones.
//
// An object is as in the layout file, but for `maskBox`: the box that it had when its mask was painted.
// Moving the object leaves the mask's pixels alone, so that no number of moves can wear it away.

export const clamp = (value, least = 0, most = 1) => Math.min(most, Math.max(least, value));
export const labelKey = (label) => label.normalize().trim().replace(/\s+/g, " ").toLowerCase();

const area = ({ box }) => Number(((box[2] - box[0]) * (box[3] - box[1])).toFixed(9));
const depth = (item) => item.z ?? 0;

// The order of `front_to_back` in layout/depth.py.
function compareDepth(a, b) {
  const [first, second] = [a, b].map((item) => [-depth(item), area(item), -item.box[3], ...item.box, labelKey(item.label), item.prompt ?? ""]);
  const at = first.findIndex((value, index) => value !== second[index]);
  return at < 0 ? 0 : first[at] < second[at] ? -1 : 1;
}

export const frontFirst = (objects) => [...objects].sort(compareDepth);

// The objects, with `item` one place nearer the front (-1) or the back (1). Null if it is there already.
export function reordered(objects, item, way) {
  const order = frontFirst(objects);
  const at = order.indexOf(item);
  if (!order[at + way]) return null;
  [order[at], order[at + way]] = [order[at + way], item];
  const winner = order[Math.min(at, at + way)];
  // Only as many depths change as must, because an edit redraws each object whose depth did.
  const changed = new Map();
  let behind = null;
  for (const next of order.reverse()) {
    let placed = next;
    if (behind && (next === winner || compareDepth(next, behind) >= 0)) {
      const level = { ...next, z: depth(behind) };
      placed = next !== winner && compareDepth(level, behind) < 0 ? level : { ...next, z: depth(behind) + 1 };
    }
    changed.set(next, (behind = placed));
  }
  return objects.map((old) => changed.get(old));
}

export const nextId = (objects) => 1 + Math.max(0, ...objects.map((item) => Number(item.id)).filter(Number.isSafeInteger));

// A layout from a file, as the page holds it. `size` is for one that has none.
export function fromFile({ version, objects, ...layout }, size) {
  const seen = new Set();
  let next = nextId(objects);
  const withIds = objects.map((item) => {
    const id = item.id === undefined || seen.has(item.id) ? next++ : item.id;
    seen.add(id);
    return { ...item, id };
  });
  return { ...layout, size: layout.size ?? size, objects: withIds };
}

export function extentOf(points) {
  const along = (axis, pick) => points.reduce((best, point) => pick(best, point[axis]), points[0][axis]);
  return [along(0, Math.min), along(1, Math.min), along(0, Math.max), along(1, Math.max)];
}

// The scale and shift, on each axis, that take one box to another.
export function mapping(from, to) {
  const scale = [0, 1].map((axis) => (to[axis + 2] - to[axis]) / (from[axis + 2] - from[axis]));
  return { scale, shift: [0, 1].map((axis) => to[axis] - scale[axis] * from[axis]) };
}

// The box, moved as far as the canvas allows.
export function shifted(box, dx, dy) {
  const shift = [clamp(dx, -box[0], 1 - box[2]), clamp(dy, -box[1], 1 - box[3])];
  return box.map((value, index) => value + shift[index % 2]);
}

export const rounded = (values) => values.map((value) => Number(value.toFixed(5)));

// The object in another box, with its outline.
export function placed(item, exact) {
  const box = rounded(exact.map((value) => clamp(value)));
  const { scale, shift } = mapping(item.box, box);
  const polygon = item.polygon?.map((point) => rounded(point.map((value, axis) => value * scale[axis] + shift[axis])));
  return { ...item, box, polygon, maskBox: item.mask && (item.maskBox ?? item.box) };
}

// The layout on a canvas of another size, with its objects `zoom` times as large in pixels and in the same shape.
// They shrink further only if they would not fit.
export function resized(layout, size, zoom = 1) {
  const unchanged = size.every((side, axis) => side === zoom * layout.size[axis]);
  if (unchanged || !layout.objects.length) return { ...layout, size };
  const extent = extentOf(layout.objects.flatMap(({ box }) => [box.slice(0, 2), box.slice(2)]));
  const room = [0, 1].map((axis) => size[axis] / (layout.size[axis] * (extent[axis + 2] - extent[axis])));
  const scale = [0, 1].map((axis) => (Math.min(zoom, ...room) * layout.size[axis]) / size[axis]);
  const centred = (box) => box.map((value, index) => 0.5 + (value - 0.5) * scale[index % 2]);
  const inside = shifted(centred(extent), 0, 0);
  const shift = [0, 1].map((axis) => inside[axis] - centred(extent)[axis]);
  const objects = layout.objects.map((item) => placed(item, centred(item.box).map((value, index) => value + shift[index % 2])));
  return { ...layout, size, objects };
}

// The whole layout, as large as it fits on a canvas of this size.
export const fitted = (layout, size) => resized(layout, size, Math.min(size[0] / layout.size[0], size[1] / layout.size[1]));
