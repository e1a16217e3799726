-- The catalogue, format 1. Each later file migrates it to the next format, and a new library runs
-- them all. A released file never changes. docs/library-format.md explains each table.
-- Paths are BLOBs because a file system's names need not be valid text.

CREATE TABLE library (
    revision TEXT NOT NULL  -- random; changes with every edit
);
INSERT INTO library VALUES ('');

CREATE TABLE cameras (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    timezone TEXT NOT NULL,
    timezone_assumed INTEGER NOT NULL,
    revision TEXT NOT NULL,  -- random; changes with every edit that bears on this camera's triples
    clock_offset_s REAL NOT NULL  -- given to each new video that the recorder timed
);

CREATE TABLE camera_aliases (  -- former names, so that a folder still leads to its renamed camera
    name TEXT PRIMARY KEY,
    camera_id INTEGER NOT NULL REFERENCES cameras ON DELETE CASCADE
);

CREATE TABLE videos (
    id TEXT PRIMARY KEY,  -- the first 16 digits of sha256
    sha256 TEXT NOT NULL,
    name TEXT NOT NULL,
    path BLOB NOT NULL,
    size_bytes INTEGER NOT NULL,
    camera_id INTEGER NOT NULL REFERENCES cameras,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    duration_s REAL NOT NULL,
    frame_count INTEGER NOT NULL,
    codec TEXT NOT NULL,
    times_estimated INTEGER NOT NULL,
    clock TEXT,  -- ISO 8601; without an offset it is in the camera's time zone
    time_source TEXT CHECK (time_source IN ('option', 'name', 'container')),
    gaps TEXT NOT NULL,  -- JSON: [[start_s, end_s, reason], ...]
    timezone TEXT,  -- given with this video; it goes before the camera's
    second_pass INTEGER NOT NULL,  -- the clock lies in a repeated hour, and in the later
    clock_offset_s REAL NOT NULL,  -- added to the clock
    opening TEXT NOT NULL  -- a hash of the first coded picture, which growing keeps
);
CREATE INDEX videos_by_camera ON videos (camera_id);

CREATE TABLE layers (
    video_id TEXT NOT NULL REFERENCES videos ON DELETE CASCADE,
    stage TEXT NOT NULL,
    key TEXT NOT NULL,  -- from the stage's version and settings
    settings TEXT NOT NULL,  -- JSON
    provenance TEXT NOT NULL,  -- JSON
    sha256 TEXT NOT NULL,  -- of the layer's file
    PRIMARY KEY (video_id, stage)
);

CREATE TABLE files (  -- what each path held when last read, which spares reading it again
    path BLOB PRIMARY KEY,
    size_bytes INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    video_id TEXT NOT NULL REFERENCES videos ON DELETE CASCADE
);
CREATE INDEX files_by_video ON files (video_id);

CREATE TABLE failures (
    path BLOB PRIMARY KEY,
    message TEXT NOT NULL
);

CREATE TABLE ontologies (  -- the user's own
    name TEXT PRIMARY KEY,
    ntriples TEXT NOT NULL
);

CREATE TABLE pictures (  -- the backgrounds on which shapes were drawn
    id TEXT PRIMARY KEY,
    jpeg BLOB NOT NULL
);

CREATE TABLE drawings (
    camera_id INTEGER NOT NULL REFERENCES cameras,
    kind TEXT NOT NULL CHECK (kind IN ('line', 'zone', 'calibration')),
    name TEXT NOT NULL,
    shape TEXT NOT NULL,  -- JSON
    video_id TEXT NOT NULL,  -- in whose view it was drawn; it outlives that video
    picture_id TEXT REFERENCES pictures,
    PRIMARY KEY (camera_id, kind, name)
);

CREATE TABLE thresholds (  -- those that the user has set
    camera_id INTEGER NOT NULL REFERENCES cameras,
    name TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (camera_id, name)
);

CREATE TABLE corrections (
    id TEXT PRIMARY KEY,  -- random
    action TEXT NOT NULL,
    target TEXT NOT NULL CHECK (target IN ('object', 'event', 'video')),
    details TEXT NOT NULL,  -- JSON
    author TEXT NOT NULL,
    made_at TEXT NOT NULL  -- ISO 8601, in UTC; corrections apply in this order
);

CREATE TABLE anchors (  -- where a correction's subjects are
    correction_id TEXT NOT NULL REFERENCES corrections ON DELETE CASCADE,
    subject INTEGER NOT NULL,
    video_id TEXT NOT NULL,  -- it outlives that video, and applies again if the video comes back
    start_s REAL NOT NULL,
    end_s REAL NOT NULL,
    key TEXT NOT NULL,
    samples TEXT NOT NULL  -- JSON: [[time_s, left, top, right, bottom, least overlap], ...]
);
CREATE INDEX anchors_by_video ON anchors (video_id);
CREATE INDEX anchors_by_correction ON anchors (correction_id);

CREATE TABLE models (  -- learned from the user's examples
    name TEXT PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('tags', 'event')),
    stamp TEXT NOT NULL,  -- from the arrays
    classes TEXT NOT NULL,  -- JSON: {label: local name in vk:}
    facts TEXT NOT NULL,  -- JSON
    trained_at TEXT NOT NULL,
    arrays BLOB NOT NULL  -- NumPy's .npz, with no pickle
);

CREATE TABLE findings (  -- of a learned model in a video
    video_id TEXT NOT NULL REFERENCES videos ON DELETE CASCADE,
    model TEXT NOT NULL REFERENCES models ON DELETE CASCADE,
    inputs TEXT NOT NULL,
    found TEXT NOT NULL,  -- JSON: [[start_s, end_s, confidence], ...] or [[time_s, labels], ...]
    PRIMARY KEY (video_id, model)
);
