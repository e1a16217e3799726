// What the player and a thing's own page both need to know of an object or an event.

import { download, request, thingUrl, url } from "./api.js";
import { busy, h, icon } from "./dom.js";
import { capital, percent, spaced, wallTime } from "./format.js";

export const VK = "https://w3id.org/vidkg/ontology#";

/** A class and those under it, as options of a list. */
export async function kindsOf(page, parent) {
  const kinds = Object.entries(await page.get("kinds", { parent }));
  return kinds.map(([iri, label]) => [iri, capital(label)]).sort((a, b) => a[1].localeCompare(b[1]));
}

export const valuesOf = (thing, name) => thing.facts.find((fact) => fact.iri === VK + name)?.values ?? [];

/** The objects that stand for it in the picture. */
export const castOf = (thing) => [thing, ...valuesOf(thing, "participant"), ...valuesOf(thing, "depicts")].map((each) => each.iri);

export function shownValue({ text, iri }) {
  if (iri) return h("a", { href: iri.startsWith(VK) ? url("/ontology", { term: iri }) : thingUrl(iri) }, text);
  return /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)$/.test(text) && Date.parse(text) ? h("span", { title: text }, wallTime(text)) : h("span", {}, text);
}

const UNITS = { start: "s", end: "s", duration: "s", time: "s", imageSpeed: "widths/s" };

const SCORES = ["classScores", "colourScores", "upperColourScores", "lowerColourScores"];

/** A fact's value as one or more to be read: with its unit, or as percentages. */
function readable(name, value) {
  const scored = ([term, score]) => ({ text: `${spaced(term)} ${percent(score)}` });
  if (SCORES.includes(name)) return value.text.split(" ").map((each) => scored(each.split("=")));
  if (name === "confidence") return { text: percent(value.text) };
  return UNITS[name] ? { text: `${value.text} ${UNITS[name]}` } : value;
}

export const factList = (facts, style = "dl.facts") =>
  h(style, {}, facts.map(({ name, iri, values }) => [h("dt", {}, name), h("dd", {}, values.flatMap((value) => readable(iri?.slice(VK.length), value)).map(shownValue))]));

/** `asked` gives the parameters of the clip when the button is pressed. */
export function clipButton(asked) {
  const onclick = () => busy(button, async () => download(await request(url("/api/clip", asked()))));
  const button = h("button", { onclick }, icon("download"), "Download clip");
  return button;
}
