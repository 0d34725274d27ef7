//! Has the provider undo what its own writes left behind when they were cut short. Only a leader that acts runs this.

use std::time::Duration;

use nodecast_core::printable;
use tokio::time::sleep;

use crate::cloud::Cloud;
use crate::tenure::Tenure;

const PERIOD: Duration = Duration::from_secs(15);

pub(crate) async fn run(cloud: &Cloud, tenure: &Tenure) {
    loop {
        sleep(PERIOD).await;
        tenure.halt_if_over().await;
        if let Err(error) = cloud.tidy().await {
            tracing::warn!("cannot tidy the groups: {}", printable(&error.to_string()));
        }
    }
}
