// What a mouse, a pen or a finger does on the stage.
//
// While the pointer is down, `state.draft` holds what is being made: an `item`, or the `points` of a stroke
// or a polygon. The layout changes only when it is finished.

import { $ } from "./dom.js";
import { clamp, extentOf, placed, rounded, shifted } from "./layouts.js";
import { painted } from "./masks.js";
import { report, say } from "./messages.js";
import { newObject, objects, put, remove, selected } from "./objects.js";
import { changeView, present, state, subscribe, track, update, view } from "./state.js";

// In pixels of the screen: a box's least side, a move that counts as one, and the reach of a polygon's corner.
const LEAST_SIDE = 8;
const LEAST_MOVE = 3;
const CLOSING_REACH = 12;

// While the pointer is down: its `id`, and what to do on `move` and at the `end`.
let gesture = null;
// Strokes are painted one after another, each onto the result of the last.
let painting = Promise.resolve();

export const useTool = (tool) => changeView({ tool }, { draft: null });

const inPixels = ([dx, dy]) => [Math.abs(dx) * $("stage").clientWidth, Math.abs(dy) * $("stage").clientHeight];
const distance = (a, b) => Math.hypot(...inPixels([a[0] - b[0], a[1] - b[1]]));
const isLargeEnough = (box) => Math.min(...inPixels([box[2] - box[0], box[3] - box[1]])) >= LEAST_SIDE;

function pointOf(event) {
  const { left, top, width, height } = $("stage").getBoundingClientRect();
  return [clamp((event.clientX - left) / width), clamp((event.clientY - top) / height)];
}

// `itemAt` gives the object for a place of the pointer, or nothing to leave it as it was.
function dragging(start, itemAt, more) {
  return {
    move(point) {
      const item = (state.draft || distance(start, point) >= LEAST_MOVE) && itemAt(point);
      if (item) update({ draft: { item } });
    },
    end: (draft) => draft && put(draft.item, more),
  };
}

function startBox({ target, shiftKey }, start) {
  const within = (item, corners) => {
    const box = extentOf([corners.slice(0, 2), corners.slice(2)]);
    return isLargeEnough(box) && placed(item, box);
  };
  if (target.grip) {
    const item = selected();
    const isHeld = (index) => target.grip[index % 2] === (index < 2 ? 0 : 1);
    return dragging(start, (point) => within(item, item.box.map((value, index) => (isHeld(index) ? point[index % 2] : value))));
  }
  if (target.item && !shiftKey) {
    const { item } = target;
    update({ selected: item.id });
    return dragging(start, ([x, y]) => placed(item, shifted(item.box, x - start[0], y - start[1])));
  }
  update({ selected: null });
  const item = { ...newObject(), box: [0, 0, 1, 1] };
  // Left selected, a new box would take the label that is picked for the next one.
  return dragging(start, (point) => within(item, [...start, ...point]), { selected: null });
}

function startStroke(event, start) {
  const erases = view().tool === "eraser";
  if (erases && !selected()) return say("Select an object to erase from.");
  update({ draft: { points: [start], thickness: $("brush-size").value / 100, erases } });
  const paint = async (stroke) => {
    const item = selected();
    const result = await painted(item ?? newObject(), present().layout.size, stroke);
    if (item && !objects().includes(item)) return;
    if (result) put(result);
    else if (item) remove(item);
  };
  return {
    move: (point) => update({ draft: { ...state.draft, points: [...state.draft.points, point] } }),
    end: (stroke) => track((painting = painting.then(() => paint(stroke)).catch(report))),
  };
}

const withPolygon = (item, polygon) => ({ ...item, polygon, box: extentOf(polygon), mask: undefined, maskBox: undefined });

// The corners of the polygon that is being drawn.
export const corners = () => (view().tool === "polygon" && state.draft?.points) || [];

export function finishPolygon() {
  const item = withPolygon(selected() ?? newObject(), corners());
  update({ draft: null });
  if (isLargeEnough(item.box)) put(item, { selected: selected()?.id ?? null });
}

export const removeLastCorner = () => update({ draft: corners().length > 1 ? { points: corners().slice(0, -1) } : null });

// A click adds a corner, and one on the first or the last corner finishes. A finished polygon's corners can be dragged.
function startPolygon({ target }, start) {
  if (target.corner !== undefined) {
    const item = selected();
    return dragging(start, (point) => {
      const moved = withPolygon(item, item.polygon.with(target.corner, rounded(point)));
      return isLargeEnough(moved.box) && moved;
    });
  }
  const points = corners();
  if (points.length >= 3 && [points[0], points.at(-1)].some((point) => distance(point, start) < CLOSING_REACH)) finishPolygon();
  else update({ draft: { points: [...points, rounded(start)] } });
}

export function dropDraft() {
  gesture = null;
  update({ draft: null });
}

const STARTS = { box: startBox, brush: startStroke, eraser: startStroke, polygon: startPolygon };

export function listenToStage() {
  const stage = $("stage");
  stage.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || gesture) return;
    // This takes in a field that was being typed in, which may change the object under the pointer.
    stage.focus({ preventScroll: true });
    const target = event.target.isConnected ? event.target : document.elementFromPoint(event.clientX, event.clientY);
    const started = STARTS[view().tool]({ target, shiftKey: event.shiftKey }, pointOf(event));
    if (!started) return;
    gesture = { ...started, id: event.pointerId };
    stage.setPointerCapture(event.pointerId);
  });
  const during = (kind, action) => stage.addEventListener(kind, (event) => event.pointerId === gesture?.id && action(event));
  during("pointermove", (event) => gesture.move(pointOf(event)));
  during("pointercancel", dropDraft);
  during("pointerup", () => {
    const [{ end }, { draft }] = [gesture, state];
    dropDraft();
    end(draft);
  });
  // A drag that began before an undo, or with another tool, holds an object that may be gone.
  subscribe((changes) => {
    const isStroke = state.draft?.thickness;
    if (gesture && (("moves" in changes && !isStroke) || changes.draft === null)) dropDraft();
  });
}
