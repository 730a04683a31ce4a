//! The switches for urlake's own plan nodes and encoder, as in `SET urlake.text_grouping = false`.
//!
//! Most turn off code that stands in for a library's, so that the two can be compared.

use datafusion::common::extensions_options;
use datafusion::config::{ConfigExtension, ConfigOptions};

extensions_options! {
    pub(crate) struct Settings {
        /// A join opens only the buckets of a dataset that the other side has keys for.
        pub(crate) join_pruning: bool, default = true
        /// Joins, groups and windows on a dataset's key run a few buckets at a time.
        pub(crate) bucketwise: bool, default = true
        /// GROUP BY one column of text uses urlake's table of keys.
        pub(crate) text_grouping: bool, default = true
        /// Text and integer columns are written by urlake's page encoder.
        pub(crate) page_encoder: bool, default = true
        /// A dataset's small files are read whole by urlake's reader.
        pub(crate) small_file_reader: bool, default = true
        /// On a cluster, a text file is cut into ranges of at least this many bytes.
        pub(crate) text_range_bytes: usize, default = 256 << 20
    }
}

impl ConfigExtension for Settings {
    const PREFIX: &'static str = "urlake";
}

impl Settings {
    pub(crate) fn of(options: &ConfigOptions) -> Self {
        options.extensions.get().cloned().unwrap_or_default()
    }
}

/// Marks a session whose plans are sent to a cluster, and so hold only nodes that can be
/// serialised.
pub(crate) struct OnCluster;
