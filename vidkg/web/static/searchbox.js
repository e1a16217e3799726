// The search box, which completes the last words from the ontology.

import { get } from "./api.js";
import { fill, h, icon, iconButton } from "./dom.js";

export function searchBox(text, onSearch, onPicture) {
  let offered = [];
  let active = -1;
  let asking = new AbortController();
  const list = h("ul.suggestions", { id: "suggestions", role: "listbox", "aria-label": "Suggestions", hidden: true });
  const input = h("input", {
    id: "words", type: "search", value: text, autocomplete: "off", spellcheck: "false", "data-first": true,
    placeholder: "Describe what you are looking for, or drop a picture",
    role: "combobox", "aria-label": "Search", "aria-controls": "suggestions", "aria-expanded": "false", "aria-autocomplete": "list",
    oninput: suggest, onkeydown, onblur: () => offer([]),
  });

  async function suggest() {
    asking.abort();
    const { signal } = (asking = new AbortController());
    const found = await get("suggestions", { q: input.value }, signal).catch(() => []);
    if (!signal.aborted && document.activeElement === input) offer(found);
  }

  function offer(suggestions, chosen = -1) {
    [offered, active] = [suggestions, chosen];
    fill(list, offered.map((each, index) => {
      const onmousedown = (event) => (event.preventDefault(), onSearch(each.text));
      const attributes = { id: `suggestion-${index}`, role: "option", "aria-selected": `${index === active}`, onmousedown };
      return h("li", attributes, h("span", {}, each.text.slice(0, -each.phrase.length), h("b", {}, each.phrase)), h("small", {}, each.role));
    }));
    list.hidden = !offered.length;
    input.ariaExpanded = !list.hidden;
    input.setAttribute("aria-activedescendant", active < 0 ? "" : `suggestion-${active}`);
  }

  function onkeydown(event) {
    if (!offered.length || event.isComposing) return;
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      offer(offered, (event.key === "ArrowDown" ? active + 1 : Math.max(active, 0) + offered.length - 1) % offered.length);
      input.value = offered[active].text;
    } else if (event.key === "Escape") offer([]);
    else return;
    event.preventDefault();
  }

  const file = h("input", { type: "file", accept: "image/*", hidden: true, onchange: () => onPicture(file.files[0]) });
  const onsubmit = (event) => (event.preventDefault(), asking.abort(), offer([]), onSearch(input.value.trim()));
  return h("form.searchbox", { role: "search", onsubmit }, icon("search"), input, file,
    iconButton("picture", "Search by a picture", { onclick: () => file.click() }), h("button.primary", { id: "go" }, "Search"), list);
}
