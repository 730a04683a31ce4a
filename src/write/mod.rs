//! Writes a query's rows: as a dataset's Parquet files, as one plain file, or as text.
//!
//! `exec` is the plan node for datasets. It casts columns with `fit`, and then uses `flat` if the
//! rows need no arranging, and otherwise `partitioned`. There `route` finds each row's directory,
//! `rows` packs it into bytes, `scatter` groups the rows and sends them to `spill` when memory is
//! full, and `split` cuts up groups that are too large to sort. `directory` is a shorter path for
//! rows that are already in memory. All of these encode with `encode`, on the threads of `workers`,
//! and store files through `sink`. On a cluster, `shuffle` packs the rows before they travel.
//!
//! `plain` writes a single file with no log. `text`, `json` and `style` format rows as text.

mod directory;
mod encode;
mod exec;
mod fit;
mod flat;
mod json;
mod partitioned;
mod plain;
mod route;
mod rows;
mod scatter;
mod shuffle;
mod sink;
mod spill;
mod split;
mod style;
mod text;
mod workers;

pub(crate) use directory::DirectoryWriter;
pub(crate) use exec::{WriteExec, receipts};
pub(crate) use fit::{misfits, naming_dataset};
pub(crate) use plain::{PlainFormat, compression_named_by, write_plain};
#[cfg(feature = "cluster")]
pub(crate) use shuffle::{BLOCK_SCHEMA, SHUFFLE_FORMAT, packed};
pub(crate) use spill::{SpillExtent, SpillFile};
pub(crate) use style::{TextFormat, TextStyle};
pub(crate) use text::TextWriter;
pub(crate) use workers::WriteContext;
