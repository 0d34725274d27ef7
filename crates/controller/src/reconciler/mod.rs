//! The loop: plan, carry out the steps, tell of them, rest.

use std::time::Duration;

use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::{FutureExt, StreamExt};
use nodecast_core::Plan;
use tokio::time::{Instant, sleep, sleep_until};

use crate::context::{Context, State, after, blocking};
use crate::drain::{self, Job};
use crate::dry_run::DryRun;
use crate::report::PlanReporter;
use crate::{orders, status};

/// The least rest between plans, so that a storm of pods leaves time for reading the watches.
const BREATH: Duration = Duration::from_millis(200);
/// Two periodic reads have failed by this age.
const STALE_INVENTORY: Duration = Duration::from_secs(180);

/// Runs the loop, and beside it the removals that it starts, for ever.
pub(crate) async fn run(context: &Context) {
    let (jobs, queue) = unbounded();
    let cycle = Reconciler { context, jobs, announcer: PlanReporter::default(), shadow: DryRun::default() };
    let removals = queue.for_each_concurrent(None, |job: Job| job.run(context)).boxed();
    futures::join!(cycle.run(), removals);
}

/// Why the state cannot be planned from, if it cannot.
pub(crate) fn unreadiness(state: &State) -> Option<String> {
    match (state.feeds.lagging(), state.read_began) {
        (Some(kind), _) => Some(format!("the watch of {} is not up to date", kind.plural())),
        (_, None) => Some("the groups have not been read".to_owned()),
        (_, Some(read)) if read.elapsed() > STALE_INVENTORY => {
            Some(format!("the groups were last read {} seconds ago", read.elapsed().as_secs()))
        }
        _ => None,
    }
}

struct Reconciler<'a> {
    context: &'a Context,
    jobs: UnboundedSender<Job>,
    announcer: PlanReporter,
    shadow: DryRun,
}

impl Reconciler<'_> {
    async fn run(mut self) {
        let context = self.context;
        status::restore(context).await;
        self.wait_until_ready().await;
        tracing::info!(
            "every watch has listed, and {} groups are managed",
            context.state.lock().inventory.groups.len()
        );
        if !context.config.dry_run {
            drain::sweep(context).await;
        }
        loop {
            self.wait_until_ready().await;
            let (plan, planning) = self.turn().await;
            context.health.loop_ended(Ok(()));
            let retry = plan.retry_at().map(|at| at.duration_since(context.now()).unwrap_or_default());
            drop(plan);
            self.rest(BREATH.max(planning), retry).await;
        }
    }

    async fn wait_until_ready(&self) {
        let context = self.context;
        loop {
            let Some(trouble) = unreadiness(&context.state.lock()) else { return };
            context.health.loop_ended(Err(trouble.clone()));
            context.gate.forget_wants();
            if !context.until(context.config.scan_interval.max(BREATH), |state| unreadiness(state).is_none()).await {
                tracing::debug!("not planning: {trouble}");
            }
        }
    }

    /// Returns the plan, and how long it took to make.
    async fn turn(&mut self) -> (Plan, Duration) {
        let (context, began) = (self.context, Instant::now());
        context.gate.forget_wants();
        let plan = blocking(|| context.state.lock().plan(context.now()));
        let planning = began.elapsed();
        context.metrics.timed("findUnneeded", planning);
        let grown = if context.config.dry_run {
            self.shadow.compare(context, &plan);
            Vec::new()
        } else {
            self.start_removals(&plan);
            let sending = Instant::now();
            context.metrics.timed("scaleDown", sending - began - planning);
            let grown = orders::send(context, &plan).await;
            context.metrics.timed("scaleUp", sending.elapsed());
            grown
        };
        context.metrics.timed("main", began.elapsed());
        context.schedule.expect_nodes(plan.groups().iter().any(|group| group.upcoming > 0));
        context.metrics.observe(context, &plan);
        self.announcer.tell(context, &plan, &grown);
        context.publish(&plan);
        (plan, planning)
    }

    fn start_removals(&self, plan: &Plan) {
        let context = self.context;
        let mut jobs = drain::unfinished(context, plan);
        jobs.extend(plan.scale_downs().iter().filter(|step| step.start).filter_map(|step| Job::retire(context, step)));
        jobs.extend(Job::end_unregistered(context, plan.terminations()));
        for job in jobs {
            // The receiver lives as long as the loop.
            let _ = self.jobs.unbounded_send(job);
        }
        context.soft_taints.follow(context, plan);
    }

    async fn rest(&self, at_least: Duration, retry: Option<Duration>) {
        let (context, config) = (self.context, &self.context.config);
        let early = retry.filter(|_| config.frequent_loops).unwrap_or(Duration::MAX);
        let due = after(Instant::now(), config.scan_interval.min(early));
        sleep(at_least).await;
        tokio::select! {
            biased;
            () = context.wake.notified(), if config.frequent_loops => {}
            () = context.gate.wanted_is_free() => {}
            () = sleep_until(due) => {}
        }
    }
}
