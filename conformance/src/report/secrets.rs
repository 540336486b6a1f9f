//! Keeps the secrets of the command line out of what is printed and saved.

/// A URL in the wrong place on the command line would be quoted, secret and all.
pub(crate) fn without_urls(text: String) -> String {
    let has_secret = |word: &String| {
        let Some((_, rest)) = word.split_once("://") else { return false };
        let account = rest.rsplit_once('@').unwrap_or_default().0;
        account.contains(['%', ':']) || rest.contains("target_password=")
    };
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    words.filter(has_secret).fold(text, |text, url| text.replace(&url, "<URL>"))
}
