// Building pages. Text always becomes a text node, so no name or note can be read as markup.

function built(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const rule of Object.entries(value)) element.style.setProperty(...rule);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** `h("a.button", {href}, "text", child, [more])`. False, null and "" children are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.classList.add(...classes);
  return built(element, attributes, children);
}

export function svg(tag, attributes, ...children) {
  return built(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const ICONS = {
  search: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l5 5",
  picture: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5M15.500 9h.010",
  play: "M7 4.500v15l12-7.500z",
  pause: "M7 5h2v14H7zM15 5h2v14h-2z",
  close: "M6 6l12 12M18 6L6 18",
  check: "M5 12.500l4.500 4.500L19 7.500",
  related: "M4 13c3-6 5-3 8-1s5 5 8-1",
  alike: "M9 9h11v11H9zM5 15H4V4h11v1",
  info: "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0M12 11v5M12 8h.010",
  warning: "M12 4l9 16H3zM12 10v4M12 17h.010",
  download: "M12 4v11M7.500 11l4.500 4.500 4.500-4.500M5 20h14",
  previous: "M14.500 6l-6 6 6 6",
  next: "M9.500 6l6 6-6 6",
  expand: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
  line: "M5 19L19 5M3.500 17.500h3v3h-3zM17.500 3.500h3v3h-3z",
  zone: "M7 5l12 2 1 10-9 3-7-7z",
  ruler: "M3 16L16 3l5 5L8 21zM8 11l2 2M12 7l2 2",
  trash: "M5 7h14M10 4h4M7 7l1 13h8l1-13",
  film: "M3 7h13v10H3zM16 11l5-3v8l-5-3",
  teach: "M2 9l10-5 10 5-10 5zM6 11.500V16c3 3 9 3 12 0v-4.500",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

export const iconButton = (name, label, attributes) =>
  h(attributes.href ? "a.tool" : "button.tool", { type: !attributes.href && "button", title: label, "aria-label": label, ...attributes }, icon(name));

export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);

export function select(options, chosen, attributes) {
  const listed = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", attributes, listed);
}

export const toggle = (label, checked, onchange) =>
  h("label.toggle", {}, h("input", { type: "checkbox", checked, onchange: (event) => onchange(event.target.checked) }), label);

export const heading = (title, subtitle, ...actions) =>
  h("header.heading", {}, h("div", {}, h("h1", {}, title), subtitle && h("p.muted", {}, subtitle)), h(".row", {}, actions));

export const blank = (iconName, title, ...text) =>
  h(".blank", {}, icon(iconName), h("h2", {}, title), h("p", {}, text));

/** The server's messages put commands in backticks. */
export function sentence(message) {
  const text = message.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
  return text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

export const note = (...text) => h(".note", {}, icon("info"), h("div", {}, text));

export const problem = (message) => h(".note.bad", { role: "alert" }, icon("warning"), h("div", {}, sentence(message)));

export const waiting = (text) => h(".waiting", { role: "status" }, text);

export const table = (header, rows) =>
  h(".scrolls", { tabindex: 0 }, h("table", {},
    h("thead", {}, h("tr", {}, header.map((cell) => h("th", { scope: "col" }, cell)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map((cell) => h("td", {}, cell)))))));

export function toast(message, action) {
  const shown = h(".toast", {}, h("span", {}, sentence(message)), action);
  action?.addEventListener("click", () => shown.remove());
  document.getElementById("toasts").append(shown);
  setTimeout(() => shown.remove(), action ? 15000 : 6000);
}

/** Marks a control as busy while `work` runs, and tells of its failure. */
export async function busy(control, work, tell = toast) {
  if (control.getAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") tell(error.message);
  } finally {
    control.removeAttribute("aria-busy");
  }
}

/** A form whose failure shows inside it. `submit` gets its values. */
export function form(submit, ...children) {
  const failure = h("div");
  const onsubmit = (event) => {
    event.preventDefault();
    fill(failure);
    const values = Object.fromEntries(new FormData(made));
    busy(made.querySelector(".primary"), () => submit(values), (message) => fill(failure, problem(message)));
  };
  const made = h("form.stack", { onsubmit }, children.slice(0, -1), failure, children.at(-1));
  return made;
}

export function dialog(title, verb, submit, ...fields) {
  const cancel = h("button", { type: "button", onclick: () => box.close() }, "Cancel");
  const buttons = h(".row.end", {}, cancel, h("button.primary", {}, verb));
  const done = (values) => submit(values).then(() => box.close());
  const box = h("dialog", { "aria-label": title, onclose: () => box.remove() }, form(done, h("h2", {}, title), ...fields, buttons));
  document.body.append(box);
  box.showModal();
}
