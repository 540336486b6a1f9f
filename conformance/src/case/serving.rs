//! What the scripted target does.

choices! {
    Serving {}
}
