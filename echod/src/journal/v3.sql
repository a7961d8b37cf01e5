-- What the session is called. The first release knew only its project.
ALTER TABLE sessions ADD COLUMN label TEXT;
UPDATE sessions SET label = project;
CREATE INDEX sessions_by_label ON sessions (label);

-- Whether it has ended with a turn that the user has not seen.
ALTER TABLE sessions ADD COLUMN unseen INTEGER NOT NULL DEFAULT 0;
CREATE INDEX unseen_sessions ON sessions (unseen) WHERE unseen;
