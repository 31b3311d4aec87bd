// Steps that change more than the layout: seeds, locking, the history, examples and models.

import { cancel, draw, upToDatePicture } from "./jobs.js";
import { fitted, fromFile, resized } from "./layouts.js";
import { say } from "./messages.js";
import { model, modelNamed, unknownLabels } from "./models.js";
import { newId } from "./pictures.js";
import { changeDocument, commit, present, state, view } from "./state.js";
import { NO_PICTURES, same, shownPicture, variations } from "./steps.js";

// A photo may be far larger than what a model should draw from nothing: this many times its own side.
const LARGEST_CANVAS = 4;

export function changeSettings(changes) {
  const settings = { ...present().settings, ...changes };
  if (!same(settings, present().settings)) commit({ settings });
}

// The settings that suit any model.
export const commonSettings = ({ n, seed }) => ({ n, seed });

// A new scene leaves behind the sampler and the like, which a dropped picture may have brought along.
export const freshSettings = ({ n, seed, steps, guidance }) => ({ n, seed, steps, guidance });

export const generate = () => draw(variations(present()));

export function shuffle() {
  const { settings, shown } = present();
  commit({ settings: { ...settings, seed: String(Math.floor(Math.random() * 1e6)) }, shown: shown % settings.n });
  if (!view().live) generate();
}

export const showVariation = (shown) => changeDocument({ present: { ...present(), shown } });

export const lockedOn = (base) => ({ ...NO_PICTURES, base, layout: base.recipe.layout });

// The step that draws the picture again. An edit comes back locked, since its layout alone would not.
export function stepFor(picture) {
  const { model, layout, settings, base } = picture.recipe;
  const common = { model, settings: { ...settings, n: present().settings.n } };
  if (base || picture.photo) return { ...common, ...lockedOn(picture) };
  return { ...common, ...NO_PICTURES, layout, pictures: [picture], shown: picture.number };
}

export const goBackTo = (picture) => commit(stepFor(picture), { selected: null });

export async function lock() {
  const step = present();
  if (step.boxing) {
    const { base, layout } = step;
    commit(lockedOn(same(base.recipe.layout, layout) ? base : { ...base, id: newId(), recipe: { layout } }));
  } else if (step.base) {
    const picture = await upToDatePicture();
    if (picture) commit(lockedOn(picture));
  } else {
    // If the picture is out of date, the boxes that have changed since become its first edit.
    const picture = shownPicture(step);
    commit({ ...lockedOn(picture), layout: resized(step.layout, picture.recipe.layout.size) });
  }
}

export function withoutBase(step) {
  const { layout } = step;
  const scale = Math.min(1, (LARGEST_CANVAS * Math.max(...modelNamed(step.model).size)) / Math.max(...layout.size));
  const size = layout.size.map((side) => Math.max(1, Math.round(side * scale)));
  return { ...step, ...NO_PICTURES, layout: { ...layout, size } };
}

// A generated picture goes back to generating, and a photo to boxing. From there, the photo is taken away.
export async function unlock() {
  const step = present();
  if (step.boxing) commit(withoutBase(step));
  else if (step.base.photo) {
    const picture = await upToDatePicture();
    if (picture) commit({ ...lockedOn(picture), boxing: true });
  } else {
    const picture = shownPicture(step);
    commit({ ...NO_PICTURES, pictures: [picture], shown: picture.number });
  }
}

export const startFrom = (layout) => commit({ ...NO_PICTURES, layout, settings: freshSettings(present().settings) }, { selected: null });

// A canvas size that the user chose stays, and the example is fitted into it.
export function startFromExample(example) {
  const { layout, base } = present();
  const { size, examples } = model();
  const own = fromFile(example, size);
  const isChosen = !base?.photo && ![size, ...Object.values(examples).map((one) => one.size)].some((usual) => same(usual, layout.size));
  startFrom(isChosen ? fitted(own, layout.size) : own);
}

export function firstStep(name, settings = { n: 4, seed: "0" }) {
  const { examples, size } = modelNamed(name);
  return { ...NO_PICTURES, model: name, settings, layout: fromFile(Object.values(examples)[0], size) };
}

// A photo comes along, and so does a layout that the other model can draw. Otherwise each model has its own.
export function switchModel(name) {
  const step = present();
  const [target, settings] = [modelNamed(name), commonSettings(step.settings)];
  const canCome = step.base?.photo || (step.layout.objects.length && !unknownLabels(target, step.layout).length);
  const layout = !step.base && same(step.layout.size, model().size) ? fitted(step.layout, target.size) : step.layout;
  const next = canCome ? { model: name, settings, layout } : (state.document.parked[name] ?? firstStep(name, settings));
  cancel();
  changeDocument({ parked: { ...state.document.parked, [step.model]: step } });
  commit(next, { selected: null });
}

// Moves to the model that the studio was started with, if that is new or the present one is gone.
export function followCatalog() {
  const { opening, named: [named] } = state.catalog;
  const isNew = named && named !== state.document.named;
  if (named !== state.document.named) changeDocument({ named });
  if ((!isNew && !model().isMissing) || opening === present().model) return;
  const before = present().model;
  switchModel(opening);
  say(`The studio now runs ${opening}. Undo goes back to your work with ${before}.`, { stays: true });
}
