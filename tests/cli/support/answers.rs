//! Everything a database says about its states, for comparing two databases.

use super::{Json, Sandbox};

/// Leaves out `state_id`, which holds a folder's path.
const EVERYTHING: &str = "
    SELECT json_array('version', state, position, version_id, time, status, serial, lineage, sha256, actor,
                      actor_basis, operation, resources, added, changed, removed, after_gap) FROM v1_versions
    UNION ALL SELECT json_array('change', state, position, address, attribute, action, before, after, noise,
                                moved_from, actor, after_gap) FROM v1_changes
    UNION ALL SELECT json_array('resource', state, address, tainted, from_version_id, until_version_id,
                                attributes(content_id)) FROM v1_resources
    UNION ALL SELECT json_array('lock', state, lock_version_id, taken, released, actor, operation) FROM v1_locks
    UNION ALL SELECT json_array('evidence', state, sha256, kind, time, events) FROM v1_evidence
    ORDER BY 1";

pub struct Answers(Vec<String>);

impl Sandbox {
    /// The rows of a query over the views, each as a list of values.
    #[track_caller]
    pub fn rows(&self, query: &str) -> Vec<serde_json::Value> {
        let result = self.json(&format!("sql {}", shlex::try_quote(query).unwrap()));
        result.list("rows").iter().map(|row| row.as_object().unwrap().values().cloned().collect()).collect()
    }

    #[track_caller]
    pub fn answers(&self) -> Answers {
        Answers(self.rows(EVERYTHING).iter().map(|row| row[0].as_str().unwrap().to_owned()).collect())
    }

    /// A sandbox with a copy of the database in `fixtures/NAME`, and the key to its sealed originals.
    pub fn with_database(name: &str) -> Self {
        let mut sandbox = Self::new();
        sandbox
            .set("TFHIST_SEAL_KEY", super::SEAL_KEY)
            .write("tfhist.db", std::fs::read(super::fixture(name)).unwrap());
        sandbox
    }

    /// Before a format is released, deleting its fixture makes it again.
    pub fn keep_database_as(&self, name: &str) {
        if !super::fixture(name).exists() {
            std::fs::copy(self.path("tfhist.db"), super::fixture(name)).unwrap();
            panic!("wrote {name}; run the tests again");
        }
    }

    /// Also requires `verify` to find nothing wrong.
    #[track_caller]
    pub fn assert_answers(&self, Answers(expected): &Answers) {
        let Answers(found) = self.answers();
        let only_in = |a: &[String], b: &[String]| -> Vec<_> {
            a.iter().filter(|row| b.binary_search(row).is_err()).take(5).cloned().collect()
        };
        let (missing, extra) = (only_in(expected, &found), only_in(&found, expected));
        assert!(found == *expected && !found.is_empty(), "missing: {missing:#?}\nunexpected: {extra:#?}");
        self.ok("verify");
    }

    /// The status of each version, oldest first.
    #[track_caller]
    pub fn statuses(&self) -> Vec<serde_json::Value> {
        self.json("log").column("versions", "status").into_iter().rev().collect()
    }
}
