// The browser's database. `documents` has a record for each tab's work, and `files` the pictures' files by id.

import { attach, blobOf, handlesOf } from "./pictures.js";
import { picturesIn } from "./steps.js";

// Version 1 was a database for each model (see migration.js).
const VERSION = 2;

let database;

export const settled = (request) =>
  new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: () => reject(request.error) }));

export async function openDatabase() {
  const opening = indexedDB.open("boxpaint", VERSION);
  opening.onupgradeneeded = () => {
    opening.result.createObjectStore("documents", { keyPath: "id" }).createIndex("files", "files", { multiEntry: true });
    opening.result.createObjectStore("files");
  };
  database = await settled(opening);
}

const reading = (name) => database.transaction(name).objectStore(name);

// A full disk shows only when the transaction ends, so that is what is waited for.
const write = (name, action) =>
  new Promise((resolve, reject) => {
    const transaction = database.transaction(name, "readwrite");
    Object.assign(transaction, { oncomplete: resolve, onabort: () => reject(transaction.error) });
    action(transaction.objectStore(name));
    transaction.commit();
  });

export const handlesIn = (document) => [...new Set(picturesIn(document).flatMap(handlesOf))];

export const readRecords = () => settled(reading("documents").getAll());
export const deleteRecord = (id) => write("documents", (store) => store.delete(id));

export const writeRecord = (record) =>
  write("documents", (store) => store.put({ ...record, files: handlesIn(record.document).map(({ id }) => id) }));

// A file is written after a record that names it. Otherwise another tab could take it for unused.
export const writeFile = (handle) => write("files", (store) => store.put(blobOf(handle), handle.id));

// Gives each handle its file, if that was stored.
export function readFiles(handles) {
  const store = reading("files");
  return Promise.all(handles.map(async (handle) => attach(handle, await settled(store.get(handle.id)))));
}

// Deletes those of the files that no record names, except perhaps `ownRecord`. By default, all files are looked at.
export async function deleteUnusedFiles(ids, ownRecord) {
  const candidates = ids ?? (await settled(reading("files").getAllKeys()));
  const index = reading("documents").index("files");
  const users = await Promise.all(candidates.map((id) => settled(index.getAllKeys(id))));
  const unused = candidates.filter((_, at) => users[at].every((id) => id === ownRecord));
  if (unused.length) await write("files", (store) => unused.forEach((id) => store.delete(id)));
}
