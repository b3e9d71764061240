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

-- Two runs can print the same bytes, so `copy` numbers the files that share a digest. SQLite cannot drop a constraint.
CREATE TABLE old_evidence_files AS SELECT * FROM evidence_files;
DROP TABLE evidence_files;
CREATE TABLE evidence_files (
    id           INTEGER PRIMARY KEY,
    name         TEXT NOT NULL,
    sha256       BLOB NOT NULL,
    named_time   INTEGER,                   -- from the file's name
    given_time   INTEGER,                   -- --at
    given_state  TEXT,                      -- --state, as a state's URL
    -- For CloudTrail only:
    events       INTEGER,
    first_event  INTEGER,
    last_event   INTEGER,
    since        INTEGER,
    until        INTEGER,
    copy         INTEGER NOT NULL,
    full_path    TEXT,                      -- of a local file, since two folders can each have an `apply.log`
    attribution  TEXT,                      -- JSON: the commit and people that flags or a CI system gave
    lookup       TEXT,                      -- JSON: what CloudTrail was asked, if the events were fetched
    UNIQUE (sha256, copy)
);
INSERT INTO evidence_files SELECT *, 1, NULL, NULL, NULL FROM old_evidence_files;
DROP TABLE old_evidence_files;
CREATE INDEX trail_files ON evidence_files (events) WHERE events IS NOT NULL;

-- Format 1 did not check downloads, so what it could not read may be whole in the bucket.
UPDATE versions SET retry = 1
WHERE time_basis = 'bucket' AND status IN ('unreadable', 'empty') AND sha256 IS NOT NULL AND size > 0;

-- What a plan's or log's state was chosen by: 32 bits for each clue, and its time if the locks were asked.
CREATE TABLE evidence_clues (evidence INTEGER PRIMARY KEY, clues BLOB NOT NULL, lock_time INTEGER);
-- The clues that have appeared in states since evidence was last matched to them.
CREATE TABLE new_clues (clue INTEGER PRIMARY KEY);
-- The logs of failed runs, which a diagnosis names if it cannot use them.
ALTER TABLE evidence ADD COLUMN has_failed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE evidence ADD COLUMN states_provenance INTEGER NOT NULL DEFAULT 0;
CREATE INDEX evidence_to_place ON evidence (id) WHERE reason = '';

-- Where to look first for a finding's id, and the states that have changed since their ids were noted.
CREATE TABLE finding_places (finding TEXT NOT NULL, state INTEGER NOT NULL, PRIMARY KEY (finding, state)) WITHOUT ROWID;
CREATE INDEX finding_places_by_state ON finding_places (state);
CREATE TABLE unindexed_states (state INTEGER PRIMARY KEY);
INSERT INTO unindexed_states SELECT id FROM states;
CREATE INDEX states_by_key ON states (key);

-- A version that has left its source, some time after `last_seen` and before `noticed`. Part of the record.
CREATE TABLE departures (
    state     INTEGER NOT NULL,
    version   INTEGER NOT NULL,
    manner    TEXT NOT NULL,
    last_seen INTEGER,
    noticed   INTEGER NOT NULL,
    PRIMARY KEY (state, version)
) WITHOUT ROWID;

-- From this version on, the object has this `schema_version`.
CREATE TABLE schema_versions (
    version INTEGER NOT NULL,
    object  INTEGER NOT NULL,
    number  INTEGER NOT NULL,
    PRIMARY KEY (version, object)
) WITHOUT ROWID;

-- Derived, as JSON: the commit, pipeline and people of the run that wrote a version.
ALTER TABLE versions ADD COLUMN provenance TEXT;

CREATE VIEW v1_provenance AS
SELECT coalesce(s.alias, s.key) AS state, s.url AS state_id, v.position, v.version_id,
       strftime('%Y-%m-%dT%H:%M:%fZ', v.time / 1000.0, 'unixepoch') AS time, CAST(v.serial AS NUMERIC) AS serial,
       v.actor, v.actor_basis,
       json_extract(v.provenance, '$.commit') AS commit_sha, json_extract(v.provenance, '$.pipeline') AS pipeline,
       json_extract(v.provenance, '$.triggered_by') AS triggered_by, json_extract(v.provenance, '$.approved_by') AS approved_by
FROM versions v JOIN states s ON s.id = v.state;

-- Why the last look-up in CloudTrail left a gap. An account that is not known is empty.
CREATE TABLE trail_obstacles (
    account TEXT NOT NULL,
    region  TEXT NOT NULL,
    kind    TEXT NOT NULL,
    detail  TEXT NOT NULL,
    PRIMARY KEY (account, region)
) WITHOUT ROWID;

CREATE INDEX remote_states ON objects (state) WHERE address GLOB '*data.terraform_remote_state.*';  -- who reads this state?

-- How the source keeps a version, by its last listing. Null is as a version of its own.
ALTER TABLE versions ADD COLUMN keeping TEXT;
UPDATE versions SET keeping = 'overwritten' WHERE time_basis = 'snapshot' OR (time_basis = 'bucket' AND version_id = 'null');
-- Part of the record, as JSON: what the source itself says of who wrote a version.
ALTER TABLE versions ADD COLUMN claim TEXT;

-- Format 1 opened only passphrases, so it gave up on the other key providers.
UPDATE versions SET retry = 1 WHERE status = 'encrypted';
