-- Lifecycles and matches move from a row for each story to pages. The functions are in migrating.py.
CREATE TABLE lives_pages (number INTEGER PRIMARY KEY, page BLOB NOT NULL);
CREATE TABLE matches_pages (number INTEGER PRIMARY KEY, page BLOB NOT NULL);
SELECT move_to_pages();
DROP TABLE lives;
DROP TABLE matches;
DELETE FROM meta WHERE name = 'matched_bytes';
