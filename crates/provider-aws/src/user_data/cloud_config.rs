//! cloud-init's `#cloud-config`: the files that it writes and the commands that it runs.

use serde_json::Value;

use super::{Host, Problem, elements, shell, unpack, yaml};
use crate::records::scalar;

/// Writes the files and runs `bootcmd`. Returns `runcmd` as a script, which runs later.
pub(super) fn read(text: &str, host: &mut Host) -> Result<String, Problem> {
    let config = yaml(text, "cloud-config", &mut host.work)?.into_iter().next().unwrap_or_default();
    for file in elements(&config["write_files"]) {
        let mut content = scalar(&file["content"]).unwrap_or_default();
        if file["encoding"].as_str().is_some_and(|encoding| encoding.contains("64") || encoding.starts_with("gz")) {
            content = unpack::decode(&content, &mut host.unpacking)?;
        }
        host.work.spend(content.len())?;
        host.write(file["path"].as_str().unwrap_or_default(), &content, file["append"] == true);
    }
    shell::run(&script(&config["bootcmd"], host)?, &mut shell::Variables::default(), host)?;
    script(&config["runcmd"], host)
}

/// The scripts that cloud-init runs because of where they were written.
pub(super) fn dropped_in_scripts(host: &Host) -> Vec<String> {
    let scripts = host.files.iter().filter(|(path, _)| path.starts_with("/var/lib/cloud/scripts/per-"));
    scripts.map(|(_, script)| script.clone()).collect()
}

/// Joins a list of commands, each a line of shell or a list of words.
fn script(commands: &Value, host: &mut Host) -> Result<String, Problem> {
    let mut script = String::new();
    for command in elements(commands) {
        match command {
            Value::String(line) => script.push_str(line),
            Value::Array(words) => {
                let words = words.iter().filter_map(scalar);
                script.extend(words.map(|word| format!("'{}' ", word.replace('\'', r"'\''"))));
            }
            _ => host.partial = true,
        }
        script.push('\n');
    }
    host.work.spend(script.len())?;
    host.texts.push(script.clone());
    Ok(script)
}
