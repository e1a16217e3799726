// The video with its overlay and controls.

import { blank, fill, h, icon, iconButton, select, sentence, toast, toggle } from "./dom.js";
import { capital, clock, wallTime } from "./format.js";
import { Overlay } from "./overlay.js";
import { streamPieces } from "./stream.js";

const SPEEDS = [0.25, 0.5, 1, 2, 4, 8];
const JUMP_S = 5;
const FIRST_FRAME_S = 0.5;

/** Emits "frame" whenever it has drawn, and "rest" when the user has paused or moved it. */
export class Player extends EventTarget {
  constructor(playable, startSeconds, signal, onPick) {
    super();
    const video = (this.video = playable.video);
    this.media = h("video.opening", { muted: true, playsinline: true, preload: "auto" });
    this.media.muted = true;
    const canvas = h("canvas", { onclick: (event) => this.#clicked(event, onPick) });
    this.overlay = new Overlay(canvas, video, signal, (error) => (error && !signal.aborted ? toast(error.message) : this.draw()));
    this.screen = h(".screen", { style: { "--shape": video.width / video.height } }, this.media, canvas);
    this.button = iconButton("play", "Play", { onclick: () => this.toggle() });
    this.readout = h("span.readout");
    this.slider = h("input", {
      type: "range", min: 0, max: video.duration_s, step: "any", "aria-label": "Time",
      oninput: () => this.seek(this.slider.valueAsNumber),
    });
    this.element = h("section.player", { "aria-label": "Player" }, h(".stage", {}, this.screen), this.slider, this.#controls());
    this.#listen(signal);
    this.seek(startSeconds);
    if (playable.problem) this.#fail(playable.problem);
    else this.#load(playable, signal);
  }

  seek(time) {
    this.time = this.media.currentTime = Math.min(Math.max(time || 0, 0), this.video.duration_s - 0.001);
    if (!this.media.readyState) this.draw();
  }

  toggle() {
    if (this.media.paused) this.media.play().catch(() => {}); // a failure also comes as an error event
    else this.media.pause();
  }

  draw() {
    const { started_at: start, duration_s: duration } = this.video;
    this.overlay.draw(this.time);
    if (!this.media.seeking) this.slider.value = this.time;
    this.slider.ariaValueText = clock(this.time);
    fill(this.readout, `${clock(this.time)} / ${clock(duration)}`, start && h("small", {}, wallTime(start, this.time)));
    this.dispatchEvent(new Event("frame"));
  }

  #controls() {
    const layers = Object.entries(this.overlay.shown).map(([name, atFirst]) =>
      toggle(capital(name), atFirst, (isOn) => ((this.overlay.shown[name] = isOn), this.draw())));
    const speed = select(SPEEDS.map((each) => [each, `${each}×`]), 1, {
      "aria-label": "Speed", onchange: () => (this.media.playbackRate = +speed.value),
    });
    const fullScreen = () => (document.fullscreenElement ? document.exitFullscreen() : this.element.requestFullscreen());
    return h(".controls", {},
      h(".row.tight", {}, this.button, iconButton("previous", "One frame back", { onclick: () => this.#step(-1) }),
        iconButton("next", "One frame on", { onclick: () => this.#step(1) }), this.readout),
      h(".row", {}, layers, speed, iconButton("expand", "Full screen", { onclick: fullScreen })));
  }

  #step(frames) {
    this.media.pause();
    // The middle of a frame's time, so that rounding cannot land on its neighbour.
    this.seek(this.time + ((frames + 0.5) * this.video.duration_s) / this.video.frame_count);
  }

  #listen(signal) {
    const { media } = this;
    const on = (names, listener) => names.forEach((name) => media.addEventListener(name, listener, { signal }));
    // Boxes follow the time of the frame on the screen, which the playback clock runs ahead of.
    const onFrame = (_, frame) => {
      media.requestVideoFrameCallback(onFrame);
      // A browser may present a file's first frame on its way to the moment that was asked for.
      if (media.classList.contains("opening") && frame.mediaTime === 0 && media.currentTime > FIRST_FRAME_S) return;
      media.classList.remove("opening");
      this.time = frame.mediaTime;
      this.draw();
    };
    media.requestVideoFrameCallback(onFrame);
    on(["play", "pause"], () => {
      fill(this.button, icon(media.paused ? "play" : "pause"));
      this.button.title = this.button.ariaLabel = media.paused ? "Play" : "Pause";
    });
    on(["timeupdate"], () => media.seeking || media.classList.remove("opening"));
    on(["pause", "seeked"], () => this.dispatchEvent(new Event("rest")));
    on(["loadstart", "waiting", "seeking"], () => this.screen.classList.add("stalled"));
    on(["canplay", "playing", "seeked"], () => this.screen.classList.remove("stalled"));
    document.addEventListener("keydown", (event) => this.#pressed(event), { signal });
    const resizing = new ResizeObserver(() => this.draw());
    resizing.observe(this.screen);
    signal.addEventListener("abort", () => {
      resizing.disconnect();
      media.removeAttribute("src");
      media.load();
    });
  }

  #pressed(event) {
    const isTaken = event.target !== this.slider && event.target.closest("input, textarea, select, dialog, .grid");
    if (isTaken || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    const action = {
      " ": !event.target.closest("button, summary") && (() => this.toggle()),
      ArrowLeft: () => this.seek(this.media.currentTime - JUMP_S),
      ArrowRight: () => this.seek(this.media.currentTime + JUMP_S),
      ",": () => this.#step(-1),
      ".": () => this.#step(1),
    }[event.key];
    if (action) (event.preventDefault(), action());
  }

  #clicked(event, onPick) {
    const track = this.overlay.at(event.offsetX / event.target.clientWidth, event.offsetY / event.target.clientHeight);
    if (track) onPick(track.iri);
    else this.toggle();
  }

  async #load(playable, signal) {
    const { media } = this;
    const failed = () => new Promise((done) => media.addEventListener("error", done, { once: true, signal }));
    if (playable.direct) {
      media.src = `/api/videos/${this.video.id}/file#t=${this.time}`;
      await failed();
    }
    failed().then(() => this.#fail("the browser could not decode the converted video; reload the page"));
    const wasPlaying = !media.paused;
    streamPieces(media, playable, this.time, signal).catch((error) => signal.aborted || this.#fail(error.message));
    if (wasPlaying) media.play().catch(() => {});
  }

  #fail(reason) {
    this.screen.append(h(".failure", { role: "alert" }, blank("warning", "This video cannot be played", sentence(reason))));
  }
}
