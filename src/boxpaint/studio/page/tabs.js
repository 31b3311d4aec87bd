// Which stored document belongs to this tab. No two open tabs ever write the same record.
//
// A tab marks its record as open in localStorage until it closes or reloads. A tab that starts takes its
// own record, or else the latest. If that one is open elsewhere, it takes a copy.
// (Web Locks would do this, but a page that is served over plain HTTP to a tablet has none.)

import { newId } from "./pictures.js";

const mark = (id) => `open ${id}`;

export const isOpen = (id) => mark(id) in localStorage;
export const unmark = (id) => localStorage.removeItem(mark(id));

// Gives the record to go on with. It has no document if nothing was stored.
export function claim(records) {
  const latest = records.toSorted((a, b) => b.changedAt - a.changedAt)[0];
  const found = records.find(({ id }) => id === sessionStorage.record) ?? latest;
  const record = found && !isOpen(found.id) ? found : { changedAt: Date.now(), ...found, id: newId(), isCopy: Boolean(found) };
  sessionStorage.record = record.id;
  return record;
}

// Keeps the record marked while the page lives. `onDeleted` is called if another tab deletes it meanwhile.
export function hold(id, onDeleted) {
  localStorage[mark(id)] = "";
  addEventListener("pagehide", () => unmark(id));
  // A page that the Back button revives may have had its record taken.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  addEventListener("storage", () => {
    if (isOpen(id)) return;
    localStorage[mark(id)] = "";
    onDeleted();
  });
}

// Whether the page was loaded by `switchTo`. It says so once.
export function wasPicked() {
  const picked = "picked" in sessionStorage;
  sessionStorage.removeItem("picked");
  return picked;
}

export function switchTo(id) {
  sessionStorage.record = id;
  sessionStorage.picked = "";
  location.reload();
}
