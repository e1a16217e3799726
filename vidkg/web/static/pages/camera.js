import { go, here, remember, send, url } from "../api.js";
import { countsPanels } from "../counts.js";
import { blank, dialog, fill, form, h, heading, icon, iconButton, select, toast, toggle } from "../dom.js";
import { counted, length } from "../format.js";
import * as forms from "../shapeforms.js";
import { Sketch } from "../sketch.js";

const CLASSES = [["Object", "Everything"], ["Vehicle", "Vehicles"], ["Car", "Cars"], ["Van", "Vans"], ["Pickup", "Pickups"], ["Truck", "Trucks"],
  ["Bus", "Buses"], ["Motorcycle", "Motorcycles"], ["Cyclist", "Cyclists"], ["Person", "People"], ["Animal", "Animals"]];
const STORED_POLL_MS = 1000;

export async function render(page) {
  const name = page.params.get("name") ?? "";
  page.title(name);
  const [views, cameras, taken] = await Promise.all([page.get("camera/views", { camera: name }), page.get("cameras"), page.get("camera/names", { camera: name })]);
  const camera = cameras.find((each) => each.name === name) ?? cameras.find((each) => each.name.toLowerCase() === name.toLowerCase());
  if (!camera) throw new Error("this camera has no footage; ingest some");
  const view = views.find((each) => each.name === page.params.get("view")) ?? views[0];
  const places = [...view.lines.map((shape) => ["line", shape]), ...view.zones.map((shape) => ["zone", shape])];
  const [kind, chosen] = places.find(([, shape]) => shape.name === page.params.get("place")) ?? places[0] ?? [];

  const sketch = new Sketch((_, place) => go(here({ place })));
  sketch.show(view, chosen?.name);
  const side = h("section.panel.stack", { "aria-label": "Lines and zones" });
  async function draw(kind, old) {
    page.onChange(null);
    drawing(page, camera, view, sketch, side, kind, await forms[kind]({ view, taken, old, page }), list);
  }
  function list() {
    page.onChange(page.reload);
    sketch.end();
    fill(side, placeList(page, camera, view, places, chosen, draw));
  }
  list();

  const [totals, charts] = chosen ? countsPanels(page, camera, kind, chosen.name) : [];
  const viewNames = views.map((each, index) => [each.name, `View ${index + 1} · ${length(each.duration_s)}`]);
  return [
    heading(camera.name, `${counted(camera.videos, "video")} · ${length(camera.duration_s)} · ${camera.timezone}`,
      views.length > 1 && select(viewNames, view.name, { id: "view", "aria-label": "View", onchange: (event) => go(here({ view: event.target.value })) }),
      h("a.button", { href: url("/videos", { camera: camera.name }) }, icon("film"), "Videos"),
      h("a.button", { href: url("/", { camera: camera.name }) }, icon("search"), "Objects")),
    view.is_fixed
      ? h(".with-side", {}, scene(page, camera, view, sketch), h("aside.stack", {}, side, totals), charts)
      : blank("film", "The camera moves in this view", "It has no background to draw on, so nothing can be counted here. Its objects can still be searched."),
  ];
}

function scene(page, camera, view, sketch) {
  const where = { camera: camera.name, view: view.name };
  const shown = new Set(page.params.has("show") ? page.params.getAll("show") : ["paths"]);
  const concept = select(CLASSES, page.params.get("class"), { "aria-label": "Class", onchange: () => (remember({ class: concept.value }), paint()) });
  const layers = h(".layers");
  const screen = h(".screen", { style: { "--shape": view.width / view.height } },
    h("img", { src: url("/api/camera/background", where), alt: "" }), layers, sketch.element);
  const legend = h("small.row", {}, h("i.wheel"), "A path's colour is its heading");
  function paint() {
    legend.hidden = !shown.has("paths");
    const images = ["heat", "paths"].filter((layer) => shown.has(layer)).map((layer) =>
      h("img", { src: url("/api/camera/layer", { ...where, layer, concept: concept.value }), alt: `The ${layer} of this view` }));
    screen.classList.add("stalled");
    Promise.allSettled(images.map((image) => image.decode())).then(() => screen.classList.remove("stalled"));
    fill(layers, images);
  }
  const layerToggle = (layer, label) => toggle(label, shown.has(layer), (isOn) => {
    shown[isOn ? "add" : "delete"](layer);
    remember({ show: shown.size ? [...shown] : "none" });
    paint();
  });
  paint();
  return h("section.player", {}, h(".stage", {}, screen),
    h(".controls", {}, h(".row", {}, layerToggle("paths", "Paths"), layerToggle("heat", "Heat map"), concept), legend));
}

function placeList(page, camera, view, places, chosen, draw) {
  const remove = (kind, name) => dialog(`Remove ${name ? `${kind} “${name}”` : "the calibration"}?`, "Remove",
    () => send("DELETE", "camera/drawing", { camera: camera.name, kind, name, video: view.video_id }).then(page.reload),
    h("p", {}, "What follows from it goes too. The footage stays."));
  const tool = (kind, iconName, text) => h("button", { id: kind, onclick: () => draw(kind) }, icon(iconName), text);
  return [
    h("h2", {}, "Lines and zones"),
    places.length === 0 && h("p.muted", {}, "Draw a line to count what crosses it, or a zone to count visits. It applies to all this camera's footage."),
    h("ul.items", {},
      places.map(([kind, shape]) => h("li.row.unbroken.tight", {},
        h("a.item", { id: `place-${shape.name}`, href: here({ place: shape.name }), "aria-current": shape === chosen && "true" }, icon(kind), h("span", {}, shape.name)),
        h("button.link", { "aria-label": `Edit ${shape.name}`, onclick: () => draw(kind, shape) }, "Edit"),
        iconButton("trash", `Remove ${shape.name}`, { onclick: () => remove(kind, shape.name) }))),
      view.calibration && h("li.row.unbroken.tight", {}, h("span.item", {}, icon("ruler"), `Calibrated on ${view.calibration.picture.length} points`),
        iconButton("trash", "Remove the calibration", { onclick: () => remove("calibration") }))),
    h(".row", {}, tool("line", "line", "Draw a line"), tool("zone", "zone", "Draw a zone"), tool("calibration", "ruler", "Calibrate")),
  ];
}

function drawing(page, camera, view, sketch, side, kind, shape, onCancel) {
  let { points } = shape;
  const save = h("button.primary", {}, kind === "calibration" ? "Save" : "Save and count");
  function changed(now) {
    points = now;
    shape.onPoints?.(points);
    save.disabled = points.length < shape.least;
    if (kind === "line" && !save.disabled) side.querySelector("input").select();
  }
  async function submit(values) {
    const name = values.name?.trim();
    const where = { camera: camera.name, video: view.video_id, replace: shape.isEdit };
    const saving = send("POST", `camera/${shape.route}`, where, shape.body(values, points)).catch((error) => {
      throw error.status === 409 && name ? new Error("that name is taken on this camera; choose another") : error;
    });
    // Counts need only the stored shape, and a large library takes longer to put it in the graph.
    const isEarly = await Promise.race([saving.then(() => false), stored(page, camera, view, saving)]);
    if (isEarly) saving.catch((error) => toast(error.message));
    go(here(name ? { place: name } : {}), true);
  }
  const cancel = () => (onCancel(), document.getElementById(kind).focus());
  const made = form(submit, h("h2", {}, kind === "calibration" ? "Calibrate" : `Draw a ${kind}`), h("p.muted", {}, shape.hint), ...shape.fields,
    h(".row.end", {}, h("button", { type: "button", onclick: cancel }, "Cancel"), save));
  made.onkeydown = sketch.element.onkeydown = (event) => void (event.key === "Escape" && made.isConnected && cancel());
  fill(side, made);
  changed(points);
  sketch.begin(kind, points, changed);
}

async function stored(page, camera, view, saving) {
  let isOver = false;
  saving.finally(() => (isOver = true)).catch(() => {});
  const shapes = (each) => JSON.stringify([each?.lines, each?.zones, each?.calibration]);
  while (!isOver) {
    await new Promise((done) => setTimeout(done, STORED_POLL_MS));
    const views = isOver ? [view] : await page.get("camera/views", { camera: camera.name });
    if (shapes(views.find((each) => each.name === view.name)) !== shapes(view)) return true;
  }
  return false;
}
