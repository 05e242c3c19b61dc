CREATE TABLE IF NOT EXISTS meta (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
INSERT OR IGNORE INTO meta VALUES ('entry_bytes', 0), ('archive_bytes', 0), ('archive_number', 0);

CREATE TABLE IF NOT EXISTS lines (
    seq INTEGER PRIMARY KEY, name INTEGER, version INTEGER, origin TEXT, is_update INTEGER, counted BLOB, bands BLOB);
CREATE INDEX IF NOT EXISTS lines_by_name ON lines (name);

CREATE TABLE IF NOT EXISTS entries (seq INTEGER PRIMARY KEY, packed BLOB);
CREATE TRIGGER IF NOT EXISTS entry_added AFTER INSERT ON entries BEGIN
    UPDATE meta SET value = value + length(new.packed) WHERE name = 'entry_bytes'; END;
CREATE TRIGGER IF NOT EXISTS entry_dropped AFTER DELETE ON entries BEGIN
    UPDATE meta SET value = value - length(old.packed) WHERE name = 'entry_bytes'; END;

CREATE TABLE IF NOT EXISTS backgrounds (cut INTEGER PRIMARY KEY, packed BLOB);
CREATE TABLE IF NOT EXISTS events (id TEXT PRIMARY KEY, version INTEGER, packed BLOB);
CREATE TABLE IF NOT EXISTS changes (cursor INTEGER PRIMARY KEY, id TEXT);
CREATE TABLE IF NOT EXISTS feeds (name TEXT PRIMARY KEY, used REAL, value BLOB);

CREATE TABLE IF NOT EXISTS archive (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, event TEXT, packed BLOB);
CREATE INDEX IF NOT EXISTS archive_by_event ON archive (event);
CREATE TRIGGER IF NOT EXISTS decision_added AFTER INSERT ON archive BEGIN
    UPDATE meta SET value = value + length(new.packed) WHERE name = 'archive_bytes';
    UPDATE meta SET value = new.number WHERE name = 'archive_number'; END;
CREATE TRIGGER IF NOT EXISTS event_removed AFTER DELETE ON events BEGIN
    DELETE FROM archive WHERE event = old.id; END;
CREATE TRIGGER IF NOT EXISTS decision_dropped AFTER DELETE ON archive BEGIN
    UPDATE meta SET value = value - length(old.packed) WHERE name = 'archive_bytes'; END;
