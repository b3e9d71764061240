//! How large evidence may be.

pub const MAX_FILE_BYTES: u64 = 1 << 30;
pub const MAX_LINE_BYTES: u64 = 64 << 20;
/// CloudTrail cuts a record's parameters and response at 100 KB each. A trail as a whole has no limit.
pub const MAX_RECORD_BYTES: u64 = 16 << 20;
