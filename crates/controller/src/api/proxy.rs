//! Reaches the API server through a proxy, by the rules of `kubectl` and the Cluster Autoscaler.
//!
//! A kubeconfig's `proxy-url` always holds. Otherwise an HTTPS server is reached through `HTTPS_PROXY`, unless it is on
//! loopback or `NO_PROXY` names it.
//!
//! `kube` has a feature for proxies, which is left off because its rules are not those. It ignores the variables in a
//! pod, sends loopback through the proxy, takes `example.com` not to cover its subdomains, and refuses a kubeconfig if
//! `NO_PROXY` has a stray comma. So the choice is made here, and `hyper-util` makes the tunnel.

use http::Uri;
use http::uri::Scheme;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use tower::{BoxError, ServiceBuilder};

use crate::error::{Error, with_causes};

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.0/8", "::1"];
const HTTPS_PORT: u16 = 443;

/// All that bears on the choice of a proxy.
#[derive(Default)]
pub(super) struct ProxySettings {
    proxy_url: Option<String>,
    https_proxy: Option<String>,
    no_proxy: String,
}

impl ProxySettings {
    /// `proxy_url` is the kubeconfig's.
    pub(super) fn from_environment(proxy_url: Option<String>) -> Self {
        Self {
            proxy_url: proxy_url.filter(|url| !url.is_empty()),
            https_proxy: variable("HTTPS_PROXY").or_else(|| variable("https_proxy")),
            no_proxy: variable("NO_PROXY").or_else(|| variable("no_proxy")).unwrap_or_default(),
        }
    }

    /// `None` if the server is to be reached directly.
    pub(super) fn choose(&self, server: &Uri) -> Result<Option<Proxy>, Error> {
        if let Some(url) = &self.proxy_url {
            return Proxy::parse("the kubeconfig's proxy-url", url, server).map(Some);
        }
        match &self.https_proxy {
            Some(url) if server.scheme() == Some(&Scheme::HTTPS) && !self.is_exempt(server) => {
                Proxy::parse("HTTPS_PROXY", url, server).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// `hyper-util` knows curl's forms of an entry. Go also takes `*` for addresses, `*.example.com`, and a port.
    fn is_exempt(&self, server: &Uri) -> bool {
        let own_port = format!(":{}", server.port_u16().unwrap_or(HTTPS_PORT));
        let mut hosts = Vec::from(LOOPBACK);
        for entry in self.no_proxy.split(',').map(str::trim) {
            if entry == "*" {
                return true;
            }
            // An entry for another port keeps that port, and so matches no host.
            let host = entry.strip_suffix(&own_port).unwrap_or(entry);
            hosts.push(host.trim_matches(['*', '[', ']']));
        }
        Matcher::builder().all("any-proxy").no(hosts.join(",")).build().intercept(server).is_none()
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(super) struct Proxy(Intercept);

impl Proxy {
    /// The error names the setting and not its value, which may hold a password.
    fn parse(setting: &str, url: &str, server: &Uri) -> Result<Self, Error> {
        match Matcher::builder().all(url.trim()).build().intercept(server) {
            Some(proxy) if !matches!(proxy.uri().scheme_str(), Some("socks4" | "socks4a")) => Ok(Self(proxy)),
            _ => Err(Error::Invalid(format!("{setting} is not the URL of an http, https or socks5 proxy"))),
        }
    }

    /// A client with the credentials and TLS settings of `config`, whose connections go through this proxy.
    pub(super) fn client(&self, config: &kube::Config) -> Result<kube::Client, kube::Error> {
        let address = self.0.uri().clone();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_connect_timeout(config.connect_timeout);
        if matches!(address.scheme_str(), Some("socks5" | "socks5h")) {
            let mut socks = SocksV5::new(address, tcp);
            if let Some((user, password)) = self.0.raw_auth() {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            return self.client_over(config.rustls_https_connector_with_connector(socks)?, config);
        }
        let mut tunnel = Tunnel::new(address, config.rustls_https_connector_with_connector(tcp)?);
        if let Some(credentials) = self.0.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        self.client_over(config.rustls_https_connector_with_connector(tunnel)?, config)
    }

    fn client_over<C>(&self, connector: C, config: &kube::Config) -> Result<kube::Client, kube::Error>
    where
        C: Connect + Clone + Send + Sync + 'static,
    {
        let mut builder = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
        let http = builder.pool_timer(TokioTimer::new()).build::<C, Body>(connector);
        // Whoever reads the error may not know that a proxy is set. This address has no credentials in it.
        let address = self.0.uri().clone();
        let name_the_proxy =
            move |error| BoxError::from(format!("through the proxy {address}: {}", with_causes(&error)));
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?)
            .map_err(name_the_proxy)
            .service(http);
        Ok(kube::Client::new(service, &config.default_namespace))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};

    use super::*;

    const EKS: &str = "https://abc.gr7.eks.example.com";
    const IN_CLUSTER: &str = "https://172.20.0.1";

    fn with_variables(https_proxy: &str, no_proxy: &str) -> ProxySettings {
        ProxySettings { proxy_url: None, https_proxy: Some(https_proxy.to_owned()), no_proxy: no_proxy.to_owned() }
    }

    fn chosen(settings: &ProxySettings, server: &str) -> Option<String> {
        settings.choose(&server.parse().unwrap()).unwrap().map(|proxy| proxy.0.uri().to_string())
    }

    #[test]
    fn https_proxy_serves_every_https_server_but_loopback() {
        let settings = with_variables("squid:3128", "");
        for server in [EKS, IN_CLUSTER, "https://[fd00::1]:443"] {
            assert_eq!(chosen(&settings, server).unwrap(), "http://squid:3128/");
        }
        for server in ["https://127.0.0.1:6443", "https://localhost", "https://[::1]:6443", "http://172.20.0.1"] {
            assert_eq!(chosen(&settings, server), None, "{server}");
        }
        assert_eq!(chosen(&ProxySettings::default(), EKS), None);
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, no_proxy, is_exempt) in [
            (EKS, "eks.example.com", true),
            (EKS, ".eks.example.com", true),
            (EKS, "*.EKS.example.com", true),
            (EKS, ", other.org, example.com:443 ,", true),
            (EKS, "example.com:8443", false),
            (EKS, "ks.example.com", false),
            (EKS, "169.254/16,<local>,", false),
            (IN_CLUSTER, "172.20.0.0/16", true),
            (IN_CLUSTER, "172.20.0.1:443", true),
            (IN_CLUSTER, "*", true),
            (IN_CLUSTER, "10.0.0.0/8,.svc", false),
            ("https://[fd00::1]", "[fd00::1]:443", true),
            ("https://[fd00::1]", "fd00::/8", true),
        ] {
            assert_eq!(chosen(&with_variables("squid", no_proxy), server).is_none(), is_exempt, "{server} {no_proxy}");
        }
    }

    #[test]
    fn the_kubeconfigs_proxy_outranks_both_variables() {
        let settings =
            ProxySettings { proxy_url: Some("socks5://bastion:1080".into()), ..with_variables("squid", "*") };
        assert_eq!(chosen(&settings, "https://127.0.0.1").unwrap(), "socks5://bastion:1080/");
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_an_error_that_keeps_its_password() {
        let settings = with_variables("ftp://me:hunter2@squid", "");
        let error = settings.choose(&EKS.parse().unwrap()).err().unwrap();
        assert_eq!(error.to_string(), "HTTPS_PROXY is not the URL of an http, https or socks5 proxy");
    }

    /// A client of `server`, and the loopback listener that is its proxy. Only the proxy is ever told the server's name.
    async fn client_of(server: &str, scheme: &str) -> (kube::Client, TcpListener) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("{scheme}://me:p%40ss@{}", listener.local_addr().unwrap());
        let mut config = kube::Config::new(server.parse().unwrap());
        config.auth_info.token = Some("secret".to_owned().into());
        let proxy = Proxy::parse("the test", &url, &config.cluster_url).unwrap();
        (proxy.client(&config).unwrap(), listener)
    }

    async fn get_version(client: &kube::Client) -> Result<String, kube::Error> {
        client.request_text(http::Request::get("/version").body(Vec::new()).unwrap()).await
    }

    /// Reads the head of a request, and answers it.
    async fn exchange(stream: &mut TcpStream, answer: &str) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap().into());
        }
        stream.write_all(answer.as_bytes()).await.unwrap();
        head
    }

    const VERSION: &str = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n1.34";

    #[tokio::test]
    async fn the_proxy_gets_its_own_credentials_and_the_server_gets_the_token() {
        let (client, listener) = client_of("http://cluster.invalid:8001", "http").await;
        let proxy = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            let connect = exchange(&mut stream, "HTTP/1.1 200 OK\r\n\r\n").await;
            [connect, exchange(&mut stream, VERSION).await]
        };
        let (version, [connect, request]) = tokio::join!(get_version(&client), proxy);
        assert_eq!(version.unwrap(), "1.34");
        assert!(connect.starts_with("CONNECT cluster.invalid:8001 "), "{connect}");
        assert!(connect.contains("Basic bWU6cEBzcw==") && !connect.contains("secret"), "{connect}");
        assert!(request.starts_with("GET /version ") && request.contains("Bearer secret"), "{request}");
    }

    #[tokio::test]
    async fn a_refusal_names_the_proxy() {
        let (client, listener) = client_of("https://cluster.invalid", "http").await;
        let proxy = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            exchange(&mut stream, "HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await
        };
        let (version, connect) = tokio::join!(get_version(&client), proxy);
        let error = with_causes(&version.unwrap_err());
        assert!(connect.starts_with("CONNECT cluster.invalid:443 "), "{connect}");
        assert!(error.contains("through the proxy http://127.0.0.1:") && error.contains("authorization"), "{error}");
        assert!(!error.contains("ss@"), "{error}");
    }

    #[tokio::test]
    async fn a_socks_proxy_is_told_the_servers_name() {
        let (client, listener) = client_of("http://cluster.invalid:80", "socks5").await;
        let proxy = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            // The greeting, the credentials and the destination, each with its answer.
            for (expected, answer) in [
                (&b"\x05\x01\x02"[..], &b"\x05\x02"[..]),
                (b"\x01\x02me\x04p@ss", b"\x01\x00"),
                (b"\x05\x01\x00\x03\x0fcluster.invalid\x00\x50", b"\x05\x00\x00\x01\0\0\0\0\0\0"),
            ] {
                let mut received = vec![0; expected.len()];
                stream.read_exact(&mut received).await.unwrap();
                assert_eq!(received, expected);
                stream.write_all(answer).await.unwrap();
            }
            exchange(&mut stream, VERSION).await;
        };
        let (version, ()) = tokio::join!(get_version(&client), proxy);
        assert_eq!(version.unwrap(), "1.34");
    }
}
