//! The messages that a report shows around a finding.

use fabricheck_codec::iscsi::{Body, Pdu};
use fabricheck_model::Party;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A key and its value are cut here. The longest legal text value has 255 bytes.
const LONGEST_TEXT: usize = 400;
const MOST_KEYS: usize = 100;

/// One message, or one end of a connection.
#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
pub(crate) struct Exchange {
    pub frame: u64,
    pub connection: String,
    #[schemars(with = "String", extend("enum" = ["initiator", "target"]))]
    pub from: Party,
    pub summary: String,
    /// Names and values, in the order of the wire.
    pub fields: Vec<(String, String)>,
    /// It never arrived.
    pub dropped: bool,
}

impl Exchange {
    /// An arrow with no fields.
    pub(crate) fn bare(
        frame: u64,
        connection: impl Into<String>,
        from: Party,
        summary: impl Into<String>,
    ) -> Self {
        let (connection, summary) = (connection.into(), summary.into());
        Self { frame, connection, from, summary, fields: Vec::new(), dropped: false }
    }

    /// The text keys among the fields. Those of a header have names in snake case.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &(String, String)> {
        self.fields.iter().filter(|(name, _)| name.contains(char::is_uppercase))
    }

    pub(crate) fn of_pdu(
        frame: u64,
        connection: impl Into<String>,
        from: Party,
        pdu: &Pdu,
    ) -> Self {
        let header = pdu.fields().map(|field| {
            let value = field.read(&pdu.header);
            let shown =
                if value < 10 { value.to_string() } else { format!("{value} ({value:#x})") };
            (
                field.name.to_owned(),
                if field.name == "cdb" { format!("{value:032x}") } else { shown },
            )
        });
        let fields = header.chain(text_keys(pdu)).collect();
        Self { fields, ..Self::bare(frame, connection, from, pdu.to_string()) }
    }
}

/// A CHAP response lets its secret be guessed offline, so it is hidden. So is an entry without a
/// key, which may be the rest of one from the PDU before.
fn text_keys(pdu: &Pdu) -> Vec<(String, String)> {
    use Body::{LoginRequest, LoginResponse, TextRequest, TextResponse};
    if !matches!(pdu.body(), LoginRequest(_) | LoginResponse(_) | TextRequest(_) | TextResponse(_))
    {
        return Vec::new();
    }
    let cut = |text: &str| text.chars().take(LONGEST_TEXT).collect::<String>();
    let text = pdu.text();
    let pairs = text.pairs().take(MOST_KEYS).map(|pair| match pair.value.as_deref() {
        Some(_) if pair.key == "CHAP_R" => ("CHAP_R".into(), "(hidden)".into()),
        None => ("(no key)".into(), "(hidden)".into()),
        Some(value) => (cut(&pair.key), cut(value)),
    });
    pairs.collect()
}

#[cfg(test)]
mod tests {
    use fabricheck_codec::iscsi::{DataOut, LoginRequest};

    use super::*;

    fn values(pdu: Pdu) -> String {
        format!("{:?}", Exchange::of_pdu(1, "a", Party::Initiator, &pdu))
    }

    #[test]
    fn keys_are_shown_but_neither_chap_responses_nor_disk_data() {
        let data = &b"beef\0CHAP_N=alice\0CHAP_R=0xfeed\0"[..];
        let login = values(Pdu::new(LoginRequest::default()).with_data(data));
        assert!(login.contains("alice") && !login.contains("feed") && !login.contains("beef"));
        assert!(!values(Pdu::new(DataOut::default()).with_data(data)).contains("alice"));
    }
}
