//! The values of template tags, and what was probably meant by one that does not parse.

use nodecast_core::{Effect, Overrides, Taint, parse_amount, parse_duration};

use super::Kind;
use super::near_miss::squashed;
use crate::labels;

const THRESHOLD: &str = "scaledownutilizationthreshold";
const GPU_THRESHOLD: &str = "scaledowngpuutilizationthreshold";
const UNNEEDED_TIME: &str = "scaledownunneededtime";
const UNREADY_TIME: &str = "scaledownunreadytime";
const IGNORE_DAEMON_SETS: &str = "ignoredaemonsetsutilization";
pub(super) const OPTIONS: [&str; 5] = [THRESHOLD, GPU_THRESHOLD, UNNEEDED_TIME, UNREADY_TIME, IGNORE_DAEMON_SETS];

pub(super) fn label(value: &str) -> Result<String, &'static str> {
    labels::is_value(value).then(|| value.to_owned()).ok_or("no node can have that value")
}

pub(super) fn taint(key: &str, value: &str) -> Result<Taint, String> {
    let (value, effect) = value.split_once(':').ok_or("it is not VALUE:EFFECT")?;
    let effect = effect.parse::<Effect>().map_err(|error| error.to_string())?;
    Ok(Taint::new(key, label(value)?, effect))
}

/// Reads EKS's `NO_SCHEDULE` as well as `NoSchedule`.
pub(crate) fn effect_in_any_spelling(text: &str) -> Option<Effect> {
    let effects = [Effect::NoSchedule, Effect::PreferNoSchedule, Effect::NoExecute];
    effects.into_iter().find(|effect| squashed(&effect.to_string()) == squashed(text))
}

pub(super) fn set_option(overrides: &mut Overrides, name: &str, value: &str) -> Result<(), &'static str> {
    let share = || {
        let share = value.parse::<f64>().ok().filter(|share| (0.0..=1.0).contains(share));
        share.ok_or("it is not a number from 0 to 1")
    };
    let wait = || parse_duration(value).map_err(|_| "it is not a duration");
    match name {
        THRESHOLD => overrides.utilization_threshold = Some(share()?),
        GPU_THRESHOLD => overrides.gpu_utilization_threshold = Some(share()?),
        UNNEEDED_TIME => overrides.unneeded_time = Some(wait()?),
        UNREADY_TIME => overrides.unready_time = Some(wait()?),
        _ => {
            overrides.ignore_daemon_set_utilization = Some(match value {
                "1" | "t" | "T" | "true" | "True" | "TRUE" => true,
                "0" | "f" | "F" | "false" | "False" | "FALSE" => false,
                _ => return Err("it is not true or false"),
            });
        }
    }
    Ok(())
}

/// A value that parses, where there is only one thing that this one can mean.
pub(super) fn repair(kind: Kind, name: &str, value: &str) -> Option<String> {
    let value = value.trim().trim_matches(['"', '\'']);
    match kind {
        Kind::Label => label(value).ok(),
        Kind::Taint => {
            let (value, effect) = value.rsplit_once(':').unwrap_or(("", value));
            let value = value.strip_prefix(name).and_then(|rest| rest.strip_prefix('=')).unwrap_or(value);
            Some(format!("{}:{}", label(value.trim()).ok()?, effect_in_any_spelling(effect)?))
        }
        Kind::Resource => {
            let quantity = value.trim_end_matches('B').replace(' ', "");
            parse_amount(name, &quantity).is_ok().then_some(quantity)
        }
        Kind::Option if set_option(&mut Overrides::default(), name, value).is_ok() => Some(value.to_owned()),
        Kind::Option if [THRESHOLD, GPU_THRESHOLD].contains(&name) => share_of_percentage(value),
        Kind::Option => None,
    }
}

/// `50` and `50%` both mean 0.5. There is no telling what `1.5` means.
fn share_of_percentage(value: &str) -> Option<String> {
    let percent: u8 = value.strip_suffix('%').unwrap_or(value).trim_end().parse().ok()?;
    (percent <= 100).then(|| (f64::from(percent) / 100.0).to_string())
}

pub(super) fn example(kind: Kind, name: &str) -> &'static str {
    match (kind, name) {
        (Kind::Label, _) => "web-1: up to 63 letters, digits, dashes, dots and underscores",
        (Kind::Taint, _) => "true:NoSchedule, or :NoSchedule for a taint without a value",
        (Kind::Resource, _) => "2 or 100Gi",
        (Kind::Option, THRESHOLD | GPU_THRESHOLD) => "0.5",
        (Kind::Option, UNNEEDED_TIME | UNREADY_TIME) => "10m",
        (Kind::Option, _) => "true",
    }
}
