//! Input near the limits. Work that grew with the square of it would run into the harness's deadline.

use crate::image::Image;
use rstest::rstest;

fn numbered(count: usize, word: &str) -> String {
    (0..count).map(|n| word.replace('#', &n.to_string())).collect()
}

#[rstest]
#[case("SupplementaryGroups=", "g# ", 60_000)]
#[case("Environment=", "A#= ", 40_000)]
#[case("ExecStart=/bin/app ", "$A# ", 60_000)]
#[case("ExecStart=/bin/app ", "${", 400_000)]
#[case("ExecStart=/bin/dockerd ", "--f# ", 60_000)]
#[case("[Unit]\nAfter=", "u#.service ", 60_000)]
#[case("[Unit]\nRequires=", "m#.mount ", 30_000)]
#[case("[Unit]\nRequiresMountsFor=", "/m# ", 15_000)]
#[case("[Install]\nAlias=", "a#.service ", 20_000)]
#[case("Sockets=", "s#.socket ", 20_000)]
#[case("", "Unknown#=1\n", 4_000)]
fn a_long_list_imports(#[case] start: &str, #[case] word: &str, #[case] count: usize) {
    let image = Image::with(&[start, &numbered(count, word)].concat());
    image.try_import("app").exits(0).says("[service.app]");
}

#[test]
fn a_translation_that_no_configuration_file_can_hold_is_refused() {
    let image = Image::with(&["Environment=", &numbered(100_000, "A#= ")].concat());
    image.try_import("app").exits(2).says("the limit is 1 MiB");
}
