-- From format 1 to format 2.

-- By which a triple store tells this library's graphs from another's.
ALTER TABLE library ADD COLUMN uid TEXT NOT NULL DEFAULT '';
UPDATE library SET uid = revision;

-- Random; changes with every removal of footage, after which the index is scrubbed.
ALTER TABLE library ADD COLUMN last_removal TEXT NOT NULL DEFAULT '';

-- POSIX time, which follows from the clock, the zone and the offset.
ALTER TABLE videos ADD COLUMN start_posix REAL;
CREATE INDEX videos_by_start ON videos (start_posix);
DROP INDEX videos_by_camera;
CREATE INDEX videos_by_camera ON videos (camera_id, start_posix);
CREATE INDEX videos_by_duration ON videos (duration_s);

-- Seconds by the file's own timing for each of ours, which differ after --fps.
ALTER TABLE videos ADD COLUMN file_pace REAL NOT NULL DEFAULT 1;

-- Picture streams of the file that were not analysed.
ALTER TABLE videos ADD COLUMN other_streams INTEGER NOT NULL DEFAULT 0;

CREATE TABLE camera_uids (  -- by which another library knows a camera; merging adds more
    uid TEXT PRIMARY KEY,
    camera_id INTEGER NOT NULL REFERENCES cameras ON DELETE CASCADE
);
INSERT INTO camera_uids SELECT id || revision, id FROM cameras;

CREATE TABLE camera_sources (  -- where ingest has found each camera's files
    name TEXT NOT NULL,  -- as the files' paths suggest it
    folder BLOB NOT NULL,
    camera_id INTEGER NOT NULL REFERENCES cameras ON DELETE CASCADE,
    PRIMARY KEY (name, folder, camera_id)
);

CREATE TABLE tombstones (  -- of what was removed, so that it does not come back unasked
    mark TEXT PRIMARY KEY,  -- a hash, which tells nothing about it
    video_mark TEXT REFERENCES tombstones ON DELETE CASCADE  -- of the video that a file held
);
CREATE INDEX tombstones_by_video ON tombstones (video_mark);

CREATE INDEX videos_by_size ON videos (size_bytes);

-- The time of each camera that edits have touched since the revision `indexed`. It stands in for
-- the cameras' own revisions.
ALTER TABLE library ADD COLUMN indexed TEXT NOT NULL DEFAULT '';
CREATE TABLE changes (
    camera_id INTEGER PRIMARY KEY,  -- it may be gone
    start_posix REAL NOT NULL,
    end_posix REAL NOT NULL
);
