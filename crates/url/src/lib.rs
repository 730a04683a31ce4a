//! Domains, tidy pages and hash buckets from URLs as they are found in logs and tables: with or
//! without a scheme, in any letter case, and with stray spaces.
//!
//! These are the functions that urlake registers in SQL. This crate does not depend on DataFusion,
//! and `urlake::url` has the same items.
//!
//! # Domains
//!
//! A [`SuffixList`] knows where the part of a host begins that can be registered. The embedded one
//! is the Public Suffix List of [`EMBEDDED_LIST_DATE`]. Make it once and share it.
//!
//! ```
//! use urlake_url::{SuffixList, host};
//!
//! let list = SuffixList::embedded();
//! let url = "https://Shop.Example.co.uk/orders/1234567?ref=mail";
//! assert_eq!(host(url).as_deref(), Some("shop.example.co.uk"));
//! assert_eq!(list.domain(url).as_deref(), Some("example.co.uk"));
//! assert_eq!(list.tld(url).as_deref(), Some("co.uk"));
//! assert_eq!(list.domain("not a URL"), None);
//! ```
//!
//! # Pages
//!
//! [`tidy_url`] masks identifiers and drops the query, so that all views of one kind of page can be
//! counted together. [`canonical_url`] keeps pages apart, and gives each one spelling.
//!
//! ```
//! use urlake_url::{canonical_url, tidy_url};
//!
//! let order = "https://example.com/orders/1234567?ref=mail";
//! assert_eq!(tidy_url(order), "https://example.com/orders/[AN]/");
//!
//! let shared = "HTTPS://www.Example.com/a/?utm_source=mail&b=2&a=1";
//! assert_eq!(canonical_url(shared).as_deref(), Some("example.com/a?a=1&b=2"));
//! ```
//!
//! # Buckets
//!
//! [`hash_domain`] gives the bucket in which a urlake dataset keeps a domain's rows.
//!
//! ```
//! use urlake_url::{HashMethod, hash_domain};
//!
//! let bucket = hash_domain("example.com", 4000, HashMethod::Farm);
//! assert!(bucket.is_some_and(|bucket| (1..=4000).contains(&bucket)));
//! assert_eq!(hash_domain("www.example.com", 4000, HashMethod::Farm), bucket);
//! ```

mod bucket;
mod domain;
mod host;
mod normal;
mod parameters;
mod parts;
mod punycode;
mod routes;
mod scratch;
mod suffix;
mod tidy;
mod tracking;
mod trino;
mod window;

pub use bucket::{HashMethod, hash_domain};
pub use host::host;
pub use normal::{canonical_url, normalize_url, resolve_url};
pub use parameters::{strip_parameters, url_parameter, url_parameters};
pub use parts::path;
pub use punycode::{from_punycode, to_punycode};
pub use suffix::{EMBEDDED_LIST_DATE, SuffixList, embedded_list_digest};
pub use tidy::tidy_url;
pub use tracking::strip_tracking;
pub use urlake_error::{Error, ErrorKind};

/// The forms that urlake's SQL functions call, most of which write into a reused buffer instead of
/// allocating. They may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::bucket::BucketMethod;
    pub use crate::domain::{Cuts, SplitHost, strip_suffix};
    pub use crate::host::{host_end, host_in};
    pub use crate::normal::{Base, canonical_in, normalize_in};
    pub use crate::parameters::{decoded_name, strip_in};
    pub use crate::routes::{PathSample, Router, learn};
    pub use crate::scratch::{hold, offset_in};
    pub use crate::suffix::Rules;
    pub use crate::tidy::{presto, tidy_in};
    pub use crate::tracking::strip_tracking_in;
    pub use crate::trino::escapes::{decode_form, encode_form};
    pub use crate::trino::uri::Uri;
}

/// Settings for property tests that draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
