//! One run, from its options to its commit and its report.

mod advice;
mod builder;
mod finish;
mod print;
mod report;
mod run;
mod target;
#[cfg(test)]
mod under_faults;

pub use builder::Job;
pub(crate) use print::Rows;
pub use report::{Report, Status};
