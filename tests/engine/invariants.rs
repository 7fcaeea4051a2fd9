//! What must hold for any bytes at all. The property tests and the fuzzer share these.

use std::io::{self, Read};

use stokerd::internals::engine::copies::Generation;
use stokerd::internals::engine::verify::{Fault, Verdict, bolt, gzip, json, layer, tar};

pub fn walk(bytes: &[u8], visit: bolt::Visitor<'_>) -> Verdict<bolt::Summary> {
    let source = |buffer: &mut [u8], offset: u64| {
        let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..));
        rest.unwrap_or_default().read_exact(buffer)
    };
    bolt::walk(&source, visit)
}

/// The walk ends, blames no disk, and shows the keys of each bucket in order.
pub fn database(bytes: &[u8]) {
    let mut last: Vec<Vec<u8>> = Vec::new();
    let verdict = walk(bytes, &mut |keys, _| {
        assert!(*keys > last[..]);
        last = keys.to_vec();
    });
    assert!(!matches!(verdict, Err(Fault::Missing | Fault::Unreadable(_))));
}

/// The decoders of layers and records end, and none finds more bytes in an archive than it has.
pub fn layer(bytes: &[u8]) {
    let mut total = 0;
    let _ = tar::entries(&mut &bytes[..], &mut |_, data| {
        total += io::copy(data, &mut io::sink())?;
        Ok(())
    });
    assert!(total <= bytes.len() as u64);
    let _ =
        gzip::Reader::new(&mut &bytes[..]).and_then(|mut it| io::copy(&mut it, &mut io::sink()));
    let _ = layer::against_tar_split("/nonexistent", &mut &bytes[..]);
    let _ = Generation::decode(bytes);
    if serde_json::from_slice::<serde_json::Value>(bytes).is_ok_and(|value| value.is_object()) {
        assert_eq!((json::whole(bytes), json::first_value(bytes)), (Ok(()), Ok(())));
    }
}
