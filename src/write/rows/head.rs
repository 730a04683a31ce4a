//! The word with which a packed row begins, which gives the row's length and the number of its
//! directory.
//!
//! Both fit in the word, unless the row is long or the job writes very many directories. Then the
//! number follows the row's last value, and the word says where that is.

use super::{FAR, WORD, set_word, word};

const DIRECTORY_BITS: u32 = 19;
const LENGTH_BITS: u32 = 31 - DIRECTORY_BITS;

/// Completes a row whose values end at `end`, and returns its length. `row` must have room for one
/// more word.
#[inline(always)]
pub(super) fn seal(row: &mut [u8], end: usize, directory: u32) -> usize {
    if directory < 1 << DIRECTORY_BITS && end < 1 << LENGTH_BITS {
        set_word(row, 0, (end as u32) << DIRECTORY_BITS | directory);
        return end;
    }
    set_word(row, 0, FAR | end as u32);
    set_word(&mut row[end..], 0, directory);
    end + WORD
}

#[inline(always)]
pub(super) fn length_of(row: &[u8]) -> usize {
    match word(row, 0) {
        head @ ..FAR => (head >> DIRECTORY_BITS) as usize,
        head => (head - FAR) as usize + WORD,
    }
}

#[inline(always)]
pub(in crate::write) fn directory_of(row: &[u8]) -> u32 {
    match word(row, 0) {
        head @ ..FAR => head % (1 << DIRECTORY_BITS),
        head => word(&row[(head - FAR) as usize..], 0),
    }
}

/// Gives the one row in `row` to another directory, which may change its length.
pub(in crate::write) fn set_directory(row: &mut Vec<u8>, directory: u32) {
    let end = row.len() - if word(row, 0) < FAR { 0 } else { WORD };
    row.resize(end + WORD, 0);
    let length = seal(row, end, directory);
    row.truncate(length);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_keeps_its_values_through_any_change_of_directory() {
        let directories = [
            0,
            (1 << DIRECTORY_BITS) - 1,
            1 << DIRECTORY_BITS,
            u32::MAX,
            7,
        ];
        for end in [WORD, (1 << LENGTH_BITS) - 1, 1 << LENGTH_BITS, 1 << 20] {
            let mut row = vec![0xAB; end + WORD];
            let length = seal(&mut row, end, 1);
            row.truncate(length);
            for directory in directories {
                set_directory(&mut row, directory);
                assert_eq!(
                    (directory_of(&row), length_of(&row)),
                    (directory, row.len())
                );
                assert!(row.len() <= end + WORD);
                assert!(row[WORD..end].iter().all(|&byte| byte == 0xAB));
            }
        }
    }
}
