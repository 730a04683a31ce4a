//! A scheduler and two executors, as separate processes on loopback.

use crate::support::Sandbox;

#[cfg(not(feature = "cluster"))]
#[test]
fn without_the_feature_it_says_how_to_get_it() {
    let sandbox = Sandbox::new();
    sandbox
        .run("--cluster http://127.0.0.1:1", "SELECT 1")
        .exits(2, &["--features cluster"]);
    sandbox
        .urlake(&["scheduler"])
        .exits(2, &["--features cluster"]);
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
