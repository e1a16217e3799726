// Numbers, times and colours as people read them.

export const number = (value) => value.toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}\u00a0%`;
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const spaced = (name) => name.replace(/(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();

export function clock(seconds) {
  const whole = Math.floor(seconds);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const two = (part) => String(part).padStart(2, "0");
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

export function length(seconds) {
  if (seconds < 59.5) return `${+seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 600) return `${Math.floor(Math.round(seconds) / 60)} min ${Math.round(seconds) % 60} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${number(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}

/** In the camera's own time, which is how the server writes it, wherever the browser is. */
export function wallTime(iso, laterSeconds = 0) {
  const asWritten = Date.parse(iso.replace(/(Z|[+-]\d\d:\d\d)$/, "") + "Z");
  return new Date(asWritten + laterSeconds * 1000).toISOString().slice(0, 19).replace("T", " ");
}

const PALETTE = ["#38bdf8", "#fbbf24", "#34d399", "#f472b6", "#a78bfa", "#fb923c", "#2dd4bf", "#a3e635", "#f87171"];
const USUAL = ["car", "person", "truck", "bus", "motorcycle", "cyclist", "bicycle", "van", "pickup"];

/** The same for a class on every page. */
export function colourOf(className) {
  const key = className.toLowerCase().replaceAll(" ", "");
  if (["unknownobject", "doubtfulobject"].includes(key)) return "#cbd5e1";
  const hashed = [...key].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0);
  return PALETTE[USUAL.includes(key) ? USUAL.indexOf(key) : hashed % PALETTE.length];
}
