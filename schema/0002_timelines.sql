-- Format 2. The record and its journal stay as they are.

-- Which edition of the code built each group of derived tables. A group with an older edition, or none, is rebuilt.
CREATE TABLE derivations (part TEXT PRIMARY KEY, edition INTEGER NOT NULL) WITHOUT ROWID;

-- The events of one account and region in one pack: what CloudTrail covers, and which packs hold a given time.
CREATE TABLE event_spans (
    pack        INTEGER NOT NULL,
    account     TEXT NOT NULL,
    region      TEXT NOT NULL,
    events      INTEGER NOT NULL,
    first_event INTEGER NOT NULL,
    last_event  INTEGER NOT NULL,
    PRIMARY KEY (pack, account, region)
) WITHOUT ROWID;

-- Plans and logs in a bucket are looked at once more, because the reader now keeps more of them.
DELETE FROM seen WHERE url IN (SELECT name FROM evidence_files WHERE events IS NULL);

-- Format 1's rules called less `confirmed`, so its acknowledgements must not lapse when the same evidence is called that.
ALTER TABLE acknowledgements ADD COLUMN format INTEGER NOT NULL DEFAULT 1;
