// The picture, the boxes over it, and the mouse.

import { $, say, svg } from "./dom.js";
import { Stroke } from "./masks.js";
import { canvasSize, clamp, colorOf, freshId, frontFirst, mapping, objects, place, put, remove, selected, shifted } from "./objects.js";
import { state, update } from "./state.js";

// In pixels of the screen.
const LEAST_SIDE = 8;
const GRIPS = { nw: [0, 0], n: [0.5, 0], ne: [1, 0], e: [1, 0.5], se: [1, 1], s: [0.5, 1], sw: [0, 1], w: [0, 0.5] };

// While the mouse is down: the `item`, the `box` that it would get, and `move` and `end`.
let drag = null;

export function drawStage() {
  const [across, down] = canvasSize();
  const stage = $("stage");
  const image = state.pictures[state.shown]?.image ?? state.scene.base?.image;
  stage.style.setProperty("--aspect", across / down);
  stage.classList.toggle("locked", Boolean(state.scene.base?.layout));
  stage.classList.toggle("bare", !state.show && !drag);
  stage.classList.toggle("painting", state.tool !== "box");
  $("picture").hidden = !image;
  if (image && $("picture").src !== image) $("picture").src = image;

  const items = frontFirst(objects()).reverse();
  if (drag?.box && !items.includes(drag.item)) items.push(drag.item);
  const size = [stage.clientWidth, stage.clientHeight];
  const boxOf = (item) => (item === drag?.item && drag.box ? drag.box : item.box);
  const chosen = state.tool === "box" && selected();
  $("boxes").replaceChildren(
    ...items.map((item, index) => shape(item, boxOf(item), size, index)),
    ...(chosen ? handles(boxOf(chosen), size) : []),
  );
}

function shape(item, box, size, index) {
  const [x, y, right, bottom] = box.map((value, at) => value * size[at % 2]);
  const { scale, shift } = mapping(item.box, box);
  const transform = `scale(${size}) translate(${shift}) scale(${scale})`;
  const unit = { width: 1, height: 1 };
  const outline = [];
  if (item.polygon) outline.push(svg("polygon", { class: "outline", points: item.polygon.join(" "), transform }));
  if (item.mask) {
    const image = svg("image", { href: item.mask, preserveAspectRatio: "none", ...unit });
    const mask = svg("mask", { id: `mask-${index}` }, image);
    outline.push(mask, svg("rect", { class: "outline", mask: `url(#mask-${index})`, transform, ...unit }));
  }
  const body = svg("rect", { class: "body", x, y, width: right - x, height: bottom - y, rx: 3 });
  body.item = item;
  const name = svg("text", { x: x + 5, y: y + 15 }, item.label.slice(0, 40));
  return svg("g", { class: item.id === state.selected ? "selected" : "", color: colorOf(item.label) }, ...outline, body, name);
}

function handles(box, size) {
  return Object.entries(GRIPS).map(([grip, shares]) => {
    const [cx, cy] = shares.map((share, axis) => (box[axis] + share * (box[axis + 2] - box[axis])) * size[axis]);
    return svg("circle", { class: "handle", "data-grip": grip, cx, cy, r: 5.5 });
  });
}

function pointOf(event) {
  const { left, top, width, height } = $("stage").getBoundingClientRect();
  return [clamp((event.clientX - left) / width), clamp((event.clientY - top) / height)];
}

const ordered = ([x0, y0, x1, y1]) => [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];

function boxDrag(item, boxAt) {
  return {
    item,
    move(point) {
      const box = ordered(boxAt(point));
      const sides = [(box[2] - box[0]) * $("stage").clientWidth, (box[3] - box[1]) * $("stage").clientHeight];
      if (Math.min(...sides) >= (this.moves ? 0 : LEAST_SIDE)) this.box = box;
    },
    async end() {
      if (this.box?.some((value, at) => Math.abs(value - item.box[at]) > 0.003) || (this.box && this.isNew)) await place(item, this.box);
      // Left selected, a new box would take the label that is picked for the next one.
      if (this.isNew) update({ selected: null });
    },
  };
}

function startBox(event, start) {
  const [grip, hit] = [GRIPS[event.target.dataset.grip], event.target.item];
  if (grip) {
    const item = selected();
    return boxDrag(item, (point) => item.box.map((value, at) => (grip[at % 2] === (at < 2 ? 0 : 1) ? point[at % 2] : value)));
  }
  if (hit && !event.shiftKey) {
    update({ selected: hit.id });
    return { ...boxDrag(hit, ([x, y]) => shifted(hit.box, x - start[0], y - start[1])), moves: true };
  }
  update({ selected: null });
  return { ...boxDrag({ id: freshId(), label: state.label, box: [0, 0, 1, 1] }, (point) => [...start, ...point]), isNew: true };
}

function startStroke(start) {
  const [item, erases] = [selected(), state.tool === "eraser"];
  if (erases && !item) return say("Select an object to erase from.");
  const stroke = new Stroke($("strokes"), canvasSize(), item, erases, $("brush").value / 100);
  $("strokes").hidden = false;
  stroke.reach(start);
  return {
    move: (point) => stroke.reach(point),
    async end() {
      const painted = await stroke.finish();
      $("strokes").hidden = true;
      if (painted) put({ ...(item ?? { id: freshId(), label: state.label }), ...painted });
      else if (item) remove(item);
    },
  };
}

export function listenToStage() {
  const stage = $("stage");
  stage.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || drag) return;
    const start = pointOf(event);
    document.activeElement.blur();
    drag = state.tool === "box" ? startBox(event, start) : startStroke(start);
    stage.setPointerCapture(event.pointerId);
  });
  stage.addEventListener("pointermove", (event) => {
    if (!drag) return;
    drag.move(pointOf(event));
    drawStage();
  });
  stage.addEventListener("lostpointercapture", async () => {
    const ended = drag;
    drag = null;
    await ended?.end();
    drawStage();
  });
  new ResizeObserver(drawStage).observe(stage);
}
