//! Matches a host against the rules, label by label from the right.
//!
//! An edge carries up to eight bytes of a label in one integer, so a step is one probe of a hash
//! table and compares no strings. A longer label is a chain of full edges, and every label ends
//! in an edge of fewer than eight bytes. No rule holds a NUL, which pads that last edge.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;

use super::rule::{Kind, Rule};

/// Which rules take part in a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    All,
    Icann,
    Lenient,
}

type Node = u32;
const ROOT: Node = 0;

const PLAIN: u8 = 1;
const WILDCARD: u8 = 2;
const EXCEPTION: u8 = 4;
/// A rule outside the private section sets its mark a second time, this many bits higher.
const ICANN_SHIFT: u8 = 4;

const EDGE_BYTES: usize = 8;

/// Packed so that an entry of the table takes 16 bytes, not 24.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, packed(4))]
struct Edge {
    bytes: u64,
    from: Node,
}

impl Edge {
    /// The edge for the last eight bytes of `text[start..end]`, or for all if there are fewer.
    #[inline(always)]
    fn new(from: Node, text: &[u8], start: usize, end: usize) -> Self {
        let length = (end - start).min(EDGE_BYTES);
        let bytes = match text[..end].last_chunk() {
            Some(last) => u64::from_le_bytes(*last).unbounded_shr(8 * (EDGE_BYTES - length) as u32),
            None => text[start..end]
                .iter()
                .rfold(0, |bytes, &byte| bytes << 8 | u64::from(byte)),
        };
        Self { bytes, from }
    }
}

impl Hash for Edge {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.bytes);
        state.write_u32(self.from);
    }
}

pub(super) struct Trie {
    edges: HashMap<Edge, Node>,
    /// For each node, the kinds of rule that end there.
    marks: Vec<u8>,
}

impl Default for Trie {
    fn default() -> Self {
        Self {
            edges: HashMap::default(),
            marks: vec![0],
        }
    }
}

impl Trie {
    pub(super) fn insert(&mut self, rule: &Rule, is_private: bool) {
        let mut node = ROOT;
        for label in rule.name.rsplit_terminator('.') {
            let child = self.link(node, label.as_bytes(), None);
            if let Some(other) = other_spelling(label) {
                self.link(node, other.as_bytes(), Some(child));
            }
            node = child;
        }
        let mark = match rule.kind {
            Kind::Plain => PLAIN,
            Kind::Wildcard => WILDCARD,
            Kind::Exception => EXCEPTION,
        };
        self.marks[node as usize] |= mark | if is_private { 0 } else { mark << ICANN_SHIFT };
    }

    /// Follows a label from `node`, adding the edges that are missing. A new last edge leads to
    /// `target`, if there is one.
    fn link(&mut self, mut node: Node, label: &[u8], target: Option<Node>) -> Node {
        let mut end = label.len();
        loop {
            let is_last = end < EDGE_BYTES;
            let entry = self.edges.entry(Edge::new(node, label, 0, end));
            node = *entry.or_insert_with(|| {
                target.filter(|_| is_last).unwrap_or_else(|| {
                    self.marks.push(0);
                    (self.marks.len() - 1) as Node
                })
            });
            if is_last {
                return node;
            }
            end -= EDGE_BYTES;
        }
    }

    #[inline(always)]
    fn follow(&self, mut node: Node, text: &[u8], start: usize, mut end: usize) -> Option<Node> {
        loop {
            node = *self.edges.get(&Edge::new(node, text, start, end))?;
            if end - start < EDGE_BYTES {
                return Some(node);
            }
            end -= EDGE_BYTES;
        }
    }

    #[inline(always)]
    pub(super) fn suffix_start(
        &self,
        text: &[u8],
        label_starts: impl Iterator<Item = usize>,
        scope: Scope,
    ) -> Option<usize> {
        let shift = u8::from(scope == Scope::Icann) * ICANN_SHIFT;
        let mut marks = self.marks[ROOT as usize] >> shift;
        marks |= u8::from(scope == Scope::Lenient) * WILDCARD;
        let (mut node, mut end, mut longest) = (ROOT, text.len(), None);
        for start in label_starts {
            if start == end {
                break;
            }
            if marks & WILDCARD != 0 {
                longest = Some(start);
            }
            let Some(child) = self.follow(node, text, start, end) else {
                break;
            };
            marks = self.marks[child as usize] >> shift;
            if marks & EXCEPTION != 0 {
                return Some(end + 1);
            }
            if marks & PLAIN != 0 {
                longest = Some(start);
            }
            (node, end) = (child, start.saturating_sub(1));
        }
        longest
    }
}

/// The punycode of a Unicode label, or the reverse.
fn other_spelling(label: &str) -> Option<String> {
    match label.strip_prefix("xn--") {
        Some(encoded) => idna::punycode::decode_to_string(encoded).filter(|name| !name.is_ascii()),
        None if label.is_ascii() => None,
        None => Some(format!("xn--{}", idna::punycode::encode_str(label)?)),
    }
}
