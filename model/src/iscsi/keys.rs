//! The text keys of iSCSI and iSER: who may send each and when, its values, and how a result is reached.

use fabricheck_codec::iscsi::text::number;

use crate::judge::Party;

/// The definition of one key.
#[derive(Debug)]
pub struct Key {
    pub name: &'static str,
    pub phase: Phase,
    pub kind: Kind,
    pub default: Option<&'static str>,
    /// The one end that may send it; `None` for both.
    pub sender: Option<Party>,
    /// It may also be sent in the security stage.
    pub any_stage: bool,
    /// It means nothing in a discovery session.
    pub normal_only: bool,
    /// RFC 3720 did not have it, and its peers use the same version number.
    pub after_3720: bool,
    /// It belongs to iSER, which a peer need not support.
    pub iser: bool,
}

/// When a key may be sent.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Phase {
    Security,
    /// In the login of a session's first connection. The result holds for the session.
    LeadingLogin,
    Login,
    Always,
    FullFeature,
}

/// A key's values and result function. The numbers are the legal range.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Kind {
    Minimum(u32, u32),
    Maximum(u32, u32),
    And,
    Or,
    List,
    /// A number that each end states for itself.
    DeclaredNumber(u32, u32),
    /// Any other value that needs no answer of the same name.
    Declared,
    /// RFC 3720's markers, which are now always turned down.
    Obsolete,
}

/// Whether a value may only be an answer, and then sets nothing.
pub fn is_reserved(value: &str) -> bool {
    matches!(value, "Reject" | "Irrelevant" | "NotUnderstood")
}

impl Key {
    pub fn all() -> &'static [Self] {
        KEYS
    }

    pub fn find(name: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| key.name == name)
    }

    /// The value that holds for the key `name` until it is negotiated.
    pub fn default_of(name: &str) -> Option<&'static str> {
        Self::find(name)?.default
    }

    pub fn is_declared(&self) -> bool {
        matches!(self.kind, Kind::Declared | Kind::DeclaredNumber(..))
    }

    /// Whether `value` has the key's type and is in its range.
    pub fn admits(&self, value: &str) -> bool {
        match self.kind {
            Kind::Minimum(low, high)
            | Kind::Maximum(low, high)
            | Kind::DeclaredNumber(low, high) => {
                number(value).is_some_and(|value| (low.into()..=high.into()).contains(&value))
            }
            Kind::And | Kind::Or => matches!(value, "Yes" | "No"),
            Kind::List | Kind::Declared | Kind::Obsolete => true,
        }
    }

    const fn new(name: &'static str, phase: Phase, kind: Kind) -> Self {
        Self {
            name,
            phase,
            kind,
            default: None,
            sender: None,
            any_stage: false,
            normal_only: false,
            after_3720: false,
            iser: false,
        }
    }

    const fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }

    const fn sent_by(self, party: Party) -> Self {
        Self { sender: Some(party), ..self }
    }

    const fn any_stage(self) -> Self {
        Self { any_stage: true, ..self }
    }

    const fn normal_only(self) -> Self {
        Self { normal_only: true, ..self }
    }

    const fn iser(self) -> Self {
        Self { iser: true, ..self.after_3720() }
    }

    const fn after_3720(self) -> Self {
        Self { after_3720: true, ..self }
    }
}

const LENGTH: Kind = Kind::Minimum(512, 0xff_ffff);

const KEYS: &[Key] = {
    use Kind::*;
    use Party::*;
    use Phase::*;
    &[
        Key::new("AuthMethod", Security, List),
        Key::new("CHAP_A", Security, Declared),
        Key::new("CHAP_I", Security, Declared),
        Key::new("CHAP_C", Security, Declared),
        Key::new("CHAP_N", Security, Declared),
        Key::new("CHAP_R", Security, Declared),
        Key::new("HeaderDigest", Login, List).default("None"),
        Key::new("DataDigest", Login, List).default("None"),
        Key::new("MaxConnections", LeadingLogin, Minimum(1, 65535)).default("1").normal_only(),
        Key::new("SendTargets", FullFeature, Declared).sent_by(Initiator),
        Key::new("TargetName", Always, Declared).any_stage(),
        Key::new("InitiatorName", Login, Declared).sent_by(Initiator).any_stage(),
        Key::new("TargetAlias", Always, Declared).sent_by(Target).any_stage(),
        Key::new("InitiatorAlias", Always, Declared).sent_by(Initiator).any_stage(),
        Key::new("TargetAddress", Always, Declared).sent_by(Target).any_stage(),
        Key::new("TargetPortalGroupTag", Login, DeclaredNumber(0, 65535))
            .sent_by(Target)
            .any_stage(),
        Key::new("InitialR2T", LeadingLogin, Or).default("Yes").normal_only(),
        Key::new("ImmediateData", LeadingLogin, And).default("Yes").normal_only(),
        Key::new("MaxRecvDataSegmentLength", Always, DeclaredNumber(512, 0xff_ffff))
            .default("8192"),
        Key::new("MaxBurstLength", LeadingLogin, LENGTH).default("262144").normal_only(),
        Key::new("FirstBurstLength", LeadingLogin, LENGTH).default("65536").normal_only(),
        Key::new("DefaultTime2Wait", LeadingLogin, Maximum(0, 3600)).default("2"),
        Key::new("DefaultTime2Retain", LeadingLogin, Minimum(0, 3600)).default("20"),
        Key::new("MaxOutstandingR2T", LeadingLogin, Minimum(1, 65535)).default("1").normal_only(),
        Key::new("DataPDUInOrder", LeadingLogin, Or).default("Yes").normal_only(),
        Key::new("DataSequenceInOrder", LeadingLogin, Or).default("Yes").normal_only(),
        Key::new("ErrorRecoveryLevel", LeadingLogin, Minimum(0, 2)).default("0"),
        Key::new("SessionType", LeadingLogin, Declared)
            .default("Normal")
            .sent_by(Initiator)
            .any_stage(),
        Key::new("TaskReporting", LeadingLogin, List).default("RFC3720").normal_only().after_3720(),
        Key::new("iSCSIProtocolLevel", LeadingLogin, Minimum(0, 31))
            .default("1")
            .normal_only()
            .after_3720(),
        Key::new("X#NodeArchitecture", LeadingLogin, Declared).after_3720(),
        Key::new("IFMarker", Login, Obsolete),
        Key::new("OFMarker", Login, Obsolete),
        Key::new("IFMarkInt", Login, Obsolete),
        Key::new("OFMarkInt", Login, Obsolete),
        Key::new("RDMAExtensions", LeadingLogin, And).default("No").normal_only().iser(),
        Key::new("TargetRecvDataSegmentLength", Login, LENGTH).default("8192").iser(),
        Key::new("InitiatorRecvDataSegmentLength", Login, LENGTH).default("8192").iser(),
        Key::new("MaxOutstandingUnexpectedPDUs", LeadingLogin, DeclaredNumber(0, u32::MAX))
            .default("0")
            .iser(),
        Key::new("MaxAHSLength", LeadingLogin, DeclaredNumber(0, u32::MAX)).default("256").iser(),
        Key::new("TaggedBufferForSolicitedDataOnly", LeadingLogin, Declared)
            .default("No")
            .sent_by(Initiator)
            .iser(),
        Key::new("iSERHelloRequired", LeadingLogin, Declared)
            .default("No")
            .sent_by(Initiator)
            .iser(),
    ]
};
