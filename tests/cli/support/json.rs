//! Short ways into a command's JSON, which panic with the document when it has another shape.

use serde_json::Value;

pub trait Json {
    fn list(&self, name: &str) -> &[Value];

    fn text(&self, name: &str) -> &str;

    /// One field of every entry of a list.
    fn column(&self, list: &str, field: &str) -> Vec<Value> {
        self.list(list).iter().map(|entry| entry[field].clone()).collect()
    }

    /// The only entry of a list whose `field` is `value`.
    #[track_caller]
    fn entry(&self, list: &str, field: &str, value: &str) -> &Value {
        let found: Vec<_> = self.list(list).iter().filter(|entry| entry[field] == value).collect();
        assert_eq!(found.len(), 1, "entries with {field} = {value} in {:#}", Value::from(self.list(list)));
        found[0]
    }
}

impl Json for Value {
    #[track_caller]
    fn list(&self, name: &str) -> &[Value] {
        let Some(list) = self[name].as_array() else { panic!("no list {name} in {self:#}") };
        list
    }

    #[track_caller]
    fn text(&self, name: &str) -> &str {
        let Some(text) = self[name].as_str() else { panic!("no string {name} in {self:#}") };
        text
    }
}
