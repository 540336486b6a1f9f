//! Real targets on loopback, and the binary to point at them.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// A running `tgtd` or `istgt`, as `scripts/target.sh` sets it up. It ends when this is dropped.
pub struct Target {
    /// The target that asks for no authentication.
    pub url: String,
    process: Child,
    /// It holds that target's disk, as `open.img`.
    #[allow(dead_code, reason = "not every test binary looks at the disk")]
    pub folder: TempDir,
}

impl Target {
    /// Starts `tgt` or `istgt`.
    pub fn start(kind: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let log = std::fs::File::create(folder.path().join("log")).unwrap();
        // The target must not outlive a test that is killed.
        let process = Command::new("setpriv")
            .args(["--pdeathsig", "KILL"])
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/target.sh"))
            .args([kind, folder.path().to_str().unwrap(), &free_port().to_string()])
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();

        let path = folder.path().to_owned();
        let mut target = Self { url: String::new(), process, folder };
        let start = Instant::now();
        while !path.join("url").exists() {
            let is_alive = target.process.try_wait().unwrap().is_none();
            let log = std::fs::read_to_string(path.join("log")).unwrap();
            assert!(is_alive && start.elapsed().as_secs() < 90, "{kind} did not start: {log}");
            std::thread::sleep(Duration::from_millis(20));
        }
        target.url = std::fs::read_to_string(path.join("url")).unwrap().trim().to_owned();
        target
    }

    /// Runs `tgtadm` on a `tgtd`.
    #[allow(dead_code, reason = "not every test binary changes the target")]
    pub fn administer(&self, arguments: &[&str]) {
        let mut command = Command::new("tgtadm");
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
        command.env("TGT_IPC_SOCKET", self.folder.path().join("control"));
        assert!(command.args(arguments).status().unwrap().success(), "tgtadm {arguments:?}");
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        // tgtd ignores SIGTERM while it has a target.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A port of the loopback address on which nobody listens.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The binary under test.
pub fn fabricheck() -> Command {
    Command::new(env!("CARGO_BIN_EXE_fabricheck"))
}

/// What a command printed with `--json`.
pub fn json(output: &Output) -> serde_json::Value {
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|error| panic!("{error}: {}", String::from_utf8_lossy(&output.stderr)))
}
