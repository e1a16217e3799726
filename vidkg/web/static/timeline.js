// A video's objects, events and gaps as lanes, with a playhead.

import { fill, h, iconButton, select } from "./dom.js";
import { capital, clock, colourOf, number } from "./format.js";

const SPANS_S = [10, 60, 300, 1800];
const TICKS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];
const ROWS = 4; // things that overlap in time are stacked, up to this many
const FILLS = { event: "#f43f5e", gap: "#94a3b8" };

export function timeline(lanes, player, onPick) {
  const duration = player.video.duration_s;
  let [from, span] = [0, duration];
  const head = h(".playhead");
  const ruler = h(".ruler");
  const rows = lanes.map((lane) => ({ ...lane, spans: stacked(lane.spans), canvas: h("canvas") }));
  const timeAt = (event) => from + (event.offsetX / event.target.clientWidth) * span;

  function paint() {
    const tick = TICKS_S.find((each) => span / each <= Math.max(ruler.clientWidth / 70, 2)) ?? span;
    const times = Array.from({ length: Math.ceil(span / tick) }, (_, index) => (Math.ceil(from / tick) + index) * tick);
    const at = (time) => ({ style: { left: `${(100 * (time - from)) / span}%` } });
    fill(ruler, times.filter((time) => time < from + 0.95 * span).map((time) => h("span", at(time), clock(time))));
    for (const lane of rows) paintLane(lane, from, span, player.overlay.focus);
  }

  function follow() {
    if (player.time < from || player.time > from + span) {
      from = Math.min(Math.max(player.time - span / 10, 0), duration - span);
      paint();
    }
    head.style.setProperty("--at", (player.time - from) / span);
  }

  function jump(lane, found) {
    if (!found) return;
    player.seek(found.start + 0.001);
    if (lane.kind !== "gap") onPick(found.iri);
  }

  function laneOf(lane) {
    const under = (event) => {
      const [time, slack] = [timeAt(event), (3 * span) / event.target.clientWidth];
      const row = Math.floor((event.offsetY / event.target.clientHeight) * rowCount(lane));
      return lane.spans.find((each) => each.row === row && each.start - slack <= time && time <= each.end + slack);
    };
    lane.canvas.onclick = (event) => {
      player.seek(timeAt(event));
      if (lane.kind !== "gap" && under(event)) onPick(under(event).iri);
    };
    lane.canvas.onmousemove = (event) => {
      const found = under(event);
      lane.canvas.title = found ? `${lane.kind === "gap" ? found.iri : lane.label}, ${clock(found.start)} to ${clock(found.end)}` : "";
    };
    const now = () => player.media.currentTime;
    return h(".lane", { "data-kind": lane.kind },
      h(".name", {}, h("span", { title: lane.label }, capital(lane.label)), h("small", {}, number(lane.spans.length)),
        iconButton("previous", `Previous ${lane.label}`, { onclick: () => jump(lane, lane.spans.findLast((each) => each.start < now() - 0.5)) }),
        iconButton("next", `Next ${lane.label}`, { onclick: () => jump(lane, lane.spans.find((each) => each.start > now() + 0.002)) })),
      lane.canvas);
  }

  const choices = [[duration, "Whole video"], ...SPANS_S.filter((each) => each < duration).map((each) => [each, clock(each)])];
  const zoom = select(choices, duration, { "aria-label": "Time shown", onchange: () => ([span, from] = [+zoom.value, Infinity], follow()) });
  player.addEventListener("frame", follow);
  player.addEventListener("picked", paint);
  new ResizeObserver(paint).observe(ruler);
  return h("section.timeline.panel", { "aria-label": "Timeline" }, h(".lane", {}, h(".name", {}, zoom), ruler),
    rows.length ? [rows.map(laneOf), head] : h("p.muted", {}, "Nothing was found in this video."));
}

function stacked(spans) {
  const ends = [];
  return spans.map(([start, end, iri]) => {
    const free = ends.findIndex((each) => each < start);
    const row = free >= 0 ? free : ends.length < ROWS ? ends.length : ends.indexOf(Math.min(...ends));
    ends[row] = Math.max(ends[row] ?? 0, end);
    return { start, end, iri, row };
  });
}

const rowCount = (lane) => lane.spans.reduce((most, each) => Math.max(most, each.row + 1), 1);

function paintLane(lane, from, span, focus) {
  const { canvas } = lane;
  Object.assign(canvas, { width: canvas.clientWidth * devicePixelRatio, height: canvas.clientHeight * devicePixelRatio });
  const pen = canvas.getContext("2d");
  const [scale, rowHeight, unit] = [canvas.width / span, canvas.height / rowCount(lane), devicePixelRatio];
  const ink = getComputedStyle(canvas).color;
  for (const { start, end, iri, row } of lane.spans) {
    pen.fillStyle = focus.has(iri) ? ink : (FILLS[lane.kind] ?? colourOf(lane.label));
    pen.beginPath();
    pen.roundRect((start - from) * scale, row * rowHeight + unit / 2, Math.max((end - start) * scale, 3 * unit), rowHeight - unit, 2 * unit);
    pen.fill();
  }
}
