// The page's state, its undo history, and its copy in the browser's database.

const UNDO_STEPS = 100;
// Each is stored by itself, and only when it is replaced: pictures are large.
const KEPT = ["scene", "past", "future", "settings", "label", "tool", "live", "show", "pictures", "shown", "history"];

export const state = {
  model: null,
  // What undo covers. `base` is a locked picture; its `layout` is null while a photo's objects are being boxed.
  scene: { layout: { objects: [] }, base: null },
  past: [],
  future: [],
  settings: { n: 4, seed: "0" },
  label: "",
  tool: "box",
  live: true,
  show: true,
  selected: null,
  // Each has an `image`; a finished one has its `layout` and `settings` too.
  pictures: [],
  shown: 0,
  history: [],
  running: false,
};

const listeners = [];
let database;

export const subscribe = (listener) => listeners.push(listener);

export function update(changes, { keep = true } = {}) {
  Object.assign(state, changes);
  const keys = Object.keys(changes).filter((key) => keep && KEPT.includes(key));
  if (database && keys.length) {
    const transaction = database.transaction("state", "readwrite");
    for (const key of keys) transaction.objectStore("state").put(state[key], key);
    transaction.commit();
  }
  for (const listener of listeners) listener(changes);
}

export function commit(scene, more = {}) {
  const past = [...state.past, state.scene].slice(-UNDO_STEPS);
  update({ scene: { ...state.scene, ...scene }, past, future: [], ...more });
}

export function undo() {
  const { past, future, scene } = state;
  if (past.length) update({ scene: past.at(-1), past: past.slice(0, -1), future: [...future, scene] });
}

export function redo() {
  const { past, future, scene } = state;
  if (future.length) update({ scene: future.at(-1), past: [...past, scene], future: future.slice(0, -1) });
}

const settled = (request) =>
  new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: () => reject(request.error) }));

// Each model has its own work. Returns whether there was any.
export async function restore(model) {
  const opening = indexedDB.open(`boxpaint ${model.name}`, 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore("state");
  database = await settled(opening);
  const store = database.transaction("state").objectStore("state");
  const values = await Promise.all(KEPT.map((key) => settled(store.get(key))));
  KEPT.forEach((key, index) => (state[key] = values[index] ?? state[key]));
  return values[0] !== undefined;
}
