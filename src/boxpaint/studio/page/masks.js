// Masks are images of the whole canvas, white on black, as in the layout file.

import { mapping } from "./layouts.js";
import { same } from "./steps.js";

// Of a new mask, in pixels. A finer one that came from a file keeps its own.
const LONGEST_SIDE = 384;

async function decoded(url) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  return image;
}

// A pen on a black canvas of the layout's shape. If the object has a mask, that is drawn where the object is now.
async function canvasFor(item, size) {
  const image = item.mask && (await decoded(item.mask));
  const scale = Math.max(LONGEST_SIDE, image?.width ?? 0, image?.height ?? 0) / Math.max(...size);
  const [width, height] = size.map((side) => Math.max(1, Math.round(side * scale)));
  const pen = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d", { willReadFrequently: true });
  pen.fillRect(0, 0, width, height);
  if (image) {
    const { scale, shift } = mapping(item.maskBox ?? item.box, item.box);
    pen.drawImage(image, shift[0] * width, shift[1] * height, scale[0] * width, scale[1] * height);
  }
  return pen;
}

// The layout as its file has it.
export async function toFile(layout) {
  const objects = [];
  for (const { maskBox, ...item } of layout.objects) {
    const hasMoved = maskBox && !same(maskBox, item.box);
    objects.push(hasMoved ? { ...item, mask: (await canvasFor({ ...item, maskBox }, layout.size)).canvas.toDataURL() } : item);
  }
  return { version: 1, ...layout, objects };
}

// The object after one stroke of the brush or the eraser, or null if nothing is left of it.
// `thickness` is a share of the canvas's longer side.
export async function painted(item, size, { points, thickness, erases }) {
  const pen = await canvasFor(item, size);
  const { width, height } = pen.canvas;
  const trace = (path) => {
    pen.beginPath();
    for (const [x, y] of path) pen.lineTo(x * width, y * height);
  };
  Object.assign(pen, { fillStyle: "#fff", strokeStyle: erases ? "#000" : "#fff", lineCap: "round", lineJoin: "round" });
  pen.lineWidth = thickness * Math.max(width, height);
  if (item.polygon) {
    trace(item.polygon);
    pen.fill();
  } else if (erases && !item.mask && item.box) {
    const [x0, y0, x1, y1] = item.box;
    pen.fillRect(x0 * width, y0 * height, (x1 - x0) * width, (y1 - y0) * height);
  }
  // A line of no length draws nothing, so a tap is given a little.
  trace([[points[0][0] + 1e-4, points[0][1]], ...points]);
  pen.stroke();
  const box = whiteExtent(pen);
  return box && { ...item, box, mask: pen.canvas.toDataURL(), maskBox: undefined, polygon: undefined };
}

function whiteExtent(pen) {
  const { data, width, height } = pen.getImageData(0, 0, pen.canvas.width, pen.canvas.height);
  let [left, top, right, bottom] = [width, height, 0, 0];
  for (let at = 0; at < width * height; at++) {
    if (data[4 * at] < 128) continue;
    const x = at % width;
    const y = (at - x) / width;
    left = Math.min(left, x);
    right = Math.max(right, x + 1);
    top = Math.min(top, y);
    bottom = y + 1;
  }
  return right ? [left / width, top / height, right / width, bottom / height] : null;
}
