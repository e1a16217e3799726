import { go, here, playUrl } from "../api.js";
import { card, grid, noFootage, pager } from "../cards.js";
import { blank, h, heading, select, table } from "../dom.js";
import { clock, counted, wallTime } from "../format.js";

const PAGE = 60;

export async function render(page) {
  page.title("Videos");
  page.onChange(page.reload);
  const { camera, name, offset } = Object.fromEntries(page.params);
  const [found, cameras] = await Promise.all([page.get("videos", { camera, name, offset, limit: PAGE }), page.get("cameras")]);
  const narrow = (key) => (event) => go(here({ [key]: event.target.value, offset: null }));
  const failed = Object.entries(found.failed);
  const none = cameras.length ? blank("search", "No video matches", "Try another name or camera.") : noFootage();
  return h(".stack", {},
    heading("Videos", counted(found.total, "video"), cameras.length > 0 && [
      h("input", { id: "name", type: "search", value: name, placeholder: "File name", "aria-label": "File name", onchange: narrow("name") }),
      select([["", "All cameras"], ...cameras.map((each) => [each.name, each.name])], camera, { id: "camera", "aria-label": "Camera", onchange: narrow("camera") })]),
    failed.length > 0 && h("details.panel", {}, h("summary", {}, `${counted(failed.length, "file")} could not be indexed`), table(["File", "Cause"], failed)),
    found.total ? grid(found.videos.map(videoCard), { "data-wide": true }) : none,
    pager(found.total, Number(offset ?? 0), PAGE, (to) => here({ offset: to })));
}

function videoCard(video) {
  const when = video.started_at ? wallTime(video.started_at) + (video.time_trusted ? "" : " (unverified)") : "Time unknown";
  const missed = video.coverage < 1 ? [`${Math.floor(1000 * video.coverage) / 10} % analysed`] : [];
  return card({ iri: video.iri, href: playUrl(video.id), title: video.name, lines: [video.camera, when, ...missed], badge: clock(video.duration_s) });
}
