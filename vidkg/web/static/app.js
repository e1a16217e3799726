// Shows the page that the address names, and keeps it in step with the library.

import { get, go } from "./api.js";
import { blank, fill, h, sentence } from "./dom.js";
import { counted, length } from "./format.js";

const PAGES = ["videos", "play", "cameras", "camera", "thing", "teach", "query", "ontology", "docs"];
const POLL_MS = 2000;

const main = document.getElementById("main");
let leaving = new AbortController();
let shownPath = null;
let onLibraryChange = null;
let version = null;

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const path = location.pathname;
  const page = {
    params: new URLSearchParams(location.search),
    signal,
    get: (route, parameters) => get(route, parameters, signal),
    title: (text) => (document.title = `${text} · vidkg`),
    onChange: (listener) => (onLibraryChange = listener),
    reload: show,
  };
  onLibraryChange = null;
  document.body.classList.add("loading");
  // The page is at least as new as this, so a change that it made itself does not reload it again.
  version = (await get("status", {}, signal).catch(() => null))?.version ?? version;
  if (signal.aborted) return;
  const content = await contentOf(path, page);
  if (signal.aborted) return;
  const focused = document.activeElement;
  document.body.classList.remove("loading");
  fill(main, content);
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = [link.pathname, link.dataset.also].includes(path) ? "page" : null;
  }
  if (path === shownPath) restoreFocus(focused);
  else if (shownPath) {
    scrollTo(0, 0);
    (main.querySelector("[data-first]") ?? main).focus({ preventScroll: true });
  }
  shownPath = path;
}

async function contentOf(path, page) {
  const name = path === "/" ? "search" : PAGES.find((each) => path === `/${each}`);
  try {
    if (!name) throw new Error("there is no page at this address");
    const module = await import(`./pages/${name}.js`).catch(() => get("status"));
    return await module.render(page);
  } catch (error) {
    if (page.signal.aborted) return null;
    page.title("Not available");
    const failure = blank("warning", "This page cannot be shown", sentence(`${error.message}`));
    failure.append(h(".row", {}, h("button", { onclick: () => location.reload() }, "Try again"), h("a.button", { href: "/" }, "Go to search")));
    failure.role = "alert";
    return failure;
  }
}

/** A page is built anew for each address, and a keyboard user should not lose their place. */
function restoreFocus(before) {
  if (before.isConnected) return;
  const again = document.getElementById(before.id) ?? main;
  again.focus({ preventScroll: true });
  if (again.type === "search") again.setSelectionRange(again.value.length, again.value.length);
}

async function watch() {
  const shown = document.getElementById("status");
  if (!document.hidden) {
    try {
      const [known, status] = [version, await get("status")];
      fill(shown, `${counted(status.videos, "video")} · ${length(status.duration_s)}`).dataset.state = "on";
      if (version === known && version !== status.version && onLibraryChange) {
        version = status.version;
        onLibraryChange();
      }
    } catch {
      fill(shown, "Not connected").dataset.state = "off";
    }
  }
  setTimeout(watch, POLL_MS);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey || event.defaultPrevented);
  if (link && isPlain && link.origin === location.origin && !link.hasAttribute("download") && !link.target) {
    event.preventDefault();
    if (link.hash === "#main") main.focus();
    else go(link.href);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.closest("input, textarea, select, dialog")) {
    event.preventDefault();
    if (location.pathname === "/") document.getElementById("words")?.focus();
    else go("/");
  }
});

addEventListener("popstate", show);
addEventListener("navigated", show);
show();
watch();
