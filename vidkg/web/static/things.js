// What the player and a thing's own page both need to know of an object or an event.

import { download, request, thingUrl, url } from "./api.js";
import { busy, h, icon } from "./dom.js";
import { capital, wallTime } from "./format.js";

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

const withUnit = (iri, value) => (UNITS[iri?.slice(VK.length)] ? { text: `${value.text} ${UNITS[iri.slice(VK.length)]}` } : value);

export const factList = (facts, style = "dl.facts") =>
  h(style, {}, facts.map(({ name, iri, values }) => [h("dt", {}, name), h("dd", {}, values.map((value) => shownValue(withUnit(iri, value))))]));

/** `asked` gives the parameters of the clip when the button is pressed. */
export function clipButton(asked) {
  const onclick = () => busy(button, async () => download(await request(url("/api/clip", asked()))));
  const button = h("button", { onclick }, icon("download"), "Download clip");
  return button;
}
