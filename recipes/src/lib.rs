//! The recipes that ship with fabricheck, embedded so that an installed binary has them.
//!
//! ```
//! let name = fabricheck_recipes::names().next().unwrap();
//! assert!(fabricheck_recipes::file(&format!("{name}/recipe.yaml")).unwrap().contains("scripts:"));
//! ```

use include_dir::{Dir, include_dir};

static FOLDER: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR");

/// The folders that hold a `recipe.yaml`, in the order of their names.
pub fn names() -> impl Iterator<Item = &'static str> {
    let recipes = FOLDER.dirs().filter(|folder| folder.contains(folder.path().join("recipe.yaml")));
    recipes.filter_map(|folder| folder.path().to_str())
}

/// The text of a file, by a path such as `NAME/recipe.yaml`.
pub fn file(path: &str) -> Option<&'static str> {
    FOLDER.get_file(path)?.contents_utf8()
}
