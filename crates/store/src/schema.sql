-- The log. `data` is the fact as JSON; a large fact is in `contents` instead.
CREATE TABLE events (
    session INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    time INTEGER NOT NULL,
    parent INTEGER,
    message INTEGER, -- the event that opened its message
    content INTEGER,
    data TEXT,
    PRIMARY KEY (session, seq)
) WITHOUT ROWID;
CREATE INDEX events_by_content ON events (content) WHERE content IS NOT NULL;

-- All but `key` and `id` is computed from the log.
CREATE TABLE sessions (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    seq INTEGER NOT NULL DEFAULT 0,
    searched INTEGER NOT NULL DEFAULT 0, -- how far the search index has read
    open INTEGER NOT NULL DEFAULT 0,
    updated INTEGER NOT NULL DEFAULT 0,
    project TEXT NOT NULL DEFAULT '',
    directory TEXT NOT NULL DEFAULT '',
    parent TEXT,
    forked_from TEXT,
    title TEXT NOT NULL DEFAULT '', -- in lower case
    info TEXT NOT NULL DEFAULT ''
);
CREATE INDEX sessions_by_time ON sessions (updated);
CREATE INDEX sessions_by_project ON sessions (project, updated);
CREATE INDEX sessions_by_directory ON sessions (directory, updated);
CREATE INDEX sessions_by_parent ON sessions (parent, updated) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_origin ON sessions (forked_from, updated) WHERE forked_from IS NOT NULL;
CREATE INDEX sessions_open ON sessions (key) WHERE open;

-- A message's events lie between `seq` and `last`. A prompt has no position until it is delivered.
CREATE TABLE messages (
    session INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    last INTEGER NOT NULL,
    position INTEGER,
    id TEXT NOT NULL,
    PRIMARY KEY (session, seq)
) WITHOUT ROWID;
CREATE INDEX messages_in_order ON messages (session, position);

CREATE TABLE checkpoints (session INTEGER PRIMARY KEY, version TEXT NOT NULL, state BLOB NOT NULL);

CREATE TABLE scratch (
    session INTEGER NOT NULL,
    owner INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    text TEXT NOT NULL
);

-- Hashes are apart from contents, so that marking a blob as used does not rewrite it.
-- `used` is when a snapshot last relied on it without a hold or a pin.
CREATE TABLE blobs (hash BLOB PRIMARY KEY, content INTEGER NOT NULL, used INTEGER NOT NULL) WITHOUT ROWID;
-- With a `base`, `data` is compressed against that row's content. A base has no base.
CREATE TABLE contents (id INTEGER PRIMARY KEY, base INTEGER, data BLOB NOT NULL);
CREATE INDEX contents_by_base ON contents (base) WHERE base IS NOT NULL;

-- The file contents that a session's undo needs.
CREATE TABLE holds (session INTEGER NOT NULL, content INTEGER NOT NULL, PRIMARY KEY (session, content)) WITHOUT ROWID;
CREATE INDEX holds_by_content ON holds (content);

-- `pins` is the first eight bytes of each hash that the entry keeps alive.
CREATE TABLE caches (key TEXT NOT NULL UNIQUE, saved INTEGER NOT NULL, pins BLOB NOT NULL, data BLOB NOT NULL);

-- Settings, projects and folders.
CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID;
