// Plays footage that the browser cannot, from pieces that the server converts as they are needed.

import { request } from "./api.js";

const TYPE = 'video/mp4; codecs="avc1.42c028"';
const AHEAD_S = 4;
const BEHIND_S = 60;

const once = (target, name) => new Promise((done) => target.addEventListener(name, done, { once: true }));

/** Resolves when `signal` ends it, and rejects if a piece cannot be had. */
export async function streamPieces(element, { video, piece_s }, startSeconds, signal) {
  const Source = window.MediaSource ?? window.ManagedMediaSource;
  if (!Source?.isTypeSupported(TYPE)) throw new Error("this browser cannot play H.264 video; try another");
  const source = new Source();
  element.disableRemotePlayback = true;
  element.src = URL.createObjectURL(source);
  element.currentTime = startSeconds;
  await once(source, "sourceopen");
  URL.revokeObjectURL(element.src);
  source.duration = video.duration_s;
  const buffer = source.addSourceBuffer(TYPE);
  const count = Math.ceil(video.duration_s / piece_s);

  let wake = () => {};
  for (const name of ["timeupdate", "seeking", "waiting"]) element.addEventListener(name, () => wake(), { signal });
  signal.addEventListener("abort", () => wake());

  const holds = (number) => {
    const middle = (number * piece_s + Math.min((number + 1) * piece_s, video.duration_s)) / 2;
    const { buffered } = buffer;
    return Array.from(buffered, (_, index) => index).some((index) => buffered.start(index) <= middle && middle <= buffered.end(index));
  };

  let appended = null;
  while (!signal.aborted) {
    const now = element.currentTime;
    let number = Math.min(Math.floor(now / piece_s), count - 1);
    while (number < count && (holds(number) || number === appended)) number++;
    if (number === count && source.readyState === "open") source.endOfStream();
    if (number === count || number * piece_s > now + AHEAD_S * element.playbackRate) {
      await new Promise((done) => (wake = done));
      continue;
    }
    const piece = await (await request(`/api/videos/${video.id}/pieces/${number}`, { signal })).arrayBuffer();
    for (const [from, to] of [[0, now - BEHIND_S], [now + AHEAD_S * element.playbackRate + BEHIND_S, source.duration]]) {
      if (to > from) {
        buffer.remove(from, to);
        await once(buffer, "updateend");
      }
    }
    buffer.timestampOffset = number * piece_s;
    if (source.duration < video.duration_s) source.duration = video.duration_s;
    buffer.appendBuffer(piece);
    await once(buffer, "updateend");
    appended = number;
  }
}
