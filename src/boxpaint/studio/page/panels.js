// Everything around the stage but the fields.

import { goBackTo, showVariation, startFromExample } from "./actions.js";
import { colorOf } from "./colors.js";
import { $, html, onChange, set, setText, showList, svg } from "./dom.js";
import { shownLabel } from "./fields.js";
import { clamp, frontFirst, labelKey } from "./layouts.js";
import { model, unknownLabels } from "./models.js";
import { changeLayout, objects, pickLabel, remove, reorder, selected } from "./objects.js";
import { blobOf, urlOf } from "./pictures.js";
import { previewOf } from "./stage.js";
import { present, state, update, view } from "./state.js";
import { isCurrent, pictureAt, variations } from "./steps.js";
import { deleteWork, otherWork } from "./storage.js";
import { switchTo } from "./tabs.js";

const MOST_CHIPS = 16;
const SAVE_TEXTS = { saved: "Saved", saving: "Saving…", unsaved: "Not saved" };

const option = (value, text = value) => html("option", { value }, text);

export function drawPanels() {
  const step = present();
  drawModel(step.model, state.catalog);
  drawChips(shownLabel(), step.layout.background, step.model, state.catalog);
  drawObjects(step.layout.objects, state.selected, step.model);
  revealSelected(state.selected);
  drawHistory(state.document.history);
  drawVariations(step);
  for (const button of $("tools").children) set(button, { "aria-pressed": button.dataset.tool === view().tool });
  $("brush-row").hidden = !["brush", "eraser"].includes(view().tool);
  $("finish").hidden = view().tool !== "polygon";
  setText($("generate"), step.base ? "Edit" : "Generate");
  setText($("lock"), step.boxing ? "Lock photo" : step.base ? "Keep this edit" : "Lock picture");
  setText($("unlock"), step.boxing ? "Remove photo" : "Unlock");
  setText($("hint"), hint(step));
  setText(set($("saved"), { class: state.storage }), SAVE_TEXTS[state.storage]);
}

function hint({ base, boxing, layout }) {
  const { tool } = view();
  const { name, isMissing, reads_prompts: readsPrompts } = model();
  const [unknown] = unknownLabels(model(), layout);
  const whose = selected() ? "this object's" : "a new object's";
  if (isMissing) return `The studio was not started with ${name}. Pick another model.`;
  if (tool === "polygon") return `Click the corners of ${whose} outline, and the first one again to finish.`;
  if (tool !== "box") return `Paint ${whose} shape.${selected() ? " Pick a label to start another." : ""}`;
  if (unknown) return `${name} ${readsPrompts ? "was not taught" : "has no label"} “${unknown}”. Select the object and pick a label.`;
  if (boxing) return "Box the objects that you want to move or remove, then lock the photo.";
  if (base) return "Locked: move, resize, add or delete boxes, and only those parts are redrawn.";
  return "Drag to draw a box. Drag a box to move it. Lock a picture that you like, to edit it.";
}

const drawModel = onChange((name, catalog) => {
  const { labels, backgrounds, examples, size, sampling, layering, vectors, limits, distilled, isMissing, reads_prompts: readsPrompts } = model();
  const names = [...catalog.models.map((one) => one.name), ...(isMissing ? [name] : [])];
  $("model").replaceChildren(...names.map((one) => option(one)));
  $("vector").replaceChildren(option("", "Default"), ...vectors.map((one) => option(one)));
  $("known-labels").replaceChildren(...labels.map((one) => option(one)));
  $("known-backgrounds").replaceChildren(...backgrounds.map((one) => option(one)));
  $("label").hidden = !readsPrompts && labels.length <= MOST_CHIPS;
  $("prompts").hidden = !readsPrompts;
  for (const key of ["steps", "guidance", "layered", "strength"]) $(key).placeholder = sampling[key] ?? layering[key] ?? "";
  for (const key of ["steps", "guidance", "preset", "sampler"]) $(key).disabled = distilled;
  for (const key of ["n", "steps"]) $(key).max = limits[key];
  const choices = Object.entries({ ...examples, Empty: { objects: [] } });
  $("examples").replaceChildren(
    ...choices.map(([title, layout]) => html("button", { onclick: () => startFromExample(layout) }, sketch({ size, ...layout }), title)),
  );
});

function sketch({ size, objects }) {
  const shapes = frontFirst(objects).map((item) => {
    const [x, y, right, bottom] = item.box;
    const look = { fill: colorOf(item), opacity: 0.8, transform: `scale(${size})` };
    return item.polygon ? svg("polygon", { points: item.polygon.join(" "), ...look }) : svg("rect", { x, y, width: right - x, height: bottom - y, rx: 0.03, ...look });
  });
  return svg("svg", { viewBox: `0 0 ${size.join(" ")}` }, ...shapes.reverse());
}

const drawChips = onChange((label, background) => {
  showList($("labels"), model().labels.slice(0, MOST_CHIPS), {
    create: (name) => html("button", { onclick: () => pickLabel(name) }, name),
    refresh: (chip, name) => set(chip, { color: colorOf({ label: name }), "aria-pressed": labelKey(name) === labelKey(label) }),
  });
  showList($("backgrounds"), model().backgrounds, {
    create: (name) => html("button", { onclick: () => changeLayout({ background: name }) }, name),
    refresh: (chip, name) => set(chip, { "aria-pressed": name === background }),
  });
});

const drawObjects = onChange((items, chosen) =>
  showList($("objects"), frontFirst(items), {
    key: ({ id }) => id,
    create({ id }) {
      const item = () => objects().find((one) => one.id === id);
      const button = (text, title, onclick) => html("button", { title, "aria-label": title, onclick }, text);
      return html(
        "li",
        {},
        html("button", { class: "name", onclick: () => update({ selected: id }) }),
        button("↑", "Bring forward", () => reorder(item(), -1)),
        button("↓", "Send back", () => reorder(item(), 1)),
        button("×", "Delete", () => remove(item())),
      );
    },
    refresh(row, item) {
      set(row, { class: item.id === chosen ? "selected" : undefined, color: colorOf(item) });
      setText(row.firstChild, item.label);
    },
  }),
);

// Scrolls the list alone. `scrollIntoView` would scroll a small window too, away from the stage.
const revealSelected = onChange(() => {
  const [list, row] = [$("objects"), $("objects").querySelector(".selected")];
  if (row) list.scrollTop = clamp(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight, row.offsetTop);
});

const thumbnail = (title, onclick, src) => html("button", { title, "aria-label": title, onclick }, html("img", { src, alt: "", draggable: false }));

function drawVariations(step) {
  showList($("variations"), variations(step), {
    create: (number) => thumbnail(`Variation ${number + 1}`, () => showVariation(number)),
    refresh(button, number) {
      const [picture, preview] = [pictureAt(step, number), previewOf(number)];
      set(button, { "aria-pressed": number === step.shown, class: preview || isCurrent(step, picture) ? undefined : "stale" });
      set(button.firstChild, { src: preview ?? (picture && urlOf(picture.thumbnail)) });
    },
  });
  $("variations").style.setProperty("--aspect", step.layout.size[0] / step.layout.size[1]);
}

const drawHistory = onChange((history) =>
  showList($("history"), history, { create: (picture) => thumbnail("Go back to this picture", () => goBackTo(picture), urlOf(picture.thumbnail)) }),
);

export async function drawOtherWork() {
  const others = await otherWork();
  $("others").hidden = !others.length;
  showList($("other-work"), others, {
    key: ({ id, changedAt }) => `${id} ${changedAt}`,
    create({ id, changedAt, step, picture }) {
      const when = new Date(changedAt).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
      const image = picture && blobOf(picture.thumbnail) ? html("img", { src: urlOf(picture.thumbnail), alt: "" }) : sketch(step.layout);
      const forget = () => confirm("Delete this work, with its history?") && deleteWork(id).then(drawOtherWork);
      return html(
        "li",
        {},
        html("button", { class: "name", title: "Go on with this work here", onclick: () => switchTo(id) }, image, `${step.model}, ${when}`),
        html("button", { title: "Delete this work", "aria-label": "Delete this work", onclick: forget }, "×"),
      );
    },
  });
}
