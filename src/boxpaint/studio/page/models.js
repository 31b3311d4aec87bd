// The models that the server offers.

import { listModels } from "./api.js";
import { labelKey } from "./layouts.js";
import { present, state, update } from "./state.js";
import { same } from "./steps.js";

// Stands for a model that stored work names, but that the studio was not started with this time.
const MISSING = { isMissing: true, labels: [], backgrounds: [], size: [512, 512], sampling: {}, layering: {}, vectors: [], limits: { n: 8, steps: 100 }, examples: {} };

export const modelNamed = (name) => state.catalog.models.find((one) => one.name === name) ?? { ...MISSING, name };
export const model = () => modelNamed(present().model);

// The studio may have been started again with other models, so this is asked before each job.
export async function refreshCatalog() {
  const catalog = await listModels();
  if (!same(catalog, state.catalog)) update({ catalog });
}

// The labels in the layout that the model cannot draw.
export function unknownLabels({ knows_any_word: knowsAnyWord, labels }, layout) {
  const known = new Set(labels.map(labelKey));
  const used = new Set(layout.objects.map((item) => item.label));
  return knowsAnyWord ? [] : [...used].filter((label) => !known.has(labelKey(label)));
}
