//! Takes a script or a TOML file into the binary without its comments and its indentation.

/// Like `include_str!`. Every line keeps its number, for messages.
macro_rules! include_compact {
    ($path:literal) => {{
        use $crate::base::text::compact::copy;
        const TEXT: &[u8] = include_bytes!($path);
        const LENGTH: usize = copy(TEXT, &mut [0; TEXT.len()]);
        const BYTES: [u8; LENGTH] = {
            let mut bytes = [0; LENGTH];
            copy(TEXT, &mut bytes);
            bytes
        };
        const COMPACT: &str = match str::from_utf8(&BYTES) {
            Ok(text) => text,
            Err(_) => panic!("the file is not UTF-8"),
        };
        COMPACT
    }};
}
pub(crate) use include_compact;

/// Returns how many bytes it has kept.
pub const fn copy(text: &[u8], kept: &mut [u8]) -> usize {
    let (mut at, mut length) = (0, 0);
    let (mut has_begun, mut is_comment) = (false, false);
    while at < text.len() {
        let byte = text[at];
        is_comment = byte != b'\n' && (is_comment || (!has_begun && byte == b'#'));
        has_begun = byte != b'\n' && (has_begun || byte != b' ');
        if byte == b'\n' || (has_begun && !is_comment) {
            kept[length] = byte;
            length += 1;
        }
        at += 1;
    }
    length
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_whole_lines_are_comments() {
        let mut kept = [0; 64];
        let length = super::copy(b"# a\n  b ${c#d} # e\n  # f\ng", &mut kept);
        assert_eq!(&kept[..length], b"\nb ${c#d} # e\n\ng");
    }
}
