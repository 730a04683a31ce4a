//! Looking after a dataset between runs.

mod compact;
mod ddl;
mod inspect;
mod repair;
mod verify;

pub(crate) use compact::compact;
pub(crate) use ddl::{Dialect, ddl};
pub(crate) use inspect::Inspection;
pub(crate) use repair::repair;
pub(crate) use verify::verify;
