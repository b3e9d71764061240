-- Format 3. The record and its journal stay as they are.

CREATE INDEX versions_by_time ON versions (time);  -- which other state wrote just after this call?
