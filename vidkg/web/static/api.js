// Talking to the server, and the addresses of pages.

export function url(path, parameters = {}) {
  const given = Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const query = new URLSearchParams(given.filter(([, value]) => value != null && value !== "")).toString();
  return query ? `${path}?${query}` : path;
}

export async function request(address, options) {
  const response = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("the server does not answer; is `vidkg serve` still running?");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("content-type")?.includes("json");
  const message = isJson ? (await response.json()).error : (await response.text()).trim();
  throw Object.assign(new Error(message), { status: response.status });
}

export const get = async (path, parameters, signal) => (await request(url(`/api/${path}`, parameters), { signal })).json();

export async function send(method, path, parameters, body) {
  const headers = { "Content-Type": "application/json" };
  const response = await request(url(`/api/${path}`, parameters), { method, headers, body: JSON.stringify(body) });
  return response.status === 204 ? null : response.json();
}

export async function download(response, name) {
  const [, quoted, encoded] = /filename="(.*)"|filename\*=utf-8''(.*)/.exec(response.headers.get("content-disposition")) ?? [];
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name ?? quoted ?? decodeURIComponent(encoded) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export const thumbnailUrl = (iri) => url("/api/thumbnail", { iri });
export const thingUrl = (iri) => url("/thing", { iri });
export const cameraUrl = (name) => url("/camera", { name });
export const playUrl = (video, time, focus) => url("/play", { video, t: time == null ? null : +time.toFixed(2), focus });

export function go(address, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new Event("navigated"));
}

/** This page's address with some parameters changed. */
export function here(changes) {
  const now = new URLSearchParams(location.search);
  const kept = Object.fromEntries([...now.keys()].map((name) => [name, now.getAll(name)]));
  return url(location.pathname, { ...kept, ...changes });
}

/** Puts a change that the page already shows into the address bar. */
export const remember = (changes) => history.replaceState(null, "", here(changes));
