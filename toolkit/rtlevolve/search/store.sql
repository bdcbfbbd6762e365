DROP TABLE IF EXISTS settings;
DROP TABLE IF EXISTS candidates;
DROP TABLE IF EXISTS events;

-- Values are JSON: the hash of each source, what must match on resuming, and the search's plan.
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Each accepted candidate, as what it adds to its parent: changes, proved steps and score.
CREATE TABLE candidates (
    key TEXT PRIMARY KEY,
    parent TEXT NOT NULL,
    cost REAL NOT NULL,
    growth TEXT NOT NULL
);

-- In order of arrival. Kinds: evaluated, confirmed, answered, retired, billed.
CREATE TABLE events (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, body TEXT NOT NULL);
