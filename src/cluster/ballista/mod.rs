//! The three kinds of process, and what travels between them.

mod client;
mod codec;
mod connection;
mod executor;
mod logging;
mod message;
mod scheduler;
mod stages;
mod task;

pub(crate) use client::Cluster;
pub(crate) use executor::serve_executor;
pub(crate) use scheduler::serve_scheduler;

/// A plan names every file that it reads, so gRPC's usual 4 MiB would stop at a few thousand.
const MESSAGE_BYTES: u32 = 1 << 30;

/// The address as it stands in a URL.
fn url_host(address: std::net::SocketAddr) -> String {
    match address.ip() {
        std::net::IpAddr::V6(ip) => format!("[{ip}]"),
        ip => ip.to_string(),
    }
}
