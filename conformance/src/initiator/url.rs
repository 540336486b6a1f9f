//! Target URLs, as libiscsi writes them.

use std::fmt;

use percent_encoding::percent_decode_str;

use crate::transport::Transport;

/// Flat space addressing reaches no further.
const MAX_LUN: u16 = 0x3fff;

/// `iscsi://[user[%secret]@]host[:port]/target-iqn/lun[?target_user=…&target_password=…]`
#[derive(Clone, PartialEq)]
pub(super) struct Url {
    pub transport: Transport,
    pub user: Option<String>,
    pub secret: Option<String>,
    pub target_user: Option<String>,
    pub target_secret: Option<String>,
    /// With its port.
    pub host: String,
    pub target: String,
    pub lun: u16,
}

impl Url {
    /// An error never quotes the URL, as any part of a mistyped one may be a secret.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (transport, rest) = match text.split_once("://") {
            Some(("iscsi", rest)) => (Transport::Tcp, rest),
            Some(("iser", rest)) => (Transport::Iser, rest),
            _ => return Err("it does not start with iscsi://, iser://, srp:// or lab:"),
        };
        let (rest, query) = rest.split_at(rest.find("?target_").unwrap_or(rest.len()));
        let argument = |name| {
            let mut arguments = query.trim_start_matches('?').split('&');
            arguments.find_map(|it| it.strip_prefix(name)).map(str::to_owned)
        };
        let (account, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, secret) = match account.split_once(['%', ':']) {
            Some((user, secret)) => (user, Some(secret.to_owned())),
            None => (account, None),
        };

        let [host, target, lun] = rest.split('/').collect::<Vec<_>>()[..] else {
            return Err("it needs a host, a target name and a LUN, with a slash between each");
        };
        let port = host.rsplit_once(':').map(|(_, port)| port).filter(|_| !host.ends_with(']'));
        if host.is_empty() || target.is_empty() {
            return Err("its host or its target name is empty");
        }
        if port.is_some_and(|port| port.parse::<u16>().is_err()) {
            return Err("its port is not a number up to 65535");
        }
        Ok(Self {
            transport,
            user: Some(user.to_owned()).filter(|user| !user.is_empty()),
            secret,
            target_user: argument("target_user="),
            target_secret: argument("target_password="),
            host: if port.is_some() { host.to_owned() } else { format!("{host}:3260") },
            target: percent_decode_str(target).decode_utf8_lossy().into_owned(),
            lun: (lun.parse().ok().filter(|&lun| lun <= MAX_LUN))
                .ok_or("its LUN is not a number up to 16383")?,
        })
    }
}

/// The URL without its secrets.
impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.transport == Transport::Iser { "iser" } else { "iscsi" };
        let user = self.user.as_ref().map_or(String::new(), |user| format!("{user}@"));
        write!(f, "{scheme}://{user}{}/{}/{}", self.host, self.target, self.lun)?;
        self.target_user.iter().try_for_each(|user| write!(f, "?target_user={user}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_may_hold_any_separator_and_are_not_shown() {
        let text = "iscsi://me%a@b/c%d@[::1]/iqn.x%3ay/3?target_user=it&target_password=e@f/g";
        let url = Url::parse(text).unwrap();
        assert_eq!(url.secret.as_deref(), Some("a@b/c%d"));
        assert_eq!(url.target_secret.as_deref(), Some("e@f/g"));
        assert_eq!(url.to_string(), "iscsi://me@[::1]:3260/iqn.x:y/3?target_user=it");
    }

    #[test]
    fn an_error_names_the_part_that_is_wrong() {
        for (text, part) in [
            ("http://h/t/0", "start with"),
            ("iscsi://h/t", "a LUN"),
            ("iscsi://h:port/t/0", "its port"),
            ("iscsi:///t/0", "empty"),
            ("iscsi://h/t/16384", "its LUN"),
        ] {
            assert!(Url::parse(text).err().unwrap().contains(part), "{text}");
        }
    }
}
