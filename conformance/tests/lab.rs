//! The lab itself, with bare guests.

mod guests;

use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use fabricheck_lab::{
    Accident, Changes, Config, Error, Fate, Health, Host, Kernel, Lab, Problem, Side, Stream,
};

const LIMIT: Duration = Duration::from_secs(120);

fn lab() -> Lab {
    let kernel =
        Kernel::find(&std::env::var("FABRICHECK_KERNEL").unwrap_or("linux-image-amd64".into()))
            .unwrap();
    Lab::start(&Config::new(kernel, env!("CARGO_BIN_EXE_fabricheck").into(), &["agent"])).unwrap()
}

fn next(stream: &mut Stream) -> Result<usize, ErrorKind> {
    stream.set_read_timeout(Some(LIMIT));
    stream.read(&mut [0; 16]).map_err(|error| error.kind())
}

#[test]
fn commands_get_their_words_and_input_unchanged_and_are_bounded() {
    let (_turn, lab) = (guests::turn(), lab());
    let guest = lab.guest(Side::Target);

    let input: Vec<u8> = (0..2_000_000_u32).map(|index| (index % 251) as u8).collect();
    assert!(guest.run(&["cat"], &input, LIMIT).unwrap().stdout == input);
    assert_eq!(
        guest.script("echo", r#"echo "$1""#, &["$(reboot); '"], LIMIT).unwrap(),
        "$(reboot); '\n"
    );

    let failure = guest.script("the test", "echo why >&2; exit 3", &[], LIMIT).unwrap_err();
    assert_eq!(failure.to_string(), "the test on the target guest failed: why");
    assert!(matches!(
        guest.run(&["sleep", "999"], b"", Duration::from_secs(1)),
        Err(Error::TimedOut { .. })
    ));
    guest.script("waiting for the kill", "while pidof sleep; do :; done", &[], LIMIT).unwrap();
}

#[test]
fn sockets_cross_the_cable_with_their_fin_and_rst() {
    let (_turn, lab) = (guests::turn(), lab());
    let address = SocketAddr::from((Side::Target.address(), 7));
    let connect =
        |timeout| lab.guest(Side::Initiator).connect(address, timeout).map(|(stream, _)| stream);
    assert_eq!(connect(LIMIT).err().unwrap().kind(), ErrorKind::ConnectionRefused);

    let mut listener = lab.guest(Side::Target).listen(7).unwrap();
    let endings: [(fn(&Stream), _); 3] = [
        (Stream::finish, Ok(0)),
        (Stream::close, Ok(0)),
        (Stream::reset, Err(ErrorKind::ConnectionReset)),
    ];
    for (end, seen) in endings {
        let (mut near, mut far) = (connect(LIMIT).unwrap(), listener.accept(LIMIT).unwrap());
        near.write_all(b"abc").unwrap();
        assert_eq!(next(&mut far), Ok(3));
        end(&near);
        assert_eq!(next(&mut far), seen);
    }

    lab.cable().tap(|_, _: &[u8]| Fate::Drop);
    assert_eq!(connect(Duration::from_secs(1)).err().unwrap().kind(), ErrorKind::TimedOut);
}

#[test]
fn skipped_time_passes_alike_for_both_guests_and_for_us() {
    let (_turn, lab) = (guests::turn(), lab());
    lab.skip_idle_time();
    let clock = lab.cable().clock();
    assert_eq!(clock.skips(), !lab.uses_kvm());
    let uptimes = || {
        let text = Side::BOTH
            .map(|side| lab.guest(side).script("cat", "cat /proc/uptime", &[], LIMIT).unwrap());
        text.map(|text| text.split(' ').next().unwrap().parse::<f64>().unwrap())
    };

    let (start, before) = (clock.now(), uptimes());
    let span = Duration::from_secs(if clock.skips() { 60 } else { 1 });
    clock.wait_while(span, || true);
    let (after, passed) = (uptimes(), clock.since(start));
    for lived in [after[0] - before[0], after[1] - before[1]] {
        assert!(
            (0.95 * span.as_secs_f64()..1.05 * passed.as_secs_f64()).contains(&lived),
            "{lived}"
        );
    }
    assert_eq!(clock.now() > Instant::now() + Duration::from_secs(1), clock.skips());
}

#[test]
fn a_crash_shows_in_the_health_and_a_restore_undoes_everything() {
    let (_turn, lab) = (guests::turn(), lab());
    let guest = lab.guest(Side::Target);
    let mut changes = Changes::new(Health::read(guest).unwrap());
    let mut problems = || {
        changes.look(guest).unwrap();
        changes.problems(LIMIT)
    };
    assert_eq!(problems(), []);
    let stacks = guest.stacks_from_outside().unwrap();
    assert!(stacks.contains("Call Trace:") && stacks.contains("Show Blocked State"), "{stacks}");

    let crash =
        guest.script("the crash", "touch /tmp/mark; echo c >/proc/sysrq-trigger", &[], LIMIT);
    assert!(matches!(crash, Err(Error::Down { .. })));
    assert!(
        matches!(&problems()[..], [Problem::Down(console)] if console.contains("Kernel panic"))
    );

    lab.restore().unwrap();
    assert_eq!(guest.script("the listing", "ls /tmp", &[], LIMIT).unwrap(), "");
    assert_eq!(problems(), []);

    assert!(matches!(guest.run(&["tail", "/dev/zero"], b"", LIMIT), Err(Error::Down { .. })));
    let problems = problems();
    assert!(matches!(problems[..], [Problem::Accident(Accident::OutOfMemory, _)]), "{problems:?}");
}
