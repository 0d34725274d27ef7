//! Tells of a plan, in events and in the log.

use std::collections::{BTreeMap, BTreeSet};

use nodecast_core::{Cap, Finding, Notice, Outcome, Plan, ScaleUp, printable};

use crate::api::ObjectRef;
use crate::context::Context;
use crate::events::{Reason, Subject};

/// Remembers what has been logged, so that a lasting condition is logged once.
#[derive(Default)]
pub(crate) struct PlanReporter {
    findings: BTreeSet<Finding>,
    unneeded: BTreeSet<String>,
    waiting: BTreeSet<String>,
    braked: bool,
}

impl PlanReporter {
    /// `grown` is the plan's growth that was ordered.
    pub(crate) fn tell(&mut self, context: &Context, plan: &Plan, grown: &[&ScaleUp]) {
        context.events.expire();
        plan.notices().iter().for_each(|notice| tell_notice(context, notice));
        self.tell_brake(context, plan);
        self.tell_findings(context, plan);
        self.tell_pods(context, plan, grown);
        for step in plan.scale_downs().iter().filter(|step| !self.unneeded.contains(&step.node)) {
            tracing::info!("{} is unneeded ({})", printable(&step.node), step.cause);
        }
        self.unneeded = plan.scale_downs().iter().map(|step| step.node.clone()).collect();
        tracing::debug!(pending = plan.pods().len(), grown = grown.len(), unneeded = self.unneeded.len(), "planned");
    }

    fn tell_brake(&mut self, context: &Context, plan: &Plan) {
        let (braked, nodes) = (!plan.cluster().healthy, plan.cluster().nodes);
        let message = || format!("Cluster is unhealthy: scaling has stopped, with {} nodes unready", nodes.unready);
        if braked {
            context.events.once(context.status_subject(), Reason::Warning("ClusterUnhealthy"), message);
        }
        match (std::mem::replace(&mut self.braked, braked), braked) {
            (false, true) => tracing::warn!("{}", message()),
            (true, false) => tracing::info!("enough nodes are ready again, and scaling resumes"),
            _ => {}
        }
    }

    fn tell_findings(&mut self, context: &Context, plan: &Plan) {
        for finding in plan.findings() {
            if !self.findings.contains(finding) {
                let fix = finding.fix.as_ref().map(|fix| format!(". Fix: {fix}")).unwrap_or_default();
                tracing::warn!(severity = %finding.severity, "{}", printable(&format!("{finding}{fix}")));
            }
            if let Some(reason) = priority_reason(finding, plan) {
                let subject = Subject { at: ObjectRef::priorities(&context.config.namespace), uid: None };
                context.events.once(subject, Reason::Warning(reason), || finding.message.clone());
            }
        }
        if !self.findings.iter().eq(plan.findings()) {
            self.findings = plan.findings().iter().cloned().collect();
        }
    }

    fn tell_pods(&mut self, context: &Context, plan: &Plan, grown: &[&ScaleUp]) {
        let mut reasons: BTreeMap<u32, String> = BTreeMap::new();
        let mut waiting = BTreeSet::new();
        for pod in plan.pods() {
            let (namespace, name) = pod.pod.split_once('/').unwrap_or(("default", &pod.pod));
            let subject = || Subject::pod(namespace, name, pod.uid.as_deref());
            if pod.outcome == Outcome::Unschedulable {
                let first_of_class = !reasons.contains_key(&pod.class);
                let why = reasons.entry(pod.class).or_insert_with(|| pod.why_not());
                if first_of_class && waiting.insert(why.clone()) && !self.waiting.contains(why) {
                    tracing::info!("{} and pods like it get no node: {}", printable(&pod.pod), printable(why));
                }
                let message = || format!("pod didn't trigger scale-up: {why}");
                context.events.once(subject(), Reason::Normal("NotTriggerScaleUp"), message);
            } else if pod.outcome == Outcome::ScaleUp
                && let Some(step) = grown.iter().find(|step| pod.group.as_ref() == Some(&step.group))
            {
                let message = || format!("pod triggered scale-up: [{{{step}}}]");
                context.events.once(subject(), Reason::Normal("TriggeredScaleUp"), message);
            }
        }
        self.waiting = waiting;
    }
}

fn tell_notice(context: &Context, notice: &Notice) {
    let (group, cause, reason, message) = match notice {
        Notice::LaunchFailed { group, nodes, message, .. } => {
            let message = format!("Failed adding {nodes} nodes to group {group}: {message}");
            (group, "placeholder-cannot-be-fulfilled", "ScaleUpFailed", message)
        }
        Notice::LaunchTimedOut { group, .. } => {
            let limit = context.limits.max_node_provision_time.as_secs();
            let limit = format!("{}m{}s", limit / 60, limit % 60);
            let message = format!("Nodes added to group {group} failed to register within {limit}");
            (group, "timeout", "ScaleUpTimedOut", message)
        }
        Notice::CapReached { cap: Cap::Nodes(most), .. } => {
            let message = || format!("Max total nodes in cluster reached: {most}");
            return context.events.once(context.status_subject(), Reason::Warning("MaxNodesTotalReached"), message);
        }
        _ => return,
    };
    tracing::warn!("{}", printable(&message));
    context.metrics.failed_scale_up(cause, context.state.lock().group(group));
    context.events.always(context.status_subject(), Reason::Warning(reason), message);
}

/// The Cluster Autoscaler's reason for a finding about the priority ConfigMap.
fn priority_reason(finding: &Finding, plan: &Plan) -> Option<&'static str> {
    if finding.code != "priority-unmatched" {
        None
    } else if !plan.cluster().has_priorities {
        Some("PriorityConfigMapInvalid")
    } else if plan.groups().iter().any(|group| group.priority.is_some()) {
        Some("PriorityConfigMapNotMatchedGroup")
    } else {
        Some("PriorityConfigMapNoGroupMatched")
    }
}
