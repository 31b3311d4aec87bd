// Pictures and their files. A picture is:
//
//   id, number, recipe       which variation of what it is (see steps.js). A photo's recipe has only a layout
//   file, image, thumbnail   handles of the original, of what the stage shows, and of a small copy
//   bytes                    the original's length
//   photo                    the name of the photo that it is or comes from, if any
//
// The document holds only the handles, so that it stays small and can be stored after every change.

const THUMBNAIL_SIDE = 256;

const blobs = new WeakMap();
const urls = new WeakMap();
const urlsToFree = new FinalizationRegistry((url) => URL.revokeObjectURL(url));

// `crypto.randomUUID` is missing on a page that is served over plain HTTP to another machine.
export const newId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

export const blobOf = (handle) => blobs.get(handle);
export const attach = (handle, blob) => blobs.set(handle, blob);
export const handlesOf = ({ file, image, thumbnail }) => [file, image, thumbnail];
export const blobFromUrl = async (url) => (await fetch(url)).blob();

export function urlOf(handle) {
  if (!urls.has(handle)) {
    urls.set(handle, URL.createObjectURL(blobOf(handle)));
    urlsToFree.register(handle, urls.get(handle));
  }
  return urls.get(handle);
}

function handleFor(blob) {
  const handle = { id: newId() };
  attach(handle, blob);
  return handle;
}

// Null for an image that is small already.
async function thumbnailOf(blob) {
  const bitmap = await createImageBitmap(blob);
  const scale = THUMBNAIL_SIDE / Math.max(bitmap.width, bitmap.height);
  const canvas = scale < 1 && new OffscreenCanvas(Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale));
  if (canvas) canvas.getContext("2d").drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  bitmap.close();
  return canvas ? canvas.convertToBlob() : null;
}

// `shown` is for a file that the browser may not be able to show, or not as the server reads it.
export async function newPicture(fields, original, shown) {
  const file = handleFor(original);
  const image = shown ? handleFor(shown) : file;
  const small = await thumbnailOf(blobOf(image));
  return { id: newId(), number: 0, ...fields, file, image, thumbnail: small ? handleFor(small) : image, bytes: original.size };
}
