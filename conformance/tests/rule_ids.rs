//! `Rule::named` panics on an unknown id, so every id that is written anywhere has to be in the table.

use std::path::Path;

use fabricheck_model::Rule;

fn unknown_ids(path: &Path, pattern: &regex_lite::Regex, found: &mut usize) -> Vec<String> {
    if path.is_dir() {
        let entries = std::fs::read_dir(path).unwrap();
        return entries
            .flat_map(|entry| unknown_ids(&entry.unwrap().path(), pattern, found))
            .collect();
    }
    let text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
    let ids = pattern.captures_iter(&text).map(|id| id[1].to_owned()).inspect(|_| *found += 1);
    ids.filter(|id| Rule::find(id).is_none())
        .map(|id| format!("{}: {id}", path.display()))
        .collect()
}

#[test]
fn every_rule_id_in_the_source_and_the_docs_is_in_the_table() {
    let id = r#"["`](714[345]-[0-9C.]+-[a-z]|srp-[a-z]+-[a-z]|(?:progress|host)-[a-z-]+|data-(?:fence|integrity))["`]"#;
    let (pattern, mut found) = (regex_lite::Regex::new(id).unwrap(), 0);
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let unknown = ["model/src", "conformance/src", "docs"]
        .map(|folder| unknown_ids(&root.join(folder), &pattern, &mut found));
    assert_eq!(unknown.concat(), [""; 0]);
    assert!(found > 300, "the pattern finds only {found} ids");
}
