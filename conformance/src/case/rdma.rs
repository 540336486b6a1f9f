//! Steps that only iSER or SRP has.

choices! {
    Iser {}
}

choices! {
    Srp {}
}
