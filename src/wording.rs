//! Phrases that many messages share.

/// "1 file", or "2 files".
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "; did you mean X?" where one of `names` is near `wrong`, and else nothing.
pub(crate) fn suggestion<S: AsRef<str>>(wrong: &str, names: impl IntoIterator<Item = S>) -> String {
    let wrong = wrong.to_lowercase();
    let likeness = |name: &S| strsim::jaro_winkler(&wrong, &name.as_ref().to_lowercase());
    names
        .into_iter()
        .map(|name| (likeness(&name), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| format!("; did you mean {}?", name.as_ref()))
        .unwrap_or_default()
}
