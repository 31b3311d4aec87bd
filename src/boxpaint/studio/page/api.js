// The server.

const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) {
  localStorage.token = given;
  history.replaceState(null, "", location.pathname);
}

async function ask(path, { headers, ...options } = {}) {
  const authorization = localStorage.token ? { Authorization: `Bearer ${localStorage.token}` } : {};
  const response = await fetch(`api/${path}`, { ...options, headers: { ...headers, ...authorization } }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The studio does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export const describeModel = async () => (await ask("model")).json();

export const openFile = async (file) =>
  (await ask(`open?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file })).json();

export async function* events(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  const response = await ask(path, { method: "POST", body: JSON.stringify(body), headers, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const [first, ...more] = chunk.value.split("\n");
    const lines = [pending + first, ...more];
    pending = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}
