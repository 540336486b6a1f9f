//! Keeps a CHAP secret that is on the command line out of all that we print.

/// `text`, with `<URL>` for each URL of the command line that may hold a secret. One in the wrong
/// place would be quoted, secret and all.
pub(crate) fn without_urls(text: String) -> String {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    hide(text, &words.skip(1).collect::<Vec<_>>())
}

/// Whether a word sets a secret, or is all or part of a URL with one. It may be mistyped in any way.
fn may_hold_a_secret(word: &str) -> bool {
    let (has_scheme, rest) = word.split_once("://").map_or((false, word), |(_, it)| (true, it));
    let has_account = rest.rsplit_once('@').is_some_and(|(account, place)| {
        // A space in a secret parts the URL from its end.
        let is_end = !has_scheme && !account.contains('/') && place.matches('/').count() == 2;
        account.contains(['%', ':']) || is_end
    });
    let portal = rest.split('/').next().unwrap_or_default();
    let has_bad_port = portal
        .rsplit_once(':')
        .is_some_and(|(_, port)| !port.ends_with(']') && port.parse::<u16>().is_err());
    has_account
        || ["password=", "secret=", "target_user="]
            .iter()
            .any(|it| rest.to_lowercase().contains(it))
        || has_scheme
            && (has_bad_port || rest.contains(['%', '?']) || portal.matches('@').count() > 1)
}

fn hide(text: String, words: &[String]) -> String {
    let urls = words.iter().flat_map(|word| urls_in(word)).filter(|url| may_hold_a_secret(url));
    // A path that exists is no URL, whatever its name.
    let mut urls: Vec<_> = urls.filter(|url| !std::path::Path::new(url).exists()).collect();
    urls.sort_by_key(|url| std::cmp::Reverse(url.len()));
    urls.into_iter().fold(text, |text, url| {
        let quoted = format!("{url:?}");
        text.replace(&quoted[1..quoted.len() - 1], "<URL>").replace(url, "<URL>")
    })
}

/// The parts of an argument that may be URLs: itself, a flag's value, or the words of a command.
fn urls_in(word: &str) -> Vec<&str> {
    let flag =
        word.split_once('=').filter(|(flag, _)| flag.starts_with("--") && !flag.contains(':'));
    let word = flag.map_or(word, |(_, value)| value);
    match word.split_once(' ') {
        Some((program, _)) if !program.contains(":/") => {
            // A variable only stands for a secret.
            word.split([' ', '\'', '"']).filter(|it| !it.contains(['$', '{'])).collect()
        }
        _ => vec![word],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_hidden_however_it_is_mistyped_and_quoted() {
        for word in [
            "iscsi://me%hush@h/t/0",
            "iscsi:/me:hush@h/t/0",
            "iscsi://me:hush/t/0",
            "iscsi://me@hush@h/t/0",
            "iscsi://me%a \"hush\\@h/t/0",
            "iscsi://h/t/0?target_user=it%hush",
            "srp://h/t/0?hush",
            "hush@h/t/0",
            "target_password=hush",
            "LIBISCSI_CHAP_PASSWORD=hush",
            "FABRICHECK_CHAP_SECRET=hush",
        ] {
            for argument in [word.to_owned(), format!("--flag={word}")] {
                assert_eq!(hide(format!("{word} {word:?}"), &[argument]), r#"<URL> "<URL>""#);
            }
        }
    }

    #[test]
    fn the_rest_of_the_command_line_is_shown() {
        let words = [
            "iscsi://me@[::1]/iqn.a:b/0",
            "login/routes@route=full",
            "/job@2/a/b",
            "sh -c 'a $U%$S@$P/t/0'",
        ];
        assert_eq!(hide(words.join(" "), &words.map(String::from)), words.join(" "));
        let command = "sh -c 'iscsi-inq iscsi://me%hush@h/t/0'";
        assert_eq!(hide(command.into(), &[command.into()]), "sh -c 'iscsi-inq <URL>'");
    }
}
