//! The command line's way to name a target.

use std::net::ToSocketAddrs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::endpoint::{Credentials, Endpoint, INITIATOR_NAME};
use super::url::Url;
use crate::case::read_text;
use crate::guard::{Guard, GuardedConnector, GuardedFabric, Protocol};
use crate::iser::{self, IserConnector};
use crate::lab::{LabOptions, RelayConnector};
use crate::report::BadInput;
use crate::transport::{Connector, TcpConnector, Transport};
use crate::verbs;

/// The arguments that name a target.
#[derive(clap::Args)]
pub(crate) struct TargetArgs {
    /// iscsi://[user[%secret]@]host[:port]/target-iqn/lun, iser://… alike, srp://…, or lab:tcp, lab:iser, lab:srp, lab:tgt-iser
    #[arg(value_name = "URL", required = true)]
    pub url: Option<String>,
    /// The name to log in with; for SRP, the initiator port as 32 hex digits
    #[arg(long, value_name = "IQN", default_value = INITIATOR_NAME)]
    initiator_name: String,
    /// Read the CHAP secret of the URL's user from this file [env: FABRICHECK_CHAP_SECRET]
    #[arg(long, value_name = "FILE")]
    chap_secret_file: Option<PathBuf>,
    /// For mutual CHAP, read the secret of the URL's ?target_user= from this file [env: FABRICHECK_TARGET_CHAP_SECRET]
    #[arg(long, value_name = "FILE")]
    target_chap_secret_file: Option<PathBuf>,
    /// Use the credentials only with this second target on the same portal, and run the CHAP cases there
    #[arg(long, value_name = "IQN")]
    chap_target: Option<String>,
    #[command(flatten)]
    pub lab: LabOptions,
}

impl TargetArgs {
    pub fn transport(&self) -> Result<Transport> {
        match self.url.as_deref() {
            None | Some("lab:tcp") => Ok(Transport::Tcp),
            Some("lab:iser" | "lab:tgt-iser") => Ok(Transport::Iser),
            Some(url) if url == "lab:srp" || url.starts_with("srp://") => Ok(Transport::Srp),
            Some(_) => Ok(self.parse()?.transport),
        }
    }

    /// The initiator name, if the user gave one.
    pub fn given_name(&self) -> Option<&str> {
        Some(self.initiator_name.as_str()).filter(|&name| name != INITIATOR_NAME)
    }

    /// Finds the iSCSI target, or boots it. All that is sent to a URL passes `guard`.
    pub fn open(&self, guard: &Arc<Guard>) -> Result<Endpoint> {
        match self.url.as_deref() {
            Some("lab:tcp") => {
                let lab = self.lab.start(Transport::Tcp)?;
                let endpoint = Endpoint::in_lab(Arc::new(RelayConnector::new(lab.clone())));
                return Ok(Endpoint { about: lab.about(), lab: Some(lab), ..endpoint });
            }
            Some("lab:iser") => return iser::linux_target(&self.lab),
            Some("lab:tgt-iser") => return iser::tgt_target(&self.lab, INITIATOR_NAME),
            _ => {}
        }
        let url = self.parse()?;
        let address = (url.host.to_socket_addrs().ok().and_then(|mut found| found.next()))
            .with_context(|| BadInput("the URL's host is not known".into()))?;
        let guard = Arc::clone(guard);
        let connector: Arc<dyn Connector> = match url.transport {
            Transport::Iser => {
                let fabric =
                    GuardedFabric { fabric: verbs::local()?, protocol: Protocol::Iser, guard };
                Arc::new(IserConnector::new(Arc::new(fabric), address, None))
            }
            _ => Arc::new(GuardedConnector { connector: TcpConnector(address), guard }),
        };

        let mut plain = Endpoint::new(connector, &url.target, url.lun);
        plain.initiator.clone_from(&self.initiator_name);
        plain.about.insert("url".into(), url.to_string());
        let (file, target_file) = (&self.chap_secret_file, &self.target_chap_secret_file);
        let guarded = Endpoint {
            credentials: credentials(url.user, url.secret, file.as_deref(), "chap")?,
            target_credentials: credentials(
                url.target_user,
                url.target_secret,
                target_file.as_deref(),
                "target-chap",
            )?,
            ..plain.clone()
        };
        Ok(match self.chap_target.clone() {
            Some(target) => {
                Endpoint { chap_twin: Some(Box::new(Endpoint { target, ..guarded })), ..plain }
            }
            None => guarded,
        })
    }

    /// These arguments again, without the secrets.
    pub fn words(&self) -> Vec<String> {
        let url = self.parse().map(|url| url.to_string()).ok().or_else(|| self.url.clone());
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let flags = [
            (
                "--initiator-name",
                Some(self.initiator_name.clone()).filter(|it| it != INITIATOR_NAME),
            ),
            ("--chap-secret-file", path(&self.chap_secret_file)),
            ("--target-chap-secret-file", path(&self.target_chap_secret_file)),
            ("--chap-target", self.chap_target.clone()),
        ];
        let flags = flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        url.into_iter().chain(flags.flatten()).chain(self.lab.flags()).collect()
    }

    fn parse(&self) -> Result<Url> {
        Url::parse(self.url.as_deref().unwrap_or_default()).or_else(|cause| {
            bail!(BadInput(format!(
                "bad URL: {cause}; expected iscsi://[user[%secret]@]host[:port]/target-iqn/lun"
            )))
        })
    }
}

/// The secret comes from the URL, or else the file, or else the environment.
fn credentials(
    name: Option<String>,
    in_url: Option<String>,
    file: Option<&Path>,
    kind: &str,
) -> Result<Option<Credentials>> {
    let Some(name) = name else {
        if in_url.is_some() || file.is_some() {
            bail!(BadInput(format!("a {kind} secret is given, but the URL names no user for it")));
        }
        return Ok(None);
    };
    let variable = format!("FABRICHECK_{}_SECRET", kind.to_uppercase().replace('-', "_"));
    let in_file = file.map(read_text).transpose().context(BadInput("bad secret file".into()))?;
    let in_file = in_file.map(|text| text.trim_end_matches(['\r', '\n']).to_owned());
    let secret =
        in_url.or(in_file).or_else(|| std::env::var(&variable).ok()).with_context(|| {
            BadInput(format!(
                "the URL names a user with no secret: set {variable} or --{kind}-secret-file"
            ))
        })?;
    Ok(Some(Credentials { name, secret }))
}
