// Opening and saving files.

import { commonSettings, freshSettings, lockedOn, startFrom, stepFor } from "./actions.js";
import { readAnnotations, readFile } from "./api.js";
import { html } from "./dom.js";
import { fromFile } from "./layouts.js";
import { toFile } from "./masks.js";
import { report, say } from "./messages.js";
import { model, modelNamed, unknownLabels } from "./models.js";
import { blobFromUrl, blobOf, newPicture, urlOf } from "./pictures.js";
import { changeDocument, commit, present, state, track } from "./state.js";
import { NO_PICTURES, downloadable, withInHistory } from "./steps.js";

// Layouts, annotations and lists of classes. Any other file is taken for a picture.
const TEXT_FILE = /\.(jsonl?|ya?ml|xml|txt|csv|names|labels)$/i;

const saveAs = (name, href) => html("a", { href, download: name }).click();

export async function saveLayout() {
  const text = JSON.stringify(await toFile(present().layout), null, 2);
  saveAs("layout.json", URL.createObjectURL(new Blob([`${text}\n`], { type: "application/json" })));
}

export const download = () => saveAs("boxpaint.png", urlOf(downloadable(present()).file));

export const open = (files) => files.length && track(openAll(files).catch(report));

async function openAll(files) {
  const texts = files.filter(({ name }) => TEXT_FILE.test(name));
  const images = files.filter((file) => !texts.includes(file));
  const { base, boxing } = present();
  if (images.length > 1 || (!images.length && !boxing && texts.length > 1)) throw new Error("Open one picture or layout at a time. Only a photo's annotations can come with it.");
  if (images.length) await openPicture(images[0], texts);
  else if (boxing) await boxPhoto(base, texts);
  else openLayout((await readFile(texts[0])).layout);
}

// Over a locked picture, a layout is the edit to make.
function openLayout(layout) {
  const step = present();
  if (step.base) commit({ layout: { ...fromFile(layout), size: step.layout.size } });
  else startFrom(fromFile(layout, model().size));
}

// The present model, unless it does not know the layout's labels and another does.
function modelFor(layout) {
  const { name } = [model(), ...state.catalog.models].find((one) => !unknownLabels(one, layout).length) ?? model();
  const { settings } = present();
  return { model: name, settings: name === present().model ? freshSettings(settings) : commonSettings(settings) };
}

async function openPicture(file, annotations) {
  // A file on disk can change or go away, so the page keeps a copy.
  const original = new Blob([await file.arrayBuffer()], { type: file.type });
  const { image, size, layout: stored, settings, model: author, request } = await readFile(file);
  const make = async (fields) => newPicture(fields, original, await blobFromUrl(image));
  if (!stored || annotations.length) return boxPhoto(await make({ photo: file.name, recipe: { layout: { size, objects: [] } } }), annotations);

  const layout = { ...fromFile(stored), size };
  const isEdit = "margin" in settings;
  const number = Number.isSafeInteger(settings.picture) && settings.picture > 0 ? settings.picture : 0;
  // What cannot be drawn again is treated as a photo, so that no generated picture replaces it.
  const photo = isEdit || !request ? file.name : undefined;
  const picture = await make({ number, photo, recipe: { model: author, layout, settings: request ?? { seed: settings.seed } } });
  changeDocument({ history: withInHistory(state.document.history, picture) });
  commit(request ? stepFor(picture) : { ...modelFor(layout), ...lockedOn(picture) }, { selected: null });
  const why = modelNamed(author).isMissing ? `The studio does not run ${author}, which drew it` : "Its settings cannot be repeated here";
  say(request ? "Restored its layout and settings." : `Restored its layout. ${why}, so it is locked.`);
}

async function boxPhoto(photo, annotations) {
  const { size } = photo.recipe.layout;
  const named = new File([blobOf(photo.file)], photo.photo);
  const { layout: found, notes = [] } = annotations.length ? await readAnnotations(named, annotations) : { layout: { objects: [] } };
  const layout = { ...fromFile(found), size };
  commit({ ...NO_PICTURES, ...modelFor(layout), base: photo, boxing: true, layout }, { selected: null });
  say(annotations.length ? `Objects in its annotations: ${layout.objects.length}.` : "");
  for (const note of notes) say(note, { stays: true });
}
