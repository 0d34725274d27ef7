use nodecast_core::conformance;
use serde_json::json;

use crate::mock::isolate;

#[test]
fn the_provider_conforms() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        aws.add_group("other", 1);
        let provider = aws.provider().await;
        let mut launches = 0;
        let launch_what_is_missing = async || {
            let desired = aws.desired() as usize;
            let mut account = aws.account();
            let instances = account.groups[0]["Instances"].as_array_mut().unwrap();
            instances.retain(|instance| instance["LifecycleState"] == "InService");
            while instances.len() < desired {
                launches += 1;
                let id = format!("i-new{launches}");
                instances.push(json!({"InstanceId": id, "InstanceType": "m5.large", "LifecycleState": "InService"}));
            }
        };
        conformance::check(&provider, "web", launch_what_is_missing).await.unwrap();
    });
}
