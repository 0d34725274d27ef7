//! Writes user data like that which eksctl would, so that the one reader of user data serves here too.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use nodecast_core::Taint;
use serde_json::{Map, Value, json};

use super::config::Group;
use crate::labels::EKSCTL_INSTANCE_ID;
use crate::user_data::Family;

/// What eksctl itself tells the kubelet. For a managed group that is nothing: EKS does it.
#[derive(Default)]
pub(super) struct Registration<'a> {
    pub cluster: &'a str,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
}

impl Registration<'_> {
    fn label_list(&self) -> String {
        Vec::from_iter(self.labels.iter().map(|(key, value)| format!("{key}={value}"))).join(",")
    }

    fn taint_list(&self) -> String {
        Vec::from_iter(self.taints.iter().map(ToString::to_string)).join(",")
    }

    fn flags(&self) -> [String; 2] {
        [format!("--node-labels={}", self.label_list()), format!("--register-with-taints={}", self.taint_list())]
    }
}

/// In base64.
pub(super) fn of(group: &Group, family: Family, registration: &Registration<'_>) -> Result<String, String> {
    let text = match family {
        Family::Al2 => cloud_config(group, registration),
        Family::Al2023 => node_config(group, registration),
        Family::Bottlerocket => settings(group, registration)?,
        Family::Windows => power_shell(group, registration),
    };
    Ok(BASE64_STANDARD.encode(text))
}

fn cloud_config(group: &Group, registration: &Registration<'_>) -> String {
    let environment = format!(
        "CLUSTER_NAME={}\nNODE_LABELS={}\nNODE_TAINTS={}\nMAX_PODS={}\n",
        registration.cluster,
        registration.label_list(),
        registration.taint_list(),
        group.max_pods_per_node
    );
    let mut files = vec![
        json!({"path": "/etc/eksctl/kubelet.env", "content": environment}),
        json!({"path": "/etc/eksctl/kubelet-extra.json", "content": json!(group.kubelet_extra_config).to_string()}),
    ];
    if !registration.labels.is_empty() {
        let helper =
            format!("NODE_LABELS=\"$NODE_LABELS,node-lifecycle=$LIFECYCLE,{EKSCTL_INSTANCE_ID}=$INSTANCE_ID\"");
        files.push(json!({"path": "/var/lib/cloud/scripts/eksctl/bootstrap.helper.sh", "content": helper}));
    }
    let commands = group.pre_bootstrap_commands.iter().chain(&group.override_bootstrap_command);
    let commands: Vec<Value> = commands.map(|command| json!(["/bin/bash", "-c", command])).collect();
    format!("#cloud-config\n{:#}", json!({"write_files": files, "runcmd": commands}))
}

fn node_config(group: &Group, registration: &Registration<'_>) -> String {
    const BOUNDARY: &str = "part-of-eksctl-user-data";
    let mut config = group.kubelet_extra_config.clone();
    if group.max_pods_per_node > 0 {
        config.insert("maxPods".to_owned(), group.max_pods_per_node.into());
    }
    let mut kubelet = json!({"config": config});
    if !registration.labels.is_empty() {
        kubelet["flags"] = json!(registration.flags());
    }
    let own = json!({"kind": "NodeConfig", "spec": {"cluster": {"name": registration.cluster}, "kubelet": kubelet}});
    let mut parts: Vec<(&str, String)> = group
        .pre_bootstrap_commands
        .iter()
        .map(|command| ("text/x-shellscript", format!("#!/bin/bash\n{command}")))
        .collect();
    parts.push(("application/node.eks.aws", format!("{own:#}")));
    // Here the "command" is a further NodeConfig.
    parts.extend(group.override_bootstrap_command.clone().map(|config| ("application/node.eks.aws", config)));

    let mut text = format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary={BOUNDARY}\n\n");
    for (content_type, body) in parts {
        text += &format!("--{BOUNDARY}\nContent-Type: {content_type}\n\n{body}\n");
    }
    text + &format!("--{BOUNDARY}--\n")
}

fn settings(group: &Group, registration: &Registration<'_>) -> Result<String, String> {
    let mut settings = group.bottlerocket.settings.clone();
    let kubernetes = table(&mut settings, "kubernetes")?;
    kubernetes.insert("cluster-name".to_owned(), registration.cluster.into());
    if group.max_pods_per_node > 0 {
        kubernetes.insert("max-pods".to_owned(), group.max_pods_per_node.into());
    }
    let labels = registration.labels.iter().map(|(key, value)| (key.clone(), value.as_str().into()));
    table(kubernetes, "node-labels")?.extend(labels);
    let mut taints: BTreeMap<&String, Vec<String>> = BTreeMap::new();
    for taint in &registration.taints {
        taints.entry(&taint.key).or_default().push(format!("{}:{}", taint.value, taint.effect));
    }
    table(kubernetes, "node-taints")?.extend(taints.into_iter().map(|(key, values)| (key.clone(), values.into())));
    toml::to_string(&json!({"settings": settings}))
        .map_err(|_| "bottlerocket.settings cannot be written as TOML".to_owned())
}

fn table<'t>(parent: &'t mut Map<String, Value>, key: &str) -> Result<&'t mut Map<String, Value>, String> {
    let table = parent.entry(key).or_insert_with(|| json!({})).as_object_mut();
    table.ok_or_else(|| format!("bottlerocket.settings: {key} is not a map"))
}

fn power_shell(group: &Group, registration: &Registration<'_>) -> String {
    let mut lines = vec!["<powershell>".to_owned()];
    let flags = format!("{} --max-pods={}", registration.flags().join(" "), group.max_pods_per_node);
    lines.push(format!("[string]$KubeletExtraArgs = '{flags}'"));
    lines.extend_from_slice(&group.pre_bootstrap_commands);
    let start = format!(
        "& $EKSBootstrapScriptFile -EKSClusterName '{}' -KubeletExtraArgs $KubeletExtraArgs",
        registration.cluster
    );
    lines.push(group.override_bootstrap_command.clone().unwrap_or(start));
    lines.push("</powershell>".to_owned());
    lines.join("\n")
}
