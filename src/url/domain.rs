//! Divides a host at its public suffix.

use std::borrow::Cow;

use super::host::{DOTS, Host, SimpleHost, ends_in_number, normalize};
use super::scratch::run_once;
use super::suffix::SuffixList;

/// A host that has a suffix, with the positions at which its parts begin.
#[derive(Debug, PartialEq)]
pub(crate) struct Name<'a> {
    host: &'a str,
    domain: Option<usize>,
    tld: usize,
}

impl<'a> Name<'a> {
    #[inline(always)]
    pub(crate) fn of(url: &'a str, list: &SuffixList, scratch: &'a mut String) -> Option<Self> {
        match SimpleHost::scan(url) {
            Some(host) => Self::of_simple(url, &host, list),
            None => Self::of_any(url, list, scratch),
        }
    }

    #[inline(always)]
    fn of_simple(url: &'a str, host: &SimpleHost, list: &SuffixList) -> Option<Self> {
        let mut remaining = host.labels;
        let starts = std::iter::from_fn(|| {
            let last = remaining.checked_ilog2()?;
            remaining ^= 1 << last;
            Some(host.start + last as usize)
        });
        let tld = list.suffix_start(&url.as_bytes()[..host.end], starts)? - host.start;
        let earlier = host.labels & ((1 << tld) - 1);
        Some(Self {
            host: &url[host.start..host.end],
            domain: earlier.checked_ilog2().map(|start| start as usize),
            tld,
        })
    }

    #[inline(never)]
    fn of_any(url: &'a str, list: &SuffixList, scratch: &'a mut String) -> Option<Self> {
        let host = Host::parse(url, scratch).filter(|host| host.is_name)?.text;
        let tld = list.suffix_start(host.as_bytes(), label_starts(host))?;
        let domain = host[..tld]
            .strip_suffix('.')
            .filter(|before| !before.split('.').any(str::is_empty))
            .and_then(|before| label_starts(before).next());
        Some(Self { host, domain, tld })
    }

    #[inline]
    pub(crate) fn domain(self) -> Option<&'a str> {
        Some(&self.host[self.domain?..])
    }

    #[inline]
    pub(crate) fn tld(self) -> Option<&'a str> {
        Some(&self.host[self.tld..])
    }

    #[inline]
    pub(crate) fn sld(self) -> Option<&'a str> {
        Some(&self.host[self.domain?..self.tld - 1])
    }

    #[inline]
    pub(crate) fn subdomain(self) -> Option<&'a str> {
        Some(&self.host[..self.domain?.saturating_sub(1)])
    }
}

/// Where each label begins, from the last to the first.
fn label_starts(host: &str) -> impl Iterator<Item = usize> {
    let dots = memchr::memrchr_iter(b'.', host.as_bytes());
    dots.map(|dot| dot + 1).chain([0])
}

/// All that stands before the longest suffix, as written; a name that is itself a suffix, whole.
pub(crate) fn strip_suffix<'a>(
    fqdn: &'a str,
    list: &SuffixList,
    scratch: &mut String,
) -> Option<&'a str> {
    let written = fqdn.strip_suffix(DOTS).unwrap_or(fqdn);
    let name = normalize(written, scratch);
    if ends_in_number(name) {
        return None;
    }
    match list.suffix_start(name.as_bytes(), label_starts(name))? {
        0 => Some(fqdn),
        // Lower case may take other bytes than upper case, so the cut is counted in labels.
        start => {
            let labels = label_starts(&name[start..]).count();
            written.rsplitn(labels + 1, DOTS).last()
        }
    }
}

impl SuffixList {
    /// The registrable domain: `example.co.uk` for `https://a.b.example.co.uk/`.
    pub fn domain<'a>(&self, url: &'a str) -> Option<Cow<'a, str>> {
        run_once(url, |url, scratch| Name::of(url, self, scratch)?.domain())
    }

    /// The longest suffix of the host that is in this list: `co.uk`.
    pub fn tld<'a>(&self, url: &'a str) -> Option<Cow<'a, str>> {
        run_once(url, |url, scratch| Name::of(url, self, scratch)?.tld())
    }

    /// The label before the suffix: `example`.
    pub fn sld<'a>(&self, url: &'a str) -> Option<Cow<'a, str>> {
        run_once(url, |url, scratch| Name::of(url, self, scratch)?.sld())
    }

    /// The labels before the domain: `a.b`, or the empty string if the host is just a domain.
    pub fn subdomain<'a>(&self, url: &'a str) -> Option<Cow<'a, str>> {
        run_once(url, |url, scratch| {
            Name::of(url, self, scratch)?.subdomain()
        })
    }

    /// All of a host name that stands before its longest suffix, with its case kept. A name that
    /// is itself a suffix comes back whole, and one that has none gives `None`.
    pub fn extract_domain<'a>(&self, fqdn: &'a str) -> Option<&'a str> {
        strip_suffix(fqdn, self, &mut String::new())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::string::string_regex;

    use super::*;

    const NEARLY_SIMPLE: &str = "(https://|http://|http:/|//)?([a-z0-9-]{0,24}\\.){0,4}\
        (com|co\\.uk|ck|www\\.ck|kobe\\.jp|blogspot\\.com|zz|7|0x1f|)\
        ([/?#:@. \\\\A_é][a-z./@]{0,30})?";

    proptest! {
        #![proptest_config(crate::url::seeded(5000))]

        #[test]
        fn the_fast_path_agrees_with_the_general_one(url in string_regex(NEARLY_SIMPLE).unwrap()) {
            if let Some(simple) = SimpleHost::scan(&url) {
                let mut scratch = String::new();
                let host = Host::parse(&url, &mut scratch).map(|host| host.text);
                prop_assert_eq!(Some(&url[simple.start..simple.end]), host);
                let all = SuffixList::embedded();
                for list in [all.icann(), all.lenient(), all] {
                    let general = Name::of_any(&url, &list, &mut scratch);
                    prop_assert_eq!(Name::of_simple(&url, &simple, &list), general);
                }
            }
        }
    }

    #[test]
    fn ordinary_urls_take_the_fast_path() {
        for url in ["https://www.example.com/a", "http://t.co", "example.org?q"] {
            assert!(SimpleHost::scan(url).is_some(), "{url}");
        }
    }
}
