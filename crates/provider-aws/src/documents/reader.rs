//! [`Documents`] as a reader for [`nodecast_files::load`].

use std::error::Error;

use nodecast_files::Reader;
use serde_json::Value;

use super::Documents;

/// Takes the AWS documents among the files. It needs the feature `files`.
///
/// ```
/// use nodecast_aws::{Documents, Selection};
///
/// let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("groups.yaml"), "AutoScalingGroups: [{AutoScalingGroupName: web, MaxSize: 4}]")?;
///
/// let mut documents = Documents::default();
/// nodecast_files::load(&[folder.path().to_owned()], &mut documents)?;
/// assert_eq!(documents.inventory(&Selection::default()).groups[0].max, 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl Reader for Documents {
    fn keys(&self) -> &[&str] {
        Self::KEYS
    }

    fn read(&mut self, document: &Value) -> Result<bool, Box<dyn Error + Send + Sync>> {
        Ok(self.add(document)?)
    }

    fn start_file(&mut self, name: &str) {
        Self::start_file(self, name);
    }

    fn start_layer(&mut self) {
        Self::start_layer(self);
    }

    fn advice(&self) -> Option<&str> {
        Some(
            "run \"kubectl get -o json\", \"aws autoscaling describe-auto-scaling-groups\", or \
         \"terraform plan -out=tfplan && terraform show -json tfplan\" where the node groups are declared",
        )
    }
}
