import { go, playUrl, send, thingUrl, thumbnailUrl, url } from "../api.js";
import { card, grid, picture } from "../cards.js";
import { busy, dialog, field, h, heading, icon, note, select, toast } from "../dom.js";
import { capital, clock, length, percent } from "../format.js";
import { markButtons } from "../marks.js";
import { VK, clipButton, factList, kindsOf, valuesOf } from "../things.js";

const PICTURED = ["object", "event", "relation"];
const TECHNICAL = ["link", "slot", "outline", "box", "correction"].map((name) => VK + name);
const LOOKALIKES = 24;

export async function render(page) {
  const thing = await page.get("thing", { iri: page.params.get("iri")?.replace(/#t=.*/, "") ?? "" });
  page.title(thing.label);
  const plain = (facts) => facts.filter((fact) => !TECHNICAL.includes(fact.iri) && !fact.values.some(isPictured));
  const [own, incoming] = [plain(thing.facts), plain(thing.linked_from)];
  const technical = [{ name: "IRI", values: [{ text: thing.iri }] }, ...thing.facts.filter((fact) => TECHNICAL.includes(fact.iri))];
  const everything = `SELECT * WHERE {\n  { <${thing.iri}> ?property ?value }\n  UNION { ?subject ?property <${thing.iri}> }\n}\nLIMIT 1000`;
  const play = thing.video_id && playUrl(thing.video_id, thing.start_s, thing.kind === "video" ? null : thing.iri);
  const when = thing.start_s != null && ` · ${clock(thing.start_s)} to ${clock(thing.end_s)} · ${length(thing.end_s - thing.start_s)}`;
  return [
    heading(capital(thing.label), [capital(thing.kind ?? "node"), when],
      play && h("a.button.primary", { href: play }, icon("play"), "Play"),
      isPictured(thing) && [!thing.doubtful && h("a.button", { href: url("/", { like: thing.iri }) }, icon("alike"), "More like this"), clipButton(() => ({ iri: thing.iri }))]),
    h(".with-side", {},
      h(".stack", {},
        thing.doubtful && note(`The probability that this is a real object is ${percent(valuesOf(thing, "confidence")[0].text)}. `,
          "It is left out of counts, events and exports until you confirm or relabel it."),
        h("section.panel.stack", {}, h("h2", {}, "Facts"), factList(own, "dl.facts.two-columns"),
          h("details", {}, h("summary", {}, "Identifiers"), factList(technical))),
        links(thing),
        incoming.length > 0 && h("section.panel.stack", {}, h("h2", {}, "Also linked from"), factList(incoming)),
        !thing.complete && note("It has more links than a page can list."),
        h("a", { href: url("/query", { q: everything }) }, "Query its links in SPARQL")),
      thing.video_id && h("aside.stack", {},
        h("a.portrait", { href: play, "aria-label": "Play it" }, picture(thumbnailUrl(thing.iri))), corrections(thing, page))),
  ];
}

const isPictured = (value) => PICTURED.includes(value.kind);

/** Each linked object or event once, with all the ways in which it is linked. */
function links(thing) {
  const listed = (facts, word) => facts.flatMap((fact) => fact.values.filter(isPictured).map((value) => ({ ...value, role: word(fact.name) })));
  const all = [...listed(thing.facts, (name) => `${name} →`), ...listed(thing.linked_from, (name) => `← ${name}`)];
  const cards = [...Map.groupBy(all, (each) => each.iri)].map(([iri, ways]) =>
    card({ iri, href: thingUrl(iri), title: capital(ways[0].text), lines: [ways.map((way) => way.role).join(", ")], badge: ways[0].kind }));
  return cards.length > 0 && h("section.stack", {}, h("h2", {}, "Links in the graph"), grid(cards));
}

function corrections(thing, page) {
  const { iri, kind } = thing;
  const undo = (id, after) => {
    const button = h("button.link", { onclick: () => busy(button, () => send("DELETE", `corrections/${id}`).then(after)) }, "Undo");
    return button;
  };
  const correct = (action, done) => async (details) => {
    const made = await send("POST", "corrections", {}, { iri, action, ...details });
    toast(done, undo(made.id, () => go(thingUrl(iri), location.pathname === "/thing")));
    go(made.iri ? thingUrl(made.iri) : playUrl(thing.video_id, thing.start_s), true);
  };
  const button = (text, work, style = "button") => {
    const made = h(style, { id: text, onclick: () => busy(made, work) }, text);
    return made;
  };

  async function relabel() {
    const kinds = await kindsOf(page, "Object");
    dialog("What is it really?", "Relabel", correct("relabel", "Relabelled."),
      field("Class", select(kinds, valuesOf(thing, thing.doubtful ? "likelyClass" : "class")[0]?.iri, { name: "concept" })));
  }

  async function merge() {
    const camera = valuesOf(thing, "camera")[0].text;
    const alike = await page.get("search", { like: iri, camera, limit: LOOKALIKES }).catch(() => ({ hits: [] }));
    const choices = alike.hits.filter((hit) => hit.kind === "object" && hit.iri !== iri).map((hit) =>
      h("label.choice", {}, picture(thumbnailUrl(hit.iri), clock(hit.start_s)), h("span", {}, h("input", { type: "checkbox", name: hit.iri }), hit.label)));
    const submit = ({ other, ...ticked }) => correct("merge", "Merged.")({ others: [other.trim(), ...Object.keys(ticked)].filter(Boolean) });
    dialog("Which are the same object?", "Merge", submit, choices.length > 0 && h(".choices", {}, choices),
      field(choices.length ? "Or another's IRI" : "The other's IRI", h("input", { name: "other" })));
  }

  const split = () => dialog("Split it into two objects", "Split", correct("split", "Split."),
    field(`At which second of the video? It is in view from ${thing.start_s} to ${thing.end_s}.`,
      h("input", { name: "at_s", type: "number", step: "any", required: true, value: ((thing.start_s + thing.end_s) / 2).toFixed(1) })));
  const addNote = () => dialog("Add a note", "Save", correct("note", "The note is saved."),
    field("Note", h("textarea", { name: "text", rows: 4, required: true })));

  return h("section.panel.stack", {}, h("h2", {}, "Corrections"),
    h(".row", {},
      thing.doubtful && button("Confirm", correct("confirm", "Confirmed. It now counts."), "button.primary"),
      kind === "object" && [button("Relabel", relabel), button("Merge", merge), button("Split", split)],
      kind === "event" && button("Confirm", correct("confirm", "Confirmed.")),
      button("Add a note", addNote),
      isPictured(thing) && button("Reject", correct("reject", "Rejected. It is gone from every answer."), "button.danger")),
    thing.corrections.length > 0 && h("ul.items", {}, thing.corrections.map(({ id, action, author, made_at }) =>
      h("li.row.between.unbroken", {}, h("span", {}, capital(action), h("small", {}, ` by ${author}, ${new Date(made_at).toLocaleString()}`)), undo(id, page.reload)))),
    h(".row.between", {}, h("span.muted", {}, "As an example for teaching"), markButtons(thing)));
}
