//! A scheduler and two executors, as separate processes on loopback.

use crate::support::Sandbox;

#[test]
fn a_cluster_that_cannot_be_used_is_a_wrong_command_line() {
    let remedy = if cfg!(feature = "cluster") {
        "http://HOST:PORT"
    } else {
        "--features cluster"
    };
    Sandbox::new()
        .run("--cluster nowhere", "SELECT 1")
        .exits(2, &[remedy]);
}

#[test]
fn rejects_cannot_go_with_a_cluster() {
    Sandbox::new()
        .run(
            "--cluster http://127.0.0.1:1 --rejects bad.jsonl",
            "SELECT 1",
        )
        .exits(2, &["--rejects"]);
}

#[cfg(feature = "cluster")]
mod running;
