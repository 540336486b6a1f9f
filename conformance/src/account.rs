//! What one end proves itself with in CHAP.

/// A CHAP name with its secret. It has no `Debug`, so that the secret cannot slip into a message.
#[derive(Clone, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Account {
    pub name: String,
    pub secret: String,
}
