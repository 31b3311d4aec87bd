// Generating and editing. A new job cancels the one before it.

import { dataUrl, events } from "./api.js";
import { toFile } from "./masks.js";
import { report, say } from "./messages.js";
import { model, refreshCatalog } from "./models.js";
import { blobFromUrl, blobOf, newPicture } from "./pictures.js";
import { changeDocument, present, state, update, view } from "./state.js";
import { isCurrent, pictureAt, recipeOf, same, shownPicture, undrawn, withInHistory, withPicture } from "./steps.js";

// Changes that come faster than this make one job.
const SETTLE_MILLISECONDS = 40;

// Whether the running job draws what is on the stage.
export const isDrawing = () => Boolean(state.job) && same(state.job.recipe, recipeOf(present()));

export function cancel() {
  state.job?.controller.abort();
  update({ job: null });
}

// Draws these variations of the present step, the shown one first.
export function draw(numbers) {
  const step = present();
  state.job?.controller.abort();
  const order = [...numbers].sort((a, b) => (b === step.shown) - (a === step.shown));
  const job = { recipe: recipeOf(step), numbers: order, controller: new AbortController(), share: 0, previews: new Map() };
  job.ended = run(job, step)
    .catch((error) => {
      if (job.controller.signal.aborted) return;
      say("");
      report(error, step.layout);
    })
    .finally(() => state.job === job && update({ job: null }));
  update({ job });
  say(step.base ? "Editing…" : "Generating…");
}

async function request({ model, layout, settings, base }, numbers) {
  const common = { model, settings, numbers };
  if (!base) return ["generate", { ...common, layout: await toFile(layout) }];
  const [image, source, target] = await Promise.all([dataUrl(blobOf(base.file)), toFile(base.recipe.layout), toFile(layout)]);
  return ["edit", { ...common, image, source, target }];
}

async function run(job, step) {
  const { signal } = job.controller;
  await new Promise((resolve) => setTimeout(resolve, SETTLE_MILLISECONDS));
  signal.throwIfAborted();
  const started = performance.now();
  await refreshCatalog();
  const notes = new Set();
  let last;
  for await (last of events(...(await request(step, job.numbers)), signal)) {
    if (last.event === "error") throw new Error(last.error);
    if (last.image) {
      const fields = { recipe: job.recipe, number: job.numbers[last.index], photo: step.base?.photo };
      receive(await newPicture(fields, await blobFromUrl(last.image)), job);
      for (const note of last.blocked ? ["The safety checker blocked the black ones."] : (last.notes ?? [])) notes.add(note);
    } else if (last.event === "progress" && !signal.aborted) {
      last.previews?.forEach((url, offset) => job.previews.set(job.numbers[last.index + offset], url));
      update({ job: Object.assign(job, { share: last.share }) });
    }
  }
  signal.throwIfAborted();
  if (last?.event !== "done") throw new Error("The studio stopped before the picture was done.");
  const seconds = ((performance.now() - started) / 1000).toFixed(1);
  say([`Done in ${seconds} s.`, ...notes].join(" "));
}

// Every finished picture goes into the history, where undo finds it if the step has changed meanwhile.
function receive(picture, job) {
  const step = present();
  const { model, base } = picture.recipe;
  const isNearer = state.job === job && model === step.model && base === step.base?.id && !isCurrent(step, pictureAt(step, picture.number));
  job.previews.delete(picture.number);
  changeDocument({
    history: withInHistory(state.document.history, picture),
    present: isCurrent(step, picture) || isNearer ? withPicture(step, picture) : step,
  });
}

// Draws the variations that are out of date, unless the running job already does.
function drawTheRest() {
  const numbers = undrawn(present());
  if (isDrawing() && numbers.every((number) => state.job.numbers.includes(number))) return;
  if (numbers.length && !model().isMissing) draw(numbers);
  else if (state.job) {
    cancel();
    say("");
  }
}

export const drawIfLive = () => view().live && drawTheRest();

// Gives the picture of the present step, drawing it first if need be. Null if that fails, or the step changes.
export async function upToDatePicture() {
  const { moves } = state;
  if (!isCurrent(present(), shownPicture(present()))) {
    if (!isDrawing() || !state.job.numbers.includes(present().shown)) draw([present().shown]);
    await state.job.ended;
  }
  const picture = shownPicture(present());
  return moves === state.moves && isCurrent(present(), picture) ? picture : null;
}
