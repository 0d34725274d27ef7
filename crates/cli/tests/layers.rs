//! Each cloud stays behind its file in `src/providers/`.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

#[test]
fn only_its_own_file_names_a_providers_crate() {
    check("nodecast_aws", "providers/aws.rs");
    check("nodecast_clusterapi", "providers/cluster_api.rs");
}

fn check(name: &str, own_file: &str) {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut naming = Vec::new();
    for entry in WalkDir::new(&sources) {
        let path = entry.unwrap().into_path();
        // The demo acts out faults of AWS groups, whichever provider the flags choose.
        if path.is_dir() || path.starts_with(sources.join("demo")) {
            continue;
        }
        if fs::read_to_string(&path).unwrap().contains(name) {
            naming.push(path);
        }
    }
    assert_eq!(naming, [sources.join(own_file)]);
}
