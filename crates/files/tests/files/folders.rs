//! A folder's files count by their content.

use crate::sample::*;

const UNRELATED: &[(&str, &[u8])] = &[
    ("README.md", b"# Dump\n\nSee: the wiki: it says which apiVersion and nodegroup to use.\n\n```sh\nls\n```\n"),
    ("notes.json", b"not { json"),
    (".gitkeep", b""),
    ("__init__.py", b""),
    ("logo.png", b"\x89PNG\r\n\x1a\n\0\0"),
    ("shopping.yaml", b"items: [milk, eggs]"),
    ("schema.json", br#"{"type": "array", "items": {"type": "string"}}"#),
    ("Chart.yaml", b"apiVersion: v2\nname: web\n"),
    ("values.yaml", b"eks.amazonaws.com/nodegroup: {{ name }}\n"),
    (".git/COMMIT_EDITMSG", b"Raise apiVersion: again: and again"),
];

#[test]
fn subfolders_are_read_and_unrelated_files_passed_over() {
    let nodes = yaml(&list(nodes()));
    let pods = list(pods()).to_string();
    let ours = [("nodes.txt", nodes.as_bytes()), ("deep/er/.pods", pods.as_bytes())];
    let folder = folder(&[UNRELATED, &ours].concat());
    #[cfg(unix)]
    for (target, link) in [("..", "deep/loop"), ("nowhere", "dangling"), ("nodes.txt", "again")] {
        std::os::unix::fs::symlink(target, folder.path().join(link)).unwrap();
    }
    assert_is_the_sample(&read_path(folder.path()).unwrap());
}

#[test]
fn a_folder_with_nothing_of_use_is_a_finding() {
    let input = read_path(folder(UNRELATED).path()).unwrap();
    assert!(input.findings[0].message.starts_with("no file in "), "{:?}", input.findings);
}

#[test]
fn a_broken_file_that_was_meant_for_us_is_an_error() {
    let late_key = format!("`{}\napiVersion: v1", "x".repeat((1 << 20) - 6));
    let unmarked_utf16: Vec<u8> = "apiVersion: v1\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let contents: [&[u8]; 8] = [
        b"apiVersion: v1\nitems:\n",
        b"{\"apiVersion\": \"v1\", \"ite",
        b"{\"AutoScalingGroups\": [{",
        b"[{\"AutoScalingGroupName\": \"web\"}, {",
        b"{\"items\": [{\"kind\": \"Namespace\", \"metadata\": {\"name\": \"shop\"}}]}",
        b"-----\n||  AutoScalingGroups  ||\n",
        late_key.as_bytes(),
        &unmarked_utf16,
    ];
    for content in contents {
        let folder = folder(&[("good", node("n1").to_string().as_bytes()), ("sub/broken", content)]);
        let message = read_path(folder.path()).unwrap_err().to_string();
        assert!(message.contains("broken: "), "{message}");
    }
}
