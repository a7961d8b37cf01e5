CREATE TABLE events (
    seq       INTEGER PRIMARY KEY,
    type      TEXT NOT NULL,
    session   TEXT,
    timestamp REAL NOT NULL,
    stored_at REAL NOT NULL, -- Age goes by this: an agent's own timestamps may be years old.
    json      TEXT NOT NULL
);
CREATE INDEX events_by_session ON events (session);
CREATE INDEX events_by_time ON events (timestamp);

CREATE TABLE sessions (
    id      TEXT NOT NULL UNIQUE,
    live    INTEGER NOT NULL,
    project TEXT,
    seq     INTEGER NOT NULL, -- The journal's head when this was written.
    state   TEXT NOT NULL
);
CREATE INDEX live_sessions ON sessions (live) WHERE live;
CREATE INDEX sessions_by_project ON sessions (project);

-- The ids of deliveries, lines, calls and messages, so that each makes one event.
CREATE TABLE seen (key BLOB PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;

-- How far each transcript has been read, by a digest of its path.
CREATE TABLE positions (
    file     INTEGER PRIMARY KEY,
    offset   INTEGER NOT NULL,
    identity INTEGER NOT NULL,
    stamp    INTEGER NOT NULL,
    flags    INTEGER NOT NULL
);

-- Small JSON values, by name.
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
