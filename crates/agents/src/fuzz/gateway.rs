use std::sync::{Arc, Mutex};

use kapell_sandbox::{Gateway as _, Head};
use proptest::prelude::*;
use serde_json::Value;

use super::{Bench, harmed, harms, seeded};
use crate::gateway::Gateway;
use crate::service::{Reach, Service, Signer};
use crate::{Failure, Turn, parse};

/// A target and a body, each on its line.
const SAMPLES: [&str; 5] = [
    "/0/v1/messages?beta=true\n{\"model\":\"m\",\"tools\":[{\"name\":\"Bash\",\"type\":\"custom\"}],\"messages\":[{\"content\":[{\"type\":\"text\",\"text\":\"web_fetch\"}]}]}",
    "/0/responses\n{\"model\":\"m\",\"input\":[{\"tools\":[{\"type\":\"web_search\"}]}],\"background\":false}",
    "/0/v1beta/models/gemini:streamGenerateContent?alt=sse\n{\"contents\":[{\"parts\":[{\"fileData\":{\"fileUri\":\"data:\"}}]}]}",
    "/0/model/eu.anthropic.claude-v1:0/invoke\n{\"messages\":[]}",
    "/mcp\n{\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"look\",\"arguments\":{}}}",
];

proptest! {
    #![proptest_config(seeded())]

    /// The signer ends each request, so none leaves.
    #[test]
    fn a_damaged_request_is_answered_or_is_still_one_for_the_model(
        sample in 0..SAMPLES.len(),
        harms in harms(),
        count in 1..4_usize,
    ) {
        let (bench, signed) = (Bench::new(), Arc::new(Mutex::new(None)));
        let noted = signed.clone();
        let signer: Signer = Box::new(move |it| {
            *noted.lock().unwrap() = Some((it.url.clone(), it.request.body.clone()));
            Err(Failure::cancelled())
        });
        let base = "http://model.invalid/team".parse().unwrap();
        let service = Service::new("any", &bench.settings, base, "", signer).unwrap();
        let gateway = Gateway::new(&bench.line, &Turn::default(), vec![("", service)]);

        let request = harmed(SAMPLES[sample], &harms[..count.min(harms.len())]);
        let at = request.iter().position(|byte| *byte == b'\n').unwrap();
        let target = String::from_utf8_lossy(&request[..at]).into_owned();
        let (head, mut reply) = (Head { method: "POST".into(), target, headers: vec![] }, vec![]);
        gateway.serve(&head, &mut &request[at..], &mut reply).unwrap();

        let signed = signed.lock().unwrap().take();
        prop_assert_eq!(signed.is_none(), reply.starts_with(b"HTTP/1.1 "));
        if let Some((url, body)) = signed {
            let ends = ["/messages", "/responses", ":streamGenerateContent", "/invoke"];
            prop_assert!(url.as_str().starts_with("http://model.invalid/team/"), "{url}");
            prop_assert!(ends.iter().any(|end| url.path().ends_with(end)), "{url}");
            prop_assert!(!url.path().to_lowercase().contains("%2e"), "{url}");
            let body = parse::one(&body).unwrap().filter(Value::is_object).unwrap();
            prop_assert_eq!(Reach::asked_by(&body), Reach::Nothing);
        }
    }
}
