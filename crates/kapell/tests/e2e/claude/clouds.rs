//! Bedrock, Vertex AI and Foundry: the client speaks each one's protocol, and the gateway logs in.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use kapell_agents::Billing;
use kapell_testkit::Reply;

use super::{Agent, bash, replying};
use crate::support::logged_out;

#[test]
fn a_clouds_credential_is_added_outside_the_sandbox() {
    let exported =
        r#"{"AccessKeyId": "EXPORTED", "SecretAccessKey": "HIDDEN", "SessionToken": "HIDDEN"}"#;
    let project = ("ANTHROPIC_VERTEX_PROJECT_ID", "ours");
    let keys = [
        ("AWS_ACCESS_KEY_ID", "ID"),
        ("AWS_SECRET_ACCESS_KEY", "HIDDEN"),
        ("AWS_REGION", "eu-west-1"),
    ];
    for (cloud, variables, path, sent) in [
        ("BEDROCK", &keys[..], "/model/eu.anthropic.", "AWS4-HMAC-SHA256 Credential=ID/"),
        ("BEDROCK", &[], "/model/us.anthropic.", "AWS4-HMAC-SHA256 Credential=EXPORTED/"),
        ("BEDROCK", &[("AWS_BEARER_TOKEN_BEDROCK", "HIDDEN")], "/model/", "Bearer HIDDEN"),
        ("VERTEX", &[project], "/projects/ours/locations/", "Bearer HIDDEN-gcloud"),
        ("FOUNDRY", &[("ANTHROPIC_FOUNDRY_API_KEY", "HIDDEN")], "/v1/messages", "HIDDEN"),
        ("FOUNDRY", &[], "/v1/messages", "Bearer HIDDEN-az"),
    ] {
        let model = replying([bash("env"), Reply::text("done")]);
        let mut scratch = logged_out(&model);
        scratch.set_var(&format!("CLAUDE_CODE_USE_{cloud}"), "1");
        scratch.set_var(&format!("ANTHROPIC_{cloud}_BASE_URL"), model.url());
        variables.iter().for_each(|(name, value)| scratch.set_var(name, *value));
        for (program, printed) in
            [("aws", exported), ("gcloud", "HIDDEN-gcloud"), ("az", "HIDDEN-az")]
        {
            let file = scratch.write(
                scratch.top.join("bin").join(program),
                format!("#!/bin/sh\necho '{printed}'"),
            );
            set_permissions(file, Permissions::from_mode(0o755)).unwrap();
        }
        let mut agent = Agent::new(scratch);
        assert!(matches!(agent.backend().verify().unwrap().billing, Billing::Cloud(_)));
        assert_eq!(agent.ask("go").unwrap().text, "done", "{cloud}");

        let (count, last) = (model.requests().len() as u64, model.requests().pop().unwrap());
        let login = last.header("authorization").or(last.header("x-api-key")).unwrap();
        assert!(last.path.starts_with(path) && login.starts_with(sent), "{} {login}", last.path);
        assert!(last.text().contains("TMPDIR=") && !last.text().contains("HIDDEN"));
        assert_eq!((agent.usage().tokens(), agent.usage().unpriced_tokens), (count * 120, 0));
        assert!(!format!("{:?}", agent.events).contains("refused"), "{:?}", agent.events);
    }
}
