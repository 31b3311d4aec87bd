// The server.

// The side at which a photo is shown. The original file is what gets edited.
const SHOWN_SIDE = 1600;

const tokenInAddress = () => new URLSearchParams(location.hash.slice(1)).get("token");

function takeToken() {
  const given = tokenInAddress();
  try {
    if (!given) return localStorage.token;
    localStorage.token = given;
    history.replaceState(null, "", location.pathname);
  } catch {
    // This browser stores nothing, so the token stays in the address.
  }
  return given;
}

const token = takeToken();
// An address that differs only after its "#" does not load the page again by itself.
addEventListener("hashchange", () => tokenInAddress() && location.reload());

// A browser reports every broken connection as a TypeError, in words of its own.
function explain(error) {
  throw error instanceof TypeError ? new Error("The studio does not answer. Is it still running?") : error;
}

async function ask(path, { headers, ...options } = {}) {
  const authorization = token ? { Authorization: `Bearer ${encodeURIComponent(token)}` } : {};
  const response = await fetch(`api/${path}`, { ...options, headers: { ...headers, ...authorization } }).catch(explain);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: "The studio failed. Its terminal says why." }));
  throw new Error(error);
}

const post = (path, body, signal) => ask(path, { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" }, signal });

export const dataUrl = (blob) =>
  new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: () => reject(reader.error) });
    reader.readAsDataURL(blob);
  });

export const listModels = async () => (await ask("models")).json();

export const readFile = async (file) =>
  (await ask(`open?side=${SHOWN_SIDE}&name=${encodeURIComponent(file.name)}`, { method: "POST", body: file })).json();

export async function readAnnotations(photo, files) {
  const upload = async (file) => ({ name: file.name, content: await dataUrl(file) });
  return (await post("annotations", { photo: await upload(photo), files: await Promise.all(files.map(upload)) })).json();
}

export async function* events(path, body, signal) {
  const response = await post(path, body, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let chunk; !(chunk = await reader.read().catch(explain)).done; ) {
    const [first, ...more] = chunk.value.split("\n");
    const lines = [pending + first, ...more];
    pending = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}
