//! Keyed digests, digests as text, and a quick hash.

use std::sync::LazyLock;

use crc::{CRC_32_ISO_HDLC, Crc, Table};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    // HMAC takes a key of any length, so there is no error to report.
    let mac = Hmac::<Sha256>::new_from_slice(key);
    mac.map(|mac| mac.chain_update(text).finalize().into_bytes().to_vec()).unwrap_or_default()
}

/// In lower case.
pub fn hex<'a>(bytes: impl IntoIterator<Item = &'a u8>) -> String {
    let digits = bytes.into_iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// A hash for long texts that is the same on every host and in every version, as the standard library's is not.
/// It takes one multiplication for eight bytes, and does not stand up to someone who looks for collisions.
#[derive(Clone, Copy, Debug, Default)]
pub struct QuickHash(u64);

impl QuickHash {
    pub fn of(texts: &[&str]) -> Self {
        texts.iter().fold(Self::default(), |hash, text| hash.text(text))
    }

    pub fn number(self, number: u64) -> Self {
        Self((self.0.rotate_left(23) ^ number).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    pub fn bytes(self, bytes: &[u8]) -> Self {
        let (words, rest) = bytes.as_chunks();
        let hash = words.iter().map(|word| u64::from_le_bytes(*word)).fold(self, Self::number);
        rest.iter().map(|byte| u64::from(*byte)).fold(hash, Self::number)
    }

    /// With its length, so that it matters where one text ends and the next begins.
    pub fn text(self, text: &str) -> Self {
        self.number(text.len() as u64).bytes(text.as_bytes())
    }

    /// Makes every bit depend on all the others, as SplitMix64 does.
    pub fn finish(self) -> u64 {
        let first = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let second = (first ^ (first >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        second ^ (second >> 31)
    }
}

pub fn crc32(bytes: &[u8]) -> u32 {
    // Built on first use, since 16 KB of table would not compress.
    static CRC: LazyLock<Crc<u32, Table<16>>> =
        LazyLock::new(|| Crc::<u32, Table<16>>::new(&CRC_32_ISO_HDLC));
    CRC.checksum(bytes)
}
