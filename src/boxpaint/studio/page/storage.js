// Loads this tab's document, and stores it again after every change.

import { withoutBase } from "./actions.js";
import { deleteRecord, deleteUnusedFiles, handlesIn, openDatabase, readFiles, readRecords, writeFile, writeRecord } from "./database.js";
import { report, say } from "./messages.js";
import { migrate } from "./migration.js";
import { blobOf, handlesOf } from "./pictures.js";
import { state, update } from "./state.js";
import { mapSteps, picturesIn, shownPicture } from "./steps.js";
import { claim, hold, isOpen, unmark, wasPicked } from "./tabs.js";

// This tab's record, or null if the browser stores nothing.
let record = null;
// The handles of the files that are stored or being stored, and of those for which there was no room.
const [written, refused] = [new Set(), new Set()];
let [writes, lastFailed, savedMoves] = [0, false, 0];

function countWrites(change) {
  writes += change;
  update({ storage: writes ? "saving" : lastFailed || refused.size ? "unsaved" : "saved" });
}

// Gives null if there is nothing to go on with.
export async function load() {
  try {
    await openDatabase();
    await migrate().catch((error) => report(new Error(`Your work from the last release could not be brought over, and stays stored: ${error.message}`)));
    const records = await readRecords();
    const claimed = claim(records);
    hold(claimed.id, () => {
      written.clear();
      save();
    });
    // A copy that was closed unchanged holds nothing of its own.
    for (const { id, isCopy } of records) if (isCopy && id !== claimed.id && !isOpen(id)) await deleteRecord(id);
    await deleteUnusedFiles();
    const document = claimed.document ? await withFiles(claimed.document) : null;
    record = claimed;
    // Work that the user picked stays with its model, whichever the studio was started with.
    return wasPicked() && document ? { ...document, named: state.catalog.named[0] } : document;
  } catch (error) {
    const cause = error.name === "VersionError" ? "A newer boxpaint has stored its work in this browser" : "This browser stores nothing";
    report(new Error(`${cause}, so a reload loses what you do here.`));
    return null;
  }
}

// The document with its files, and without the pictures whose files were never stored.
async function withFiles(document) {
  await readFiles(handlesIn(document));
  for (const handle of handlesIn(document).filter(blobOf)) written.add(handle);
  const isWhole = (picture) => handlesOf(picture).every(blobOf);
  if (picturesIn(document).every(isWhole)) return document;
  say("Some pictures had not been saved, and are gone. Their boxes are kept.", { stays: true });
  const pruned = (step) => (step.base && !isWhole(step.base) ? withoutBase(step) : { ...step, pictures: step.pictures.filter(isWhole) });
  return { ...mapSteps(document, pruned), history: document.history.filter(isWhole) };
}

function reportFailure(error) {
  const cause = error?.name === "QuotaExceededError" ? "its storage is full" : error?.message;
  report(new Error(`The browser could not save your latest work: ${cause}. Download what you want to keep, or clear the history to make room.`));
}

export async function save() {
  if (!record) return;
  const hasChanged = state.moves > savedMoves || state.document.history !== record.document?.history;
  record = { ...record, document: state.document, ...(hasChanged && { changedAt: Date.now(), isCopy: false }) };
  savedMoves = state.moves;
  countWrites(1);
  try {
    const hasRoom = await writeRecord(record).then(() => true, () => false);
    await deleteDroppedFiles();
    // A full disk takes the record only after files have made room.
    if (!hasRoom) await writeRecord(record);
    lastFailed = false;
    await writeNewFiles();
  } catch (error) {
    lastFailed = true;
    reportFailure(error);
  }
  countWrites(-1);
}

async function deleteDroppedFiles() {
  const needed = new Set(handlesIn(record.document));
  const dropped = [...written, ...refused].filter((handle) => !needed.has(handle));
  if (!dropped.length) return;
  for (const handle of dropped) written.delete(handle);
  refused.clear();
  await deleteUnusedFiles(dropped.map(({ id }) => id), record.id);
}

// Each file is tried once, and again only after others have made room: a large one takes seconds to fail.
function writeNewFiles() {
  const fresh = handlesIn(record.document).filter((handle) => !written.has(handle) && !refused.has(handle));
  const refuse = (handle, error) => {
    written.delete(handle);
    refused.add(handle);
    reportFailure(error);
  };
  for (const handle of fresh) written.add(handle);
  return Promise.all(fresh.map((handle) => writeFile(handle).catch((error) => refuse(handle, error))));
}

// The records of other tabs, open or closed, each with the picture that it showed.
export async function otherWork() {
  if (!record) return [];
  const others = (await readRecords()).filter(({ id, isCopy }) => id !== record.id && !isCopy);
  const listed = others.map(({ id, changedAt, document: { present } }) => ({ id, changedAt, step: present, picture: shownPicture(present) }));
  await readFiles(listed.flatMap(({ picture }) => picture?.thumbnail ?? []));
  return listed.sort((a, b) => b.changedAt - a.changedAt);
}

export async function deleteWork(id) {
  await deleteRecord(id);
  await deleteUnusedFiles();
  unmark(id);
  refused.clear();
  await save();
}
