//! The limits that docs/input.md states.

pub(super) const MAX_ROW_BYTES: usize = 32 << 20;

/// Fields of nested JSON objects count too.
pub(super) const MAX_COLUMNS: usize = 10_000;

/// A little deeper, and Arrow could not read the schema of a Parquet file that holds the value.
pub(super) const MAX_JSON_DEPTH: usize = 50;
