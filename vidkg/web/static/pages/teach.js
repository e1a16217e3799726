import { playUrl, send, thingUrl, url } from "../api.js";
import { card, grid } from "../cards.js";
import { blank, busy, dialog, field, fill, form, h, heading, iconButton, note, table } from "../dom.js";
import { capital, counted } from "../format.js";
import { RELEVANCES, keepMarks, markButtons, marks } from "../marks.js";

const MEANINGS = { positive: "These show the event.", related: "These are near misses.", negative: "These do not show it." };
const CORRECTIONS_SHOWN = 200;

export async function render(page) {
  page.title("Teach");
  const [models, corrections] = await Promise.all([page.get("models"), page.get("corrections")]);
  const examples = h(".stack");
  const outcome = h("div");
  const learned = h("section.panel.stack");
  const showModels = (all) => fill(learned, modelList(all, async () => showModels(await page.get("models"))));
  const showExamples = () => fill(examples, exampleGroups());
  addEventListener("marked", showExamples, { signal: page.signal });
  showExamples();
  showModels(models);

  const trainOrAsk = ({ name }) => train(name, false).catch((error) => {
    if (error.status !== 409) throw error;
    const replace = async () => void train(name, true).catch((failure) => fill(outcome, note(failure.message)));
    dialog(`Replace “${name}”?`, "Replace", replace, h("p", {}, "A model has that name already. It goes, with all that it has found."));
  });

  async function train(name, replace) {
    const chosen = Object.entries(marks()).map(([iri, { relevance }]) => ({ iri, relevance }));
    fill(outcome, note("Training, then scanning the library. This can take a long time, and goes on if you leave the page."));
    const report = await send("POST", "models", { replace }, { name, examples: chosen }).finally(() => fill(outcome));
    fill(outcome, note(h("p", {}, `Learned ${report.name}. `, report.score == null
      ? "A cross-validated score needs examples of each kind from two or more videos."
      : `Its cross-validated average precision is ${report.score.toFixed(2)}.`),
    report.not_scanned.map((line) => h("p", {}, line)), h("a", { href: url("/", { q: report.labels[0] }) }, "See what it found")));
    showModels(await page.get("models"));
  }

  return [
    heading("Teach", "Train a new kind of event from examples, and review your corrections."),
    h(".with-side", {},
      h(".stack", {}, examples, correctionList(corrections, page)),
      h("aside.stack", {},
        h("section.panel.stack", {}, form(trainOrAsk, h("h2", {}, "Train an event"),
          field("Its name", h("input", { name: "name", required: true, placeholder: "such as fly-tipping", autocomplete: "off" })),
          h(".row.end", {}, h("button", { type: "button", onclick: () => keepMarks({}) }, "Clear the marks"), h("button.primary", {}, "Train"))), outcome),
        learned)),
  ];
}

function exampleGroups() {
  const all = Object.entries(marks()).map(([iri, mark]) => ({ iri, ...mark }));
  if (!all.length) {
    return blank("teach", "No examples are marked", h("a", { href: "/" }, "Search"),
      " for moments of the event, and mark each result as positive, related or negative. With no negatives, they are drawn from the library.");
  }
  return Object.keys(RELEVANCES).map((relevance) => {
    const group = all.filter((each) => each.relevance === relevance);
    return group.length > 0 && h("section.stack", {}, h("h2", {}, counted(group.length, `${relevance} example`), h("small", {}, ` ${MEANINGS[relevance]}`)),
      grid(group.map((each) => card({ iri: each.iri, href: thingUrl(each.iri), title: capital(each.label) }, markButtons(each)))));
  });
}

function modelList(models, onRemoved) {
  const remove = (name) => dialog(`Remove “${name}”?`, "Remove", () => send("DELETE", "models", { name }).then(onRemoved), h("p", {}, "What it has found goes too."));
  return [h("h2", {}, "Learned so far"), models.length === 0 ? h("p.muted", {}, "Nothing yet.") : h("ul.items", {}, models.map(({ name, labels, kind }) =>
    h("li.row.unbroken.tight", {}, h("a.item", { href: url("/", { q: labels[0] }) }, h("span", {}, name), h("small", {}, kind)),
      iconButton("trash", `Remove ${name}`, { onclick: () => remove(name) }))))];
}

function correctionList(corrections, page) {
  const rows = corrections.toReversed().slice(0, CORRECTIONS_SHOWN).map((each) => {
    const undo = h("button.link", { onclick: () => busy(undo, () => send("DELETE", `corrections/${each.id}`).then(page.reload)) }, "Undo");
    const href = each.iri ? thingUrl(each.iri) : playUrl(each.video_id, each.start_s);
    return [h("a", { href }, `${capital(each.action)} ${each.target}`), each.detail, each.author, new Date(each.made_at).toLocaleString(), undo];
  });
  return rows.length > 0 && h("section.stack", { "aria-label": "Corrections" },
    h("h2", {}, counted(corrections.length, "correction"), rows.length < corrections.length && h("small", {}, ` The latest ${rows.length} are shown.`)),
    table(["What", "Detail", "By", "When", ""], rows));
}
