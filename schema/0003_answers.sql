-- Format 3. The record and its journal stay as they are.

CREATE INDEX versions_by_time ON versions (time);  -- which other state wrote just after this call?
-- These let a question about a day, or a few rows, leave the other versions unread.
CREATE INDEX versions_of_state_by_time ON versions (state, time);
CREATE INDEX versions_by_id ON versions (state, version_id);
CREATE INDEX versions_that_removed ON versions (state, time) WHERE removed > 0;
CREATE INDEX versions_after_gaps ON versions (state) WHERE after_gap;

-- A span with no end is what the source gives now. That is not the newest version if somebody has deleted that, and it is
-- nothing if the whole state is deleted.
DROP VIEW v1_resources;
CREATE VIEW v1_resources AS
SELECT coalesce(s.alias, s.key) AS state, s.url AS state_id, v1_spans.address, v1_spans.tainted, v1_spans.from_version_id,
       CASE WHEN present.id IS NULL THEN coalesce(v1_spans.next_id, newest.version_id)
            WHEN present.status IN ('deleted', 'empty') OR v1_spans.position > present.position
                THEN coalesce(v1_spans.next_id, present.version_id)
            WHEN v1_spans.next_position <= present.position THEN v1_spans.next_id
       END AS until_version_id,
       v1_spans.content_id
FROM (
    SELECT o.state, o.address, b.tainted, r.body AS content_id, v.position, v.version_id AS from_version_id,
           lead(v.version_id) OVER later AS next_id, lead(v.position) OVER later AS next_position
    FROM revisions r JOIN objects o ON o.id = r.object JOIN versions v ON v.id = r.version LEFT JOIN bodies b ON b.id = r.body
    WINDOW later AS (PARTITION BY o.state, o.address ORDER BY v.position)
) AS v1_spans
JOIN states s ON s.id = v1_spans.state
JOIN versions newest ON newest.id = (SELECT id FROM versions WHERE state = s.id ORDER BY position DESC LIMIT 1)
LEFT JOIN versions present ON present.id = CASE
    WHEN NOT EXISTS (SELECT 1 FROM departures WHERE state = s.id AND version = newest.id AND manner = 'withdrawn') THEN newest.id
    ELSE (SELECT id FROM versions kept WHERE state = s.id
          AND NOT EXISTS (SELECT 1 FROM departures WHERE state = s.id AND version = kept.id) ORDER BY position DESC LIMIT 1)
END
WHERE v1_spans.content_id IS NOT NULL;

DROP VIEW v1_versions;
CREATE VIEW v1_versions AS
SELECT coalesce(s.alias, s.key) AS state, s.url AS state_id, v.position, v.version_id,
       strftime('%Y-%m-%dT%H:%M:%fZ', v.time / 1000.0, 'unixepoch') AS time,
       v.status, CAST(v.serial AS NUMERIC) AS serial, v.lineage, v.terraform_version, v.size,
       nullif(lower(hex(v.sha256)), '') AS sha256, v.actor, v.actor_basis, v.operation,
       v.resources, v.added, v.changed, v.removed, v.after_gap,
       NOT EXISTS (SELECT 1 FROM departures WHERE state = s.id AND version = v.id) AS in_source
FROM versions v JOIN states s ON s.id = v.state;

-- The `for_each` keys that are secret, and are masked in every address.
CREATE TABLE secret_keys (fingerprint BLOB PRIMARY KEY) WITHOUT ROWID;
-- The calls from `first_pack` on are yet to be masked by the attributes that they set in this state, or in all if it is 0.
CREATE TABLE unmasked_calls (state INTEGER PRIMARY KEY, first_pack INTEGER NOT NULL);

-- The outputs of these names hold a secret in some state, or in some state that reads them.
CREATE TABLE secret_outputs (name TEXT PRIMARY KEY) WITHOUT ROWID;

-- The rules for secrets find more than before, so all that is stored is masked again.
UPDATE states SET scrub_upto = (SELECT max(id) FROM bodies);
INSERT INTO unmasked_calls SELECT 0, 0 FROM event_packs LIMIT 1;
INSERT OR IGNORE INTO settings SELECT 'scrub_evidence_due', x'01' FROM evidence_files LIMIT 1;
INSERT OR IGNORE INTO settings SELECT 'share_secrets_due', x'01' FROM states LIMIT 1;

-- Each name that a finding has had, and each thing that it is known by, with the id that it was given. Never rebuilt.
CREATE TABLE finding_keys (state INTEGER NOT NULL, key TEXT NOT NULL, finding TEXT NOT NULL, PRIMARY KEY (state, key)) WITHOUT ROWID;
CREATE INDEX finding_keys_by_key ON finding_keys (key);  -- which finding has this id?
DROP TABLE finding_places;
DROP TABLE unindexed_states;

-- Derived. A state with no row here is diagnosed by the next command that writes, and until then by each one that reads.
CREATE TABLE diagnoses (
    state            INTEGER PRIMARY KEY,
    -- What outdates it, apart from a change to the state or to its plans and logs:
    awaited          INTEGER,               -- an ingest at this time or later
    looked_elsewhere INTEGER,               -- another state's version from before this time
    trail_until      INTEGER,               -- CloudTrail from before this time
    last_pack        INTEGER NOT NULL,      -- a later pack that uses one of the names
    names            BLOB NOT NULL,         -- 64 bits of each name's fingerprint
    data             TEXT NOT NULL          -- what holds for the state as a whole, as JSON
);
CREATE INDEX diagnoses_that_wait ON diagnoses (awaited) WHERE awaited IS NOT NULL;
CREATE TABLE findings (
    state       INTEGER NOT NULL,
    number      INTEGER NOT NULL,
    is_resolved INTEGER NOT NULL,
    earliest    INTEGER,
    latest      INTEGER,
    -- For v1_findings:
    id          TEXT NOT NULL,
    kind        TEXT NOT NULL,
    severity    TEXT NOT NULL,
    confidence  TEXT NOT NULL,
    status      TEXT NOT NULL,
    address     TEXT,
    attribute   TEXT,
    caused_by   TEXT,
    began       INTEGER,
    data        BLOB NOT NULL
);
CREATE INDEX findings_by_state ON findings (state, is_resolved, latest, earliest);
-- Each id or ARN of another state's object that a diagnosis looked up, with the body that had it then, if one had.
CREATE TABLE referenced_names (name TEXT NOT NULL, state INTEGER NOT NULL, holder INTEGER, PRIMARY KEY (name, state)) WITHOUT ROWID;
CREATE INDEX referenced_names_by_state ON referenced_names (state);
CREATE INDEX names_by_arn ON names (name) WHERE NOT is_id AND name GLOB 'arn:*';  -- who owns this ARN?
CREATE TABLE placements (
    evidence     INTEGER PRIMARY KEY,
    state        INTEGER NOT NULL,
    file         INTEGER NOT NULL,
    time         INTEGER,
    ended        INTEGER,
    is_unplaced  INTEGER NOT NULL,
    unread_lines INTEGER NOT NULL,
    data         TEXT NOT NULL              -- the run that it is in, as JSON
);
CREATE INDEX placements_by_state ON placements (state);
CREATE INDEX placements_by_time ON placements (time, ended, file);
CREATE TABLE state_sieves (state INTEGER PRIMARY KEY, bits BLOB NOT NULL);
CREATE TABLE runs (
    state    INTEGER NOT NULL,
    number   INTEGER NOT NULL,
    earliest INTEGER NOT NULL,
    latest   INTEGER NOT NULL,
    data     TEXT NOT NULL                  -- what listing the run takes, as JSON
);
CREATE INDEX runs_by_state ON runs (state, latest, earliest);
-- Where each terraform_remote_state of a state's newest version says that the other state is.
CREATE TABLE remote_locations (
    state INTEGER NOT NULL,
    body  INTEGER NOT NULL,
    root  TEXT NOT NULL,
    key   TEXT NOT NULL,
    PRIMARY KEY (state, body)
) WITHOUT ROWID;
CREATE TABLE outside_calls (state INTEGER NOT NULL, time INTEGER NOT NULL, actor TEXT, data BLOB NOT NULL);
CREATE INDEX outside_calls_by_state ON outside_calls (state, time);
CREATE TABLE unrecorded_changes (state INTEGER NOT NULL, earliest INTEGER, latest INTEGER, data BLOB NOT NULL);
CREATE INDEX unrecorded_changes_by_state ON unrecorded_changes (state, latest);

-- A change has the cause of the most specific row. Object 0 is the whole version, and an empty attribute the whole object.
CREATE TABLE causes (
    state      INTEGER NOT NULL,
    version    INTEGER NOT NULL,
    object     INTEGER NOT NULL,
    attribute  TEXT NOT NULL,
    is_removal INTEGER NOT NULL,
    cause      TEXT NOT NULL,
    caused_by  TEXT,
    finding    TEXT,
    PRIMARY KEY (state, version, object, attribute, is_removal)
) WITHOUT ROWID;

CREATE TRIGGER a_diagnosis_goes_whole AFTER DELETE ON diagnoses BEGIN
    DELETE FROM findings WHERE state = old.state;
    DELETE FROM runs WHERE state = old.state;
    DELETE FROM outside_calls WHERE state = old.state;
    DELETE FROM unrecorded_changes WHERE state = old.state;
    DELETE FROM causes WHERE state = old.state;
    DELETE FROM referenced_names WHERE state = old.state;
    DELETE FROM placements WHERE state = old.state;
    DELETE FROM state_sieves WHERE state = old.state;
    DELETE FROM remote_locations WHERE state = old.state;
END;

DROP VIEW v1_changes;
CREATE VIEW v1_changes AS
SELECT coalesce(s.alias, s.key) AS state, s.url AS state_id, v.position, v.version_id,
       strftime('%Y-%m-%dT%H:%M:%fZ', v.time / 1000.0, 'unixepoch') AS time, CAST(v.serial AS NUMERIC) AS serial,
       o.address, c.attribute, c.action, c.before, c.after,
       c.attribute IS NOT NULL AND c.before IS NULL AND c.after IS NULL AS too_large,
       c.noise, (SELECT address FROM objects WHERE id = c.moved_from) AS moved_from,
       CASE WHEN v.after_gap THEN NULL ELSE v.actor END AS actor, v.after_gap,
       coalesce(own.cause, of_object.cause, of_version.cause, 'unknown') AS cause,
       coalesce(own.caused_by, of_object.caused_by, of_version.caused_by) AS caused_by,
       coalesce(own.finding, of_object.finding, of_version.finding) AS finding_id
FROM changes c JOIN objects o ON o.id = c.object JOIN versions v ON v.id = c.version JOIN states s ON s.id = o.state
LEFT JOIN causes own ON (own.state, own.version, own.object, own.attribute, own.is_removal)
    = (s.id, v.id, o.id, c.attribute, c.after IS NULL AND c.before IS NOT NULL)
LEFT JOIN causes of_object ON own.cause IS NULL
    AND (of_object.state, of_object.version, of_object.object, of_object.attribute) = (s.id, v.id, o.id, '')
LEFT JOIN causes of_version ON own.cause IS NULL AND of_object.cause IS NULL
    AND (of_version.state, of_version.version, of_version.object) = (s.id, v.id, 0);

-- From this version on, the object has this `identity`: masked JSON, which is null if it has none.
CREATE TABLE identities (
    version  INTEGER NOT NULL,
    object   INTEGER NOT NULL,
    identity TEXT NOT NULL,
    PRIMARY KEY (version, object)
) WITHOUT ROWID;

-- Derived: `src/sieve.rs` has the format.
CREATE TABLE event_sieves (pack INTEGER PRIMARY KEY, bits BLOB NOT NULL);
CREATE INDEX event_spans_by_time ON event_spans (last_event, first_event);

-- A local file needs no second look while `mark`, which is of its name, size and times and of the flags, stays the same.
CREATE TABLE unchanged_files (mark INTEGER PRIMARY KEY, file INTEGER NOT NULL);
CREATE INDEX unchanged_files_by_file ON unchanged_files (file);

-- What `force-unlock` takes. It is no part of the lock's fact in the journal.
ALTER TABLE locks ADD COLUMN lock_id TEXT;

-- The edition of the table of harms that was in force. A later rule does not end the acknowledgement.
ALTER TABLE acknowledgements ADD COLUMN harm_edition INTEGER NOT NULL DEFAULT 0;

-- These three are never rebuilt. A receiver's name is its kind and the name of its variable, and never its URL.
CREATE TABLE first_sightings (state INTEGER NOT NULL, finding TEXT NOT NULL, time INTEGER NOT NULL, PRIMARY KEY (state, finding)) WITHOUT ROWID;
CREATE TABLE receivers (name TEXT PRIMARY KEY, first_run INTEGER NOT NULL, last_run INTEGER NOT NULL, messages INTEGER NOT NULL) WITHOUT ROWID;
-- What a receiver was last told of a finding.
CREATE TABLE notices (
    receiver TEXT NOT NULL,
    state    INTEGER NOT NULL,
    finding  TEXT NOT NULL,
    kind     TEXT NOT NULL,
    severity TEXT NOT NULL,
    is_open  INTEGER NOT NULL,
    PRIMARY KEY (receiver, state, finding)
) WITHOUT ROWID;

CREATE VIEW v1_findings AS
SELECT coalesce(s.alias, s.key) AS state, s.url AS state_id, f.id, f.kind, f.severity, f.confidence, f.status,
       f.address, f.attribute, f.caused_by,
       strftime('%Y-%m-%dT%H:%M:%fZ', f.began / 1000.0, 'unixepoch') AS began,
       strftime('%Y-%m-%dT%H:%M:%fZ', f.latest / 1000.0, 'unixepoch') AS ended,
       strftime('%Y-%m-%dT%H:%M:%fZ', seen.time / 1000.0, 'unixepoch') AS first_seen,
       a.who AS acknowledged_by
FROM findings f JOIN states s ON s.id = f.state
LEFT JOIN first_sightings seen ON (seen.state, seen.finding) = (f.state, f.id)
LEFT JOIN acknowledgements a ON (a.state, a.finding) = (f.state, f.id);

CREATE INDEX journal_of_removals ON journal (time) WHERE fact IS NULL AND note IS NOT NULL;
CREATE VIEW v1_journal AS
SELECT id AS entry, strftime('%Y-%m-%dT%H:%M:%fZ', time / 1000.0, 'unixepoch') AS time, kind, subject,
       CASE WHEN fact IS NULL THEN 'removed' ELSE 'recorded' END AS action, note,
       nullif(lower(hex(fact)), '') AS fact, lower(hex(hash)) AS hash
FROM journal;
