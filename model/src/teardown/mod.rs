//! The teardown module.
