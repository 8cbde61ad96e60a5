//! Which certificates an https server may show.

use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};

use metrics_store::config::Environment;

/// Mozilla's authorities, and Node's two variables, since people start this command with Node.
pub fn as_node_does(environment: &Environment) -> TlsConfig {
    let bundled = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().map(|root| Certificate::from_der(root));
    // Node has already warned of a file that can't be read.
    let file = environment.text("NODE_EXTRA_CA_CERTS").and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    let extra = parse_pem(&file).map_while(Result::ok).filter_map(|item| match item {
        PemItem::Certificate(certificate) => Some(certificate),
        _ => None,
    });
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but every clone builds it in seconds")]
    let provider = rustls::crypto::ring::default_provider();
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider.into())
        .root_certs(RootCerts::from(bundled.chain(extra)))
        .disable_verification(trusts_anyone(environment))
        .build()
}

pub fn trusts_anyone(environment: &Environment) -> bool {
    environment.text("NODE_TLS_REJECT_UNAUTHORIZED").as_deref() == Some("0")
}
