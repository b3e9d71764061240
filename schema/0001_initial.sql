-- Format 1. Only the v1_* views at the end are public; schema/README.md explains the rest.
-- Times are milliseconds since the Unix epoch.

-- The record ------------------------------------------------------------------------------------------------------

CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

-- What a bare `tfhist ingest` reads again. `spec` is a [[source]] entry as JSON, which holds no credential.
CREATE TABLE sources (url TEXT PRIMARY KEY, spec TEXT NOT NULL) WITHOUT ROWID;

-- Objects and evidence files that need no second look while `mark` (a version id or ETag) stays the same.
CREATE TABLE seen (url TEXT PRIMARY KEY, mark TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE states (
    id          INTEGER PRIMARY KEY,
    url         TEXT NOT NULL UNIQUE,
    key         TEXT NOT NULL,
    alias       TEXT UNIQUE,
    last_ingest INTEGER,
    -- Work that an interrupted ingest leaves for the next one:
    scrub_upto  INTEGER,                    -- bodies up to this id predate a secret that is now known
    unsettled   INTEGER NOT NULL DEFAULT 0  -- writers and evidence have not been matched to the versions
);

-- A place that a state's versions come from. `--as` can join several to one state.
CREATE TABLE origins (
    id    INTEGER PRIMARY KEY,
    state INTEGER NOT NULL REFERENCES states,
    url   TEXT NOT NULL UNIQUE,
    key   TEXT NOT NULL,
    spec  TEXT NOT NULL
);
CREATE INDEX origins_by_state ON origins (state);

CREATE TABLE versions (
    id                INTEGER PRIMARY KEY,
    state             INTEGER NOT NULL REFERENCES states,
    position          INTEGER NOT NULL,     -- the bucket's order, from 0; renumbered when a version arrives late
    origin            INTEGER NOT NULL REFERENCES origins,
    version_id        TEXT NOT NULL,
    time              INTEGER NOT NULL,
    time_basis        TEXT NOT NULL,
    etag              TEXT NOT NULL,
    size              INTEGER NOT NULL,
    status            TEXT NOT NULL,
    detail            TEXT,
    retry             INTEGER NOT NULL,     -- whether a later ingest might read it
    sha256            BLOB,                 -- of the bytes as fetched
    content           BLOB,                 -- of its bodies' digests, in address order
    serial            TEXT,                 -- an unsigned 64-bit number, which INTEGER cannot hold
    lineage           TEXT,
    terraform_version TEXT,
    -- Derived:
    resources         INTEGER NOT NULL DEFAULT 0,
    added             INTEGER NOT NULL DEFAULT 0,
    changed           INTEGER NOT NULL DEFAULT 0,
    removed           INTEGER NOT NULL DEFAULT 0,
    noise             INTEGER NOT NULL DEFAULT 0,
    after_gap         INTEGER NOT NULL DEFAULT 0,
    actor             TEXT,
    actor_basis       TEXT NOT NULL DEFAULT 'none',
    actor_candidates  TEXT,                 -- a JSON array
    principal         TEXT,
    operation         TEXT,
    lock              INTEGER
);
CREATE INDEX versions_in_order ON versions (state, position);

-- One address in one state. `head` (derived) is its body in the newest readable version.
CREATE TABLE objects (
    id      INTEGER PRIMARY KEY,
    state   INTEGER NOT NULL REFERENCES states,
    address TEXT NOT NULL,
    head    INTEGER
);
CREATE INDEX objects_by_state ON objects (state);
CREATE INDEX objects_by_address ON objects (address, state);  -- which states have this address?

-- A redacted instance: JSON in zstd, against the body `base` of the same object if that is set. A base has no base.
CREATE TABLE bodies (
    id      INTEGER PRIMARY KEY,
    object  INTEGER NOT NULL REFERENCES objects,
    base    INTEGER REFERENCES bodies,
    tainted INTEGER NOT NULL,
    digest  BLOB NOT NULL,                  -- keyed, and the same before and after masking
    data    BLOB NOT NULL
);
CREATE INDEX bodies_by_object ON bodies (object);

-- From this version until its next revision, the object holds this body, or is absent if that is null.
CREATE TABLE revisions (
    object  INTEGER NOT NULL REFERENCES objects,
    version INTEGER NOT NULL REFERENCES versions,
    body    INTEGER REFERENCES bodies,
    PRIMARY KEY (object, version)
) WITHOUT ROWID;
CREATE INDEX revisions_by_version ON revisions (version);  -- what did this version touch?

-- The exact bytes, compressed against the original of version `base` and encrypted under TFHIST_SEAL_KEY.
CREATE TABLE originals (
    version INTEGER PRIMARY KEY REFERENCES versions,
    base    INTEGER REFERENCES versions,
    data    BLOB NOT NULL
);

CREATE TABLE locks (
    id                INTEGER PRIMARY KEY,
    state             INTEGER NOT NULL REFERENCES states,
    version_id        TEXT NOT NULL,
    taken             INTEGER NOT NULL,
    released          INTEGER,
    is_read           INTEGER NOT NULL DEFAULT 0,  -- only locks near a write or evidence are downloaded
    who               TEXT,
    operation         TEXT,
    terraform_version TEXT,
    created           INTEGER
);
CREATE INDEX locks_by_time ON locks (state, taken);

CREATE TABLE secret_marks (
    state INTEGER NOT NULL REFERENCES states,
    block TEXT NOT NULL,
    path  TEXT NOT NULL,
    PRIMARY KEY (state, block, path)
) WITHOUT ROWID;

CREATE TABLE secret_values (
    state       INTEGER NOT NULL REFERENCES states,
    fingerprint BLOB NOT NULL,
    anchor      INTEGER NOT NULL,
    length      INTEGER NOT NULL,
    PRIMARY KEY (state, fingerprint)
) WITHOUT ROWID;

CREATE TABLE evidence_files (
    id           INTEGER PRIMARY KEY,
    name         TEXT NOT NULL,
    sha256       BLOB NOT NULL UNIQUE,
    named_time   INTEGER,                   -- from the file's name
    given_time   INTEGER,                   -- --at
    given_state  TEXT,                      -- --state, as a state's URL
    -- For CloudTrail only:
    events       INTEGER,
    first_event  INTEGER,
    last_event   INTEGER,
    since        INTEGER,
    until        INTEGER
);

-- One plan or one run's log: redacted JSON in zstd.
CREATE TABLE evidence (
    id        INTEGER PRIMARY KEY,
    file      INTEGER NOT NULL REFERENCES evidence_files,
    kind      TEXT NOT NULL,
    started   INTEGER,
    -- Derived:
    placement TEXT NOT NULL DEFAULT 'pending',
    state     INTEGER,
    reason    TEXT NOT NULL DEFAULT '',
    data      BLOB NOT NULL
);
CREATE INDEX evidence_by_state ON evidence (state);
CREATE INDEX evidence_by_file ON evidence (file);

-- CloudTrail write events: redacted JSON lines in zstd, a few dozen to a pack.
CREATE TABLE event_packs (
    id   INTEGER PRIMARY KEY,
    file INTEGER NOT NULL REFERENCES evidence_files,
    data BLOB NOT NULL
);
CREATE INDEX event_packs_by_file ON event_packs (file);

CREATE TABLE acknowledgements (
    id         INTEGER PRIMARY KEY,
    state      INTEGER NOT NULL REFERENCES states,
    finding    TEXT NOT NULL,
    severity   TEXT NOT NULL,
    confidence TEXT NOT NULL,
    who        TEXT NOT NULL,
    note       TEXT NOT NULL,
    time       INTEGER NOT NULL,
    UNIQUE (state, finding)
);

-- `subject` is a row of the table that `kind` names, and `fact` a digest of it, or null when it left the record.
CREATE TABLE journal (
    id      INTEGER PRIMARY KEY,
    time    INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    subject INTEGER NOT NULL,
    fact    BLOB,
    note    TEXT,
    hash    BLOB NOT NULL
);

-- Derived: `tfhist verify --repair` rebuilds these from the record ---------------------------------------------------

CREATE TABLE changes (
    object     INTEGER NOT NULL,
    version    INTEGER NOT NULL,
    number     INTEGER NOT NULL,
    action     TEXT NOT NULL,
    attribute  TEXT,
    before     TEXT,                        -- JSON as printed; null if absent or over 16 KiB
    after      TEXT,
    noise      INTEGER NOT NULL,
    moved_from INTEGER,
    exact      BLOB,                        -- both values in zstd, when they are large or hold a fingerprint
    PRIMARY KEY (object, version, number)
) WITHOUT ROWID;
CREATE INDEX changes_by_source ON changes (moved_from) WHERE moved_from IS NOT NULL;  -- where did it move to?

-- Every id, ARN and name that an object has had, by which evidence refers to it.
CREATE TABLE names (
    name   TEXT NOT NULL,
    object INTEGER NOT NULL,
    is_id  INTEGER NOT NULL,
    PRIMARY KEY (object, name, is_id)
) WITHOUT ROWID;
CREATE INDEX names_by_id ON names (name) WHERE is_id;  -- who owns this id?

-- Which lines of which pack use a name, given as 64 bits of its fingerprint. `lines` is a bit set.
CREATE TABLE event_names (
    name  INTEGER NOT NULL,
    pack  INTEGER NOT NULL,
    lines INTEGER NOT NULL,
    PRIMARY KEY (name, pack)
) WITHOUT ROWID;

-- Public views ------------------------------------------------------------------------------------------------------

CREATE VIEW v1_states AS
SELECT coalesce(s.alias, s.key) AS state, s.url AS state_id, s.key,
       (SELECT count(*) FROM versions WHERE state = s.id) AS versions,
       strftime('%Y-%m-%dT%H:%M:%fZ', s.last_ingest / 1000.0, 'unixepoch') AS last_ingest
FROM states s;

CREATE VIEW v1_versions AS
SELECT coalesce(s.alias, s.key) AS state, s.url AS state_id, v.position, v.version_id,
       strftime('%Y-%m-%dT%H:%M:%fZ', v.time / 1000.0, 'unixepoch') AS time,
       v.status, CAST(v.serial AS NUMERIC) AS serial, v.lineage, v.terraform_version, v.size,
       nullif(lower(hex(v.sha256)), '') AS sha256, v.actor, v.actor_basis, v.operation,
       v.resources, v.added, v.changed, v.removed, v.after_gap
FROM versions v JOIN states s ON s.id = v.state;

CREATE VIEW v1_changes AS
SELECT coalesce(s.alias, s.key) AS state, s.url AS state_id, v.position, v.version_id,
       strftime('%Y-%m-%dT%H:%M:%fZ', v.time / 1000.0, 'unixepoch') AS time, CAST(v.serial AS NUMERIC) AS serial,
       o.address, c.attribute, c.action, c.before, c.after,
       c.attribute IS NOT NULL AND c.before IS NULL AND c.after IS NULL AS too_large,
       c.noise, (SELECT address FROM objects WHERE id = c.moved_from) AS moved_from,
       CASE WHEN v.after_gap THEN NULL ELSE v.actor END AS actor, v.after_gap
FROM changes c JOIN objects o ON o.id = c.object JOIN versions v ON v.id = c.version JOIN states s ON s.id = o.state;

CREATE VIEW v1_resources AS
SELECT state, state_id, address, tainted, from_version_id, until_version_id, content_id FROM (
    SELECT coalesce(s.alias, s.key) AS state, s.url AS state_id, o.address, b.tainted, r.body AS content_id,
           v.version_id AS from_version_id,
           lead(v.version_id) OVER (PARTITION BY s.url, o.address ORDER BY v.position) AS until_version_id
    FROM revisions r JOIN objects o ON o.id = r.object JOIN versions v ON v.id = r.version
    JOIN states s ON s.id = o.state LEFT JOIN bodies b ON b.id = r.body
) AS v1_spans WHERE content_id IS NOT NULL;

CREATE VIEW v1_locks AS
SELECT coalesce(s.alias, s.key) AS state, s.url AS state_id, l.version_id AS lock_version_id,
       strftime('%Y-%m-%dT%H:%M:%fZ', l.taken / 1000.0, 'unixepoch') AS taken,
       strftime('%Y-%m-%dT%H:%M:%fZ', l.released / 1000.0, 'unixepoch') AS released,
       l.who AS actor, l.operation, l.terraform_version
FROM locks l JOIN states s ON s.id = l.state;

CREATE VIEW v1_evidence AS
SELECT coalesce(s.alias, s.key) AS state, s.url AS state_id, f.name AS source, lower(hex(f.sha256)) AS sha256,
       coalesce(e.kind, 'cloudtrail') AS kind,
       strftime('%Y-%m-%dT%H:%M:%fZ', coalesce(e.started, f.given_time, f.named_time, f.first_event) / 1000.0, 'unixepoch') AS time,
       f.events
FROM evidence_files f LEFT JOIN evidence e ON e.file = f.id LEFT JOIN states s ON s.id = e.state;

CREATE VIEW v1_acknowledgements AS
SELECT coalesce(s.alias, s.key) AS state, s.url AS state_id, a.finding AS finding_id, a.severity, a.confidence,
       a.who AS actor, a.note, strftime('%Y-%m-%dT%H:%M:%fZ', a.time / 1000.0, 'unixepoch') AS time
FROM acknowledgements a JOIN states s ON s.id = a.state;
