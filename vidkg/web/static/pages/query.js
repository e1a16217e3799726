import { download, playUrl, remember, request, thingUrl, thumbnailUrl, url } from "../api.js";
import { picture } from "../cards.js";
import { blank, busy, fill, h, heading, icon, note, problem, table, waiting } from "../dom.js";
import { counted } from "../format.js";
import { VK } from "../things.js";

const ROWS_AT_ONCE = 200;
const LINES_SHOWN = 2000;
const MAX_IN_ADDRESS = 20000;
const OURS = "https://w3id.org/vidkg/id/";
const PICTURED = /^video\/\w+(\/(object|event|relation|shot|keyframe|region)\/.*)?$|^inferred\//;
const EXAMPLE = `SELECT ?object ?class ?seconds ?link WHERE {
  ?object a vk:Object ; vk:class ?class ; vk:duration ?seconds ; vk:link ?link .
}
LIMIT 50`;

const ask = (text, accept, signal) =>
  request("/sparql", { method: "POST", body: text, signal, headers: { "Content-Type": "application/sparql-query", Accept: accept } });

export async function render(page) {
  page.title("SPARQL");
  const queries = await page.get("queries");
  const named = queries.find((each) => each.name === page.params.get("name"));
  const given = named?.text ?? page.params.get("q");
  const output = h("section.stack", { "aria-label": "Results" }, blank("play", "Run a query", "Choose a named one or write your own. Prefixes such as vk: are declared already."));
  const editor = h("textarea.editor", {
    id: "editor", spellcheck: "false", wrap: "off", "aria-label": "Query",
    rows: Math.min(Math.max((given ?? "").split("\n").length + 1, 8), 22),
    onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run(),
  }, given ?? EXAMPLE);
  const stop = h("button", { hidden: true, onclick: () => running.abort() }, "Stop");

  let running = new AbortController();
  async function run() {
    running.abort();
    const mine = (running = new AbortController());
    const [text, started] = [editor.value, performance.now()];
    if (text !== named?.text) remember({ name: null, q: text.length < MAX_IN_ADDRESS ? text : null });
    fill(output, waiting("Running"));
    stop.hidden = false;
    const shown = await ask(text, "application/sparql-results+json, text/turtle", AbortSignal.any([page.signal, mine.signal]))
      .then((response) => results(response, text, (performance.now() - started) / 1000))
      .catch((error) => (error.name === "AbortError" ? note("The query was stopped.") : problem(error.message)));
    if (mine !== running) return;
    stop.hidden = true;
    fill(output, shown);
  }
  if (given) run();

  const link = (each) => h("li", {}, h("a.item.two-lines", { id: each.name, href: url("/query", { name: each.name }), "aria-current": each === named && "true", onclick: () => scrollTo(0, 0) },
    h("span", {}, each.name), h("small", {}, each.description)));
  return [
    heading("SPARQL", ["Programs can use the read-only endpoint at ", h("code", {}, `${location.origin}/sparql`)]),
    h(".with-side", {},
      h(".stack", {}, editor, h(".row", {}, h("button.primary", { onclick: run }, icon("play"), "Run"), stop, h("small", {}, "Ctrl+Enter")), output),
      h("aside.panel.stack.sticks", {}, h("h2", {}, "Named queries"), h("ul.items", {}, queries.map(link)))),
  ];
}

async function results(response, text, seconds) {
  const save = (label, type, name) => {
    const button = h("button", { onclick: () => busy(button, async () => download(await ask(text, type), name)) }, icon("download"), label);
    return button;
  };
  const summary = (what, ...buttons) => h(".row.between", {}, h("h2", {}, what, h("small", {}, ` in ${seconds.toFixed(2)} s`)), h(".row", {}, buttons));
  if (!response.headers.get("content-type").includes("json")) {
    const lines = (await response.text()).split("\n");
    return [summary("Triples", save("Turtle", "text/turtle", "results.ttl")),
      lines.length > LINES_SHOWN && note(`These are the first of ${counted(lines.length, "line")}. The download has all.`),
      h("pre.panel", { tabindex: 0 }, lines.slice(0, LINES_SHOWN).join("\n"))];
  }
  const { head, results, boolean } = await response.json();
  if (!results) return summary(`The answer is ${boolean}`);
  const rows = h(".stack");
  const showUpTo = (count) => fill(rows,
    table(head.vars, results.bindings.slice(0, count).map((row) => head.vars.map((name) => cell(row[name])))),
    count < results.bindings.length && h("button", { onclick: () => showUpTo(count + ROWS_AT_ONCE) }, `Show more than the first ${count}`));
  return [
    summary(counted(results.bindings.length, "row"), save("CSV", "text/csv", "results.csv"), save("JSON", "application/sparql-results+json", "results.json")),
    results.bindings.length ? showUpTo(ROWS_AT_ONCE) : blank("search", "Nothing matches", "The query ran, and the graph holds no answer to it."),
  ];
}

/** Only the library's own IRIs become links. */
function cell(term) {
  if (term?.type !== "uri") return term && (term.type === "triple" ? JSON.stringify(term.value) : term.value);
  const iri = term.value;
  if (iri.startsWith(VK)) return h("a", { href: url("/ontology", { term: iri }) }, `vk:${iri.slice(VK.length)}`);
  if (!iri.startsWith(OURS)) return iri;
  const short = iri.slice(OURS.length);
  const [, video, start] = /^video\/(\w+)#t=([\d.]+)/.exec(short) ?? [];
  if (video) return h("a.row.unbroken.tight", { href: playUrl(video, +start), title: iri }, icon("play"), `Play at ${+start} s`);
  return h("a.row.unbroken", { href: thingUrl(iri), title: iri }, PICTURED.test(short) && picture(thumbnailUrl(iri)), short.split("/").slice(-2).join("/"));
}
