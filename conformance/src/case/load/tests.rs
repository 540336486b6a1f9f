use super::*;
use crate::case::{Need, Scalar, Step, built_in};

const CASE: &str = "title: A case
rules: [7143-6.3.5-a]
steps:
  - login: {as: a, cmd_sn: 0xfffffffe, keys: {InitialR2T: Yes, MaxBurstLength: 0x200}}
  - ping: {on: a}
";

fn load(text: &str) -> Result<Vec<Instance>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, text)?;
    instances("t", Some(Path::new("t.yaml")), &read_text(file.path())?)
}

fn error(text: &str) -> String {
    format!("{:#}", load(text).unwrap_err())
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = format!("\u{feff}{}", CASE.replace('\n', "\r\n"));
    assert_eq!(load(&saved).unwrap()[0].case, load(CASE).unwrap()[0].case);
}

#[test]
fn key_values_are_sent_as_typed() {
    let Step::Login(login) = &load(CASE).unwrap()[0].case.steps[0] else { panic!("a login") };
    assert_eq!(login.cmd_sn, Some(0xffff_fffe));
    assert_eq!(login.keys.get("InitialR2T"), Some(&Some(Scalar("Yes".into()))));
    assert_eq!(login.keys.get("MaxBurstLength"), Some(&Some(Scalar("0x200".into()))));
}

#[test]
fn a_mistake_gets_its_file_line_and_cause() {
    for (step, cause) in [
        ("pign: {}", "unknown variant `pign`"),
        ("ping: {byts: 1}", "unknown field `byts`"),
        ("ping: {background: Yes}", "expected a boolean"),
        ("ping: {on: b}", "no earlier step has `as: b`"),
        ("ping: {set: {cmdsn: 1}}", "has no field `cmdsn`"),
        ("ping: {set: {immediate: 2}}", "holds at most 0x1"),
        ("ping: {set: {cmd_sn: +1}}", "`usual+N`"),
        ("ping: {bytes: 0x1000000}", "at most 16777215 bytes"),
        ("expect: {rule: 7143-0}", "there is no rule"),
        ("expect: {fields: {status: 0}}", "needs `pdu`"),
        ("expect: {pdu: login-request, rule: 7143-6.3-a}", "only an initiator sends"),
        ("expect: {pdu: reject, fields: {reason: 5..0}}", "is empty"),
        ("ping", "such as `ping: {}`"),
        ("text: {keys: {A: 1, A: 2}}", "given twice"),
        ("repeat: {times: 4000000000, steps: [ping: {}]}", "more than 100000 steps"),
        ("repeat: {steps: [repeat: {race: true}]}", "inside another `repeat`"),
    ] {
        let message = error(&format!("{CASE}  - {step}\n"));
        assert!(message.starts_with("t.yaml:6: ") && message.contains(cause), "{message}");
    }
    assert!(error("title: t\nsteps:\n\t- ping: {}\n").contains("indented with a tab"));
    assert!(error("title:\u{a0}t\nsteps: []\n").contains("no-break space"));
    assert!(error("").contains("missing field `title`"));
}

#[test]
fn files_past_the_limits_are_refused() {
    assert!(error(&"#".repeat(MAX_FILE_BYTES + 1)).contains("1 MiB"));
    assert!(error(&format!("steps: {}", "[".repeat(100_000))).contains("nests deeper"));
    assert!(error(&format!("{CASE}vary: [{}]", "route, ".repeat(20))).contains("variations"));

    let mut bomb = format!("{CASE}each:\n  row:\n    a0: &a0 [x, x, x, x]\n");
    for level in 1..30 {
        bomb += &format!("    a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(4));
    }
    assert!(error(&bomb).contains("repetition limit"));
}

#[test]
fn rows_and_axes_multiply() {
    let text = format!(
        "{CASE}  - ping: {{bytes: $n}}\nvary: [close]\neach: {{one: {{n: 1}}, five: {{n: 5}}}}"
    );
    let runs = load(&text).unwrap();
    assert_eq!(runs.len(), 6);
    assert_eq!(runs[4].id, "t@five,close=rst");
    assert_eq!(runs[4].selector(), "t.yaml@five,close=rst");
    assert_eq!(runs[4].case.steps[2].to_string(), "ping: {bytes: 5}");
}

#[test]
fn a_step_that_could_write_needs_permission_even_if_the_case_is_silent() {
    let writes =
        |step| load(&format!("{CASE}  - {step}\n")).unwrap()[0].case.has_need(Need::Writes);
    assert!(writes("repeat: {times: 2, steps: [write: {}]}"));
    assert!(writes("command: {cdb: 04}"));
    assert!(writes("read: {set: {cdb: 0x2a000000000000000100000000000000}}"));
    assert!(writes("send: {bytes: 41 80}"));
    assert!(!writes("command: {cdb: 12 00 00 00 24, read: 36}"));

    for verb in ["tmf", "read", "login", "ping"] {
        let case = &load(&format!("{CASE}  - {verb}: {{set: {{opcode: 2}}}}\n")).unwrap()[0].case;
        assert!(case.has_need(Need::Writes) && case.has_need(Need::Disruptive), "{verb}");
    }
}

#[test]
fn every_built_in_case_loads_and_can_be_saved() {
    for run in built_in().unwrap() {
        let saved = run.case.to_yaml();
        assert_eq!(instances("t", None, &saved).unwrap()[0].case, run.case, "{saved}");
    }
}
