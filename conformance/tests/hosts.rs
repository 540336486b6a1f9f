//! `fabricheck pair --hosts`, on two lab guests that run an ssh server forwarded on loopback.

mod guests;

use std::io::{self, BufRead, BufReader};
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use fabricheck_lab::{Config, Guest, Host, Kernel, Lab, Program, Side};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

const LIMIT: Duration = Duration::from_secs(120);
const NAME: &str = "iqn.2026-01.invalid.fabricheck:given";
const BYSTANDER: &str = "iqn.2026-01.invalid.fabricheck:bystander";

/// The account that ssh logs in to. Its key comes later, so that the guests' snapshot can be kept.
const SSH_SERVER: &str = "
mkdir -p /root/.ssh /etc/dropbear /dev/pts
echo root:x:0:0::/root:/bin/sh >/etc/passwd
echo root:x:0: >/etc/group
chmod 755 / && chmod 700 /root /root/.ssh
dropbear -R -s -p 127.0.0.1:22
";

/// Follows `TARGETS`. Over RDMA CM, ib_srpt looks for an ACL that bears its own address.
const TARGETS_OVER_RDMA: &str = r#"
for switch in iscsi/*/tpgt_1/np/*/iser; do echo 1 >"$switch"; done
group=$PWD/srpt/5054:00ff:fe00:0001/tpgt_1
mkdir -p "$group/lun/lun_0" "$group/acls/$1/lun_0"
ln -s "$PWD/core/rd_mcp_0/given" "$group/lun/lun_0/disk"
ln -s "$group/lun/lun_0" "$group/acls/$1/lun_0/disk"
echo 5555 >srpt/discovery_auth/rdma_cm_port
echo 1 >"$group/enable"
"#;

const TARGETS: &str = r#"
mount -t configfs none /sys/kernel/config
cd /sys/kernel/config/target
for name in given bystander; do
    disk=$PWD/core/rd_mcp_0/$name group=iscsi/iqn.2026-01.invalid.fabricheck:$name/tpgt_1
    mkdir -p "$disk" && echo rd_pages=8192 >"$disk/control" && echo 1 >"$disk/enable"
    mkdir -p "$group/lun/lun_0" "$group/np/$1:3260" "$group/np/$1:3261"
    ln -s "$disk" "$group/lun/lun_0/disk"
    for setting in authentication=0 generate_node_acls=1 cache_dynamic_acls=1 demo_mode_write_protect=0; do
        echo "${setting#*=}" >"$group/attrib/${setting%=*}"
    done
    echo 1 >"$group/enable"
done
"#;

/// With an `id_ext` that YAML would take for a number.
const ON_INFINIBAND: &str = "id_ext: 0002000300010002, \
    infiniband: {dgid: 'fe80:0000:0000:0000:5054:00ff:fe00:0001', service_id: 0x505400fffe000001}";

/// The marks show that each word arrived as it was written.
const LINK: &str = r#"
link:
  on: target
  cut: [sh, -c, 'printf %s "$1" >/cut; ip link set eth0 down', sh, "it's $(touch /oops); `x`"]
  restore: [sh, -c, 'ip link set eth0 up; rm /cut; echo >>/restored']
  seconds: 4
"#;
const CAPTURE: &str = "
capture:
  on: initiator
  command: [tcpdump, -Z, root, -i, eth0, -U, -w, '-', port, 3260]
";

fn recipe(script: &str) -> &'static str {
    fabricheck_recipes::file(script).unwrap()
}

fn hosts_file([initiator, target]: [u16; 2], rest: &str) -> String {
    let login = "ssh: root@127.0.0.1, identity: key, config: ssh_config";
    format!(
        "schema: 1\ninitiator: {{{login}, port: {initiator}}}\ntarget: {{{login}, port: {target}}}\n\
         disk: {{portal: '192.0.2.1:3260', name: '{NAME}', lun: 0}}\n{rest}"
    )
}

fn pair(folder: &Path, file: &str, args: &[&str]) -> Command {
    pair_over("tcp", folder, file, args)
}

fn pair_over(transport: &str, folder: &Path, file: &str, args: &[&str]) -> Command {
    fs::write(folder.join("hosts.yaml"), file).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricheck"));
    command
        .args(["pair", "--transport", transport, "--hosts"])
        .arg(folder.join("hosts.yaml"))
        .args(args);
    command
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

fn verdicts(output: &Output) -> Vec<String> {
    let report: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", stderr(output)));
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let cases = report["cases"].as_array().unwrap().iter();
    cases
        .map(|case| {
            format!("{} {}", text(&case["verdict"]), text(&case["reason"])).trim().to_owned()
        })
        .collect()
}

struct Hosts {
    lab: Lab,
    ports: [u16; 2],
    folder: TempDir,
}

impl Hosts {
    fn start() -> Self {
        Self::start_with(|_| {})
    }

    fn start_with(adjust: fn(&mut Config)) -> Self {
        let kernel = Kernel::find("linux-image-amd64").unwrap();
        let mut config = Config::new(kernel, env!("CARGO_BIN_EXE_fabricheck").into(), &["agent"]);
        let modules = "crc32c_generic configfs target_core_mod iscsi_target_mod iscsi_tcp sd_mod";
        config.modules = modules.split(' ').map(String::from).collect();
        let programs = [
            ("iscsid", "open-iscsi"),
            ("iscsiadm", "open-iscsi"),
            ("dropbear", "dropbear-bin"),
            ("tcpdump", "tcpdump"),
        ];
        config.programs = programs.map(|(name, package)| Program::new(name, package)).into();
        config.initiator_setup = [
            SSH_SERVER,
            recipe("open-iscsi/open-iscsi.sh"),
            "kernel_initiator=iqn.2025-01.org.fabricheck:lab-initiator; do_setup",
        ]
        .concat();
        config.target_setup = [SSH_SERVER, TARGETS].concat();
        adjust(&mut config);
        let lab = Lab::start(&config).unwrap();

        let folder = TempDir::new().unwrap();
        let mut keygen = Command::new("ssh-keygen");
        keygen.args(["-q", "-t", "ed25519", "-N", "", "-f", "key"]).current_dir(&folder);
        assert!(keygen.status().unwrap().success());
        let known = folder.path().join("known_hosts");
        let settings = format!(
            "IdentitiesOnly yes\nStrictHostKeyChecking accept-new\nUserKnownHostsFile {}\n",
            known.display()
        );
        fs::write(folder.path().join("ssh_config"), settings).unwrap();

        let key = fs::read_to_string(folder.path().join("key.pub")).unwrap();
        let ports = Side::BOTH.map(|side| {
            let script = r#"echo "$1" >/root/.ssh/authorized_keys"#;
            lab.guest(side).script("adding the key", script, &[&key], LIMIT).unwrap();
            forward_ssh(lab.guest(side).clone())
        });
        Self { lab, ports, folder }
    }

    fn pair(&self, rest: &str, args: &[&str]) -> Command {
        let mut command = pair(self.folder.path(), &hosts_file(self.ports, rest), args);
        command.args(["--json", "--allow-writes", "--allow-disruptive"]);
        command
    }

    fn ask(&self, side: Side, script: &str) -> String {
        self.lab.guest(side).script("a look", script, &[], LIMIT).unwrap().trim().to_owned()
    }

    fn await_true(&self, side: Side, condition: &str) {
        let start = Instant::now();
        while self.ask(side, &format!("if {condition}; then echo yes; fi")).is_empty() {
            assert!(start.elapsed() < LIMIT, "never true: {condition}");
            thread::sleep(Duration::from_millis(100));
        }
    }

    fn log_in(&self, name: &str) {
        let node = format!("iscsiadm -m node -T {name} -p 192.0.2.1:3260");
        self.ask(Side::Initiator, &format!("{node} -o new && {node} --login"));
    }

    /// Runs these steps with `script` as the initiator's "cut", which lets it act at a set point of the case.
    fn interfere(&self, steps: &str, script: &str, seconds: u8) -> String {
        let case = self.folder.path().join("case.yaml");
        fs::write(&case, format!("title: t\nsteps: [{steps}]")).unwrap();
        let link = format!(
            "link: {{on: initiator, cut: [sh, -ec, {script:?}], restore: [sync], seconds: {seconds}}}"
        );
        verdicts(&self.pair(&link, &[case.to_str().unwrap()]).output().unwrap()).remove(0)
    }

    fn records(&self) -> String {
        self.ask(Side::Initiator, "find /etc/iscsi/nodes -type f | sort | xargs md5sum")
    }

    fn sessions(&self) -> String {
        self.ask(Side::Initiator, "cat /sys/class/iscsi_session/*/targetname")
    }
}

/// Returns a loopback port that leads to the guest's ssh server.
fn forward_ssh(guest: Guest) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for near in listener.incoming().map_while(Result::ok) {
            let Ok((far, _)) = guest.connect((Ipv4Addr::LOCALHOST, 22).into(), LIMIT) else {
                return;
            };
            near.set_nodelay(true).unwrap();
            let (back, mut from) = (near.try_clone().unwrap(), far.clone());
            thread::spawn(move || (io::copy(&mut from, &mut &back), back.shutdown(Shutdown::Both)));
            thread::spawn(move || (io::copy(&mut &near, &mut far.clone()), far.close()));
        }
    });
    port
}

#[test]
#[ignore = "takes a minute"]
fn own_hosts_are_tested_and_left_as_they_were() {
    let _turn = guests::turn();
    let hosts = Hosts::start();
    hosts.log_in(BYSTANDER);
    let records = hosts.records();
    others_records_and_sessions_are_left_alone(&hosts);
    a_node_that_is_not_our_disk_is_not_written(&hosts);
    a_cut_or_a_capture_that_does_not_work_passes_nothing(&hosts);
    assert_eq!((hosts.records(), hosts.sessions()), (records, BYSTANDER.into()));
    the_link_comes_back_however_the_run_ends(&hosts);
}

const CUT_THEN_WRITE: &str = "login: {}, cut: {}, restore: {}, write: {blocks: 8}";

fn others_records_and_sessions_are_left_alone(hosts: &Hosts) {
    let node = format!("iscsiadm -m node -T {NAME}");
    let by_name = format!("echo 192.0.2.1 storage >/etc/hosts; {node} -p storage:3260 -o new");
    let other_portal = format!("{node} -p 192.0.2.1:3261");
    let is_refused = |message: &str| {
        let (before, output) = (hosts.records(), hosts.pair("", &[]).output().unwrap());
        assert!(stderr(&output).contains(message), "{}", stderr(&output));
        assert_eq!((output.status.code(), hosts.records()), (Some(3), before));
    };

    // They come while our session is up.
    let script = format!("{by_name}; {other_portal} -o new; {other_portal} --login");
    let verdict = hosts.interfere(CUT_THEN_WRITE, &script, 0);
    assert!(verdict.starts_with("inconclusive") && verdict.contains("has a session"), "{verdict}");
    let ports = hosts.ask(Side::Initiator, "cat /sys/class/iscsi_connection/*/persistent_port");
    assert_eq!((hosts.sessions(), &*ports), (format!("{BYSTANDER}\n{NAME}"), "3260\n3261"));
    let left = hosts.ask(Side::Initiator, &format!("ls /etc/iscsi/nodes/{NAME}"));
    assert_eq!(left, "192.0.2.1,3261\nstorage,3260");

    // They are there from the start.
    is_refused("already has a session");
    hosts.ask(Side::Initiator, &format!("{other_portal} --logout; {other_portal} -o delete"));
    is_refused("already has a node record");
    hosts.ask(Side::Initiator, &format!("{node} -o delete"));
}

fn a_node_that_is_not_our_disk_is_not_written(hosts: &Hosts) {
    let bystanders_disk =
        || hosts.ask(Side::Initiator, "dd if=/dev/sda count=8 iflag=direct | md5sum");
    let before = bystanders_disk();
    let verdict = hosts.interfere(CUT_THEN_WRITE, "rm /dev/sdb; mknod /dev/sdb b 8 0", 0);
    assert!(verdict.contains("/dev/sdb is not the session's disk"), "{verdict}");
    assert_eq!(bystanders_disk(), before);
    hosts.ask(Side::Initiator, "rm -f /dev/sdb");
}

fn a_cut_or_a_capture_that_does_not_work_passes_nothing(hosts: &Hosts) {
    let verdict =
        hosts.interfere("login: {}, cut: {}, write: {}, pause: {milliseconds: 4000}", ":", 0);
    assert_eq!(verdict, "inconclusive the disk still answered after `link.cut` had run");

    let case = hosts.folder.path().join("case.yaml");
    fs::write(&case, "title: t\nsteps: [pause: {milliseconds: 1}]").unwrap();
    let brief = CAPTURE.replace("-U,", "-U, -s, 128, -c, 30,");
    let output = hosts.pair(&brief, &[case.to_str().unwrap()]).output().unwrap();
    let verdict = verdicts(&output).remove(0);
    assert!(verdict.starts_with("inconclusive") && verdict.contains("ended before"), "{verdict}");
    assert!(stderr(&output).contains("Overwriting bytes 0 to 5242879"), "{}", stderr(&output));
}

fn the_link_comes_back_however_the_run_ends(hosts: &Hosts) {
    // A pulled cable, with the traffic judged. What needs the lab is skipped.
    let case = hosts.folder.path().join("pull.yaml");
    let steps = "[login: {}, write: {blocks: 8}, cut: {}, write: {background: true}, restore: {}, resume: {}]";
    fs::write(&case, format!("title: A pull\nsteps: {steps}")).unwrap();
    let case = case.to_str().unwrap();
    let output = hosts.pair(&[LINK, CAPTURE].concat(), &[case, "pair/power-off"]).output().unwrap();
    let found = verdicts(&output);
    assert!(["passed", "warned"].contains(&found[0].as_str()), "{}", stderr(&output));
    assert!(found[1].starts_with("skipped") && found[1].contains("the lab's cable"), "{found:?}");
    assert_eq!(hosts.ask(Side::Target, "wc -l </restored"), "1");
    assert_eq!(hosts.sessions(), BYSTANDER);
    hosts.await_true(Side::Initiator, "! pidof tcpdump >/dev/null");

    // The link comes back however the run ends, and Ctrl-C also ends the session.
    let long_cut = LINK.replace("seconds: 4", "seconds: 255");
    for signal in [Signal::INT, Signal::KILL] {
        let mut command = hosts.pair(&long_cut, &[case, "--patience", "250"]);
        let run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        hosts.await_true(Side::Target, "[ -s /cut ]");
        assert_eq!(hosts.ask(Side::Target, "cat /cut; [ ! -e /oops ]"), "it's $(touch /oops); `x`");
        kill_process(Pid::from_child(&run), signal).unwrap();
        let output = run.wait_with_output().unwrap();
        hosts.await_true(Side::Target, "[ ! -e /cut ]");
        if signal == Signal::INT {
            assert_eq!(verdicts(&output), ["inconclusive the run was interrupted"]);
            assert_eq!(hosts.sessions(), BYSTANDER);
        }
    }

    // The killed run has left its session, which the next one takes for the user's.
    let output = hosts.pair("", &["pair/clean-life"]).output().unwrap();
    assert!(stderr(&output).contains("already has a session"), "{}", stderr(&output));
    assert_eq!(hosts.sessions().lines().collect::<Vec<_>>(), [BYSTANDER, NAME]);
}

#[test]
#[ignore = "boots guests with RDMA as well"]
fn over_rdma_our_traffic_and_resources_are_judged_and_others_are_not() {
    const GUID: &str = "505400fffe000001";
    let _turn = guests::turn();
    let hosts = Hosts::start_with(|config| {
        let modules = "crc32_generic rdma_rxe ib_isert ib_iser ib_srpt ib_srp";
        config.modules.extend(modules.split(' ').map(String::from));
        config.programs.push(Program::new("rdma", "iproute2"));
        let device = "\nrdma link add rxe0 type rxe netdev eth0\n";
        config.initiator_setup += device;
        config.target_setup += &[device, TARGETS_OVER_RDMA].concat();
    });
    let folder = hosts.folder.path();
    let case = folder.join("case.yaml");
    let run = |transport, rest: &str, steps: &str| {
        let mut file = hosts_file(hosts.ports, rest).replace("port, 3260", "ip");
        if transport == "srp" {
            file = file.replace(NAME, GUID).replace(":3260'", ":5555'");
        }
        fs::write(&case, format!("title: t\ntransports: [tcp, iser, srp]\nsteps: [{steps}]"))
            .unwrap();
        let mut command = pair_over(transport, folder, &file, &[case.to_str().unwrap(), "--out"]);
        command
            .arg(folder)
            .args("--json --allow-writes --allow-disruptive --patience 12".split(' '));
        command.output().unwrap()
    };

    // Somebody logs in to another target in mid-case, and stays.
    let node = format!("iscsiadm -m node -T {BYSTANDER} -p 192.0.2.1:3260");
    let login =
        format!("{node} -o new; {node} -o update -n iface.transport_name -v iser; {node} -l");
    let link =
        format!("link: {{on: initiator, cut: [sh, -ec, {login:?}], restore: [sync], seconds: 0}}");
    let verdict = verdicts(&run("iser", &link, CUT_THEN_WRITE)).remove(0);
    assert!(verdict.starts_with("inconclusive RDMA resources went up"), "{verdict}");

    for transport in ["iser", "srp"] {
        let output = run(transport, CAPTURE, "login: {}, write: {blocks: 8}");
        assert_eq!(output.status.code(), Some(0), "{}", stderr(&output));
        assert_eq!(hosts.sessions(), BYSTANDER);
    }

    // Data that changes under the case is a failure, which saves our traffic and nobody else's.
    let spoil = "dd if=/dev/urandom of=/dev/sda bs=4096 count=1 oflag=direct";
    let link =
        format!("link: {{on: initiator, cut: [sh, -c, {spoil}], restore: [sync], seconds: 0}}");
    for transport in ["tcp", "iser", "srp"] {
        let steps = "login: {}, write: {blocks: 8}, cut: {}, restore: {}, read: {blocks: 8}";
        let output = run(transport, &[&link, CAPTURE].concat(), steps);
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(report["findings"][0]["rule"], "data-integrity", "{report:#}");
        let mut audit = Command::new(env!("CARGO_BIN_EXE_fabricheck"));
        audit
            .args(["audit", "--json"])
            .arg(folder.join(report["findings"][0]["files"][1].as_str().unwrap()));
        let audit = audit.output().unwrap();
        assert_eq!(verdicts(&audit), ["passed"], "{transport}: {}", stderr(&audit));
    }

    // Ethernet has no subnet manager. That ib_srp comes as far as to call the GID shows that it took the options.
    let on_infiniband = hosts_file(hosts.ports, "")
        .replace(NAME, GUID)
        .replace("portal: '192.0.2.1:3260'", ON_INFINIBAND);
    let args = ["pair/clean-life", "--allow-writes", "--patience", "12"];
    let output = pair_over("srp", folder, &on_infiniband, &args).output().unwrap();
    let log = hosts.ask(Side::Initiator, "dmesg | grep ib_srp");
    assert!(
        log.contains("to fe80:0000:0000:0000:5054:00ff:fe00:0001 failed"),
        "{log} {}",
        stderr(&output)
    );

    let target = format!("id_ext={GUID},ioc_guid={GUID},dest=192.0.2.1:5555,src=192.0.2.2");
    hosts.ask(
        Side::Initiator,
        &format!("cd /sys/class/infiniband_srp/*; echo {target} >add_target"),
    );
    let output = run("srp", "", "login: {}");
    assert!(stderr(&output).contains("already has a session"), "{}", stderr(&output));
    hosts.ask(Side::Initiator, &format!("grep -q {GUID} /sys/class/scsi_host/*/ioc_guid"));
}

#[test]
fn a_dry_run_says_what_it_would_do_and_reaches_no_host() {
    let (folder, listener) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let file = hosts_file([listener.local_addr().unwrap().port(); 2], LINK);
    let saved_on_windows =
        format!("\u{feff}{}", file.replace('\n', "\r\n")).replace("key,", "key, sudo: Yes,");
    let args = ["--dry-run", "pair/cable-pull"];
    let output = pair(folder.path(), &saved_on_windows, &args).output().unwrap();

    assert!(output.status.success(), "{}", stderr(&output));
    let shown: Vec<_> = BufReader::new(&output.stdout[..]).lines().map(Result::unwrap).collect();
    for part in [
        "root@127.0.0.1 'sudo'",
        "restore    on the target: sh -c",
        NAME,
        "it would do login",
        "bytes 0 to 5242879 are overwritten",
    ] {
        assert!(shown.iter().any(|line| line.contains(part)), "{part}: {shown:#?}");
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn a_bad_hosts_file_gets_its_line_and_cause() {
    let folder = TempDir::new().unwrap();
    let good = hosts_file([1, 1], LINK);
    for (from, to, message) in [
        ("schema: 1", "schema: 2", "has schema 2"),
        ("initiator: {ssh: root@127.0.0.1", "initiator: {ssh: -V", "hosts.yaml:2: initiator"),
        ("target: {ssh: root@127.0.0.1", "target: {ssh: 'a;b'", "\"a;b\" is not [user@]host"),
        (NAME, "../x", "is not an iSCSI name"),
        ("lun: 0", "lunn: 0", "hosts.yaml:4: disk: unknown field `lunn`"),
        ("192.0.2.1:3260", "192.0.2.1", "socket address"),
        ("  restore:", "  # restore:", "missing field `restore`"),
        ("cut: [sh,", "cut: [-sh,", "a program and its arguments"),
        ("portal: '192.0.2.1:3260', ", "", "either `portal` or `infiniband`"),
        ("lun: 0", &format!("lun: 0, {ON_INFINIBAND}"), "either `portal` or `infiniband`"),
        ("portal: '192.0.2.1:3260'", ON_INFINIBAND, "are for SRP, and this is tcp"),
        ("lun: 0", "lun: 0, id_ext: 12", "expected 16 hex digits"),
        (&good, "", "missing field"),
    ] {
        let output = pair(folder.path(), &good.replace(from, to), &["--dry-run"]).output().unwrap();
        assert!(
            output.status.code() == Some(2) && stderr(&output).contains(message),
            "{to}: {}",
            stderr(&output)
        );
    }
}

#[test]
fn nothing_starts_without_leave_to_write_or_without_ssh_access() {
    let (folder, listener) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let file = hosts_file([listener.local_addr().unwrap().port(); 2], "");
    fs::write(folder.path().join("ssh_config"), "").unwrap();
    thread::spawn(move || listener.incoming().for_each(drop));
    for (args, status, message) in
        [(&[][..], 2, "--allow-writes"), (&["--allow-writes"], 3, "initiator host is down")]
    {
        let output = pair(folder.path(), &file, args).output().unwrap();
        assert!(
            output.status.code() == Some(status) && stderr(&output).contains(message),
            "{}",
            stderr(&output)
        );
    }
}
