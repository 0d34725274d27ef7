use std::sync::{Arc, Mutex};
use std::time::Duration;

use nodecast_aws::{AwsOptions, AwsProvider, ConnectError};
use nodecast_core::{CloudProvider, ProviderErrorKind};

use crate::mock::{EMPTY_ACCOUNT, Fault, file, isolate, isolate_with};

const LIST: &str = "DescribeAutoScalingGroups";

#[test]
fn a_cloud_config_redirects_its_own_region_only() {
    isolate(async |aws| {
        aws.add_group("web", 0);
        let groups = async |region: &str| {
            let text = format!(
                "\u{feff}[Global]\r\nZone = a ; unused\r\nDisableStrictZoneCheck\r\n\r\n[ServiceOverride \"1\"]\r\n  service = autoscaling\r\n\
                 Region = \"{region}\"\r\nURL = {} # ours\r\nSigningRegion = signed-1\r\n",
                aws.url
            );
            let config = file(&text);
            let provider = AwsProvider::connect(AwsOptions::default().cloud_config(config.path())).await.unwrap();
            provider.inventory().await.unwrap().groups.len()
        };
        assert_eq!((groups("us-east-1").await, groups("eu-west-1").await), (1, 0));
        assert!(aws.calls(LIST)[0]["Authorization"].contains("/signed-1/autoscaling/"));
        assert!(aws.calls("DescribeLaunchTemplateVersions").is_empty(), "EC2 stays with AWS_ENDPOINT_URL");
    });
}

#[test]
fn a_bad_cloud_config_is_named_with_its_fault() {
    isolate(async |aws| {
        let section = format!("[ServiceOverride \"1\"]\nService=ec2\nRegion=a\nSigningRegion=a\nURL={}\n", aws.url);
        for (text, cause) in [
            (section.replace("SigningRegion=a", ""), "has no SigningRegion"),
            (section.replace("http://", ""), "must begin with"),
            (section.repeat(2), "repeats"),
            ("Service=ec2".to_owned(), "Service comes before any [section]"),
        ] {
            let config = file(&text);
            let error =
                AwsProvider::connect(AwsOptions::default().cloud_config(config.path())).await.unwrap_err().to_string();
            assert!(error.contains(cause) && error.contains(config.path().to_str().unwrap()), "{error}");
        }
    });
}

#[test]
fn a_region_is_needed() {
    isolate_with(&[("AWS_REGION", "")], async |_aws| {
        assert_eq!(AwsProvider::connect(AwsOptions::default()).await.unwrap_err(), ConnectError::NoRegion);
    });
}

#[test]
fn a_bad_count_of_attempts_is_refused() {
    isolate_with(&[("AWS_MAX_ATTEMPTS", "many")], async |_aws| {
        assert!(matches!(AwsProvider::connect(AwsOptions::default()).await, Err(ConnectError::MaxAttempts { .. })));
    });
}

#[test]
fn a_read_is_tried_as_often_as_the_environment_says() {
    isolate_with(&[("AWS_MAX_ATTEMPTS", "2")], async |aws| {
        (0..3).for_each(|_| aws.fail(LIST, Fault::Error(400, "Throttling")));
        let error = aws.provider().await.inventory().await.unwrap_err();
        assert_eq!((error.kind(), aws.calls(LIST).len()), (ProviderErrorKind::Throttled, 2));
        assert_eq!(error.to_string(), "DescribeAutoScalingGroups failed: Throttling: as arranged");
    });
}

#[test]
fn a_call_that_hangs_times_out() {
    isolate(async |aws| {
        aws.fail(LIST, Fault::Hang);
        let provider = aws.connect(AwsOptions::default().timeout(Duration::from_millis(200))).await;
        assert_eq!(provider.inventory().await.unwrap_err().kind(), ProviderErrorKind::Uncertain);
    });
}

#[test]
fn every_call_is_reported() {
    isolate(async |aws| {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&seen);
        let observer = move |name: &str, status: &str, _| log.lock().unwrap().push(format!("{name} {status}"));
        let provider = aws.connect(AwsOptions::default().on_request(Arc::new(observer))).await;
        aws.fail(LIST, Fault::Error(403, "AccessDenied"));
        assert_eq!(provider.inventory().await.unwrap_err().kind(), ProviderErrorKind::Refused);
        provider.inventory().await.unwrap();
        assert_eq!(*seen.lock().unwrap(), [format!("{LIST} AccessDenied"), format!("{LIST} success")]);
    });
}

#[test]
fn calls_go_through_the_proxy() {
    isolate_with(&[("HTTP_PROXY", EMPTY_ACCOUNT)], async |aws| {
        aws.add_group("web", 0);
        assert_eq!(aws.provider().await.inventory().await.unwrap().groups, []);
        assert!(aws.calls(LIST).is_empty());
    });
}

#[test]
fn no_proxy_exempts_a_host() {
    isolate_with(&[("HTTP_PROXY", EMPTY_ACCOUNT), ("NO_PROXY", "127.0.0.0/8")], async |aws| {
        aws.add_group("web", 0);
        assert_eq!(aws.provider().await.inventory().await.unwrap().groups.len(), 1);
    });
}

#[test]
fn a_ca_bundle_without_a_certificate_is_refused() {
    let bundle = file("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    isolate_with(&[("AWS_CA_BUNDLE", bundle.path().to_str().unwrap())], async |_aws| {
        assert!(matches!(AwsProvider::connect(AwsOptions::default()).await, Err(ConnectError::CaBundle { .. })));
    });
}
