// Lines, zones and calibration points over a view, and placing new ones by mouse or keyboard.

import { fill, svg } from "./dom.js";

const KEY_STEP = 0.01;
const DRAG_PX = 6;

const clamp = (value) => +Math.min(Math.max(value, 0), 1).toFixed(4);

export class Sketch {
  #draft = null;
  #cursor = null;

  /** `onSelect(kind, name)` is called for a click on a stored shape. */
  constructor(onSelect) {
    this.onSelect = onSelect;
    this.element = svg("svg", {
      class: "sketch", role: "application",
      "aria-label": "The camera's view. While drawing, arrow keys move the cursor, Enter places a point and Backspace takes one back.",
      onpointerdown: (event) => this.#pressed(event),
      onpointermove: (event) => this.#moved(event),
      onpointerup: (event) => this.#released(event),
      onkeydown: (event) => this.#typed(event),
    });
    new ResizeObserver(() => this.paint()).observe(this.element);
  }

  show(view, selectedName) {
    Object.assign(this, { view, selectedName });
    this.paint();
  }

  /** `onChange(points)` follows each point that is placed, moved or taken back. */
  begin(kind, points, onChange) {
    this.#draft = { kind, points: points.map((point) => [...point]), onChange, most: kind === "line" ? 2 : Infinity };
    this.element.setAttribute("tabindex", 0);
    this.element.focus({ preventScroll: true });
    this.paint();
  }

  end() {
    this.#draft = this.#cursor = null;
    this.element.removeAttribute("tabindex");
    this.paint();
  }

  #at(event) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    return [clamp((event.clientX - left) / width), clamp((event.clientY - top) / height)];
  }

  #pressed(event) {
    const draft = this.#draft;
    if (!draft || event.button) return;
    const handle = event.target.dataset.point;
    if (handle) draft.held = +handle;
    else if (draft.points.length < draft.most) {
      draft.points.push(this.#at(event));
      // A line can also be drawn in one stroke.
      if (draft.kind === "line" && draft.points.length === 1) draft.stroke = [event.clientX, event.clientY];
    }
    this.element.setPointerCapture(event.pointerId);
    this.paint();
  }

  #moved(event) {
    if (!this.#draft) return;
    this.#cursor = this.#at(event);
    if (this.#draft.held != null) this.#draft.points[this.#draft.held] = this.#cursor;
    this.paint();
  }

  #released(event) {
    const draft = this.#draft;
    if (!draft) return;
    const [x, y] = draft.stroke ?? [event.clientX, event.clientY];
    if (Math.hypot(event.clientX - x, event.clientY - y) > DRAG_PX) draft.points.push(this.#at(event));
    draft.held = draft.stroke = null;
    this.paint();
    draft.onChange(draft.points);
  }

  #typed(event) {
    const draft = this.#draft;
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const cursor = this.#cursor ?? [0.5, 0.5];
    if (!draft || !(step || ["Enter", " ", "Backspace"].includes(event.key))) return;
    event.preventDefault();
    if (step) this.#cursor = cursor.map((value, axis) => clamp(value + step[axis] * KEY_STEP * (event.shiftKey ? 10 : 1)));
    else if (event.key === "Backspace") draft.points.pop();
    else if (draft.points.length < draft.most) draft.points.push(cursor);
    this.paint();
    if (!step) draft.onChange(draft.points);
  }

  paint() {
    const { view, element } = this;
    const size = [element.clientWidth, element.clientHeight];
    if (!view || !size[0]) return;
    const inPixels = (points) => points.map(([x, y]) => [x * size[0], y * size[1]]);
    const stored = (kind, name, ...parts) =>
      svg("g", { class: `${kind}${name === this.selectedName ? " selected" : ""}`, onclick: () => this.#draft || this.onSelect(kind, name) }, parts);
    const draft = this.#draft;
    element.classList.toggle("drawing", Boolean(draft));
    fill(element,
      view.zones.map(({ name, points }) => stored("zone", name, outline(inPixels(points)), caption(name, middle(inPixels(points)), size))),
      view.lines.map((line) => stored("line", line.name, lineParts(inPixels([line.start, line.end]), line, size))),
      view.calibration && draft?.kind !== "calibration" && svg("g", { class: "calibration" }, inPixels(view.calibration.picture).map(([cx, cy]) => svg("circle", { cx, cy, r: 4 }))),
      draft && this.#draftParts(inPixels, size));
  }

  #draftParts(inPixels, size) {
    const { kind, points, most, held } = this.#draft;
    const cursor = points.length < most && held == null ? inPixels([this.#cursor ?? [0.5, 0.5]]) : [];
    const placed = inPixels(points);
    const path = [...placed, ...(this.#cursor && (kind === "line" || placed.length < 3) ? cursor : [])];
    return svg("g", { class: `draft ${kind}` },
      kind === "line" && path.length === 2 ? lineParts(path, { forward: "A", backward: "B" }, size) : outline(path),
      cursor.map(([x, y]) => svg("path", { class: "cursor", d: `M${x - 10} ${y}h20M${x} ${y - 10}v20` })),
      placed.map(([cx, cy], index) => [
        svg("circle", { cx, cy, r: 7, "data-point": index }),
        kind === "calibration" && caption(`${index + 1}`, [cx, cy - 18], size),
      ]));
  }
}

const outline = (points) => svg("polygon", { points: points.join(" ") });

const middle = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

function caption(text, [x, y], [width, height]) {
  const margin = 4 * text.length + 4;
  return svg("text", { x: Math.min(Math.max(x, margin), width - margin), y: Math.min(Math.max(y, 10), height - 10) }, text);
}

/** Forward is to the right of someone who looks from the start to the end. */
function lineParts([start, end], { name, forward, backward }, size) {
  const [dx, dy] = [end[0] - start[0], end[1] - start[1]];
  const [x, y] = middle([start, end]);
  const across = [-dy, dx].map((value) => value / (Math.hypot(dx, dy) || 1));
  const arrow = (sign, text) => {
    const degrees = (Math.atan2(sign * across[1], sign * across[0]) * 180) / Math.PI;
    const reach = 36 + 3.5 * text.length * Math.abs(across[0]);
    return [
      svg("path", { d: "M7 0h16m-6-5l6 5-6 5", transform: `translate(${x} ${y}) rotate(${degrees})` }),
      caption(text, [x + sign * reach * across[0], y + sign * reach * across[1]], size),
    ];
  };
  return [outline([start, end]), arrow(1, forward), arrow(-1, backward), name && caption(name, [start[0] + dx / 10, start[1] + dy / 10 - 14], size)];
}
