// The forms that go with a line, a zone or a calibration while it is being drawn.

import { field, fill, h, select } from "./dom.js";
import { VK, kindsOf } from "./things.js";

const input = (name, value, more) => h("input", { name, value, autocomplete: "off", ...more });

function unusedName(taken, kind) {
  for (let count = 1; ; count++) if (!taken.includes(`${kind} ${count}`)) return `${kind} ${count}`;
}

const nameField = (taken, kind, old) => field("Name", input("name", old?.name ?? unusedName(taken, kind), { required: true, readonly: Boolean(old) }));

// `taken` are the names on all the camera's views.
// Each gives the points to begin with, its fields, and the request for its values and points.

export const line = ({ taken, old }) => ({
  isEdit: Boolean(old),
  route: "lines",
  least: 2,
  points: old ? [old.start, old.end] : [],
  hint: "Drag across the road, or click both ends. Drag an end to move it.",
  fields: [
    nameField(taken, "line", old),
    h(".row.even", {}, field("Direction A", input("forward", old?.forward, { placeholder: "automatic" })),
      field("Direction B", input("backward", old?.backward, { placeholder: "automatic" }))),
  ],
  body: ({ name, forward, backward }, [start, end]) =>
    ({ name, start, end, directions: forward || backward ? [forward.trim() || "A", backward.trim() || "B"] : null }),
});

export async function zone({ taken, old, page }) {
  const kinds = await kindsOf(page, "Zone");
  const kind = old?.lineage[0] ?? "Zone";
  return {
    isEdit: Boolean(old),
    route: "zones",
    least: 3,
    points: old?.points ?? [],
    hint: "Click its corners in order. Drag one to move it; Backspace takes the last one back.",
    fields: [
      nameField(taken, "zone", old),
      field("Kind", select(kinds, kind.includes(":") ? kind : VK + kind, { name: "type" })),
      field("Speed limit in km/h", input("limit", old?.speed_limit_kmh, { type: "number", min: 1, step: "any", placeholder: "none" })),
    ],
    body: ({ name, type, limit }, points) => ({ name, type, points, flow: old?.flow, speed_limit_kmh: limit ? +limit : null }),
  };
}

export function calibration({ view }) {
  const known = view.calibration;
  const rows = [];
  const list = h(".stack");
  const metres = (index, axis) =>
    input(`${index}-${axis}`, known?.ground_m[index]?.[axis], { type: "number", step: "any", required: true });
  return {
    isEdit: Boolean(known),
    route: "calibration",
    least: 4,
    points: known?.picture ?? [],
    hint: "Click four or more points on flat ground, such as the corners of a lane, and give their positions in metres. This yields speeds.",
    fields: [list],
    onPoints(points) {
      points.forEach((_, index) => (rows[index] ??= h(".row.even", {}, field(`Point ${index + 1}, x`, metres(index, 0)), field(`Point ${index + 1}, y`, metres(index, 1)))));
      fill(list, rows.slice(0, points.length));
    },
    body: (values, picture) => ({ picture, ground_m: picture.map((_, index) => [0, 1].map((axis) => +values[`${index}-${axis}`])) }),
  };
}
