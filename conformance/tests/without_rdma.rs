//! A binary that was built without the feature `rdma`.

#![cfg(not(feature = "rdma"))]

use std::process::Command;

fn fabricheck(args: &str) -> (Option<i32>, String) {
    let output =
        Command::new(env!("CARGO_BIN_EXE_fabricheck")).args(args.split(' ')).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn each_way_to_ask_for_rdma_says_how_to_get_it() {
    for args in [
        "run iser://127.0.0.1/iqn.2001-04.com.example:disk/0",
        "run srp://127.0.0.1/505400fffe000001/0",
        "run lab:iser",
        "run lab:srp",
        "explore lab:srp",
        "serve --transport iser --listen 127.0.0.1:0",
        "serve --transport srp --lab",
    ] {
        let (status, text) = fabricheck(args);
        assert!(status == Some(3) && text.contains("--features rdma"), "{args}: {status:?} {text}");
    }
}

#[test]
fn doctor_names_the_packages_for_the_other_build() {
    let (status, text) = fabricheck("doctor");
    assert!(status == Some(0) && text.contains("librdmacm-dev"), "{text}");
}

#[test]
fn the_rdma_cases_can_still_be_listed() {
    let (status, text) = fabricheck("run lab:srp --list");
    assert!(status == Some(0) && text.contains("srp/credit/full-depth"), "{text}");
}
