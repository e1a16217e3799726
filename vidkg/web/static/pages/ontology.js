import { remember, url } from "../api.js";
import { blank, fill, h, heading, toggle } from "../dom.js";
import { capital, counted, number } from "../format.js";
import { VK, factList } from "../things.js";

const SEARCHABLE = ["Object", "Event", "Scene", "Tag"].map((name) => VK + name);

const labelOf = (term) => term.labels[0] ?? term.name;

export async function render(page) {
  page.title("Ontology");
  const terms = await page.get("ontology");
  const byIri = new Map(terms.map((term) => [term.iri, term]));
  const lineage = (term) => (term ? [term, ...term.parents.flatMap((iri) => lineage(byIri.get(iri)))] : []);
  const below = (term) => terms.filter((each) => each.parents.includes(term.iri));
  const chosen = byIri.get(page.params.get("term")) ?? byIri.get(`${VK}Object`);
  const open = new Set(lineage(chosen));
  const tree = h("div");
  let [words, onlyUsed] = [page.params.get("find") ?? "", page.params.has("used")];

  const link = (term) => h("a.item", { id: term.iri, href: url("/ontology", { term: term.iri, find: words, used: onlyUsed ? 1 : null }), "aria-current": term === chosen && "true" },
    h("span", {}, labelOf(term)), term.kind !== "individual" && h("small", { "data-zero": !term.count }, number(term.count)));
  const listed = (some, item) =>
    h("ul.tree", {}, some.filter((term) => term.count || !onlyUsed).sort((a, b) => b.count - a.count).map((term) => h("li", {}, item(term))));
  function branch(term) {
    if (!below(term).length) return link(term);
    const children = listed(below(term), branch);
    const show = (isOpen) => ([children.hidden, twisty.ariaExpanded] = [!isOpen, isOpen]);
    const twisty = h("button.twisty", { "aria-label": `Kinds of ${labelOf(term)}`, onclick: () => show(children.hidden) });
    show(open.has(term));
    return [twisty, link(term), children];
  }
  function paint() {
    const matches = (term) => [term.name, ...term.labels].some((text) => text.toLowerCase().includes(words.trim().toLowerCase()));
    const properties = terms.filter((term) => term.kind === "property");
    if (words.trim()) fill(tree, terms.some(matches) ? listed(terms.filter(matches), link) : blank("search", "No such term", "Add your own with ", h("code", {}, "vidkg ontology add"), "."));
    else fill(tree, listed(terms.filter((term) => term.kind === "class" && !term.parents.length), branch),
      h("details", { open: chosen.kind === "property" }, h("summary", {}, `${properties.length} properties`), listed(properties, link)));
  }
  paint();

  const find = h("input", { type: "search", value: words, placeholder: "Find a term", "aria-label": "Find a term", oninput: () => (remember({ find: (words = find.value) }), paint()) });
  return [
    heading("Ontology", "The concepts of this library, and how many of each it holds.",
      toggle("Only those in use", onlyUsed, (isOn) => (remember({ used: (onlyUsed = isOn) ? 1 : null }), paint())), find),
    h(".halves", {}, h("section.panel", { "aria-label": "Terms" }, tree), details(chosen, lineage(chosen), below(chosen), byIri)),
  ];
}

function details(term, lineage, below, byIri) {
  const linked = (each) => h("a", { href: url("/ontology", { term: each.iri }) }, labelOf(each));
  const texts = (name, values) => ({ name, values: values.map((text) => ({ text })) });
  const facts = factList([texts("name", [term.name]), texts("also called", term.labels.slice(1)), texts("defined as", term.equivalent_to),
    texts("source", [term.source]), texts("IRI", [term.iri])].filter((fact) => fact.values.length));
  for (const [name, related] of [["a kind of", term.parents.map((iri) => byIri.get(iri))], ["its kinds", below]]) {
    if (related.length) facts.append(h("dt", {}, name), h("dd", {}, related.map(linked)));
  }
  const written = term.iri.startsWith(VK) ? term.name : `<${term.iri}>`;
  const pattern = { class: `?member a ${written}`, property: `?subject ${written} ?value` }[term.kind] ?? `?subject ?property ${written}`;
  return h("section.panel.stack.sticks", { "aria-label": "Term" },
    h(".row.between", {}, h("h2", {}, capital(labelOf(term))),
      h("span.muted", {}, term.kind === "individual" ? "individual" : counted(term.count, term.kind === "class" ? "member" : "use"))),
    term.definition && h("p", {}, term.definition), facts,
    h(".row", {}, lineage.some((each) => SEARCHABLE.includes(each.iri)) && h("a.button.primary", { href: url("/", { q: labelOf(term) }) }, "Search for it"),
      h("a.button", { href: url("/query", { q: `SELECT * WHERE { ${pattern} }\nLIMIT 200` }) }, "List in SPARQL")));
}
