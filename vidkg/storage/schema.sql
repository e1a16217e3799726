-- The catalogue, format 1. docs/library-format.md explains each table.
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
    revision TEXT NOT NULL  -- random; changes with every edit that bears on this camera's triples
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
    gaps TEXT NOT NULL  -- JSON: [[start_s, end_s, reason], ...]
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
