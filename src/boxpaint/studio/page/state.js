// The page's state. All that is worth keeping is one document, which is replaced and never changed in place:
//
//   past, present, future   steps, which undo and redo move between (see steps.js)
//   history                 the pictures that were drawn, newest first
//   parked                  for each model that was left, the step at which it was left
//   named                   the model that the studio was last started with, if any
//   view                    the tool, each model's label, and the switches

import { withKnownPictures } from "./steps.js";

const UNDO_STEPS = 100;

export const state = {
  document: null,
  // What the server offers (see models.js).
  catalog: null,
  // The selected object's id.
  selected: null,
  // What is being drawn on the stage (see tools.js).
  draft: null,
  // The running job (see jobs.js).
  job: null,
  // How many files and brush strokes are still being read or painted.
  tasks: 0,
  // "saved", "saving" or "unsaved" (see storage.js).
  storage: "unsaved",
  // Counts the changes of step, so that Live can tell them from a picture's arrival.
  moves: 0,
};

const listeners = [];

export const subscribe = (listener) => listeners.push(listener);
export const present = () => state.document.present;
export const view = () => state.document.view;

export function update(changes) {
  Object.assign(state, changes);
  for (const listener of listeners) listener(changes);
}

export const newDocument = (step, named) => ({
  past: [],
  present: step,
  future: [],
  history: [],
  parked: {},
  named,
  view: { tool: "box", labels: {}, live: true, show: true },
});

// These two add no undo step.
export const changeDocument = (changes, more) => update({ document: { ...state.document, ...changes }, ...more });
export const changeView = (changes, more) => changeDocument({ view: { ...view(), ...changes } }, more);

function moveTo(step, past, future, more) {
  const settled = withKnownPictures(step, state.document.history);
  changeDocument({ past, present: settled, future }, { moves: state.moves + 1, ...more });
}

// Makes a new step. With `merge`, it replaces the last one, so that a key held down is undone at once.
export function commit(changes, { merge = false, ...more } = {}) {
  const { past } = state.document;
  moveTo({ ...present(), ...changes }, merge ? past : [...past, present()].slice(-UNDO_STEPS), [], more);
}

export function undo() {
  const { past, future } = state.document;
  moveTo(past.at(-1), past.slice(0, -1), [...future, present()]);
}

export function redo() {
  const { past, future } = state.document;
  moveTo(future.at(-1), [...past, present()], future.slice(0, -1));
}

// Marks the page as busy until the promise settles.
export function track(promise) {
  update({ tasks: state.tasks + 1 });
  return promise.finally(() => update({ tasks: state.tasks - 1 }));
}
