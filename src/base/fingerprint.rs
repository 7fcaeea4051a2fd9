//! A short digest of JSON values, to tell whether a process runs with what is now wanted.
//!
//! Run records carry these across an upgrade, so the function (FNV-1a) must never change.

use serde_json::Value;

/// The digest of nothing.
pub const EMPTY: u64 = 0;

pub fn add(digest: u64, name: &str, value: &Value) -> u64 {
    extend(digest, format!("{name}={value}\n").as_bytes())
}

pub fn of(bytes: &[u8]) -> u64 {
    extend(EMPTY, bytes)
}

pub fn extend(digest: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(digest ^ 0xcbf2_9ce4_8422_2325, |digest, byte| {
        (digest ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn is_fnv_1a_of_the_assignment() {
        assert_eq!(super::add(super::EMPTY, "a", &1.into()), 0xed9e_d282_c45f_76f4);
    }
}
