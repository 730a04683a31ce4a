//! One run, from its options to its commit and its report.

mod advice;
mod builder;
#[cfg(test)]
mod fault_tests;
mod print;
mod report;
mod run;
mod target;

pub use builder::Job;
pub(crate) use print::Rows;
pub use report::{Report, Status};
