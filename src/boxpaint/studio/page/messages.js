// What the page tells the user: a status line that the next one replaces, and notices that stay until dismissed.

import { $, html } from "./dom.js";

// The server's names for fields, where the page has another.
const FIELDS = {
  n: "Variations",
  seed: "Seed",
  steps: "Steps",
  guidance: "Guidance",
  preset: "Preset",
  sampler: "Sampler",
  layered: "Layered share",
  vector: "Vector",
  strength: "Strength",
  overlap: "Overlap",
  size: "Width and Height",
  prompt: "Whole picture",
  background: "Background",
  negative_prompt: "Avoid",
  "the negative prompt": "Avoid",
};
const NAMES = Object.keys(FIELDS).join("|");

// A job's error speaks of the request, as in "layout: objects[2] ('dog'): ..." or "settings.steps: ...".
function inPageWords(message, layout) {
  const text = message
    .replace(/^(?:layout|source|target|settings|options)(?:, around the edit)?(?:\.|: )/, "")
    .replace(/^objects\[(\d+)\](?: \((['"]).*?\2\))?/, (whole, index) => `The object “${/\(.(.*).\)/.exec(whole)?.[1] ?? layout.objects[index]?.label}”`)
    .replace(new RegExp(`^(?:${NAMES})\\b`), (name) => FIELDS[name])
    .replace(new RegExp(`--(${NAMES})\\b`, "g"), (_, name) => FIELDS[name]);
  return text[0].toUpperCase() + text.slice(1);
}

function notify(text, kind) {
  if ([...$("notices").children].some((notice) => notice.firstChild.textContent === text)) return;
  const close = html("button", { "aria-label": "Dismiss", onclick: () => dismiss(close.parentNode) }, "×");
  $("notices").prepend(html("li", { class: kind }, html("span", {}, text), close));
}

export function dismiss(notice) {
  if (notice.contains(document.activeElement)) $("stage").focus();
  notice.remove();
}

export function say(text, { stays = false } = {}) {
  if (stays) notify(text, "note");
  else $("status").textContent = text;
}

// `layout` is given for the error of a job.
export const report = (error, layout) => notify(layout ? inPageWords(error.message, layout) : error.message, "error");
