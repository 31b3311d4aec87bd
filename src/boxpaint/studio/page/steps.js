// A step is everything that undo restores:
//
//   model, layout, settings   what to draw. The layout always has a size, and each of its objects an id
//   base                      the locked picture or photo that is being edited, or null
//   boxing                    whether the layout still describes the base, instead of changing it
//   pictures, shown           the latest picture of each variation, and the number of the one on the stage
//
// A picture carries the `recipe` that it was drawn from. Comparing that with the step's own recipe is the
// only way in which the page tells whether a picture is up to date. Nothing here touches the page.

// Deep equality, in which an undefined value is the same as a missing one.
export function same(a, b) {
  if (a === b) return true;
  if (!a || !b || typeof a !== "object" || typeof b !== "object") return false;
  return Object.keys({ ...a, ...b }).every((key) => same(a[key], b[key]));
}

export const NO_PICTURES = { base: null, boxing: false, pictures: [], shown: 0 };

// The number of variations is left out, because it changes no picture.
export const recipeOf = ({ model, layout, settings: { n, ...settings }, base }) => ({ model, layout, settings, base: base?.id });

// False while the base itself is what the layout shows.
export const canDraw = (step) => !step.base || !(step.boxing || same(step.base.recipe.layout, step.layout));

// The variations on offer: `n` numbers in a row, among them the shown one.
export function variations(step) {
  const { n } = step.settings;
  return canDraw(step) ? Array.from({ length: n }, (_, index) => step.shown - (step.shown % n) + index) : [];
}

export const pictureAt = (step, number) => step.pictures.find((picture) => picture.number === number);

export const shownPicture = (step) => (canDraw(step) && pictureAt(step, step.shown)) || step.base;

export const isCurrent = (step, picture) =>
  Boolean(picture) && (picture === step.base ? !canDraw(step) : same(picture.recipe, recipeOf(step)));

export const undrawn = (step) => variations(step).filter((number) => !isCurrent(step, pictureAt(step, number)));

// The shown picture, if its file holds the very layout that is on the stage. A photo's file holds none.
export function downloadable(step) {
  const picture = shownPicture(step);
  return isCurrent(step, picture) && picture.recipe.model && same(picture.recipe.layout, step.layout) ? picture : null;
}

export const withPicture = (step, picture) => ({
  ...step,
  pictures: [...step.pictures.filter(({ number }) => number !== picture.number), picture],
});

// Fills the step's undrawn variations with those that the history already has.
export function withKnownPictures(step, history) {
  const known = (number) => history.find((picture) => picture.number === number && same(picture.recipe, recipeOf(step)));
  return undrawn(step).map(known).filter(Boolean).reduce(withPicture, step);
}

const HISTORY_PICTURES = 120;

// Drawing a recipe again gives the same file, unless the model has been trained since.
export function withInHistory(history, picture) {
  const isRepeat = (old) => old.bytes === picture.bytes && old.number === picture.number && same(old.recipe, picture.recipe);
  return [picture, ...history.filter((old) => !isRepeat(old))].slice(0, HISTORY_PICTURES);
}

// The document, with `change` applied to each of its steps.
export const mapSteps = (document, change) => ({
  ...document,
  past: document.past.map(change),
  present: change(document.present),
  future: document.future.map(change),
  parked: Object.fromEntries(Object.entries(document.parked).map(([name, step]) => [name, change(step)])),
});

export function picturesIn({ past, present, future, parked, history }) {
  const steps = [...past, present, ...future, ...Object.values(parked)];
  return [...new Set([...history, ...steps.flatMap((step) => [step.base, ...step.pictures])])].filter(Boolean);
}
