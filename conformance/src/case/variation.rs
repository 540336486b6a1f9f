//! The paths of which a bug may hide behind just one.

use super::*;

/// Named rows of values for `$name`.
pub(crate) type Rows = Ordered<Ordered<serde_yaml::Value>>;

choices! {
    #[derive(Copy, Eq)]
    Axis {
        Route,
        Digests,
        Data,
        Session,
        Close,
    }
}

options! {
    /// A value on each axis. The driver chooses for those that are left out.
    #[derive(Copy)]
    Setting {
        route: Option<Route>,
        digests: Option<DigestChoice>,
        data: Option<DataMode>,
        session: Option<SessionKind>,
        close: Option<Closing>,
    }
}

choices! {
    /// A legal way through the login stages.
    #[derive(Copy, Default, Eq)]
    Route {
        /// Security, operational, full feature.
        #[default]
        Full,
        SkipSecurity,
        SkipOperational,
        /// Both stages, with an exchange in each that asks for no transit.
        Lingering,
        /// Both stages, with the text of each cut in two by the C bit.
        Continued,
    }
}

choices! {
    #[derive(Copy, Default, Eq)]
    DigestChoice {
        #[default]
        None,
        Header,
        Data,
        Both,
    }
}

choices! {
    /// How write data may travel before an R2T.
    #[derive(Copy, Default, Eq)]
    DataMode {
        /// InitialR2T=Yes, ImmediateData=No.
        Solicited,
        /// InitialR2T=Yes, ImmediateData=Yes.
        #[default]
        Immediate,
        /// InitialR2T=No, ImmediateData=No.
        Unsolicited,
        /// InitialR2T=No, ImmediateData=Yes.
        Both,
    }
}

choices! {
    #[derive(Copy, Default, Eq)]
    SessionKind {
        #[default]
        Normal,
        Discovery,
        /// A discovery session that names the target. It is not a value of the `session` axis.
        NamedDiscovery,
    }
}

impl DigestChoice {
    /// The values of HeaderDigest and DataDigest.
    pub fn keys(self) -> [(&'static str, &'static str); 2] {
        let value = |alone| if self == alone || self == Self::Both { "CRC32C" } else { "None" };
        [("HeaderDigest", value(Self::Header)), ("DataDigest", value(Self::Data))]
    }
}

impl DataMode {
    /// The values of InitialR2T and ImmediateData.
    pub fn keys(self) -> [(&'static str, &'static str); 2] {
        let (initial_r2t, immediate_data) = match self {
            Self::Solicited => ("Yes", "No"),
            Self::Immediate => ("Yes", "Yes"),
            Self::Unsolicited => ("No", "No"),
            Self::Both => ("No", "Yes"),
        };
        [("InitialR2T", initial_r2t), ("ImmediateData", immediate_data)]
    }
}

impl Axis {
    /// `base` with each value of this axis in turn, and the value's label.
    pub(super) fn spread(self, base: Setting) -> Vec<(String, Setting)> {
        macro_rules! over {
            ($field:ident: $type:ident: $($value:ident),*) => {
                [$($type::$value),*]
                    .map(|value| {
                        let label = format!("{}={}", spelling(&self), spelling(&value));
                        (label, Setting { $field: Some(value), ..base })
                    })
                    .into()
            };
        }
        match self {
            Self::Route => {
                over!(route: Route: Full, SkipSecurity, SkipOperational, Lingering, Continued)
            }
            Self::Digests => over!(digests: DigestChoice: None, Header, Data, Both),
            Self::Data => over!(data: DataMode: Solicited, Immediate, Unsolicited, Both),
            Self::Session => over!(session: SessionKind: Normal, Discovery),
            Self::Close => over!(close: Closing: Fin, Rst, Silence),
        }
    }
}
