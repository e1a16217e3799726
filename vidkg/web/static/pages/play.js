import { cameraUrl, download, playUrl, remember, request, thingUrl, thumbnailUrl, url } from "../api.js";
import { picture } from "../cards.js";
import { dialog, field, fill, h, heading, icon, iconButton, problem, toggle, waiting } from "../dom.js";
import { capital, clock, colourOf, length } from "../format.js";
import { markButtons } from "../marks.js";
import { Player } from "../player.js";
import { VK, castOf, clipButton, factList } from "../things.js";
import { timeline } from "../timeline.js";

const IN_BRIEF = ["class", "likelyClass", "participant", "colour", "direction", "crossingDirection", "speedKmh", "line", "zone", "confidence", "note"];
const CLIP_S = 5; // either side of now, until the user says otherwise

export async function render(page) {
  const playable = await page.get(`videos/${encodeURIComponent(page.params.get("video"))}`);
  const { video } = playable;
  page.title(video.name);
  const chosen = h("section.panel.stack", { "aria-label": "Selection", hidden: true });
  const player = new Player(playable, Number(page.params.get("t")), page.signal, pick);
  player.addEventListener("rest", () => remember({ t: +player.media.currentTime.toFixed(2) }));

  let picked = null;
  async function pick(iri) {
    picked = iri;
    const thing = iri && (await page.get("thing", { iri }).catch((error) => ({ error: error.message })));
    if (picked !== iri || page.signal.aborted) return;
    remember({ focus: iri });
    player.overlay.focus = new Set(thing?.facts ? castOf(thing) : []);
    fill(chosen, thing && (thing.error ? problem(thing.error) : brief(thing, () => pick(null)))).hidden = !thing;
    player.dispatchEvent(new Event("picked"));
    player.draw();
  }

  const lanes = h("div", {}, waiting("Loading the timeline"));
  page.get(`videos/${video.id}/timeline`).then((found) => fill(lanes, timeline(found, player, pick)), (error) => fill(lanes, problem(error.message)));
  if (page.params.has("focus")) pick(page.params.get("focus"));
  // Once it is on the page, since a video that is not cannot play.
  if (!playable.problem) setTimeout(() => player.toggle());

  const about = [h("a", { href: cameraUrl(video.camera) }, video.camera), ` · ${length(video.duration_s)} · ${video.width}×${video.height} · ${video.codec}`];
  return [
    heading(video.name, about,
      playable.previous_id && h("a.button", { href: playUrl(playable.previous_id) }, icon("previous"), "Earlier"),
      playable.next_id && h("a.button", { href: playUrl(playable.next_id) }, "Later", icon("next")),
      h("button", { onclick: () => cutClip(video, player.time) }, icon("download"), "Cut a clip")),
    h(".with-side", {}, h(".stack", {}, player.element, lanes), h("aside.stack", {}, chosen, inView(player, pick))),
  ];
}

function brief(thing, onClose) {
  const facts = IN_BRIEF.flatMap((name) => thing.facts.filter((fact) => fact.iri === VK + name));
  const period = thing.start_s != null && { name: "in view", values: [{ text: `${clock(thing.start_s)} to ${clock(thing.end_s)}` }] };
  return [
    h(".row.between.unbroken", {}, h("h2", {}, capital(thing.label)), iconButton("close", "Clear the selection", { onclick: onClose })),
    picture(thumbnailUrl(thing.iri)),
    factList([period, ...facts].filter(Boolean)),
    h(".row", {}, h("a.button", { href: thingUrl(thing.iri) }, "Details"), clipButton(() => ({ iri: thing.iri }))),
    h(".row.between", {}, thing.doubtful ? h("a", { href: thingUrl(thing.iri) }, "Confirm or reject it") : h("a", { href: url("/", { like: thing.iri }) }, "More like this"), markButtons(thing)),
  ];
}

function inView(player, pick) {
  const list = h("ul.items");
  const items = new Map(); // kept while in view, so that one does not lose the focus
  const nothing = h("p.muted", {}, "Nothing at this moment.");
  player.addEventListener("frame", () => {
    const now = new Map(player.overlay.visible.map(({ track }) => [track.iri, track]));
    for (const [iri, item] of items) if (!now.has(iri)) (item.remove(), items.delete(iri));
    for (const [iri, { label, concept }] of now) {
      if (!items.has(iri)) {
        const swatch = h("i.swatch", { style: { "background-color": colourOf(concept) } });
        items.set(iri, list.appendChild(h("li", {}, h("button.item", { onclick: () => pick(iri) }, swatch, capital(label)))));
      }
      items.get(iri).firstChild.ariaPressed = player.overlay.focus.has(iri);
    }
    nothing.hidden = now.size > 0;
  });
  return h("section.panel.stack", { "aria-label": "In view" }, h("h2", {}, "In view"), list, nothing);
}

function cutClip(video, time) {
  const seconds = (name, value) => h("input", { name, type: "number", min: 0, max: video.duration_s, step: "any", required: true, value });
  let overlay = false;
  const save = async ({ from, to }) => download(await request(url("/api/clip", { iri: `${video.iri}#t=${from},${to}`, pad: 0, overlay })));
  dialog("Cut a clip", "Download", save,
    h(".row.even", {}, field("From second", seconds("from", Math.max(Math.floor(time - CLIP_S), 0))),
      field("To second", seconds("to", Math.min(Math.ceil(time + CLIP_S), video.duration_s)))),
    toggle("Draw the time, lines and zones on it", false, (isOn) => (overlay = isOn)));
}
