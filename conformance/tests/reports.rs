//! The report formats, through `fabricheck report` on a stored report. That file is made up, and stays
//! as it is: it also shows that the first schema still opens.

use std::fs;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const HOSTILE: &str = "</pre></script><img id=x src=x onerror=\"document.title='owned'\">]]>&lt;\
                       |[a](b)\u{1b}[2J\u{7}\u{202e}\r\npass forged";

fn sample() -> Value {
    serde_json::from_str(include_str!("data/report-schema-1.json")).unwrap()
}

/// The sample with only the cases that `keep` names.
fn part(keep: &[&str]) -> Value {
    let mut report = sample();
    for (list, member) in [("cases", "id"), ("findings", "case")] {
        let is_kept = |item: &Value| keep.iter().any(|id| item[member] == *id);
        report[list].as_array_mut().unwrap().retain(is_kept);
    }
    report
}

struct Folder(TempDir);

impl Folder {
    /// Holds the reports as `0.json`, `1.json` and so on.
    fn with(reports: &[Value]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (number, report) in reports.iter().enumerate() {
            folder.write(&format!("{number}.json"), &report.to_string());
        }
        folder
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fabricheck"));
        command.args(args.split(' ')).current_dir(&self.0);
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        command
    }

    fn run(&self, args: &str) -> (i32, String, String) {
        let Output { status, stdout, stderr } = self.command(args).output().unwrap();
        (status.code().unwrap(), text(stdout), text(stderr))
    }

    fn json(&self, args: &str) -> (i32, Value) {
        let (status, stdout, _) = self.run(&format!("{args} --json"));
        (status, serde_json::from_str(&stdout).unwrap())
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, content: &str) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    /// Opens the saved page in Chromium, and returns what `script` returns there.
    fn browse(&self, script: &str) -> Value {
        let probe = format!(
            "<script>const all = (selector) => [...document.querySelectorAll(selector)];\
             addEventListener('load', () => document.documentElement.innerHTML = \
             'RESULT' + encodeURIComponent(JSON.stringify((() => {{ {script} }})())) + 'RESULT');</script>"
        );
        self.write("probe.html", &(self.read("out/report.html") + &probe));
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom \
                     --disable-background-networking --disable-component-update --user-data-dir=profile";
        let output = Command::new("timeout")
            .args(["120", "chromium"])
            .args(flags.split_whitespace())
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("file://{}/probe.html", self.0.path().display()))
            .current_dir(&self.0)
            .output()
            .unwrap();
        assert!(output.status.success(), "is chromium installed? {}", text(output.stderr));
        let page = text(output.stdout);
        let result = percent_encoding::percent_decode_str(page.split("RESULT").nth(1).unwrap());
        serde_json::from_str(&result.decode_utf8_lossy()).unwrap()
    }
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

#[test]
fn a_failure_shows_the_rule_both_values_the_last_messages_and_its_command() {
    let (status, stdout, _) =
        Folder::with(&[part(&["login/plain", "write/r2t-length"])]).run("report 0.json");
    let expected = "
Fails with real peers
 1. FAIL The target asks for write data in a way that was not agreed.
         expected at most 4096 bytes; got 8192
         7143-11.8.4-a, RFC 7143 §11.8.4; case write/r2t-length

FAIL write/r2t-length  Bursts keep to the agreed length
  rule      7143-11.8.4-a, RFC 7143 §11.8.4 (MUST)
            An R2T asks for no more than MaxBurstLength.
  expected  at most 4096 bytes
  got       8192 (frame 4)
  blame     target
  messages    1 a I->T Login Request transit
              2 a I<-T Login Response transit
              3 a I->T SCSI Command write itt=0x2
            > 4 a I<-T R2T itt=0x2 length=8192
  files     write-r2t-length.pcapng
  rerun     fabricheck run iscsi://192.0.2.1/iqn.2001-04.com.example:disk/1 write/r2t-length

1 passed, 1 failed, 0 warned, 0 skipped, 0 inconclusive
";
    assert_eq!((status, stdout.as_str()), (1, expected));
}

#[test]
fn colour_honours_no_color() {
    let folder = Folder::with(&[sample()]);
    let is_coloured = |variables: &[&str]| {
        let mut command = folder.command("report 0.json");
        command
            .envs(variables.iter().map(|name| (name, "1")))
            .output()
            .unwrap()
            .stdout
            .contains(&0x1b)
    };
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]) && !is_coloured(&[]));
}

#[test]
fn a_closed_pipe_is_quiet_and_changes_neither_the_files_nor_the_status() {
    let folder = Folder::with(&[sample()]);
    for (args, status) in [("report 0.json --out out", 1), ("rules", 0), ("generate man", 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder.command(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), text(output.stderr)), (Some(status), String::new()));
    }
    assert!(folder.read("out/report.html").contains("write/r2t-length"));
}

#[test]
fn a_stored_report_comes_back_unchanged_even_with_a_bom_and_crlf() {
    let folder = Folder::with(&[]);
    folder.write("saved.json", &format!("\u{feff}{:#}", sample()).replace('\n', "\r\n"));
    let (status, mut report) = folder.json("report saved.json");
    let causes = report.as_object_mut().unwrap().remove("causes").unwrap();
    assert_eq!((status, report), (1, sample()));
    assert_eq!(causes.as_array().unwrap().len(), 3);
}

/// The sample, with its first failure in four more cases and a loss of data in one of them.
fn repetitive() -> Value {
    let mut report = sample();
    let (case, finding) =
        (part(&["write/r2t-length"])["cases"][0].take(), report["findings"][0].clone());
    for (number, rule) in
        ["7143-11.8.4-a", "7143-13.17-a", "data-integrity", "../../mine"].iter().enumerate()
    {
        let (mut case, mut finding, id) = (case.clone(), finding.clone(), format!("more/{number}"));
        (case["id"], finding["case"], finding["rule"]) = (json!(id), json!(id), json!(rule));
        finding["message"] = json!(format!("it breaks {rule}"));
        case["exchanges"][0]["connection"] = json!("b");
        report["cases"].as_array_mut().unwrap().push(case);
        report["findings"].as_array_mut().unwrap().push(finding);
    }
    report
}

#[test]
fn a_report_opens_with_its_causes_worst_first_and_has_the_details_on_request() {
    let folder = Folder::with(&[repetitive()]);
    let causes = folder.json("report 0.json --out out").1["causes"].take();
    let impacts =
        Vec::from_iter(causes.as_array().unwrap().iter().map(|it| it["impact"].as_str().unwrap()));
    assert_eq!(impacts, ["data-loss", "hang", "interoperability", "letter", "letter"]);
    assert_eq!(causes[2]["cases"], json!(["write/r2t-length", "more/0", "more/1"]));
    assert_eq!(causes[2]["rules"], json!(["7143-11.8.4-a", "7143-13.17-a"]));
    assert!(folder.read("out/causes/_.._.._mine/bug.md").contains("at most 4096 bytes"));

    let (brief, full) = (folder.run("report 0.json").1, folder.run("report 0.json --details").1);
    assert!(
        brief.starts_with("\nData loss\n 1. FAIL") && brief.contains("1 skipped: needs a secret"),
        "{brief}"
    );
    assert!(!brief.contains("  rerun  ") && full.contains("  rerun  "));

    let seen = folder.browse(
        "all('details').forEach((it) => it.open = true);
         const diagram = all('.diagram').find((it) => it.querySelectorAll('.lane').length == 2);
         const starts = [...diagram.querySelectorAll('.arrow')].map((it) => it.getBoundingClientRect().left);
         return [all('h2')[0].firstChild.textContent, all('details.fault').length, new Set(starts).size];",
    );
    assert_eq!(seen, json!(["Causes ", 5, 2]));
}

#[test]
fn junit_counts_skips_as_skips_and_inconclusive_cases_as_errors() {
    let mut report = sample();
    report["cases"][0]["verdict"] = json!("inconclusive");
    let folder = Folder::with(&[report]);
    folder.run("report 0.json --out out");
    let xml = folder.read("out/report.xml");
    let counts =
        ["<testcase ", "<failure ", "<error ", "<skipped "].map(|tag| xml.matches(tag).count());
    assert_eq!(counts, [5, 2, 1, 1], "{xml}");
    assert!(
        xml.contains(r#"<skipped message="needs a secret""#) && xml.contains("padding of 0xff")
    );
}

#[test]
fn only_a_failure_outside_the_baseline_fails_a_report() {
    let mut report = sample();
    report["findings"][0]["known"] = json!(true);
    assert_eq!(Folder::with(&[report.clone()]).run("report 0.json").0, 1);

    report["findings"][2]["known"] = json!(true);
    let folder = Folder::with(&[report]);
    let (status, stdout, _) = folder.run("report 0.json --out out");
    assert!(status == 0 && stdout.contains("2 failed (2 in the baseline)"), "{stdout}");
    assert!(!folder.read("out/report.xml").contains("<failure "));
}

#[test]
fn shards_merge_and_a_missing_one_is_inconclusive() {
    let shard = |index, ids| {
        let mut report = part(ids);
        report["about"]["shard"] = json!(format!("{index}/2"));
        report
    };
    let folder =
        Folder::with(&[shard(1, &["login/plain"]), shard(2, &["ping/odd-length", "teardown"])]);

    let (status, merged) = folder.json("report 0.json 1.json");
    let summary = json!({"passed": 1, "failed": 1, "warned": 1, "skipped": 0, "inconclusive": 0});
    assert_eq!((status, &merged["summary"], &merged["columns"]), (1, &summary, &Value::Null));

    let (status, alone) = folder.json("report 0.json");
    assert_eq!((status, &alone["cases"][1]["id"]), (3, &json!("shard 2/2")));

    folder.run("report 0.json --out first");
    assert_eq!(folder.json("report first 1.json").1["summary"], summary);
}

/// A shard with one case that passed, and with `changes` to what it is about.
fn shard(shard: &str, changes: &[(&str, &str)]) -> Value {
    let mut report = part(&["login/plain"]);
    report["cases"][0]["id"] = json!(format!("case of {shard}"));
    report["about"] = json!({
        "shard": shard, "peer": "one", "url": "iscsi://192.0.2.1:3260/iqn.a/1", "transport": "tcp",
        "selection": "2 cases (0a0b0c0d)", "patience": "45 s",
    });
    changes.iter().for_each(|&(key, value)| report["about"][key] = json!(value));
    report
}

#[test]
fn shards_of_different_suites_are_refused_with_the_difference() {
    for (key, value) in [
        ("peer", "another"),
        ("url", "iscsi://192.0.2.1:3260/iqn.b/1"),
        ("url", "iscsi://192.0.2.1:3260/iqn.a/2"),
        ("transport", "iser"),
        ("selection", "2 cases (0a0b0c0d) --allow-writes"),
        ("patience", "1 s"),
        ("injected", "a-fault"),
        ("shard", "2/3"),
    ] {
        let folder = Folder::with(&[shard("1/2", &[]), shard("2/2", &[(key, value)])]);
        for args in ["report 0.json 1.json", "report a=0.json a=1.json"] {
            let (status, _, stderr) = folder.run(args);
            let is_named = stderr.contains(&format!("with {key} ")) && stderr.contains(value);
            assert!(status == 2 && is_named, "{key}: {stderr}");
        }
        assert_eq!(folder.run("report a=0.json b=1.json").0, 3, "{key}");
    }
}

#[test]
fn shards_merge_across_instances_of_a_target_and_with_other_commands() {
    let mut models = part(&["login/plain"]);
    models["command"] = json!("check");
    let elsewhere = [("url", "iscsi://tester@192.0.2.7:23301/iqn.a/1")];
    let folder = Folder::with(&[shard("1/2", &[]), shard("2/2", &elsewhere), models]);
    assert_eq!(folder.run("report 0.json 2.json --out first").0, 3);
    for args in ["report 0.json 1.json 2.json", "report first 1.json"] {
        let (status, merged) = folder.json(args);
        assert_eq!(
            (status, &merged["summary"]["passed"], &merged["columns"]),
            (0, &json!(3), &Value::Null)
        );
    }
}

#[test]
fn a_doubled_or_empty_shard_is_not_hidden() {
    let mut empty = shard("2/2", &[]);
    empty["cases"] = json!([]);
    let folder = Folder::with(&[shard("1/2", &[]), shard("2/2", &[]), empty]);
    let (status, _, stderr) = folder.run("report 0.json 1.json 2.json");
    assert!(status == 2 && stderr.contains("both have shard 2/2"), "{stderr}");
    for args in ["report 0.json 2.json --out merged", "report merged"] {
        let (status, stdout, _) = folder.run(args);
        assert!(status == 3 && stdout.contains("no case of shard 2/2 was judged"), "{stdout}");
    }
}

#[test]
fn whole_reports_of_different_peers_are_not_merged() {
    let mut other = part(&["ping/odd-length"]);
    other["about"]["peer"] = json!("another");
    let folder = Folder::with(&[part(&["login/plain"]), other]);
    assert_eq!(folder.json("report 0.json 1.json").1["columns"][1]["label"], "another");
}

#[test]
fn reports_of_the_same_cases_stand_side_by_side_and_a_label_joins_shards() {
    let mut mended = part(&["write/r2t-length"]);
    (mended["cases"][0]["verdict"], mended["findings"]) = (json!("passed"), json!([]));
    mended["about"]["peer"] = json!("mended target");
    let folder = Folder::with(&[sample(), mended, part(&["ping/odd-length"])]);

    let (_, table, _) = folder.run("report 0.json 1.json --markdown");
    for row in [
        "| Case | made-up target | mended target |",
        "| write/r2t-length | **failed** | passed |",
        "| teardown | **failed** | not run |",
        "| 7143-11.8.4-a | **failed in 1** |  | MUST: An R2T",
    ] {
        assert!(table.contains(row), "{row} in {table}");
    }
    let (_, table, _) = folder.run("report old=0.json new=1.json new=2.json --markdown");
    assert!(table.contains("| ping/odd-length | warned | warned |"), "{table}");
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let folder =
        Folder::with(&[sample(), json!({"schema": 2}), json!([1, 2]), json!({"schema": 1})]);
    for (args, cause) in [
        ("report none.json", "cannot read none.json: No such file"),
        ("report 1.json", "it has schema 2"),
        ("report 2.json", "not a JSON report"),
        ("report 3.json", "missing field"),
        ("report a=0.json a=0.json", "two have login/plain"),
        ("report 0.json --out 0.json/x", "Not a directory"),
        ("rules 9999", "no rule's id starts with"),
    ] {
        let (status, _, stderr) = folder.run(args);
        assert!(status == 2 && stderr.contains(cause), "{args}: {stderr}");
    }
}

/// Appends the hostile text to every string that is not a keyword.
fn poison(value: &mut Value) {
    match value {
        Value::String(text) => text.push_str(HOSTILE),
        Value::Array(items) => items.iter_mut().for_each(poison),
        Value::Object(members) => (members.iter_mut())
            .filter(|(name, _)| !["verdict", "blame", "from"].contains(&name.as_str()))
            .for_each(|(_, member)| poison(member)),
        _ => {}
    }
}

#[test]
fn a_peers_text_stays_text_in_every_format() {
    let mut report = sample();
    poison(&mut report);
    let folder = Folder::with(&[report.clone(), report]);
    for args in
        ["report 0.json", "report 0.json 1.json --markdown", "report 0.json 1.json --out out"]
    {
        let stdout = text(folder.command(args).env("CLICOLOR_FORCE", "1").output().unwrap().stdout);
        assert!(stdout.contains("2J"), "{stdout}");
        assert!(!stdout.contains("\u{1b}[2J") && !stdout.contains(['\u{7}', '\r', '\u{202e}']));
        assert!(!stdout.contains("\npass forged"), "{stdout}");
        assert!(
            !args.ends_with("--markdown")
                || !stdout.contains("><img") && !stdout.contains("[a](b)")
        );
    }

    let xml = serde_json::to_string(&folder.read("out/report.xml")).unwrap().replace("</", "<\\/");
    let seen = folder.browse(&format!(
        "const xml = new DOMParser().parseFromString({xml}, 'text/xml');
         const count = (root, selector) => root.querySelectorAll(selector).length;
         return [count(document, 'img'), count(document, 'script'), count(xml, 'parsererror, img'),
                 count(xml, 'testcase'), document.body.innerText.includes('<img id=x')]"
    ));
    assert_eq!(seen, json!([0, 2, 0, 10, true]));
}

#[test]
fn the_page_puts_failures_first_marks_the_offending_message_and_filters() {
    let folder = Folder::with(&[sample()]);
    folder.run("report 0.json --out out");
    let seen = folder.browse(
        "const shown = () => all('.case > summary code').filter((id) => id.checkVisibility())
             .map((id) => id.textContent);
         const seen = { order: shown(), loads: all('[src], link:not([href^=data])').length };
         const [offending] = all('.case .offending'), fields = offending.querySelector('.fields');
         seen.offending = offending.querySelector('.frame').textContent;
         seen.fields = [fields.checkVisibility()];
         offending.querySelector('summary').click();
         seen.fields.push(fields.checkVisibility(), fields.textContent.includes('8192'));
         seen.counterexample = ['.steps tr', '.waits rect', '.waits path', '.cause'].map((it) => all(it).length);
         all('input[value=failed]')[0].click();
         seen.unfailed = shown();
         filter.value = '7143-11.1-A';
         filter.dispatchEvent(new Event('input', { bubbles: true }));
         seen.filtered = [shown(), all('#ledger tbody tr:not([hidden]) .warned').length];
         return seen;",
    );
    let expected = json!({
        "order": ["write/r2t-length", "teardown", "ping/odd-length", "chap/mutual", "login/plain"],
        "loads": 0,
        "offending": "4",
        "fields": [false, true, true],
        "counterexample": [3, 3, 2, 1],
        "unfailed": ["ping/odd-length", "chap/mutual", "login/plain"],
        "filtered": [["ping/odd-length"], 1],
    });
    assert_eq!(seen, expected);
}

#[test]
fn the_page_marks_the_fault_and_where_a_trace_starts_to_repeat() {
    let mut report = sample();
    let mut findings = report["findings"].as_array_mut().unwrap().iter_mut();
    let finding = findings.find(|it| it["trace"].is_array()).unwrap();
    (finding["repeats_from"], finding["trace"][0]["faulty"]) = (2.into(), true.into());
    let folder = Folder::with(&[report]);
    folder.run("report 0.json --out out");
    let rows = folder.browse("return all('.steps tr').map((row) => row.lastChild.textContent);");
    let repeat = "From here the steps repeat for ever";
    assert_eq!(
        rows,
        json!(["sends a write the fault", "the link fails", repeat, "finds the old session"])
    );
}

#[test]
fn the_ledger_adds_up_and_names_what_is_not_checked() {
    let folder = Folder::with(&[]);
    let (ledger, unchecked) = (folder.json("rules").1, folder.json("rules --unchecked").1);
    let sum = |member: &str| -> u64 {
        ledger["totals"]
            .as_array()
            .unwrap()
            .iter()
            .map(|total| total[member].as_u64().unwrap())
            .sum()
    };
    let unchecked = unchecked["rules"].as_array().unwrap();
    assert_eq!(sum("rules") as usize, fabricheck_model::Rule::all().len());
    assert_eq!((sum("rules") - sum("checked")) as usize, unchecked.len());
    assert!(unchecked.iter().all(|rule| rule["judge"].as_str().unwrap().starts_with("nothing: ")));

    let (_, listing, _) = folder.run("rules 7143-6.3.5-a");
    assert!(
        listing.contains("RFC 7143 §6.3.5") && listing.contains("case reinstatement/"),
        "{listing}"
    );
}

#[test]
fn the_account_adds_up_and_only_known_gaps_lack_a_case() {
    let folder = Folder::with(&[]);
    let account = &folder.json("rules --places --unchecked").1["account"];
    let count = |rfc: usize, member: &str| account["totals"][rfc][member].as_u64().unwrap();
    assert_eq!([0, 1, 2].map(|rfc| count(rfc, "places")), [561, 270, 831]);
    let parts = ["not_observable", "rule_with_case", "same_with_case", "without_case"];
    assert_eq!(parts.map(|part| count(2, part)).iter().sum::<u64>(), 831);

    let lacking = account["places"].as_array().unwrap();
    assert_eq!(lacking.len() as u64, count(2, "without_case"));
    // A place whose rule has lost its case would be a new gap.
    let with_rule = lacking.iter().filter(|place| place["rules"][0].is_string());
    let ids: Vec<_> = with_rule.map(|place| place["id"].as_str().unwrap()).collect();
    assert!(ids.is_empty(), "{ids:?}");

    let (_, listing, _) = folder.run("rules --places 7143-9.3.1");
    assert!(listing.contains("IPsec") && listing.contains("model-labelled"), "{listing}");
}

#[test]
fn the_published_schemas_are_current() {
    let published = concat!(env!("CARGO_MANIFEST_DIR"), "/../schemas");
    for name in ["case", "hosts", "report"] {
        let file = fs::read_to_string(format!("{published}/{name}.json")).unwrap();
        let mend = format!("fabricheck generate schema {name} > schemas/{name}.json");
        assert!(Folder::with(&[]).run(&format!("generate schema {name}")).1 == file, "run: {mend}");
    }
}

#[test]
fn the_man_page_and_the_completions_cover_every_commands_flags() {
    let folder = Folder::with(&[]);
    let man = folder.run("generate man").1;
    assert!(man.contains(".SH \"FABRICHECK RULES\"") && man.contains(r"\-\-unchecked"));
    assert!(man.contains("Exit status") && !man.contains("FABRICHECK AGENT"));

    folder.write("completions", &folder.run("generate completions bash").1);
    let complete = "source ./completions; COMP_WORDS=(fabricheck rules --unch); COMP_CWORD=2; \
                    _fabricheck fabricheck --unch rules; echo $COMPREPLY";
    let output =
        Command::new("bash").args(["-c", complete]).current_dir(&folder.0).output().unwrap();
    assert_eq!(text(output.stdout), "--unchecked\n");
}

#[test]
fn one_kernel_warning_is_one_cause_whichever_thread_meets_it() {
    let mut report = repetitive();
    let findings = report["findings"].as_array_mut().unwrap().iter_mut().rev();
    for (finding, thread) in findings.zip(["kworker/0:0H/10", "iscsi_ttx/256"]) {
        finding["rule"] = json!("host-kernel-warning");
        finding["message"] = json!(format!("WARNING: a.c:6 at f+0xd4/0xe0 [lio], CPU#0: {thread}"));
    }
    let causes = Folder::with(&[report]).json("report 0.json").1["causes"].take();
    let warnings =
        causes.as_array().unwrap().iter().filter(|it| it["rule"] == "host-kernel-warning");
    assert_eq!(warnings.count(), 1);
}
