//! Batch ETL for tables that hold URLs.

mod error;
mod store;

pub use error::{Error, ErrorKind, Result};
