//! Every integration test, in one binary so that DataFusion is linked once.

mod functions;
mod reference;
mod sql;
mod support;
