//! `AWS_CA_BUNDLE`, which the AWS CLI honours and the Rust SDK does not. Proxies that inspect TLS need it.

use std::path::{Path, PathBuf};

use aws_sdk_autoscaling::config::SharedHttpClient;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, Connector};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::options::ConnectError;

/// A client that trusts the bundle's certificates and no others. `None` if the variable is not set.
pub(super) fn client() -> Result<Option<SharedHttpClient>, ConnectError> {
    let Some(path) = std::env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty()).map(PathBuf::from) else {
        return Ok(None);
    };
    let context = read(&path).map_err(|cause| ConnectError::CaBundle { path, cause: cause.to_string() })?;
    // This is the SDK's default client but for the roots. Its plainer builder cannot use a proxy.
    Ok(Some(Builder::new().build_with_connector_fn(move |settings, components| {
        let mut builder = Connector::builder()
            .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
            .tls_context(context.clone())
            .proxy_config(ProxyConfig::from_env());
        builder.set_connector_settings(settings.cloned());
        builder.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        builder.build()
    })))
}

fn read(path: &Path) -> Result<TlsContext, Box<dyn std::error::Error>> {
    let pem = std::fs::read(path)?;
    // The SDK would panic at its first call over a certificate that does not parse.
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(&pem) {
        roots.add(certificate?)?;
    }
    if roots.is_empty() {
        return Err("it holds no certificate in PEM form".into());
    }
    Ok(TlsContext::builder().with_trust_store(TrustStore::empty().with_pem_certificate(pem)).build()?)
}
