//! Turns a plan's removals into jobs, runs them, and records how each ends.
//!
//! A job is claimed straight after planning, before anything is awaited, so that the next plan knows of it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use nodecast_core::{ScaleDown, Step, Termination, printable};

use super::claims::Claims;
use super::drainer::Drainer;
use super::error::DrainError;
use super::recover::Recovery;
use super::reporter::RemovalReporter;
use super::target::Target;
use super::unregistered::{RuledOutNodes, UnregisteredRemover};
use crate::node_marks::Undo;
use crate::signals::Signals;
use crate::store::{RemovalOutcome, Store};

/// Work that has been claimed, and must be passed to [`Removals::run`].
pub(crate) enum Job {
    Remove(Target),
    /// Finish or undo a removal that nothing is running any more.
    Recover(String),
    /// Take the marks of a finished removal off a node whose instance has come back.
    Reopen(String),
    TerminateUnregistered(Vec<Termination>, RuledOutNodes),
}

pub(crate) struct Removals<'a> {
    store: &'a Store,
    signals: &'a Signals,
    claims: &'a Claims,
    drainer: Drainer<'a>,
    recovery: Recovery<'a>,
    unregistered: UnregisteredRemover<'a>,
    reporter: &'a RemovalReporter<'a>,
    is_terminating_unregistered: AtomicBool,
}

impl<'a> Removals<'a> {
    pub(crate) fn new(
        store: &'a Store,
        signals: &'a Signals,
        claims: &'a Claims,
        drainer: Drainer<'a>,
        recovery: Recovery<'a>,
        unregistered: UnregisteredRemover<'a>,
        reporter: &'a RemovalReporter<'a>,
    ) -> Self {
        let is_terminating_unregistered = AtomicBool::new(false);
        Self { store, signals, claims, drainer, recovery, unregistered, reporter, is_terminating_unregistered }
    }

    /// Undoes what earlier leaders left half done.
    pub(crate) async fn start_term(&self) {
        self.recovery.sweep().await;
    }

    /// Gives back the nodes that were being drained. Their jobs must have been dropped.
    pub(crate) async fn end_term(&self) {
        self.recovery.undo_on_shutdown().await;
    }

    /// The nodes that a job is at work on.
    pub(crate) fn claimed_nodes(&self) -> BTreeSet<String> {
        self.claims.claimed()
    }

    pub(crate) fn claim_reopening(&self, node: &str) -> Option<Job> {
        if !self.claims.claim(node) {
            return None;
        }
        Some(Job::Reopen(node.to_owned()))
    }

    /// Claims each marked node that no job is at work on, unless its instance is known to be ending.
    pub(crate) fn claim_recoveries(&self) -> Vec<Job> {
        self.claims.expire_ended(|name| self.store.node(name), &self.store.groups());
        let mut jobs = Vec::new();
        for node in self.recovery.marked_nodes() {
            if !self.claims.has_ended(&node) && self.claims.claim(&node) {
                jobs.push(Job::Recover(node));
            }
        }
        jobs
    }

    pub(crate) fn claim_removal(&self, step: &ScaleDown) -> Option<Job> {
        if self.claims.has_ended(&step.node) || !self.claims.claim(&step.node) {
            return None;
        }
        self.store.begin(Step::Remove(step));
        let uid = self.store.node(&step.node).and_then(|node| node.uid);
        Some(Job::Remove(Target::new(step, uid)))
    }

    /// One job ends them all, because it lists every node. There is none while an earlier plan's is still running.
    pub(crate) fn claim_terminations(&self, steps: Vec<Termination>) -> Option<Job> {
        if steps.is_empty() {
            return None;
        }
        let was_running = self.is_terminating_unregistered.swap(true, Ordering::Relaxed);
        if was_running {
            return None;
        }
        Some(Job::TerminateUnregistered(steps, RuledOutNodes::new(self.store.nodes())))
    }

    pub(crate) async fn run(&self, job: Job) {
        match job {
            Job::Remove(target) => {
                self.remove(&target).await;
                self.claims.release(target.name());
            }
            Job::Recover(node) => {
                self.recovery.recover(&node).await;
                self.claims.release(&node);
            }
            Job::Reopen(node) => {
                self.recovery.reopen(&node).await;
                self.claims.release(&node);
            }
            Job::TerminateUnregistered(steps, ruled_out) => {
                self.unregistered.terminate_all(&steps, &ruled_out).await;
                self.is_terminating_unregistered.store(false, Ordering::Relaxed);
            }
        }
    }

    async fn remove(&self, target: &Target) {
        tracing::info!("removing {} ({})", printable(target.name()), target.cause());
        let outcome = self.remove_or_undo(target).await;
        self.store.end_removal(target.name(), outcome);
        self.signals.save_now();
        self.signals.plan_soon();
    }

    async fn remove_or_undo(&self, target: &Target) -> RemovalOutcome {
        if let Err(error) = self.drainer.mark(target).await {
            // The write may have taken effect. But the marks may also be an earlier removal's, which got further.
            return self.keep(target, &error, Undo::UnlessTerminating).await;
        }
        if let Err(error) = self.drainer.drain_and_terminate(target).await {
            return self.keep(target, &error, Undo::Always).await;
        }
        self.claims.note_ended(target.name());
        RemovalOutcome::Removed
    }

    async fn keep(&self, target: &Target, error: &DrainError, undo: Undo) -> RemovalOutcome {
        self.reporter.node_kept(target, error);
        self.recovery.undo(target.name(), undo).await;
        error.outcome()
    }
}
