// Generating and editing. A new job cancels the one before it.

import { events } from "./api.js";
import { $, say } from "./dom.js";
import { state, update } from "./state.js";

const HISTORY_PICTURES = 120;
// Of data URLs in all: large photos fill it sooner.
const HISTORY_LENGTH = 2e8;

let controller = null;

export const cancel = () => controller?.abort();

export async function run() {
  cancel();
  const { layout, base } = state.scene;
  if (base && !base.layout) return;
  const own = (controller = new AbortController());
  const { settings } = state;
  const body = base ? { image: base.image, source: base.layout, target: layout, settings } : { layout, settings };
  const [started, before] = [performance.now(), { pictures: state.pictures, shown: state.shown }];
  const pictures = [];
  const show = (keep) => update({ pictures: [...pictures], shown: Math.min(state.shown, pictures.length - 1) }, { keep });
  update({ running: true });
  say(base ? "Editing…" : "Generating…");
  try {
    let last;
    for await (last of events(base ? "edit" : "generate", body, own.signal)) {
      own.signal.throwIfAborted();
      if (last.event === "error") throw new Error(last.error);
      $("progress").value = last.share ?? $("progress").value;
      last.previews?.forEach((image, offset) => (pictures[last.index + offset] = { image }));
      if (last.image) pictures[last.index] = { image: last.image, layout, settings, blocked: last.blocked, edited: Boolean(base) };
      if (last.previews || last.image) show(false);
    }
    if (last?.event !== "done") throw new Error("The studio stopped before the picture was done.");
    const blocked = pictures.some((picture) => picture.blocked) ? " The safety checker blocked the black ones." : "";
    say(`Done in ${((performance.now() - started) / 1000).toFixed(1)} s.${blocked}`);
  } catch (error) {
    if (controller === own) say(own.signal.aborted ? "Cancelled." : error.message, !own.signal.aborted);
  }
  const finished = pictures.filter((picture) => picture.layout);
  if (finished.length) remember(finished);
  if (controller !== own) return;
  $("progress").value = 0;
  const kept = finished.length ? finished : before.pictures.filter((picture) => picture.layout);
  update({ running: false, pictures: kept, shown: Math.max(0, Math.min(state.shown, kept.length - 1)) });
}

// Ends the job without touching the pictures, which the caller replaces.
export function abandon() {
  cancel();
  controller = null;
  $("progress").value = 0;
  update({ running: false });
}

function remember(pictures) {
  const images = new Set();
  let length = 0;
  const history = [...pictures, ...state.history].filter(
    ({ image }) => !images.has(image) && images.add(image) && (length += image.length) <= HISTORY_LENGTH,
  );
  update({ history: history.slice(0, HISTORY_PICTURES) });
}
