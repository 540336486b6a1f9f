//! libiscsi, QEMU, iPXE, the crate `iscsi-client-rs` and Linux's initiator fail just the cases that `pinned/` lists.

use std::process::Command;

use serde_json::Value;

use crate::guests;
use crate::pinned::{assert_linux_pinned, assert_pinned};
use crate::serving::{report, serve};

/// Leaves out the cases that wait out our patience.
const SAMPLE: [&str; 6] = [
    "initiator/plain",
    "initiator/chap/",
    "initiator/discovery/",
    "initiator/keys/offered-by-target",
    "initiator/login/",
    "initiator/nop/",
];

/// The start of a Debian package's version.
fn version(package: &str, parts: usize) -> String {
    let format = "--showformat=${source:Upstream-Version}";
    let output = Command::new("dpkg-query").args(["--show", format, package]).output();
    let text = output.map_or(String::new(), |it| String::from_utf8(it.stdout).unwrap());
    text.split(['.', '+']).take(parts).collect::<Vec<_>>().join(".")
}

fn served(name: &str, selectors: &[&str]) -> Value {
    let script = format!("{}/../examples/initiators/{name}.sh", env!("CARGO_MANIFEST_DIR"));
    let exec = shlex::try_quote(&script).unwrap();
    report(&serve(selectors).args(["--exec", &exec, "--jobs", "4"]).output().unwrap())
}

fn check_libiscsi_and_qemu(selectors: &[&str]) {
    assert_pinned("libiscsi", "1.19.0", &version("libiscsi7", 3), &served("libiscsi", selectors));
    assert_pinned("qemu", "7.2", &version("qemu-utils", 2), &served("qemu", selectors));
}

fn check_linux(selectors: &[&str]) {
    let _turn = guests::turn();
    assert_linux_pinned("open-iscsi", &report(&serve(selectors).arg("--lab").output().unwrap()));
}

#[test]
fn a_sample_on_libiscsi_and_qemu() {
    check_libiscsi_and_qemu(&SAMPLE);
}

#[test]
#[ignore = "takes minutes"]
fn libiscsi_and_qemu() {
    check_libiscsi_and_qemu(&[]);
}

#[test]
#[ignore = "boots the firmware for each case"]
fn ipxe() {
    assert_pinned("ipxe", "1.0.0", "1.0.0", &served("ipxe", &[]));
}

#[test]
#[ignore = "takes minutes, and a peer that is built from source"]
fn the_crate_iscsi_client() {
    let output = serve(&["--exec", "iscsi-client-rs-driver", "--jobs", "4"]).output().unwrap();
    assert_pinned("iscsi-client-rs", "0.0.9", "0.0.9", &report(&output));
}

#[test]
fn a_sample_on_linux() {
    check_linux(&["initiator/plain", "initiator/chap/one-way", "initiator/login/repeated-key"]);
}

#[test]
#[ignore = "takes minutes"]
fn linux() {
    check_linux(&[]);
}
