-- How far the tables reflect the journal and the event log.
CREATE TABLE positions (journal INTEGER NOT NULL, cursor INTEGER NOT NULL, indexed INTEGER NOT NULL, worded INTEGER NOT NULL);
INSERT INTO positions VALUES (0, 0, 0, 0);

-- Where each record is in the event log. An erased one has no position.
CREATE TABLE log (account TEXT, id BLOB, position INTEGER, PRIMARY KEY (account, id)) WITHOUT ROWID;

CREATE TABLE events (
    account TEXT, id BLOB, revision INTEGER NOT NULL, route BLOB NOT NULL, status TEXT NOT NULL, type TEXT,
    connections TEXT NOT NULL, expires INTEGER, row TEXT NOT NULL, PRIMARY KEY (account, id)
) WITHOUT ROWID;
CREATE INDEX events_by_route ON events (account, route, id);
CREATE INDEX events_by_status ON events (account, status, id) WHERE status != 'delivered';
CREATE INDEX events_by_type ON events (account, type, id) WHERE type IS NOT NULL;

-- The seconds, as ranges of ids, in which a connection has deliveries: an index that costs no write for each event.
CREATE TABLE spans (account TEXT, connection TEXT, low BLOB, high BLOB NOT NULL, PRIMARY KEY (account, connection, low)) WITHOUT ROWID;

CREATE TABLE attempts (
    account TEXT, id BLOB, delivery INTEGER, number INTEGER, attempt TEXT NOT NULL, PRIMARY KEY (account, id, delivery, number)
) WITHOUT ROWID;

CREATE TABLE waits (account TEXT, line TEXT, due INTEGER, id BLOB, PRIMARY KEY (account, line, due, id)) WITHOUT ROWID;
CREATE TABLE leased (account TEXT, id BLOB, PRIMARY KEY (account, id)) WITHOUT ROWID;
CREATE TABLE changed (account TEXT, id BLOB, PRIMARY KEY (account, id)) WITHOUT ROWID;

CREATE TABLE keys (key BLOB PRIMARY KEY, event BLOB NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID;

-- Keys are hashes, so each insert above rewrites a page. They gather here, and move in sorted batches.
CREATE TABLE new_keys (key BLOB NOT NULL, event BLOB NOT NULL, expires INTEGER NOT NULL);

CREATE TABLE cells (
    account TEXT, name TEXT, revision INTEGER NOT NULL, value TEXT NOT NULL, expires INTEGER, PRIMARY KEY (account, name)
) WITHOUT ROWID;
CREATE TABLE counters (account TEXT, name TEXT, value INTEGER NOT NULL, PRIMARY KEY (account, name)) WITHOUT ROWID;

-- Bloom filters for search, and for each stretch of the log that has none yet, its lowest id.
CREATE TABLE words (account TEXT, id BLOB, filter BLOB NOT NULL, PRIMARY KEY (account, id)) WITHOUT ROWID;
CREATE TABLE unworded (until INTEGER PRIMARY KEY, lowest BLOB NOT NULL);
