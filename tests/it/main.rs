//! Every integration test, in one binary so that DataFusion is linked once.

mod cluster;
mod crashes;
mod datasets;
mod ddl;
mod functions;
mod incremental;
mod input;
mod jobs;
mod main_job;
mod maintenance;
mod manual;
mod proxy;
mod pruning;
mod reference;
mod s3;
mod sql;
mod support;
