//! "Did you mean ...?"

/// The end of a message about the unknown `word`: its near miss among `known`, or nothing.
pub fn near_miss(word: &str, known: &[&str]) -> String {
    if let Some(same) = known.iter().find(|name| name.eq_ignore_ascii_case(word)) {
        return format!("; letter case matters: did you mean \"{same}\"?");
    }
    let lower = word.to_ascii_lowercase();
    known
        .iter()
        .filter(|name| name.len().abs_diff(word.len()) <= 3)
        .map(|name| (strsim::osa_distance(&lower, name), name))
        .filter(|(distance, name)| *distance <= name.len().div_ceil(3).min(3))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| format!("; did you mean \"{name}\"?"))
        .unwrap_or_default()
}
