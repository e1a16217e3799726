// Counts of one line or zone: totals, a chart and a table.

import { remember, url } from "./api.js";
import { fill, h, icon, note, problem, select, svg, table, waiting } from "./dom.js";
import { capital, clock, colourOf, length, number, spaced, wallTime } from "./format.js";

const INTERVALS = { "1s": 1, "5s": 5, "15s": 15, "1m": 60, "5m": 300, "15m": 900, "1h": 3600, "1d": 86400, "7d": 604800 };
const BARS_AT_FIRST = 60;
const MOST_BARS = 3000;
const CHART = { height: 170, left: 40, bottom: 22, top: 8 };

const sumOf = (column) => (rows) => rows.reduce((total, row) => total + (row[column] ?? 0), 0);
const [sum, doubtful] = [sumOf("count"), sumOf("doubtful")];
const distinct = (rows, key) => [...new Set(rows.map((row) => row[key]))];

/** Two panels: the totals, to stand beside the picture, and the charts. */
export function countsPanels(page, camera, kind, name) {
  const { first, last } = camera;
  const spanSeconds = Math.max(camera.duration_s, (Date.parse(last.started_at) - Date.parse(first.started_at)) / 1000 + last.duration_s || 0);
  const fitting = Object.keys(INTERVALS).filter((each) => each === "7d" || spanSeconds / INTERVALS[each] <= MOST_BARS);
  const usual = fitting.find((each) => spanSeconds / INTERVALS[each] <= BARS_AT_FIRST) ?? fitting.at(-1);
  const given = new URLSearchParams(location.search);
  const [totals, charts] = [h(".stack"), h(".stack")];
  const csv = h("a.button", { download: "" }, icon("download"), "CSV");
  const every = select(fitting.map((each) => [each, `Every ${each.replace("m", "min").replace(/\d+/, "$& ")}`]),
    fitting.includes(given.get("every")) ? given.get("every") : usual, { "aria-label": "Interval", onchange: load });
  const [since, until] = ["since", "until"].map((key) =>
    h("input", { type: "datetime-local", value: given.get(key), onchange: load }));
  const review = url("/", { q: `doubtful ${kind === "line" ? "crossed" : "at"} "${name}"`, camera: camera.name });

  let latest = null;
  async function load(event) {
    const times = { every: every.value, since: since.value, until: until.value };
    const asked = (latest = { camera: camera.name, [kind]: name, ...times });
    if (event) remember(times);
    csv.href = url("/api/counts.csv", asked);
    const show = (...parts) => asked === latest && [totals, charts].forEach((holder, index) => fill(holder, parts[index]));
    show(waiting("Counting"));
    await page.get("counts", asked).then((rows) => show(...summary(rows, review)), (error) => show(problem(error.message)));
  }
  load();
  return [
    h("section.panel.stack", { "aria-label": "Counts" }, h("h2", {}, `${kind === "line" ? "Crossings of" : "Visits to"} ${name}`), totals),
    h("section.panel.stack", { "aria-label": "Over time" },
      h(".row.between", {}, h("h2", {}, "Over time"), h(".row", {}, first.started_at && [h("label.toggle", {}, "From", since), h("label.toggle", {}, "until", until)], every, csv)), charts),
  ];
}

function summary(rows, review) {
  if (!rows.length) return [note("No footage falls in that time.")];
  const [directions, concepts] = [distinct(rows, "direction"), distinct(rows, "concept")];
  const going = Map.groupBy(rows, (row) => row.direction);
  const tile = (label, count) => h(".tile", { role: "group", "aria-label": label }, h("b", {}, number(count)), h("span", {}, label));
  const ofClass = (concept, among, total = sum) => number(total(among.filter((row) => row.concept === concept)));
  const swatch = (concept) => h("i.swatch", { style: { "background-color": colourOf(concept) } });
  const intervals = (direction) => [...Map.groupBy(going.get(direction), (row) => `${row.video} ${row.start}`).values()];
  const most = Math.max(...directions.flatMap((direction) => intervals(direction).map(sum)));
  const unseen = unseenIn(intervals(directions[0]).map(([first]) => first));
  const totals = [
    h(".tiles", {}, tile("in all", sum(rows)), directions.length > 1 && directions.map((each) => tile(each, sum(going.get(each))))),
    sum(rows) + doubtful(rows) > 0 && table(["Class", ...directions, "doubtful"], concepts.map((concept) =>
      [[swatch(concept), capital(spaced(concept))], ...directions.map((each) => ofClass(concept, going.get(each))), ofClass(concept, rows, doubtful)])),
    doubtful(rows) > 0 && h("p.muted", {}, `${number(doubtful(rows))} doubtful left out. `, h("a", { href: review }, "Review")),
    unseen && note(`The place was not seen for ${unseen}. What passed then is not counted.`),
  ];
  const charts = [
    sum(rows) > 0 && h("small.row", {}, concepts.map((concept) => h("span.toggle", {}, swatch(concept), spaced(concept)))),
    directions.map((each) => h("figure", {}, h("figcaption", {}, each), chart(intervals(each), most, each))),
    rows.some((row) => row.coverage < 0.995) && h("small", {}, "Grey marks the share of an interval in which the place was not seen, so counts there are too low."),
  ];
  return [totals, charts];
}

/** For how long the place was not seen, and why, given one row of each interval. */
function unseenIn(rows) {
  const byReason = Map.groupBy(rows.flatMap((row) => row.unseen), (each) => each.reason);
  return [...byReason].map(([reason, own]) => `${length(sumOf("duration_s")(own))} (${reason})`).join(", ");
}

function chart(intervals, most, title) {
  const made = svg("svg", { class: "chart", height: CHART.height, role: "img", "aria-label": `Counts by interval, ${title}` });
  new ResizeObserver(() => fill(made, chartParts(intervals, most, made.clientWidth))).observe(made);
  return made;
}

function chartParts(intervals, most, width) {
  const { height, left, bottom, top } = CHART;
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(most / 3, 1)));
  const step = [1, 2, 5, 10].map((each) => each * magnitude).find((each) => 4 * each >= most);
  const levels = Array.from({ length: Math.max(Math.ceil(most / step), 1) + 1 }, (_, index) => index * step);
  const y = (count) => height - bottom - (count / levels.at(-1)) * (height - bottom - top);
  const pitch = Math.max(width - left, 1) / intervals.length;
  const labelEvery = Math.ceil(100 / pitch);
  const bars = intervals.map((rows, index) => {
    const { start, end, video, coverage } = rows[0];
    const box = (from, to, more) => svg("rect", { x: left + (index + 0.1) * pitch, width: 0.8 * pitch, y: y(to), height: y(from) - y(to), ...more });
    const when = video ? clock(start) : wallTime(start);
    const parts = rows.filter((row) => row.count).map((row) => `${row.count} ${spaced(row.concept)}`);
    const seconds = (Date.parse(end) - Date.parse(start)) / 1000;
    const short = video ? when : when.slice(...(seconds < 60 ? [11] : seconds < 3600 ? [11, 16] : seconds < 80000 ? [5, 16] : [0, 10]));
    let below = 0;
    return svg("g", {},
      svg("title", {}, `${video ? `${video} ` : ""}${when}: ${coverage ? parts.join(", ") || "none" : "not seen"}${rows[0].unseen.length ? `; lost ${unseenIn([rows[0]])}` : ""}`),
      coverage < 0.995 && box(0, levels.at(-1) * (1 - coverage), { class: "unseen" }),
      rows.filter((row) => row.count).map((row) => box(below, (below += row.count), { fill: colourOf(row.concept) })),
      index % labelEvery === 0 && left + index * pitch < width - 60 && svg("text", { x: left + (index + 0.1) * pitch, y: height - 6 }, short));
  });
  const rules = levels.map((level) => [
    svg("line", { x1: left, x2: width, y1: y(level), y2: y(level) }),
    svg("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, number(level)),
  ]);
  return [rules, bars];
}
