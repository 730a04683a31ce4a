//! Sorts packed rows by directory and sort key, which is the order in which they are written to
//! files.

use foldhash::{HashMap, HashMapExt};

use super::{RowFormat, rows_in};
use crate::memory::Prefix;

impl RowFormat {
    /// Sorts the rows of `blocks`, of which there are about `expected`, keeping equal rows in
    /// order. Keys repeat a lot, so only the distinct ones are compared.
    pub(in crate::write) fn sorted<'a>(
        &self,
        blocks: impl Iterator<Item = &'a [u8]>,
        expected: usize,
    ) -> Vec<Prefix<'a>> {
        let mut numbers = HashMap::with_capacity(expected.min(1 << 13) / 6);
        let mut places: Vec<usize> = Vec::new();
        let mut numbered = Vec::with_capacity(expected);
        for block in blocks {
            for row in rows_in(block) {
                let key = self.sort_key(row.onward);
                let number = match numbers.get(&key) {
                    Some(&known) => known,
                    None => {
                        numbers.insert(key, places.len());
                        places.push(0);
                        places.len() - 1
                    }
                };
                places[number] += 1;
                numbered.push((row, number));
            }
        }
        let mut keys: Vec<_> = numbers.iter().collect();
        keys.sort_unstable_by_key(|&(key, _)| key);
        let mut total = 0;
        for (_, &number) in keys {
            total += std::mem::replace(&mut places[number], total);
        }
        let mut sorted = vec![Prefix::default(); total];
        for (row, number) in numbered {
            sorted[places[number]] = row;
            places[number] += 1;
        }
        sorted
    }
}
