-- Set for a content that is kept as the file `files/HASH`. Its row of `contents` then has empty `data`, unless the
-- same content was also stored in the database.
ALTER TABLE blobs ADD COLUMN file_size INTEGER;

-- Orders sessions by their latest activity, whatever the clock said at the time. It cannot be computed from the log.
ALTER TABLE sessions ADD COLUMN activity INTEGER NOT NULL DEFAULT 0;
-- Identifies the folder that the session works in. It cannot be computed from the log either.
ALTER TABLE sessions ADD COLUMN folder TEXT;
UPDATE sessions SET activity = updated;
-- If several folders have had the session's path, it is not known which was the session's.
WITH known AS MATERIALIZED (SELECT key, value FROM records WHERE kind = 'folder' GROUP BY value HAVING count(*) = 1)
UPDATE sessions SET folder = known.key FROM known
WHERE known.value = CASE WHEN json_valid(info) THEN info ->> '$.place.worktree' END;
DROP INDEX sessions_by_time;
DROP INDEX sessions_by_project;
DROP INDEX sessions_by_directory;
DROP INDEX sessions_by_parent;
DROP INDEX sessions_by_origin;
CREATE INDEX sessions_by_activity ON sessions (activity);
CREATE INDEX sessions_by_project ON sessions (project, activity);
CREATE INDEX sessions_by_directory ON sessions (directory, activity);
CREATE INDEX sessions_by_parent ON sessions (parent, activity) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_origin ON sessions (forked_from, activity) WHERE forked_from IS NOT NULL;

-- The journal now notes what a running file tool is about to replace.
DELETE FROM scratch WHERE kind = 4;
