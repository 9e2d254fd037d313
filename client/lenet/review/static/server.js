// Calls to `lenet review`, and the state that it last gave.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

const GONE = "The review has stopped. All that you answered is saved: run lenet review again, and open its new address.";

export async function fetched(path, method = "GET", body = undefined) {
  const options = { method, body: body && JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await fetch(path, options).catch(() => Promise.reject(new Error(GONE)));
  if (response.ok) return response;
  if (response.status === 403) throw new Error(GONE); // another start has this port now
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(error, response.status);
}

export const call = async (...request) => (await fetched(...request)).json();

export let state = null;

export function setState(latest) {
  if (JSON.stringify(latest.learned) !== JSON.stringify(state?.learned)) items.clear();
  state = latest;
  dispatchEvent(new Event("state"));
  return state;
}

export const refresh = async (after = -1) => setState(await call(`state?after=${after}`));

const MOST_ZOOM = 6; // beyond that, a small picture is only a blur

// Items and pictures are kept here, decoded, since the browser is told to store nothing.
const items = new Map();
const wholes = new Map();

function cached(cache, key, most, make) {
  const found = cache.get(key) ?? make().catch((error) => (cache.delete(key), Promise.reject(error)));
  cache.delete(key);
  cache.set(key, found);
  if (cache.size > most) cache.delete(cache.keys().next().value);
  return found;
}

async function picture(path, alt) {
  const image = Object.assign(new Image(), { src: path, alt });
  await image.decode().catch(() => fetched(path)); // which throws the cause
  return image;
}

export const wholePicture = (image) => cached(wholes, image, 8, () => picture(`images/${image}`, "The whole picture"));

export const item = (number) =>
  cached(items, number, 16, async () => {
    const found = await call(`items/${number}`);
    if (found.problem) return found;
    const [crop, whole] = await Promise.all([
      picture(`items/${number}/crop`, "The writing"),
      found.outline && wholePicture(found.image),
    ]);
    crop.style.maxHeight = `${MOST_ZOOM * crop.naturalHeight}px`;
    return { ...found, crop, whole };
  });

export function freshItem(number) {
  items.delete(number);
  return item(number);
}

export const forget = (number) => items.delete(number);

export function fail(error) {
  dispatchEvent(new CustomEvent("failure", { detail: error }));
}
