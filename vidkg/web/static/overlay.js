// Boxes, masks and trails on a canvas over the video.

import { get } from "./api.js";
import { colourOf } from "./format.js";

const WINDOW_S = 10;
const WINDOWS_KEPT = 12;
const TRAIL_S = 4;
const SLACK_S = 0.002; // the server rounds times, and so does the browser

export class Overlay {
  shown = { boxes: true, masks: true, trails: true, doubtful: false }; // a doubtful object is drawn anyway while it is in focus
  focus = new Set(); // IRIs. If one of them is in view, all else is dimmed
  visible = [];
  #windows = new Map();

  /** `onData` is called when boxes have arrived, or with the error if they cannot. */
  constructor(canvas, video, signal, onData) {
    Object.assign(this, { canvas, video, signal, onData });
  }

  #tracksAt(time) {
    const number = Math.floor(time / WINDOW_S);
    if (!this.#windows.has(number) && time <= this.video.duration_s) {
      this.#windows.set(number, []);
      if (this.#windows.size > WINDOWS_KEPT) this.#windows.delete(this.#windows.keys().next().value);
      const span = { start: number * WINDOW_S - TRAIL_S, end: (number + 1) * WINDOW_S, doubtful: true };
      get(`videos/${this.video.id}/tracks`, span, this.signal)
        .then((tracks) => (this.#windows.set(number, tracks), this.onData()), this.onData);
    }
    return this.#windows.get(number) ?? [];
  }

  /** The smallest object at a point, given as fractions of the picture. */
  at(x, y) {
    const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
    const hits = this.visible.filter(({ box }) => box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3]);
    return hits.sort((a, b) => area(a) - area(b))[0]?.track;
  }

  draw(time) {
    const isShown = (track) => !track.doubtful || this.shown.doubtful || this.focus.has(track.iri);
    this.visible = this.#tracksAt(time).filter(isShown).map((track) => ({ track, box: boxAt(track, time) })).filter(({ box }) => box);
    this.#tracksAt(time + WINDOW_S / 2);
    const { clientWidth: width, clientHeight: height } = this.canvas;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { lineJoin: "round", lineCap: "round", font: `600 12px ${getComputedStyle(this.canvas).fontFamily}` });
    const isFocused = ({ track }) => this.focus.has(track.iri);
    const hasFocus = this.visible.some(isFocused);
    for (const each of this.visible.toSorted((a, b) => isFocused(a) - isFocused(b))) {
      const { track } = each;
      const [left, top, right, bottom] = each.box.map((side, index) => side * (index % 2 ? height : width));
      const strength = hasFocus && !isFocused(each) ? 0.5 : 1;
      pen.strokeStyle = pen.fillStyle = colourOf(track.concept);
      pen.lineWidth = 1;
      pen.setLineDash(track.doubtful ? [6, 6] : []);
      if (this.shown.masks && track.outline_xy) {
        trace(pen, track.outline_xy.map(([x, y]) => [left + x * (right - left), top + y * (bottom - top)])).closePath();
        pen.globalAlpha = 0.1 * strength; // faint, since people look for colours
        pen.fill();
        pen.globalAlpha = 0.75 * strength;
        pen.stroke();
      }
      pen.globalAlpha = strength;
      pen.lineWidth = isFocused(each) ? 3 : 1.5;
      if (this.shown.trails) {
        const past = track.boxes_xyxy.filter((_, index) => time - TRAIL_S <= track.times_s[index] && track.times_s[index] < time);
        trace(pen, [...past, each.box].map((box) => [((box[0] + box[2]) / 2) * width, box[3] * height])).stroke();
      }
      if (this.shown.boxes) {
        pen.strokeRect(left, top, right - left, bottom - top);
        if (isFocused(each) || (!hasFocus && right - left > 40)) label(pen, track.label, left, top, width);
      }
    }
  }
}

function boxAt({ times_s: times, boxes_xyxy: boxes }, time) {
  if (time < times[0] - SLACK_S || time > times.at(-1) + SLACK_S) return null;
  const next = times.findIndex((each) => each >= time);
  if (next <= 0) return boxes.at(next);
  const share = (time - times[next - 1]) / (times[next] - times[next - 1]);
  return boxes[next - 1].map((side, index) => side + share * (boxes[next][index] - side));
}

function trace(pen, points) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  return pen;
}

function label(pen, text, left, top, pictureWidth) {
  const [width, height] = [pen.measureText(text).width + 10, 18];
  const [x, y] = [Math.max(Math.min(left - 1, pictureWidth - width), 0), Math.max(top - height, 0)];
  pen.fillRect(x, y, width, height);
  pen.fillStyle = "#0b1220";
  pen.fillText(text, x + 5, y + 13);
}
