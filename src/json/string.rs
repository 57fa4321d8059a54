//! Scanning, escaping and unescaping the inside of string literals.

use std::borrow::Cow;

fn is_special(byte: u8) -> bool {
    byte == b'"' || byte == b'\\' || byte < 0x20
}

/// The length of the run before the first quote, backslash or control character.
#[inline(always)]
pub fn plain_run(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some((block, after)) = rest.split_first_chunk() {
        let mask = special_mask(block);
        if mask != 0 {
            return bytes.len() - rest.len() + mask.trailing_zeros() as usize;
        }
        rest = after;
    }
    bytes.len() - rest.len() + rest.iter().take_while(|byte| !is_special(**byte)).count()
}

#[inline(always)]
pub fn plain_in_block(block: &[u8; 16]) -> usize {
    special_mask(block).trailing_zeros() as usize
}

#[cfg(target_feature = "simd128")]
#[inline(always)]
fn special_mask(block: &[u8; 16]) -> u16 {
    use core::arch::wasm32::{u8x16_bitmask, u8x16_eq, u8x16_le, u8x16_splat, v128_load, v128_or, v128_xor};
    // SAFETY: the block is 16 readable bytes, and the load needs no alignment.
    let bytes = unsafe { v128_load(block.as_ptr().cast()) };
    // Flipping this bit swaps the quote with the space, which puts it next to the control characters.
    let quotes_and_controls = u8x16_le(v128_xor(bytes, u8x16_splat(2)), u8x16_splat(b' '));
    u8x16_bitmask(v128_or(quotes_and_controls, u8x16_eq(bytes, u8x16_splat(b'\\'))))
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn special_mask(block: &[u8; 16]) -> u16 {
    use core::arch::x86_64::{
        _mm_cmpeq_epi8, _mm_loadu_si128, _mm_min_epu8, _mm_movemask_epi8, _mm_or_si128, _mm_set1_epi8,
        _mm_xor_si128,
    };
    // SAFETY: every x86-64 has SSE2, the block is 16 readable bytes, and the load needs no alignment.
    unsafe {
        let bytes = _mm_loadu_si128(block.as_ptr().cast());
        // As above. SSE2 has no unsigned comparison, but a byte is at most a space if it is their minimum.
        let flipped = _mm_xor_si128(bytes, _mm_set1_epi8(2));
        let quotes_and_controls = _mm_cmpeq_epi8(_mm_min_epu8(flipped, _mm_set1_epi8(b' ' as i8)), flipped);
        let backslashes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'\\' as i8));
        _mm_movemask_epi8(_mm_or_si128(quotes_and_controls, backslashes)) as u16
    }
}

#[cfg(not(any(target_feature = "simd128", target_arch = "x86_64")))]
fn special_mask(block: &[u8; 16]) -> u16 {
    block.iter().position(|byte| is_special(*byte)).map_or(0, |at| 1 << at)
}

/// Appends `text` as the inside of a string literal.
pub fn escape_into(out: &mut String, mut text: &str) {
    while let Some((plain, rest)) = text.split_at_checked(plain_run(text.as_bytes())) {
        out.push_str(plain);
        let mut rest = rest.chars();
        match rest.next() {
            None => return,
            Some('"') => out.push_str("\\\""),
            Some('\\') => out.push_str("\\\\"),
            Some('\n') => out.push_str("\\n"),
            Some('\r') => out.push_str("\\r"),
            Some('\t') => out.push_str("\\t"),
            Some(control) => out.push_str(&format!("\\u{:04x}", control as u32)),
        }
        text = rest.as_str();
    }
}

/// Decodes the inside of a valid literal. Half a surrogate pair becomes U+FFFD, where
/// `serde_json` would refuse the whole string.
pub fn unescape(mut escaped: &str) -> Cow<'_, str> {
    let mut out = String::new();
    while let Some((plain, rest)) =
        memchr::memchr(b'\\', escaped.as_bytes()).and_then(|at| escaped.split_at_checked(at))
    {
        out.reserve(escaped.len());
        out.push_str(plain);
        escaped = rest;
        if escaped.starts_with("\\u") {
            let units = std::iter::from_fn(|| {
                let (digits, rest) = escaped.strip_prefix("\\u")?.split_at_checked(4).unwrap_or_default();
                escaped = rest;
                u16::from_str_radix(digits, 16).ok()
            });
            out.extend(char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)));
            continue;
        }
        let mut rest = escaped.chars();
        out.extend(rest.nth(1).map(|letter| match letter {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'b' => '\u{8}',
            'f' => '\u{c}',
            literal => literal,
        }));
        escaped = rest.as_str();
    }
    if out.is_empty() { Cow::Borrowed(escaped) } else { Cow::Owned(out + escaped) }
}
