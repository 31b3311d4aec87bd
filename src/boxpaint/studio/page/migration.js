// Brings over what version 1 stored: a database "boxpaint MODEL" for each model, with the scene, the undo
// steps, the settings and the pictures under separate keys, and every picture as a data URL.

import { handlesIn, readRecords, settled, writeFile, writeRecord } from "./database.js";
import { fromFile } from "./layouts.js";
import { modelNamed } from "./models.js";
import { blobFromUrl, newId, newPicture } from "./pictures.js";
import { newDocument, state } from "./state.js";
import { NO_PICTURES, same, withKnownPictures } from "./steps.js";

const PREFIX = "boxpaint ";
// What version 1 ran when no model was named.
const DEFAULT_MODEL = "cells";

export async function migrate() {
  const names = (await indexedDB.databases()).map(({ name }) => name).filter((name) => name.startsWith(PREFIX));
  for (const name of names) {
    const model = name.slice(PREFIX.length);
    const isDone = (await readRecords()).some(({ id }) => id === name);
    const old = !isDone && (await readOld(name));
    if (old?.scene) {
      const document = await converted(old, model);
      // The work that version 1 would have opened now counts as the latest, so that it opens.
      const changedAt = Date.now() - (model === (state.catalog.named[0] ?? DEFAULT_MODEL) ? 0 : 3600_000);
      // The record comes last, since it says that all is done.
      await Promise.all(handlesIn(document).map(writeFile));
      await writeRecord({ id: name, changedAt, isCopy: false, document });
    }
    // This is not waited for, because a tab with the old page would hold it up.
    indexedDB.deleteDatabase(name);
  }
}

async function readOld(name) {
  const database = await settled(indexedDB.open(name));
  try {
    if (!database.objectStoreNames.contains("state")) return null;
    const store = database.transaction("state").objectStore("state");
    const [keys, values] = await Promise.all([settled(store.getAllKeys()), settled(store.getAll())]);
    return Object.fromEntries(keys.map((key, index) => [key, values[index]]));
  } finally {
    database.close();
  }
}

// Version 1 copied all of a dropped picture's settings, even those that were the model's own.
function withoutDefaults(settings, { sampling, layering }) {
  const defaults = settings.preset ? {} : { ...sampling, ...layering };
  return Object.fromEntries(Object.entries(settings).filter(([key, value]) => value != null && value !== defaults[key]));
}

async function converted(old, name) {
  const { scene, past = [], future = [], pictures = [], history = [], shown = 0, label, tool = "box", live = true, show = true } = old;
  const model = modelNamed(name);
  const layoutOf = (layout) => fromFile(layout, model.size);
  const settingsOf = (settings) => withoutDefaults({ n: 4, seed: "0", ...settings }, model);

  // One picture for each data URL, however many steps had it.
  const made = new Map();
  for (const { image, layout, settings, edited } of [...pictures, ...history]) {
    if (!layout || made.has(image)) continue;
    const file = await blobFromUrl(image);
    // Only the PNG's own record says which variation it is. A locked photo has none.
    const number = /"picture": (\d+)/.exec(await file.text())?.[1];
    const { n, ...drawnWith } = settingsOf(settings);
    const recipe = number ? { model: name, layout: layoutOf(layout), settings: drawnWith, base: edited ? newId() : undefined } : { layout: layoutOf(layout) };
    made.set(image, await newPicture({ number: Number(number ?? 0), recipe, photo: edited ? "photo.png" : undefined }, file));
  }
  const drawn = history.map(({ image }) => made.get(image)).filter((picture) => picture?.recipe.model);

  async function stepOf({ layout, base }) {
    const step = { ...NO_PICTURES, model: name, layout: layoutOf(layout), settings: settingsOf(old.settings) };
    if (!base) return withKnownPictures(step, drawn);
    if (!made.has(base.image)) made.set(base.image, await newPicture({ recipe: {}, photo: "photo.png" }, await blobFromUrl(base.image)));
    const picture = made.get(base.image);
    const shows = layoutOf(base.layout ?? { size: layout.size, objects: [] });
    return { ...step, boxing: !base.layout, base: same(picture.recipe.layout, shows) ? picture : { ...picture, id: newId(), recipe: { layout: shows } } };
  }
  const steps = [];
  for (const one of [...past, scene, ...future]) steps.push(await stepOf(one));

  // The pictures that were on show. Those that were edits are edits of the present base.
  const step = steps[past.length];
  const finished = pictures.filter(({ layout }) => layout).map(({ image }) => made.get(image));
  const own = finished.filter(({ file }) => file !== step.base?.file);
  for (const { recipe } of own) if (recipe.base && step.base) recipe.base = step.base.id;
  const present = { ...step, pictures: own, shown: (own.includes(finished[shown]) && finished[shown].number) || 0 };
  return {
    ...newDocument(present, name),
    past: steps.slice(0, past.length),
    future: steps.slice(past.length + 1),
    history: drawn,
    view: { tool, labels: { [name]: label }, live, show },
  };
}
