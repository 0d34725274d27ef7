//! The `NodeConfig` of Amazon Linux 2023.

use serde_json::Value;

use super::{Expression, Family, Host, Problem, Raid, elements, yaml};
use crate::records::scalar;

const DROP_INS: &str = "/etc/eks/nodeadm.d/";

/// Merges each `NodeConfig` of a text over those before it.
pub(super) fn read(text: &str, host: &mut Host) -> Result<(), Problem> {
    host.boot.family = Some(Family::Al2023);
    for document in yaml(text, "NodeConfig", &mut host.work)?.iter().filter(|document| !document.is_null()) {
        if document["kind"] != "NodeConfig" {
            return Err(Problem::Malformed("NodeConfig"));
        }
        host.starts_kubelet = true;
        if let Some(name) = scalar(&document["spec"]["cluster"]["name"]).filter(|name| !name.is_empty()) {
            host.clusters.add(&name);
        }
        let kubelet = &document["spec"]["kubelet"];
        if !kubelet["flags"].is_null() && !kubelet["flags"].is_array() {
            return Err(Problem::Malformed("list of kubelet flags"));
        }
        host.configs.push(kubelet["config"].clone());
        host.partial |= !elements(&kubelet["flags"]).iter().all(Value::is_string);
        // A flag and its value may be two entries.
        host.flags.push(elements(&kubelet["flags"]).iter().filter_map(scalar).collect::<Vec<_>>().join(" "));
        if let Some(strategy) = document["spec"]["instance"]["localStorage"]["strategy"].as_str() {
            host.boot.local_raid = Raid::named(strategy);
        }
        if let Some(expression) = scalar(&kubelet["maxPodsExpression"]).filter(|text| !text.is_empty()) {
            let expression = Expression::parse(&expression);
            host.note(expression.as_ref().map(drop).ok_or(Problem::Malformed("maxPodsExpression")));
            host.boot.pods_expression = expression;
        }
    }
    Ok(())
}

/// A script's own call of `nodeadm init`, which may name a file that the script wrote.
pub(super) fn run(arguments: &[String], host: &mut Host) -> Result<(), Problem> {
    host.boot.family = Some(Family::Al2023);
    for (_, path) in arguments.iter().filter_map(|argument| argument.split_once("file://")) {
        match host.files.get(path).cloned() {
            Some(config) => read(&config, host)?,
            None if DROP_INS.starts_with(path) => {}
            None => note_unseen_config(host),
        }
    }
    Ok(())
}

/// Reads the drop-in files that scripts wrote, which outrank the user data's own.
pub(super) fn finish(host: &mut Host) -> Result<(), Problem> {
    let drop_ins = host.files.iter().filter(|(path, _)| path.starts_with(DROP_INS));
    let drop_ins: Vec<String> = drop_ins.map(|(_, content)| content.clone()).collect();
    for config in drop_ins {
        if config.contains("NodeConfig") {
            read(&config, host)?;
        } else {
            note_unseen_config(host);
        }
    }
    Ok(())
}

fn note_unseen_config(host: &mut Host) {
    host.partial = true;
    host.clusters.doubt();
}
