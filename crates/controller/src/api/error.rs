//! A failed request to the API server.

use serde::Deserialize;

use crate::error::with_causes;

/// It can be read from the `Status` object that ends a watch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, thiserror::Error)]
#[serde(default)]
#[error("{message}")]
pub(crate) struct ApiError {
    /// The HTTP status. Zero if there was no answer, in which case a write may have taken effect.
    code: u16,
    message: String,
}

impl ApiError {
    pub(crate) fn new(code: u16, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub(crate) fn unanswered(message: impl Into<String>) -> Self {
        Self::new(0, message)
    }

    pub(super) fn caused_by(error: &dyn std::error::Error) -> Self {
        Self::unanswered(with_causes(error))
    }

    pub(crate) fn code(&self) -> u16 {
        self.code
    }

    pub(crate) fn message(&self) -> &str {
        &self.message
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        self.code == 403
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.code == 404
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.code == 409
    }

    /// Whether a watch asked for a resource version that the server no longer keeps.
    pub(crate) fn is_expired(&self) -> bool {
        self.code == 410
    }

    /// Whether a watch asked for a resource version that the server has not reached, as after a restore from backup.
    pub(crate) fn is_ahead_of_server(&self) -> bool {
        self.code == 504
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::unanswered(format!("the API server's reply does not parse: {error}"))
    }
}

impl From<kube::core::request::Error> for ApiError {
    fn from(error: kube::core::request::Error) -> Self {
        Self::caused_by(&error)
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else { return Self::caused_by(&error) };
        let mut message = status.message;
        // A refused eviction names its budget only among the causes.
        for cause in status.details.into_iter().flat_map(|details| details.causes) {
            if !message.contains(&cause.message) {
                message = format!("{message} {}", cause.message);
            }
        }
        Self::new(status.code, message)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refused_eviction_names_its_budget() {
        let status = json!({
            "code": 429,
            "message": "Cannot evict pod.",
            "details": { "causes": [{ "message": "The budget web needs 3 healthy pods." }, { "message": "Cannot evict" }] },
        });
        let error = ApiError::from(kube::Error::Api(serde_json::from_value(status).unwrap()));
        assert_eq!(error, ApiError::new(429, "Cannot evict pod. The budget web needs 3 healthy pods."));
    }
}
