// Draws the picture and the boxes over it.

import { colorOf } from "./colors.js";
import { $, onChange, set, setText, svg } from "./dom.js";
import { isDrawing } from "./jobs.js";
import { frontFirst, mapping } from "./layouts.js";
import { nextLabel, selected } from "./objects.js";
import { urlOf } from "./pictures.js";
import { present, state, view } from "./state.js";
import { isCurrent, shownPicture } from "./steps.js";

// Where each handle sits on its box.
const GRIPS = { nw: [0, 0], n: [0.5, 0], ne: [1, 0], e: [1, 0.5], se: [1, 1], s: [0.5, 1], sw: [0, 1], w: [0, 0.5] };
// In pixels. A narrower box gets a single handle, so that there is room to grab the box itself.
const SMALL_BOX = 40;
// A polygon with more corners gets no handles on them.
const MOST_CORNERS = 200;

// The running job's preview of a variation, if it has one.
export const previewOf = (number) => (isDrawing() ? state.job.previews.get(number) : undefined);

export function drawStage() {
  const [step, stage] = [present(), $("stage")];
  const picture = shownPicture(step);
  const preview = previewOf(step.shown);
  const source = preview ?? (picture ? urlOf(picture.image) : undefined);
  set($("picture"), { src: source, hidden: source ? undefined : "" });
  const isStale = Boolean(source) && !isCurrent(step, picture);
  setText($("badge"), isStale ? (isDrawing() ? "Drawing…" : "Out of date") : "");
  stage.style.setProperty("--aspect", step.layout.size[0] / step.layout.size[1]);
  stage.classList.toggle("stale", isStale && !isDrawing());
  stage.classList.toggle("locked", Boolean(step.base) && !step.boxing);
  stage.classList.toggle("bare", !view().show && !state.draft);
  set(stage, { "data-tool": view().tool, "aria-busy": Boolean(state.job || state.tasks) });
  $("progress").value = state.job?.share ?? 0;
  drawBoxes(step.layout, step.model, state.selected, state.draft, view().tool, stage.clientWidth, stage.clientHeight);
}

const drawBoxes = onChange((layout, model, id, draft, tool, ...size) => {
  const items = frontFirst([...layout.objects.filter((item) => item.id !== draft?.item?.id), ...(draft?.item ? [draft.item] : [])]);
  const chosen = items.find((item) => item.id === id);
  $("boxes").replaceChildren(
    ...items.reverse().map((item, index) => shape(item, size, index)),
    ...(chosen && tool === "box" ? boxHandles(chosen.box, size) : []),
    ...(chosen && tool === "polygon" && !draft?.points ? cornerHandles(chosen.polygon ?? [], size) : []),
    ...(draft?.points ? line(draft, size) : []),
  );
});

const onScreen = (values, size) => values.map((value, index) => value * size[index % 2]);

function shape(item, size, index) {
  const [x, y, right, bottom] = onScreen(item.box, size);
  const outline = [];
  if (item.polygon) outline.push(svg("polygon", { class: "outline", points: item.polygon.join(" "), transform: `scale(${size})` }));
  if (item.mask) {
    const { scale, shift } = mapping(item.maskBox ?? item.box, item.box);
    const unit = { width: 1, height: 1 };
    const mask = svg("mask", { id: `mask-${index}` }, svg("image", { href: item.mask, preserveAspectRatio: "none", ...unit }));
    const transform = `scale(${size}) translate(${shift}) scale(${scale})`;
    outline.push(mask, svg("rect", { class: "outline", mask: `url(#mask-${index})`, transform, ...unit }));
  }
  const body = Object.assign(svg("rect", { class: "body", x, y, width: right - x, height: bottom - y, rx: 3 }), { item });
  const name = svg("text", { x: x + 5, y: y + 15 }, item.label.slice(0, 40));
  return svg("g", { class: item.id === state.selected ? "selected" : "", color: colorOf(item) }, ...outline, body, name);
}

function handle(point, size, name, fields) {
  const [cx, cy] = onScreen(point, size);
  return Object.assign(svg("circle", { class: `handle ${name}`, cx, cy, r: 5.5 }), fields);
}

function boxHandles(box, size) {
  const sides = [box[2] - box[0], box[3] - box[1]];
  const grips = Math.min(...onScreen(sides, size)) < SMALL_BOX ? { se: GRIPS.se } : GRIPS;
  return Object.entries(grips).map(([name, grip]) => handle(grip.map((share, axis) => box[axis] + share * sides[axis]), size, name, { grip }));
}

const cornerHandles = (points, size) => (points.length > MOST_CORNERS ? [] : points.map((point, corner) => handle(point, size, "corner", { corner })));

// A brush stroke, or the polygon that is being drawn.
function line({ points, thickness, erases }, size) {
  const path = [points[0], ...points].map((point) => onScreen(point, size)).join(" ");
  const color = erases ? "#000" : colorOf(selected() ?? { label: nextLabel() });
  if (thickness) return [svg("polyline", { class: "stroke", points: path, "stroke-width": thickness * Math.max(...size), color })];
  return [svg("polyline", { class: "unfinished", points: path, color }), ...points.map((point) => handle(point, size, "corner"))];
}
