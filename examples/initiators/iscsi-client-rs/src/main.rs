//! `fabricheck serve --exec iscsi-client-rs-driver`. It does no discovery and no mutual CHAP.

use std::env::var;
use std::sync::Arc;

use anyhow::{Result, ensure};
use iscsi_client_rs::cfg::config::{AuthConfig, ChapConfig, Config};
use iscsi_client_rs::client::pool_sessions::Pool;
use iscsi_client_rs::control_block::{read::build_read10, write::build_write10};
use iscsi_client_rs::state_machine::{read_states::ReadCtx, write_states::WriteCtx};

const BLOCK: usize = 512;

// With more threads, about one run in sixty loses a response to a race within the crate.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let config = config()?;
    let pool = Arc::new(Pool::new(&config));
    pool.attach_self();
    let session = pool.login_sessions_from_cfg(&config).await?[0];

    let lun = var("FABRICHECK_LUN")?.parse::<u64>()? << 48;
    let writes = matches!(var("FABRICHECK_WORK")?.as_str(), "write" | "load");
    // It fails any read of more than one burst, and then no case could be judged.
    for (first, blocks) in [(0, 1), (8, 24), (2048, 400)] {
        let data = vec![u8::from(writes); usize::from(blocks) * BLOCK];
        let mut cdb = [0; 16];
        if writes {
            build_write10(&mut cdb, first, blocks, 0, 0);
            pool.execute_with(session, 0, |connection, tag, cmd_sn, stat_sn| {
                WriteCtx::new(connection, lun, tag, cmd_sn, stat_sn, cdb, data.clone())
            })
            .await?;
        }
        build_read10(&mut cdb, first, blocks, 0, 0);
        let read = pool.execute_with(session, 0, |connection, tag, cmd_sn, stat_sn| {
            ReadCtx::new(connection, lun, tag, cmd_sn, stat_sn, data.len() as u32, cdb)
        });
        let read = read.await?.data;
        ensure!(read.len() == data.len() && (!writes || read == data), "a read gave wrong data");
    }
    pool.logout_session(session).await
}

fn config() -> Result<Config> {
    let mut config: Config = serde_yaml::from_str(include_str!("config.yaml"))?;
    config.login.identity.target_name = var("FABRICHECK_TARGET")?;
    config.login.transport.target_address = var("FABRICHECK_PORTAL")?;
    if let (Ok(username), Ok(secret)) = (var("FABRICHECK_CHAP_USER"), var("FABRICHECK_CHAP_SECRET"))
    {
        config.login.auth = AuthConfig::Chap(ChapConfig { username, secret });
    }
    Ok(config)
}
