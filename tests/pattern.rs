//! Shell patterns, against the C library's.

use std::ffi::CString;

use stokerd::internals::base::pattern::matches;

#[test]
#[allow(unsafe_code)]
fn it_agrees_with_the_c_library() {
    let pieces = ["a", "b", "-", "\\", "*", "*", "?", "[ab]", "[!a]", "[a-c]", "[]a]", "[a-]"];
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |pieces: &[&str]| -> String {
        (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect()
    };
    for _ in 0..20_000 {
        let (pattern, name) = (text(&pieces), text(&["a", "b", "c", "-", "]", "\\"]));
        let [c_pattern, c_name] = [&pattern, &name].map(|it| CString::new(&**it).unwrap());
        // SAFETY: both strings end in a zero, and outlive the call.
        let code =
            unsafe { libc::fnmatch(c_pattern.as_ptr(), c_name.as_ptr(), libc::FNM_NOESCAPE) };
        assert_eq!(matches(&pattern, &name), code == 0, "{pattern} and {name}");
    }
    assert!(matches("a[b", "a[b") && matches("?", "é"));
}
