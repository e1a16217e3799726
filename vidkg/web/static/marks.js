// Examples that the user has marked for teaching. They stay in this tab until it is closed.

import { h, iconButton } from "./dom.js";

export const RELEVANCES = { positive: "check", related: "related", negative: "close" };

export const marks = () => JSON.parse(sessionStorage.getItem("marks") ?? "{}");

export function keepMarks(all) {
  sessionStorage.setItem("marks", JSON.stringify(all));
  dispatchEvent(new Event("marked"));
}

export function markButtons({ iri, label }) {
  const buttons = Object.entries(RELEVANCES).map(([relevance, name]) =>
    iconButton(name, `Mark as ${relevance}`, { "data-relevance": relevance, onclick: () => mark(relevance) }));
  const show = () => buttons.forEach((button) => (button.ariaPressed = marks()[iri]?.relevance === button.dataset.relevance));
  function mark(relevance) {
    const { [iri]: before, ...others } = marks();
    keepMarks(before?.relevance === relevance ? others : { ...marks(), [iri]: { label, relevance } });
    show();
  }
  show();
  return h(".marks", { role: "group", "aria-label": "As an example for teaching" }, buttons);
}
