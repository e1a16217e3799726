import { cameraUrl } from "../api.js";
import { card, grid, noFootage } from "../cards.js";
import { heading } from "../dom.js";
import { counted, length, wallTime } from "../format.js";

export async function render(page) {
  page.title("Cameras");
  page.onChange(page.reload);
  const cameras = await page.get("cameras");
  return [
    heading("Cameras", "Open one to see its traffic, draw lines and zones, and count."),
    cameras.length ? grid(cameras.map(cameraCard), { "data-wide": true }) : noFootage(),
  ];
}

function cameraCard({ name, videos, duration_s, first, last }) {
  const days = new Set([first, last].filter((video) => video.started_at).map((video) => wallTime(video.started_at).slice(0, 10)));
  const lines = [`${counted(videos, "video")} · ${length(duration_s)}`, [...days].join(" to ") || "Time unknown"];
  return card({ iri: first.iri, href: cameraUrl(name), title: name, lines });
}
