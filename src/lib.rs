//! Batch ETL for tables that hold URLs.

mod error;
mod input;
mod scan;
mod store;
mod udf;
pub mod url;

pub use error::{Error, ErrorKind, Result};
pub use udf::{StagedList, SuffixLists, register_all, register_with_lists};
pub use url::{HashMethod, SuffixList};
