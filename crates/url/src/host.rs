//! Finds the host of a URL and normalises it. `SimpleHost` is the fast path for ordinary URLs, and
//! `Host` applies the full rules to all others.

use std::borrow::Cow;
use std::net::Ipv6Addr;

use super::parts::{UrlParts, is_padding};
use super::scratch::run_once;
use super::window::{ByteWindow, WIDTH, find};

/// The full stop, and the three characters that international names accept in its place.
pub(super) const DOTS: [char; 4] = ['.', '。', '．', '｡'];

/// The host of a URL, a bare host or an e-mail address: in lower case, less one trailing dot, and
/// in Unicode or punycode as it came.
pub fn host(url: &str) -> Option<Cow<'_, str>> {
    run_once(url, host_in)
}

#[inline]
pub fn host_in<'a>(url: &'a str, scratch: &'a mut String) -> Option<&'a str> {
    match SimpleHost::scan(url) {
        Some(host) => Some(&url[host.start..host.end]),
        None => Host::parse(url, scratch).map(|host| host.text),
    }
}

/// Guesses where the host of a web URL ends, for a caller that checks what it finds there.
#[inline(always)]
pub fn host_end(url: &[u8]) -> usize {
    find(url, "https://".len(), &[b'/'..=b'/', b'?'..=b'?'])
}

/// Any host, found by the general rules.
pub(super) struct Host<'a> {
    pub text: &'a str,
    /// False for an IP address or an application's package, to which no suffix list applies.
    pub is_name: bool,
}

impl<'a> Host<'a> {
    pub(super) fn parse(url: &'a str, scratch: &'a mut String) -> Option<Self> {
        let parts = UrlParts::of(url);
        let (user, address) = parts
            .authority
            .rsplit_once('@')
            .unwrap_or(("", parts.authority));
        if !parts.announced && user.contains(char::is_whitespace) {
            return None;
        }
        let (written, port) = match address.rsplit_once(':') {
            Some((host, port)) if !address.ends_with(']') && !is_ipv6(address) => {
                (host, Some(port))
            }
            _ => (address, None),
        };
        // `C:\` and `market:/x` end like a host with an empty port.
        let is_scheme = port == Some("") && !parts.announced && !written.contains('.');
        if is_scheme || !port.unwrap_or("").bytes().all(|b| b.is_ascii_digit()) {
            return None;
        }

        let bracketed = written.strip_prefix('[').and_then(|w| w.strip_suffix(']'));
        if is_ipv6(bracketed.unwrap_or(written)) {
            let text = normalize(written, scratch);
            return Some(Self {
                text,
                is_name: false,
            });
        }
        let text = if written.contains('%') {
            let decoded = percent_encoding::percent_decode_str(written);
            write_normalized(&decoded.decode_utf8().ok()?, scratch)
        } else {
            normalize(written, scratch)
        };
        let text = text.strip_suffix('.').unwrap_or(text);
        let is_list = !parts.announced && text.contains([',', ';']);
        let is_valid = !is_list && !text.contains(is_forbidden) && text.bytes().any(|b| b != b'.');
        is_valid.then(|| Self {
            text,
            is_name: !parts.is_app && !ends_in_number(text),
        })
    }
}

/// The name in lower case and with ASCII dots.
pub(super) fn normalize<'a>(name: &'a str, scratch: &'a mut String) -> &'a str {
    if name
        .bytes()
        .any(|b| b.is_ascii_uppercase() || !b.is_ascii())
    {
        write_normalized(name, scratch)
    } else {
        name
    }
}

fn write_normalized<'a>(name: &str, scratch: &'a mut String) -> &'a str {
    scratch.clear();
    if name.is_ascii() {
        scratch.push_str(name);
        scratch.make_ascii_lowercase();
    } else {
        let dotted = name
            .chars()
            .map(|c| if DOTS.contains(&c) { '.' } else { c });
        scratch.extend(dotted.flat_map(char::to_lowercase));
    }
    scratch
}

/// Whether browsers refuse this character in a host.
fn is_forbidden(c: char) -> bool {
    is_padding(c) || matches!(c, '#' | '%' | '/' | ':' | '<' | '>'..='@' | '['..='^' | '|')
}

/// Whether the last label is a number. No TLD is, so browsers read such a host as an IPv4 address.
pub(super) fn ends_in_number(host: &str) -> bool {
    let label = host.rsplit('.').next().unwrap_or(host);
    match label.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|b| b.is_ascii_hexdigit()),
        None => label.bytes().all(|b| b.is_ascii_digit()),
    }
}

fn is_ipv6(text: &str) -> bool {
    let (address, zone) = text.split_once('%').unwrap_or((text, ""));
    address.parse::<Ipv6Addr>().is_ok() && zone.bytes().all(|b| b.is_ascii_alphanumeric())
}

/// The fast path: a short lower-case ASCII name with no empty label, user or port, which stands
/// at the start of the text or after `http://` or `https://`.
pub(super) struct SimpleHost {
    pub start: usize,
    pub end: usize,
    /// Bit `i` is set if a label begins at `start + i`.
    pub labels: u64,
}

impl SimpleHost {
    #[inline(always)]
    pub(super) fn scan(url: &str) -> Option<Self> {
        let bytes = url.as_bytes();
        let head = bytes.first_chunk().map_or(0, |b| u64::from_le_bytes(*b));
        let is_https = head == u64::from_le_bytes(*b"https://");
        let is_http = head << 8 == u64::from_le_bytes(*b"\0http://");
        let start = 8 * usize::from(is_https) + 7 * usize::from(is_http);

        let (mut allowed, mut dots) = classify(bytes, start);
        if allowed == u64::from(u32::MAX) {
            std::hint::cold_path();
            let (more_allowed, more_dots) = classify(bytes, start + WIDTH);
            allowed |= more_allowed << WIDTH;
            dots |= more_dots << WIDTH;
        }
        let length = allowed.trailing_ones();
        let past_end = 1u64.checked_shl(length)?;
        let dots = dots & (past_end - 1);
        let labels = dots << 1 | 1;
        let end = start + length as usize;

        let next = bytes.get(end).copied().unwrap_or(b'/');
        let ends_authority = (next == b'/') | (next == b'?') | (next == b'#');
        let has_empty_label = labels & (dots | past_end) != 0;
        if !ends_authority | has_empty_label {
            return None;
        }
        let may_be_address = bytes[start + labels.ilog2() as usize].is_ascii_digit();
        (!may_be_address).then_some(Self { start, end, labels })
    }
}

/// Returns two bit masks over the 32 bytes at `from`: the bytes allowed in a simple host, and the
/// dots.
#[inline(always)]
fn classify(bytes: &[u8], from: usize) -> (u64, u64) {
    let window = ByteWindow::at(bytes, from);
    let allowed = window.within(&[b'a'..=b'z', b'0'..=b'9', b'-'..=b'.']);
    (allowed.into(), window.within(&[b'.'..=b'.']).into())
}
