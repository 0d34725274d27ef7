//! nodecast
