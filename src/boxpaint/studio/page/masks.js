// Masks are images of the whole canvas, white on black, as in the layout file.

const LONGEST_SIDE = 384;

async function decoded(url) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  return image;
}

function blank(canvas, width, height) {
  const pen = Object.assign(canvas, { width, height }).getContext("2d", { willReadFrequently: true });
  pen.fillRect(0, 0, width, height);
  return pen;
}

export async function movedMask(url, scale, shift) {
  const image = await decoded(url);
  const { width, height } = image;
  const pen = blank(document.createElement("canvas"), width, height);
  pen.drawImage(image, shift[0] * width, shift[1] * height, scale[0] * width, scale[1] * height);
  return pen.canvas.toDataURL();
}

// One stroke of the brush or the eraser, on top of an object's outline.
export class Stroke {
  constructor(canvas, size, item, erases, thickness) {
    const scale = LONGEST_SIDE / Math.max(...size);
    const [width, height] = size.map((side) => Math.max(1, Math.round(side * scale)));
    const pen = (this.pen = blank(canvas, width, height));
    Object.assign(pen, { fillStyle: "#fff", strokeStyle: erases ? "#000" : "#fff", lineCap: "round", lineJoin: "round" });
    pen.lineWidth = thickness * LONGEST_SIDE;
    this.path = new Path2D();
    if (item?.polygon) {
      for (const [x, y] of item.polygon) pen.lineTo(x * width, y * height);
      pen.fill();
    } else if (item?.mask) {
      this.ready = decoded(item.mask).then((image) => pen.drawImage(image, 0, 0, width, height));
    } else if (item && erases) {
      const [x0, y0, x1, y1] = item.box;
      pen.fillRect(x0 * width, y0 * height, (x1 - x0) * width, (y1 - y0) * height);
    }
  }

  reach([x, y]) {
    const { width, height } = this.pen.canvas;
    this.path.lineTo(x * width, y * height);
    // A line of no length draws nothing.
    this.path.lineTo(x * width + 0.01, y * height);
    this.pen.stroke(this.path);
  }

  // The mask and its box; null if nothing is left of it.
  async finish() {
    await this.ready;
    this.pen.stroke(this.path);
    const { width, height } = this.pen.canvas;
    const { data } = this.pen.getImageData(0, 0, width, height);
    let box = [1, 1, 0, 0];
    for (let at = 0; at < width * height; at++) {
      if (data[4 * at] < 128) continue;
      const [x, y] = [at % width, Math.floor(at / width)];
      box = [Math.min(box[0], x / width), Math.min(box[1], y / height), Math.max(box[2], (x + 1) / width), (y + 1) / height];
    }
    return box[2] ? { box, mask: this.pen.canvas.toDataURL(), polygon: undefined } : null;
  }
}
