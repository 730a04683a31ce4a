//! Short strings, read, copied and compared without a branch on their length.
//!
//! Domains vary in length from row to row, so such a branch, as in `memcpy` or `memcmp`, often
//! costs more than the work itself.

mod prefix;
#[cfg(test)]
mod tests;
mod views;

pub(crate) use prefix::{Comparable, HEAD_BYTES, Prefix};
pub(crate) use views::Views;
