// What the buttons and the keys do.

import { openFile } from "./api.js";
import { $, saveAs, say } from "./dom.js";
import { abandon, run } from "./jobs.js";
import { freshId, place, put, selected, shifted, withIds } from "./objects.js";
import { commit, state, update } from "./state.js";

const RESTORED = ["seed", "sampler", "steps", "guidance", "layered", "vector", "strength", "overlap"];

export const shownPicture = () => (state.pictures[state.shown]?.layout ? state.pictures[state.shown] : null);

export const changeSettings = (changes) => update({ settings: { ...state.settings, ...changes } });

export function shuffle() {
  changeSettings({ seed: String(Math.floor(Math.random() * 1e6)) });
  if (!state.live) run();
}

export function pickLabel(label) {
  const item = state.tool === "box" && selected();
  update({ label });
  if (item && item.label !== label) put({ ...item, label, prompt: undefined });
  else if (!item) update({ selected: null });
}

export function duplicate(item) {
  place({ ...item, id: freshId() }, shifted(item.box, 0.05, 0.05));
}

// `pictures` in a change tells the page that there is nothing to generate.
// An edit comes back locked: its layout alone would not draw it again.
export function showPicture(picture, locked = picture.edited) {
  abandon();
  const base = locked ? { image: picture.image, layout: picture.layout } : null;
  commit({ layout: picture.layout, base }, { pictures: [picture], shown: 0, settings: picture.settings, selected: null });
}

export function lock() {
  const { base, layout } = state.scene;
  const picture = base && !base.layout ? { image: base.image, layout, settings: state.settings, edited: true } : shownPicture();
  if (picture) showPicture(picture, true);
}

export function unlock() {
  abandon();
  const { layout } = state.scene;
  // A photo may be far larger than what the model should draw from scratch.
  const scale = Math.min(1, (4 * Math.max(...state.model.size)) / Math.max(...(layout.size ?? [1])));
  const size = layout.size?.map((side) => Math.max(1, Math.round(side * scale)));
  commit({ base: null, layout: { ...layout, size } }, { pictures: state.pictures.filter((picture) => picture.layout) });
}

export const startFrom = (layout) => commit({ layout: withIds(layout), base: null }, { selected: null });

export function saveLayout() {
  const text = JSON.stringify({ version: 1, ...state.scene.layout }, null, 2);
  saveAs("layout.json", URL.createObjectURL(new Blob([`${text}\n`], { type: "application/json" })));
}

export function download() {
  if (shownPicture()) saveAs("boxpaint.png", shownPicture().image);
}

export async function open(file) {
  if (!file) return;
  try {
    const { image, size, layout, settings, model } = await openFile(file);
    if (!image) {
      // Over a locked picture, a layout is the edit to make.
      const { base } = state.scene;
      if (base) commit({ layout: withIds({ ...layout, size: state.scene.layout.size }) });
      else startFrom(layout);
    } else if (layout) {
      const own = model === state.model.name;
      const stored = own ? Object.fromEntries(RESTORED.map((key) => [key, settings[key]])) : state.settings;
      const preset = own && settings.as_published ? "paper" : undefined;
      const n = Math.min(state.model.limits.n, Math.max(state.settings.n, 1 + (settings.picture ?? 0)));
      showPicture({ image, layout: withIds({ ...layout, size }), settings: { ...stored, n, preset }, edited: "margin" in settings });
      say(own ? "Restored its layout and settings." : `Restored its layout. It was drawn by ${model}.`);
    } else {
      abandon();
      commit({ layout: { size, objects: [] }, base: { image, layout: null } }, { pictures: [], shown: 0, selected: null });
      say("");
    }
  } catch (error) {
    say(error.message, true);
  }
  $("file").value = "";
}
