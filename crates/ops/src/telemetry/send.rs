//! OTLP over HTTP, through the client that knows the user's proxy and certificates.

use std::time::Duration;

use kapell_sandbox::Host;
use opentelemetry::KeyValue;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};

use crate::{Env, Error};

/// As the SDK's own batches.
const BATCH: usize = 512;
const TIMEOUT_MS: u64 = 10_000;

/// An exporter's variable, in its form for traces or else its general one.
fn setting<'a>(env: &'a Env, name: &str) -> Option<&'a str> {
    let var = |prefix| env.var(&format!("OTEL_EXPORTER_OTLP_{prefix}{name}"));
    var("TRACES_").or_else(|| var(""))
}

pub fn is_wanted(env: &Env) -> bool {
    let is = |text: &str, wanted| text.trim().eq_ignore_ascii_case(wanted);
    let is_chosen = match env.var("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|exporter| is(exporter, "otlp")),
        None => setting(env, "ENDPOINT").is_some(),
    };
    is_chosen && !env.var("OTEL_SDK_DISABLED").is_some_and(|value| is(value, "true"))
}

pub fn send(env: &Env, spans: Vec<SpanData>) -> Result<(), Error> {
    let protocol = match setting(env, "PROTOCOL").map(str::to_lowercase).as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(other) => {
            return Err(Error::usage(format!(
                "the protocol is {other}; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to http/protobuf or http/json, \
                 and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT to the collector's HTTP address"
            )));
        }
    };
    let timeout = setting(env, "TIMEOUT").and_then(|limit| limit.parse().ok());
    let client =
        Client { host: env.host(), timeout: Duration::from_millis(timeout.unwrap_or(TIMEOUT_MS)) };
    let builder = opentelemetry_otlp::SpanExporter::builder().with_http();
    let mut exporter =
        builder.with_protocol(protocol).with_http_client(client).build().map_err(Error::usage)?;
    exporter.set_resource(&resource());
    for batch in spans.chunks(BATCH) {
        futures_executor::block_on(exporter.export(batch.to_vec())).map_err(Error::failed)?;
    }
    Ok(())
}

fn resource() -> Resource {
    let name = Resource::builder().build().get(&"service.name".into());
    let mut resource = Resource::builder();
    if name.is_none_or(|name| name.as_str().starts_with("unknown_service")) {
        resource = resource.with_service_name("kapell");
    }
    resource.with_attribute(KeyValue::new("kapell.version", env!("CARGO_PKG_VERSION"))).build()
}

struct Client {
    host: Host,
    timeout: Duration,
}

/// The host's variables hold credentials.
impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Client")
    }
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let address = request.uri().to_string().parse()?;
        let agent = kapell_agents::http_client(&address, &self.host, self.timeout)?;
        let request = agent.configure_request(request.map(|body| body.to_vec()));
        let (head, mut body) =
            agent.run(request.timeout_global(Some(self.timeout)).build())?.into_parts();
        Ok(Response::from_parts(head, body.read_to_vec()?.into()))
    }
}
