//! What Trino's URL and pattern functions do, down to the habits of the Java libraries under them.

pub(crate) mod escapes;
pub(crate) mod pattern;
mod syntax;
pub(crate) mod uri;
