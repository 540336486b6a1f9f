//! Target URLs, as libiscsi reads them.

use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv6Addr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::case::Transport;

/// Flat space addressing reaches no further.
const MAX_LUN: u16 = 0x7fff;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b':').remove(b'_');

/// The arguments that choose what a login offers: name, value, and the key and value that they stand for.
const OFFERS: [(&str, &str, &str, &str); 6] = [
    ("auth", "md5", "CHAP_A", "5"),
    ("auth", "sha1", "CHAP_A", "6"),
    ("header_digest", "crc32c", "HeaderDigest", "CRC32C"),
    ("header_digest", "none", "HeaderDigest", "None"),
    ("data_digest", "crc32c", "DataDigest", "CRC32C"),
    ("data_digest", "none", "DataDigest", "None"),
];

/// `iscsi://[user[%secret]@]host[:port][,tag]/target-iqn/lun[?argument[&argument]…]`
#[derive(Clone, Default, PartialEq)]
pub(super) struct Url {
    pub iser: bool,
    pub initiator_account: AccountParts,
    pub target_account: AccountParts,
    /// With its port.
    pub host: String,
    pub target: String,
    pub lun: u16,
    /// Login keys, with the values to offer.
    pub offers: BTreeMap<&'static str, &'static str>,
    /// The unit serial number that the LUN must have.
    pub serial: Option<String>,
    /// It has no `%`, so its user was taken to end at a colon.
    pub split_at_colon: bool,
    pub has_unknown_argument: bool,
}

/// What a URL says of a CHAP account. Neither part is percent-decoded.
#[derive(Clone, Default, PartialEq)]
pub(super) struct AccountParts {
    pub user: Option<String>,
    pub secret: Option<String>,
}

impl AccountParts {
    fn shown_user(&self) -> Option<&str> {
        self.user.as_deref().filter(|user| !has_stray_colon(user))
    }
}

impl Url {
    /// An error never quotes the URL, as any part of a mistyped one may be a secret.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (iser, rest) = match text.split_once("://") {
            Some(("iscsi", rest)) => (false, rest),
            Some(("iser", rest)) => (true, rest),
            _ => return Err("it does not start with iscsi://, iser://, srp:// or lab:"),
        };
        let read = |(account, place, query)| {
            let mut url = Self { iser, ..Self::default() };
            url.read_place(place).map(|()| (url, account, query))
        };
        let mut readings = divisions(rest).map(read);
        let first = readings.next().expect("any text has a division");
        let (mut url, account, query) =
            first.or_else(|error| readings.find_map(Result::ok).ok_or(error))?;
        account.map_or(Ok(()), |account| url.read_account(account))?;
        url.read_arguments(query)?;
        Ok(url)
    }

    pub fn transport(&self) -> Transport {
        if self.iser { Transport::Iser } else { Transport::Tcp }
    }

    /// Whether the user and the secret together are an iSCSI name.
    pub fn is_split_within_an_iqn(&self) -> bool {
        let AccountParts { user: Some(start), secret: Some(end) } = &self.initiator_account else {
            return false;
        };
        let is_legal = |c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.' | ':' | '_');
        self.split_at_colon && start.starts_with("iqn.") && end.chars().all(is_legal)
    }

    /// Takes the colon that was read as the start of the secret as part of the user.
    pub fn rejoin_user(&mut self) {
        let AccountParts { user, secret } = &mut self.initiator_account;
        *user = user.take().zip(secret.take()).map(|(start, end)| format!("{start}:{end}"));
        self.split_at_colon = false;
    }

    fn read_account(&mut self, account: &str) -> Result<(), &'static str> {
        if account.contains('@') && !account.contains(['%', ':']) {
            return Err("a user with @ in it must end with %, even if no secret follows");
        }
        let parts = account.split_once('%').or_else(|| account.split_once(':'));
        self.split_at_colon = parts.is_some() && !account.contains('%');
        self.initiator_account = AccountParts {
            user: Some(parts.map_or(account, |(user, _)| user).to_owned()),
            secret: parts.map(|(_, secret)| secret.to_owned()),
        };
        Ok(())
    }

    fn read_place(&mut self, place: &str) -> Result<(), &'static str> {
        let [portal, target, lun] = place.split('/').collect::<Vec<_>>()[..] else {
            return Err("it needs a host, a target name and a LUN, with a slash between each");
        };
        if portal.is_empty() || target.is_empty() {
            return Err("its host or its target name is empty");
        }
        // SendTargets gives a portal with its group's tag.
        self.host = with_port(portal.rsplit_once(',').map_or(portal, |(portal, _)| portal), 3260)?;

        let is_escape =
            |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        let name = percent_decode_str(target).decode_utf8().ok();
        self.target = (name.filter(|_| target.split('%').skip(1).all(is_escape)))
            .filter(|name| !name.contains(char::is_control) && !name.contains("password="))
            .ok_or("its target name has a % that escapes no character, or holds an argument")?
            .into_owned();
        self.lun = (lun.trim_start().parse().ok().filter(|&lun| lun <= MAX_LUN))
            .ok_or("its LUN is not a number up to 32767")?;
        Ok(())
    }

    /// Of two with one name, the last counts.
    fn read_arguments(&mut self, query: &str) -> Result<(), &'static str> {
        for argument in query.split('&').filter(|it| !it.is_empty()) {
            let (name, value) = argument.split_once('=').unwrap_or((argument, ""));
            match name {
                "iser" => self.iser = true,
                "target_user" => self.target_account.user = Some(value.into()),
                "target_password" => self.target_account.secret = Some(value.into()),
                "force_usn" => self.serial = Some(value.to_owned()).filter(|it| !it.is_empty()),
                _ if OFFERS.iter().any(|offer| offer.0 == name) => {
                    let offer = OFFERS.iter().find(|offer| (offer.0, offer.1) == (name, value));
                    let &(.., key, value) = offer.ok_or(
                        "header_digest and data_digest take crc32c or none, and auth md5 or sha1",
                    )?;
                    self.offers.insert(key, value);
                }
                _ => self.has_unknown_argument = true,
            }
        }
        match &self.target_account {
            AccountParts { user: Some(user), secret: None } if may_run_into_a_secret(user) => {
                Err("its target_user may have a secret in it; that goes in &target_password=, \
                     which may be empty")
            }
            _ => Ok(()),
        }
    }
}

/// The ways to cut a URL into account, place and arguments. The first is libiscsi's: at the first `?`
/// and the first `@`. The others serve where that makes no sense, as a secret has one of the two in it.
fn divisions(text: &str) -> impl Iterator<Item = (Option<&str>, &str, &str)> {
    let ends = text.match_indices('?').map(|(at, _)| (&text[..at], &text[at + 1..]));
    ends.chain([(text, "")]).flat_map(|(start, query)| {
        let accounts = start.match_indices('@').map(|(at, _)| at);
        let accounts = accounts.map(move |at| (Some(&start[..at]), &start[at + 1..], query));
        accounts.chain((!start.contains('@')).then_some((None, start, query)))
    })
}

/// `host[:port]`, with the port. What is no host name never gets to a name server.
pub(crate) fn with_port(portal: &str, default_port: u16) -> Result<String, &'static str> {
    let (host, port) = match portal.rsplit_once(':').filter(|_| !portal.ends_with(']')) {
        Some((host, port)) => (host, port.parse().or(Err("its port is not a number up to 65535"))?),
        None => (portal, default_port),
    };
    let host = host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(host);
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    };
    let (address, zone) = host.split_once('%').unwrap_or((host, "0"));
    if address.parse::<Ipv6Addr>().is_ok() && is_name(zone) {
        Ok(format!("[{host}]:{port}"))
    } else if is_name(host) {
        Ok(format!("{host}:{port}"))
    } else {
        Err("its host is neither a name nor an address")
    }
}

/// Whether `name` is a user with its secret stuck on, by a slip of the separator.
pub(crate) fn ends_with_secret(name: &str, secret: &str) -> bool {
    // A short one may be there by chance.
    let user = name.strip_suffix(secret).filter(|_| secret.len() >= 8);
    user.is_some_and(|user| user.ends_with(|c: char| !c.is_alphanumeric()))
}

/// Whether a name has something in it that a user may have meant to part it from its secret.
fn may_run_into_a_secret(name: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "-._@:".contains(c);
    has_stray_colon(name) || !name.chars().all(is_plain)
}

/// Only an iSCSI name is expected to have colons. In any other user, one may be the start of a secret.
fn has_stray_colon(name: &str) -> bool {
    name.contains(':') && !["iqn.", "eui.", "naa."].iter().any(|start| name.starts_with(start))
}

/// The URL without its secrets. It parses back to the same target, and to the same users unless
/// one has a stray colon.
impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.iser { "iser://" } else { "iscsi://" })?;
        if let Some(user) = self.initiator_account.shown_user() {
            write!(f, "{user}{}@", if user.contains([':', '@']) { "%" } else { "" })?;
        }
        write!(f, "{}/{}/{}", self.host, utf8_percent_encode(&self.target, ESCAPED), self.lun)?;

        let target_user = self.target_account.shown_user().into_iter().map(|user| {
            let end = if may_run_into_a_secret(user) { "&target_password=" } else { "" };
            format!("target_user={user}{end}")
        });
        let offers = OFFERS.iter().filter(|(.., key, value)| self.offers.get(key) == Some(value));
        let arguments = target_user
            .chain(offers.map(|(name, value, ..)| format!("{name}={value}")))
            .chain(self.serial.iter().map(|serial| format!("force_usn={serial}")));
        arguments.enumerate().try_for_each(|(index, argument)| {
            write!(f, "{}{argument}", if index == 0 { '?' } else { '&' })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_may_hold_any_separator_and_are_not_shown() {
        let text = "iscsi://me%a@b/c%d?e@[::1]/iqn.x%3ay/3?target_user=it&target_password=e@f/g";
        let url = Url::parse(text).unwrap();
        assert_eq!(url.initiator_account.secret.as_deref(), Some("a@b/c%d?e"));
        assert_eq!(url.target_account.secret.as_deref(), Some("e@f/g"));
        assert_eq!(url.to_string(), "iscsi://me@[::1]:3260/iqn.x:y/3?target_user=it");
    }

    #[test]
    fn what_is_shown_parses_back_to_the_same() {
        for (text, shown) in [
            ("iscsi://iqn.a:b%s:t@h/t/0", "iscsi://iqn.a:b%@h:3260/t/0"),
            ("iscsi://me:s:t@h/t/0", "iscsi://me@h:3260/t/0"),
            ("iscsi://me@example.com%s@h/t/0", "iscsi://me@example.com%@h:3260/t/0"),
            ("iscsi://me%s@h/a@b/0", "iscsi://me@h:3260/a%40b/0"),
            ("iscsi://h:1,2/a%2fb%25%3f/+01", "iscsi://h:1/a%2Fb%25%3F/1"),
            ("iscsi://::1:5/t/16640?", "iscsi://[::1]:5/t/16640"),
            ("iscsi://[fe80::1%eth0],1/t/0", "iscsi://[fe80::1%eth0]:3260/t/0"),
            (
                "iscsi://h/t/0?target_user=it@example.com",
                "iscsi://h:3260/t/0?target_user=it@example.com",
            ),
            ("iscsi://h/t/0?iser", "iser://h:3260/t/0"),
            ("iser://h/t/0?x=s&&y", "iser://h:3260/t/0"),
            (
                "iscsi://h/t/0?header_digest=none&target_user=iqn.a:b&header_digest=crc32c",
                "iscsi://h:3260/t/0?target_user=iqn.a:b&header_digest=crc32c",
            ),
            (
                "iscsi://h/t/0?force_usn=7&data_digest=none&auth=sha1",
                "iscsi://h:3260/t/0?auth=sha1&data_digest=none&force_usn=7",
            ),
            (
                "iscsi://h/t/0?target_password=s&target_user=a%b@c",
                "iscsi://h:3260/t/0?target_user=a%b@c&target_password=",
            ),
        ] {
            let [url, again] = [text, shown].map(|text| Url::parse(text).unwrap());
            assert_eq!([url.to_string(), again.to_string()], [shown; 2]);
            assert_eq!(again.target, url.target);
            assert_eq!(again.initiator_account.user, url.initiator_account.user);
        }
    }

    #[test]
    fn an_error_names_the_part_that_is_wrong() {
        for (text, part) in [
            ("http://h/t/0", "start with"),
            ("iscsi://h/t", "a LUN"),
            ("iscsi://h:port/t/0", "its port"),
            ("iscsi:///t/0", "empty"),
            ("iscsi://h/t/32768", "its LUN"),
            ("iscsi://me%secret/t/0", "its host"),
            ("iscsi://me@secret@h/t/0", "end with %"),
            ("iscsi://h/t%secret/0", "its target name"),
            ("iscsi://h/t/0?header_digest=md5", "crc32c or none"),
            ("iscsi://h/t/0?target_user=it%secret", "target_password"),
        ] {
            assert!(Url::parse(text).err().unwrap().contains(part), "{text}");
        }
    }
}
