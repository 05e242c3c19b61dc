-- Each story's life and each record's receipt move out of `lines`. The functions are in migrating.py.
CREATE TABLE lives (name INTEGER PRIMARY KEY, seq INTEGER NOT NULL, packed BLOB NOT NULL);
INSERT INTO lives
    SELECT name, seq, life_from_format_1(seq, version, is_update, packed) FROM lines LEFT JOIN entries USING (seq)
    WHERE seq IN (SELECT max(seq) FROM lines GROUP BY name);

-- Nothing that wrote format 1 gave a story an origin, so there are no receipts to move.
CREATE TABLE receipts (name INTEGER PRIMARY KEY, seq INTEGER NOT NULL, packed BLOB NOT NULL);

CREATE TABLE counted (seq INTEGER PRIMARY KEY, terms BLOB, bands BLOB NOT NULL);
INSERT INTO counted SELECT seq, counted, bands FROM lines;
DROP TABLE lines;

-- The archive is all that format 1 knew of past matches. `noted` rises with each story that is noted.
CREATE TABLE matches (noted INTEGER PRIMARY KEY, name INTEGER NOT NULL UNIQUE, packed BLOB NOT NULL);
INSERT INTO meta VALUES ('matched_bytes', 0);
CREATE TRIGGER matches_added AFTER INSERT ON matches BEGIN
    UPDATE meta SET value = value + length(new.packed) WHERE name = 'matched_bytes'; END;
CREATE TRIGGER matches_dropped AFTER DELETE ON matches BEGIN
    UPDATE meta SET value = value - length(old.packed) WHERE name = 'matched_bytes'; END;

-- The archive learns which story and version each decision is on.
ALTER TABLE archive ADD COLUMN story INTEGER;
ALTER TABLE archive ADD COLUMN seq INTEGER;
ALTER TABLE archive ADD COLUMN developed INTEGER;
UPDATE archive SET
    story = story_key(packed),
    seq = json_extract(CAST(packed AS TEXT), '$.seq'),
    developed = json_extract(CAST(packed AS TEXT), '$.development') IS NOT NULL;
CREATE INDEX archive_by_story ON archive (story);
CREATE TRIGGER decision_replaced AFTER UPDATE OF packed ON archive BEGIN
    UPDATE meta SET value = value + length(new.packed) - length(old.packed) WHERE name = 'archive_bytes'; END;

INSERT INTO matches (name, packed)
    SELECT story, packed_matches(json_group_object(event, seq))
    FROM (SELECT story, event, min(seq) AS seq FROM archive WHERE event != '' GROUP BY story, event)
    GROUP BY story ORDER BY max(seq);
