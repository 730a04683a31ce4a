//! Packs an integer into as few bytes as it needs. A job's rows all wait in memory, where the first
//! touch of each page costs more than this packing does.
//!
//! The low four bits hold the number of bytes, and the rest the value in zigzag form. A single zero
//! byte is NULL.

/// An integer is written and read as a block of this size, of which it uses at most [`MOST_BYTES`].
const BLOCK_BYTES: usize = 16;
pub(super) const MOST_BYTES: usize = 9;
const LENGTH_BITS: u32 = 4;

/// Writes `value` at the start of `out`, and returns the number of bytes that count.
#[inline(always)]
pub(super) fn write(value: Option<i64>, out: &mut [u8]) -> usize {
    let Some(value) = value else {
        out[0] = 0;
        return 1;
    };
    let zigzag = ((value << 1) ^ (value >> 63)) as u64;
    let length = ((zigzag | 1).ilog2() + 1 + LENGTH_BITS).div_ceil(8);
    let block = u128::from(zigzag) << LENGTH_BITS | u128::from(length);
    out[..BLOCK_BYTES].copy_from_slice(&block.to_le_bytes());
    length as usize
}

/// Reads the integer with which `bytes` begins, and moves `bytes` past it.
#[inline(always)]
pub(super) fn read(bytes: &mut &[u8]) -> Option<i64> {
    const VALUE_BITS: [u64; 1 << LENGTH_BITS] = {
        let (mut masks, mut length) = ([u64::MAX; 1 << LENGTH_BITS], 1);
        while length < MOST_BYTES {
            masks[length] = (1 << (8 * length as u32 - LENGTH_BITS)) - 1;
            length += 1;
        }
        masks
    };
    let block = match bytes.first_chunk() {
        Some(block) => u128::from_le_bytes(*block),
        None => last_block(bytes),
    };
    let length = block as usize % VALUE_BITS.len();
    *bytes = &bytes[length.max(1)..];
    let zigzag = (block >> LENGTH_BITS) as u64 & VALUE_BITS[length];
    (length != 0).then_some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

#[cold]
fn last_block(bytes: &[u8]) -> u128 {
    let mut block = [0; BLOCK_BYTES];
    block[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(block)
}
