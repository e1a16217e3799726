import { go, here, playUrl, request, send, thingUrl, thumbnailUrl, url } from "../api.js";
import { card, grid, noFootage, pager, picture } from "../cards.js";
import { blank, busy, fill, h, icon, iconButton, note, problem, select, sentence, toast } from "../dom.js";
import { capital, clock, counted, length, number, wallTime } from "../format.js";
import { markButtons, marks } from "../marks.js";
import { searchBox } from "../searchbox.js";

const PAGE = 40;
const VALUES_AT_FIRST = 6;
const FACETS = { class: "Class", colour: "Colour", event: "Event", camera: "Camera", day: "Day", hour: "Hour of day" };
const NO_FACETS = Object.fromEntries(Object.keys(FACETS).map((name) => [name, null]));

const changed = (changes) => here({ offset: null, ...changes });
const opened = new Set(); // facets whose every value is shown

export async function render(page) {
  const { params } = page;
  const text = params.get("q") ?? "";
  page.title(text || "Search");
  const asked = Object.fromEntries(["q", "like", "picture", "order", "offset", ...Object.keys(FACETS)].map((name) => [name, params.getAll(name)]));
  const found = await page.get("search", { ...asked, limit: PAGE }).catch((error) => ({ error: error.message }));
  const news = h("div");
  const refresh = h("button.link", { onclick: page.reload }, "Search again");
  const box = searchBox(text, (q) => go(changed({ q, ...NO_FACETS })), searchByPicture);
  page.onChange(() => {
    const isTyping = box.querySelector("input").value !== text;
    if (found.total || isTyping) fill(news, note("The library has changed. ", refresh));
    else page.reload();
  });
  acceptPictures(page.signal);
  const isBrowsing = Object.values(asked).flat().length === 0;
  if (isBrowsing && found.total === 0 && (await page.get("status")).videos === 0) return noFootage();
  return h(".search", {}, box, chips(text, found, params), news,
    found.error ? problem(found.error) : h(".with-facets", {}, facets(found), results(found, params)), tray(page.signal));
}

async function searchByPicture(file) {
  try {
    const { key } = await (await request("/api/pictures", { method: "POST", body: file })).json();
    go(changed({ picture: key, like: null }));
  } catch (error) {
    toast(error.message);
  }
}

function acceptPictures(signal) {
  const hint = (isShown) => document.body.classList.toggle("dropping", isShown);
  const take = (event, { files }) => files.length && (event.preventDefault(), searchByPicture(files[0]));
  addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && (event.preventDefault(), hint(true)), { signal });
  addEventListener("dragleave", () => hint(false), { signal });
  addEventListener("drop", (event) => (hint(false), take(event, event.dataTransfer)), { signal });
  addEventListener("paste", (event) => take(event, event.clipboardData), { signal });
}

function chips(text, { readings = [], facets = {} }, params) {
  const chip = (role, words, changes, more = {}) =>
    h("li.chip", { "data-role": role, title: more.title }, more.image && picture(more.image), h("small", {}, role), h("span", {}, words),
      iconButton("close", `Remove ${words}`, { href: changed(changes) }));
  const letters = [...text]; // the server counts characters, and JavaScript halves of some
  const without = ({ start, end }) => [...letters.slice(0, start), " ", ...letters.slice(end)].join("").replace(/\s+/g, " ").trim();
  const meant = readings.filter((each) => each.role !== "filler");
  const [like, dropped] = [params.get("like"), params.get("picture")];
  const all = [
    like && chip("like", "this one", { like: null }, { image: thumbnailUrl(like) }),
    dropped && chip("like", "your picture", { picture: null }, { image: `/api/pictures/${encodeURIComponent(dropped)}` }),
    ...meant.map((each) => chip(each.role, each.text, { q: meant.length > 1 ? without(each) : null }, { title: each.meaning })),
    ...Object.keys(FACETS).flatMap((name) => params.getAll(name).map((value) => {
      const label = facets[name]?.find((each) => each.value === value)?.label ?? value;
      return chip(`only ${name}`, label, { [name]: params.getAll(name).filter((other) => other !== value) });
    })),
  ].filter(Boolean);
  return all.length > 0 && h("ul.chips", { "aria-label": "How the search was read" }, all);
}

function facets(found) {
  const groups = Object.entries(FACETS).filter(([name]) => found.facets[name]?.length);
  const open = matchMedia("(min-width: 800px)").matches || opened.has("all");
  const ontoggle = (event) => (event.target.open ? opened.add("all") : opened.delete("all"));
  return groups.length > 0 && h("details.facets", { open, ontoggle }, h("summary", {}, "Filters"),
    groups.map(([name, title]) => facet(name, title, found.facets[name])));
}

function facet(name, title, values) {
  const chosen = new URLSearchParams(location.search).getAll(name);
  const most = Math.max(1, ...values.map((each) => each.count));
  const row = ({ value, label, count }) => {
    const others = chosen.filter((other) => other !== value);
    const onchange = (event) => go(changed({ [name]: event.target.checked ? [...others, value] : others }));
    return h("label", { style: { "--share": count / most } },
      h("input", { type: "checkbox", id: `${name}-${value}`, checked: chosen.includes(value), onchange }),
      name === "colour" && h("i.swatch", { style: { "background-color": label } }),
      h("span", { title: label }, label), h("small", {}, number(count)));
  };
  const group = h("fieldset");
  const show = () => {
    const shown = values.filter((each, index) => opened.has(name) || index < VALUES_AT_FIRST || chosen.includes(each.value));
    const onclick = () => (opened.add(name), show().querySelectorAll("input")[VALUES_AT_FIRST].focus());
    const more = shown.length < values.length && h("button.link", { onclick }, `${values.length - shown.length} more`);
    return fill(group, h("legend", {}, title), shown.map(row), more);
  };
  return show();
}

function results(found, params) {
  const isAsked = ["q", "like", "picture"].some((name) => params.get(name));
  const orders = [["score", isAsked ? "Best first" : "Newest first"], ["time", "Oldest first"]];
  const order = select(orders, params.get("order"), { id: "order", "aria-label": "Order", onchange: (event) => go(changed({ order: event.target.value })) });
  const total = found.counting ? `The answer is ${number(found.total)}` : counted(found.total, isAsked ? "result" : "object");
  return h("section.stack", {},
    h(".row.between", {}, h("h1.total", {}, total),
      h(".row", {}, found.sparql && h("a", { href: url("/query", { q: found.sparql }) }, "Open as SPARQL"), found.total > 1 && order)),
    found.doubtful > 0 && h("p.muted", {}, `${number(found.doubtful)} doubtful left out. `,
      h("a", { href: changed({ q: `doubtful ${params.get("q") ?? ""}`.trim(), colour: null, event: null }) }, "Review")),
    found.caveats.length > 0 && note(found.caveats.map((caveat) => h("p", {}, sentence(`${caveat}.`)))),
    found.total ? grid(found.hits.map(hitCard), { "aria-label": "Results" })
      : blank("search", "Nothing matches", "Remove a word or a filter, or describe it another way."),
    pager(found.total, Number(params.get("offset")), PAGE, (offset) => here({ offset })));
}

function hitCard(hit) {
  const when = hit.started_at ? wallTime(hit.started_at) : `${clock(hit.start_s)} in ${hit.video}`;
  const badge = hit.end_s - hit.start_s >= 0.05 && length(hit.end_s - hit.start_s);
  return card({ iri: hit.iri, href: playUrl(hit.video_id, hit.time_s, hit.iri), title: capital(hit.label), lines: [hit.camera, when], badge },
    iconButton("info", "Details", { href: thingUrl(hit.iri) }),
    hit.doubtful ? verdictButtons(hit)
      : [iconButton("alike", "More like this", { href: url("/", { like: hit.iri }), onclick: () => scrollTo(0, 0) }), markButtons(hit)]);
}

/** The card stays in its place, so that one can go through a page of them. */
function verdictButtons({ iri }) {
  const made = h(".row.verdict");
  const button = (text, work) => {
    const own = h("button.link", { onclick: () => busy(own, work) }, text);
    return own;
  };
  const judge = (action, done) => button(capital(action), async () => {
    const { id } = await send("POST", "corrections", {}, { iri, action });
    fill(made, h("small", {}, done), button("Undo", () => send("DELETE", `corrections/${id}`).then(offer)));
  });
  const offer = () => fill(made, judge("confirm", "Confirmed"), judge("reject", "Rejected"));
  return offer();
}

function tray(signal) {
  const made = h("a.button.primary.tray", { href: "/teach" });
  const show = () => {
    const count = Object.keys(marks()).length;
    fill(made, icon("teach"), `Teach from ${counted(count, "example")}`).hidden = !count;
  };
  addEventListener("marked", show, { signal });
  show();
  return made;
}
