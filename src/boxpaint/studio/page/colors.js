// The color of an object's box.

import { labelKey } from "./layouts.js";
import { model } from "./models.js";

const PALETTE = ["#5cc8ff", "#ff6b81", "#ffd166", "#6ee7a8", "#c08bff", "#ff9f5a", "#4fe0d8", "#f78fe0", "#b8e356", "#8c9eff", "#e0c3a0", "#f4f6fb"];
// Light enough to be seen on the dark page.
const NAMED = new Map(
  Object.entries({
    red: "#ff5a5a",
    orange: "#ff9f45",
    yellow: "#ffe14d",
    green: "#56d977",
    cyan: "#4fe0e8",
    blue: "#5b8cff",
    purple: "#b57bff",
    pink: "#ff8fd0",
    brown: "#c08a5a",
    white: "#ffffff",
    grey: "#aab0bd",
    gray: "#aab0bd",
    black: "#707788",
  }),
);

// A color that the object has or that its label names, or else one for its class.
export function colorOf({ label, color }) {
  if (color && CSS.supports("color", color)) return color;
  const key = labelKey(label);
  const word = key.split(/[^\p{L}]+/u).find((one) => NAMED.has(one));
  if (word) return NAMED.get(word);
  const known = model().labels.findIndex((name) => labelKey(name) === key);
  const index = known >= 0 ? known : [...key].reduce((sum, letter) => sum + letter.codePointAt(0), 0);
  return PALETTE[index % PALETTE.length];
}
