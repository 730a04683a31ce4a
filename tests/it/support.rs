//! A scratch directory to run the real binary in, and the servers and engines beside it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use object_store::ObjectStoreExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use tempfile::TempDir;

pub const S3_KEY: &str = "urlake-test";
pub const S3_SECRET: &str = "urlake-test-secret";
pub const S3_BUCKET: &str = "urlake-test";

/// Nothing listens here, so a test that has not asked for MinIO reaches no S3 at all.
const NO_S3: &str = "http://127.0.0.1:1";

pub fn project(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// The MinIO that `.ci/run` starts.
pub fn minio() -> String {
    std::env::var("URLAKE_TEST_S3").expect("URLAKE_TEST_S3 names MinIO's URL; see .ci/run")
}

pub fn bucket() -> AmazonS3 {
    AmazonS3Builder::new()
        .with_endpoint(minio())
        .with_allow_http(true)
        .with_bucket_name(S3_BUCKET)
        .with_access_key_id(S3_KEY)
        .with_secret_access_key(S3_SECRET)
        .build()
        .unwrap()
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Runtime::new().unwrap().block_on(future)
}

pub struct Sandbox {
    directory: TempDir,
    pub endpoint: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self {
            directory: tempfile::Builder::new().prefix("urlake").tempdir().unwrap(),
            endpoint: NO_S3.to_owned(),
        }
    }

    pub fn with_minio() -> Self {
        Self {
            endpoint: minio(),
            ..Self::new()
        }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.directory.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// A key in the test bucket that no other test uses.
    pub fn key(&self, relative: &str) -> String {
        let own = self.directory.path().file_name().unwrap();
        format!("{}/{relative}", own.to_str().unwrap())
    }

    pub fn s3(&self, relative: &str) -> String {
        format!("s3://{S3_BUCKET}/{}", self.key(relative))
    }

    pub fn upload(&self, relative: &str, content: impl AsRef<[u8]>) {
        let key = object_store::path::Path::parse(self.key(relative)).unwrap();
        block_on(bucket().put(&key, content.as_ref().to_vec().into())).unwrap();
    }

    /// Runs in the sandbox, with the test keys and none of the user's AWS settings.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("AWS_") {
                command.env_remove(name);
            }
        }
        command
            .current_dir(self.directory.path())
            .env("AWS_ENDPOINT_URL", &self.endpoint)
            .env("AWS_ACCESS_KEY_ID", S3_KEY)
            .env("AWS_SECRET_ACCESS_KEY", S3_SECRET)
            .env("AWS_CONFIG_FILE", self.path("aws-config"))
            .env("AWS_SHARED_CREDENTIALS_FILE", self.path("aws-credentials"))
            .env("AWS_EC2_METADATA_DISABLED", "true");
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_urlake"));
        command.args(arguments);
        command
    }

    pub fn urlake(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// `urlake run FLAGS -c SQL`, with the flags split at spaces.
    pub fn run(&self, flags: &str, sql: &str) -> Ran {
        self.job(flags, sql).output().unwrap().into()
    }

    pub fn job(&self, flags: &str, sql: &str) -> Command {
        let mut command = self.command(&["run", "-c", sql]);
        command.args(flags.split_whitespace());
        command
    }

    /// Runs a program in the Python that has DuckDB, pyarrow and Polars, and gives what it prints.
    pub fn python(&self, program: &str) -> String {
        let python = std::env::var("URLAKE_TEST_PYTHON").unwrap_or_else(|_| "python3".to_owned());
        Ran::from(self.program(python).args(["-c", program]).output().unwrap()).ok()
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Ran {
    /// Asserts success, and gives standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    /// Asserts the exit code, and that standard error holds each of `words`.
    #[track_caller]
    pub fn exits(self, code: i32, words: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        for word in words {
            assert!(self.stderr.contains(word), "no {word:?} in {}", self.stderr);
        }
        self
    }
}
