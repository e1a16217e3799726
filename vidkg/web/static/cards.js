// Thumbnails, and the cards that grids are made of.

import { thumbnailUrl } from "./api.js";
import { blank, h, icon } from "./dom.js";

export function picture(source, badge) {
  const onerror = (event) => event.target.replaceWith(icon("film"));
  return h("span.picture", {}, h("img", { src: source, alt: "", loading: "lazy", onerror }), badge && h("span.badge", {}, badge));
}

export const card = ({ iri, href, title, lines = [], badge }, ...tools) =>
  h("li.card", {},
    h("a", { href }, picture(thumbnailUrl(iri), badge), h("strong", { title }, title), lines.map((line) => h("small", { title: line }, line))),
    tools.length > 0 && h(".tools", {}, tools));

/** Arrow keys move between the cards. */
export function grid(cards, attributes) {
  function onkeydown(event) {
    const items = [...made.children];
    const across = items.filter((item) => item.offsetTop === items[0].offsetTop).length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
    const next = step && !event.altKey && items[items.indexOf(event.target.closest(".card")) + step];
    if (next) {
      event.preventDefault();
      next.querySelector("a").focus();
    }
  }
  const made = h("ul.grid", { onkeydown, ...attributes }, cards);
  return made;
}

export function pager(total, offset, size, addressAt) {
  const link = (to, text, id) => h("a.button", { id, href: addressAt(to || null), onclick: () => scrollTo(0, 0) }, text);
  return total > size && h("nav.row.pager", { "aria-label": "Result pages" },
    offset > 0 && link(Math.max(offset - size, 0), "Previous", "previous"),
    h("span.muted", {}, `Page ${Math.floor(offset / size) + 1} of ${Math.ceil(total / size).toLocaleString("en")}`),
    offset + size < total && link(offset + size, "Next", "next"));
}

export const noFootage = () =>
  blank("film", "No footage yet", "Index some with ", h("code", {}, "vidkg ingest FOLDER"), ". Videos appear here as they are finished.");
