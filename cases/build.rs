//! Cargo cannot see which files `include_dir!` reads, so name the folder.

fn main() {
    println!("cargo::rerun-if-changed=.");
}
