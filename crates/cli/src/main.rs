//! nodecast
fn main() {}
