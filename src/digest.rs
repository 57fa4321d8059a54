//! Keyed digests, and digests as text.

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

pub fn crc32(bytes: &[u8]) -> u32 {
    // Built on first use, since 16 KB of table would not compress.
    static CRC: LazyLock<Crc<u32, Table<16>>> =
        LazyLock::new(|| Crc::<u32, Table<16>>::new(&CRC_32_ISO_HDLC));
    CRC.checksum(bytes)
}
