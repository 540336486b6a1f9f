//! A peer that is absent, mute or talks nonsense gets a verdict or a plain message.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Output;

use fabricheck_codec::iscsi::{Body, LoginResponse, NO_TAG, NopIn, Pdu};

use crate::own_target::OwnTarget;
use crate::proxy::{Fate, in_front_of};
use crate::support::json;
use crate::{broken, run, stderr};

const QUICK: [&str; 5] = ["logout/session", "--timeout", "0.5", "--patience", "2"];

/// Runs some cases against a peer that does `act` after the first request, and then only listens.
fn against(act: fn(&mut TcpStream) -> std::io::Result<()>) -> Output {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("iscsi://{}/iqn.2026-12.invalid:x/0", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let _ = socket.read(&mut [0; 4096]).and_then(|_| act(&mut socket));
            let _ = std::io::copy(&mut socket, &mut std::io::sink());
        }
    });
    run(&url, &QUICK)
}

#[track_caller]
fn assert_blamed_once(output: &Output) {
    let summary = &json(output)["summary"];
    assert_eq!((&summary["failed"], &summary["passed"]), (&1.into(), &0.into()), "{summary}");
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn a_refused_connection_gets_a_message() {
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    socket.bind(&"127.0.0.1:0".parse::<std::net::SocketAddr>().unwrap().into()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();

    let output = run(&format!("iscsi://{address}/iqn.2026-12.invalid:x/0"), &QUICK);
    assert!(stderr(&output).contains(&format!("cannot connect to {address}")), "{output:?}");
    assert_eq!(output.status.code(), Some(3));
}

#[test]
fn silence_and_half_a_pdu_are_a_hang() {
    for output in [against(|_| Ok(())), against(|socket| socket.write_all(&[0x23; 20]))] {
        assert_blamed_once(&output);
        assert_eq!(broken(&json(&output)), ["progress-login"]);
    }
}

#[test]
fn garbage_is_blamed_once() {
    assert_blamed_once(&against(|socket| {
        socket.write_all(&b"HTTP/1.1 400 Bad Request\r\n".repeat(9))
    }));
}

#[test]
fn endless_bytes_are_blamed_once() {
    assert_blamed_once(&against(|socket| {
        loop {
            socket.write_all(&[0; 4096])?
        }
    }));
    assert_blamed_once(&against(|socket| {
        loop {
            socket.write_all(&[0xff; 4096])?
        }
    }));
}

#[test]
fn endless_pdus_end_the_run() {
    let pings = against(|socket| {
        let ping = Pdu::new(NopIn { itt: NO_TAG, ttt: NO_TAG, ..Default::default() }).to_bytes();
        loop {
            socket.write_all(&ping)?
        }
    });
    assert_blamed_once(&pings);

    let login = against(|socket| {
        let response = Pdu::new(LoginResponse { itt: 1, continues: true, ..Default::default() });
        loop {
            socket.write_all(&response.clone().with_data(vec![b'a'; 8192]).to_bytes())?
        }
    });
    assert_blamed_once(&login);
}

#[test]
fn a_slow_answer_is_no_finding() {
    let target = OwnTarget::start(false);
    let url = in_front_of(
        &target.url,
        Box::new(|_, pdu| {
            if matches!(pdu.body(), Body::LogoutResponse(_)) {
                std::thread::sleep(std::time::Duration::from_secs(1));
            }
            Fate::Pass
        }),
    );
    assert_eq!(json(&run(&url, &["logout/in-order", "--timeout", "0.1"]))["summary"]["passed"], 1);
}

#[test]
fn a_logout_response_that_is_lost_now_and_then_does_not_change_the_verdict() {
    let plain = "logout/in-order";
    for (case, mut losses, verdict) in
        [(plain, 5, "passed"), (plain, 6, "inconclusive"), ("logout/reserved-bits", 5, "passed")]
    {
        let target = OwnTarget::start(false);
        let fault = move |_, pdu: &mut Pdu| {
            if losses > 0 && matches!(pdu.body(), Body::LogoutRequest(_)) {
                losses -= 1;
                return Fate::Close;
            }
            Fate::Pass
        };
        let url = in_front_of(&target.url, Box::new(fault));
        assert_eq!(json(&run(&url, &[case]))["cases"][0]["verdict"], verdict);
    }
}

#[test]
fn a_close_in_place_of_an_answer_is_marked_at_the_targets_close() {
    let target = OwnTarget::start(false);
    let is_long = |pdu: &Pdu| pdu.text().get("AuthMethod").is_some_and(|it| it.starts_with("Z-"));
    let fault = move |_, pdu: &mut Pdu| if is_long(pdu) { Fate::Close } else { Fate::Pass };
    let report = json(&run(&in_front_of(&target.url, Box::new(fault)), &["keys/method-list"]));

    let mut exchanges = report["cases"][0]["exchanges"].as_array().unwrap().iter();
    let marked = exchanges.find(|it| it["frame"] == report["findings"][0]["frame"]).unwrap();
    assert_eq!((&marked["from"], &marked["summary"]), (&"target".into(), &"close".into()));
}

#[test]
fn every_miss_gets_all_the_patience_whatever_came_before() {
    let target = OwnTarget::start(false);
    let is_logout = |pdu: &Pdu| matches!(pdu.body(), Body::LogoutRequest(_));
    let fault = move |_, pdu: &mut Pdu| if is_logout(pdu) { Fate::Drop } else { Fate::Pass };
    let url = in_front_of(&target.url, Box::new(fault));

    let report = json(&run(&url, &["logout/connection", "--timeout", "1", "--patience", "2"]));
    assert_eq!(broken(&report), ["progress-logout"; 3]);
    assert!(report["findings"][0]["message"].as_str().unwrap().contains("served a fresh login"));
    assert_eq!(report["summary"]["failed"], 3);
}

#[test]
fn a_wedged_target_is_reported_once_however_many_jobs_see_it() {
    for jobs in ["1", "4"] {
        let target = OwnTarget::start(false);
        let mut is_wedged = false;
        let url = in_front_of(
            &target.url,
            Box::new(move |_, pdu| {
                is_wedged |= matches!(pdu.body(), Body::LogoutRequest(_));
                if is_wedged && matches!(pdu.body(), Body::LoginRequest(_)) {
                    Fate::Drop
                } else {
                    Fate::Pass
                }
            }),
        );
        let arguments =
            ["logout/in-order", "logout/connection", "keys/numbers", "--patience", "4", "-j", jobs];
        let report = json(&run(&url, &arguments));
        assert_eq!(report["summary"]["failed"], 1, "{report:#}");
        assert!(report["summary"]["inconclusive"].as_u64().unwrap() >= 10);
    }
}

#[test]
fn a_lun_that_serves_nobody_is_reported_once_though_logins_work() {
    let (target, mut is_stuck) = (OwnTarget::start(false), false);
    let fault = move |_, pdu: &mut Pdu| {
        is_stuck |= pdu.get("attribute") == Some(3);
        if is_stuck && matches!(pdu.body(), Body::ScsiCommand(_)) { Fate::Drop } else { Fate::Pass }
    };
    let url = in_front_of(&target.url, Box::new(fault));
    let cases = ["read/attributes@head-of-queue", "read/sizes", "--timeout=1", "--patience=2"];
    let report = json(&run(&url, &cases));
    assert_eq!(
        (&report["summary"]["failed"], &report["summary"]["inconclusive"]),
        (&1.into(), &4.into())
    );
    assert!(report["findings"].to_string().contains("a fresh session gets no answer either"));
}
