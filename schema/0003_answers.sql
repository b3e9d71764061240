-- Format 3. The record and its journal stay as they are.

CREATE INDEX versions_by_time ON versions (time);  -- which other state wrote just after this call?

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

-- The rules for secrets find more than before, so all that is stored is masked again.
UPDATE states SET scrub_upto = (SELECT max(id) FROM bodies);
INSERT INTO unmasked_calls SELECT 0, 0 FROM event_packs LIMIT 1;
INSERT OR IGNORE INTO settings SELECT 'scrub_evidence_due', x'01' FROM evidence_files LIMIT 1;
INSERT OR IGNORE INTO settings SELECT 'share_secrets_due', x'01' FROM states LIMIT 1;
