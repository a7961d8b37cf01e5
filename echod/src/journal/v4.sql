-- The machine where it runs, if another. Its `id` then begins with `HOST:`, as do its label, its
-- project and its events' `session`, and its `state` is what that machine last said of it.
ALTER TABLE sessions ADD COLUMN host TEXT;

-- For a follower, which asks what has ended since it last heard.
CREATE INDEX ended_sessions ON sessions (seq) WHERE NOT live AND host IS NULL;
