//! Every integration test, in one binary so that DataFusion is linked once.

mod support;
