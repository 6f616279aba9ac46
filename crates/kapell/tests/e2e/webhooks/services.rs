use super::*;

#[test]
fn a_github_issue_gets_one_comment_however_often_it_comes() {
    let site = Site::without_agents();
    let others = (0..130)
        .map(|_| ("12".to_owned(), json!({"body": "<!-- kapell:0000000000000000 --> Me too"})));
    site.tracker.state().comments.extend(others);
    let served = site.serve();
    let opened = payload("github", &[]);
    deliver_with(&served, "github", &[("X-GitHub-Delivery", "a")], &opened).is(202);
    let labeled = [("action", json!("labeled")), ("label.name", json!("triage"))];
    for (id, body) in [("a", &opened), ("b", &opened), ("c", &payload("github", &labeled))] {
        deliver_with(&served, "github", &[("X-GitHub-Delivery", id)], body)
            .is(200)
            .says("duplicate");
    }
    await_done(&served);
    let comments = site.tracker.comments_on("12");
    assert_eq!((comments.len(), site.runs().len()), (131, 1));
    let plan = &comments[130];
    assert!(plan.contains("**billing**") && plan.contains("`billing/server.js:2`"), "{plan}");
    assert!(!plan.contains(" @everyone") && !plan.contains("![x]"), "{plan}");

    // Edited and labelled again, and sent as a form: a new plan takes the old one's place.
    let edited =
        payload("github", &[&labeled[..], &[("issue.body", json!("Now 502 & worse"))]].concat());
    let form: String = edited.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let as_form = [("Content-Type", "application/x-www-form-urlencoded")];
    deliver_with(&served, "github", &as_form, &format!("payload={form}")).is(202);
    await_done(&served);
    let comments = site.tracker.comments_on("12");
    assert!(comments.len() == 131 && comments[130].contains("Now 502"), "{}", comments[130]);
    assert!(comments[..130].iter().all(|comment| comment.ends_with("Me too")));
}

#[test]
fn what_is_unsigned_unwanted_or_broken_starts_nothing() {
    let site = Site::without_agents();
    let served = site.serve();
    for (service, header) in [
        ("github", "X-Hub-Signature-256"),
        ("jira", "X-Hub-Signature"),
        ("plain", "X-Kapell-Signature"),
    ] {
        let body = payload(service, &[]);
        for wrong in
            [String::new(), sign("another secret", &body), sign(SECRET, &format!("{body} "))]
        {
            deliver_with(&served, service, &[(header, &wrong)], &body).is(401);
        }
        request("POST", &text(&served.webhooks[service]), &[], body.as_bytes()).is(401);
        deliver(&served, service, "{\"issue\":").is(400).says("cannot read the payload");
    }
    let ignored = |service: &str, edits: &[(&str, Value)], reason: &str| {
        deliver(&served, service, &payload(service, edits)).is(200).says("ignored").says(reason);
    };
    ignored("github", &[("sender.login", json!("visitor"))], "not among `authors`");
    ignored(
        "github",
        &[("action", json!("labeled")), ("label.name", json!("bug"))],
        "not among `labels`",
    );
    ignored("github", &[("repository.private", json!(false))], "is public");
    ignored("jira", &[("user.accountType", json!("customer"))], "a label that counts");
    ignored("jira", &[("webhookEvent", json!("comment_created"))], "created or updated");
    deliver_with(&served, "github", &[("X-GitHub-Event", "ping")], "{\"hook_id\":1}")
        .is(200)
        .says("ignored");
    deliver(&served, "plain", "{\"text\": \" \"}").is(400).says("blank");
    deliver(&served, "plain", &json!({"text": "a".repeat(600_000)}).to_string()).is(413);
    deliver(&served, "plain", &"a".repeat((4 << 20) + 1)).is(413);

    // The port that faces strangers serves nothing of the page, even with its token.
    let token = served.url.split('/').nth(3).unwrap();
    let page = text(&served.webhooks["plain"]).replace("plain", &format!("{token}/api/runs"));
    request("GET", &page, &[], b"").is(404);
    assert_eq!(
        (deliveries(&served).len(), site.runs().len(), site.tracker.state().requests),
        (0, 0, 0)
    );
}

#[test]
fn a_jira_issue_gets_one_internal_comment_in_its_own_markup() {
    let site = Site::without_agents();
    let others = (0..60).map(|_| ("SHOP-12".to_owned(), json!({"body": "Any news?"})));
    site.tracker.state().comments.extend(others);
    let served = site.serve();
    deliver(&served, "jira", &payload("jira", &[])).is(202);
    deliver_with(&served, "jira", &[("X-Atlassian-Webhook-Retry", "1")], &payload("jira", &[]))
        .is(200);
    await_done(&served);
    let posted = site.tracker.state().comments[60].1.clone();
    assert_eq!(
        posted["properties"],
        json!([{"key": "sd.public.comment", "value": {"internal": true}}])
    );
    let plan = text(&posted["body"]);
    assert!(plan.starts_with("h1. Triage") && plan.contains("# *billing*"), "{plan}");
    assert!(plan.contains(r"\{html\} \[\~admin\] \!https"), "{plan}");

    deliver(&served, "jira", &payload("jira", &[("issue.fields.summary", json!("Zebra"))])).is(202);
    await_done(&served);
    let comments = site.tracker.comments_on("SHOP-12");
    assert!(comments.len() == 61 && comments[60].contains("Zebra"));
}

#[test]
fn a_plain_post_is_answered_with_a_signed_plan() {
    let site = Site::without_agents();
    site.scratch.repo("desk", &[("app.py", "print('help')\n")]);
    let served = site.serve();
    let ticket = json!({"id": 7, "labels": null, "text": "POST /refunds fails", "reply_to": format!("{}/other", site.tracker.url)}).to_string();
    deliver(&served, "plain", &ticket).is(202);
    await_done(&served);
    let (headers, body) = site.tracker.state().replies[0].clone();
    assert_eq!(headers["x-kapell-signature"], sign(SECRET, &body));
    let reply: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(
        (&reply["id"], &reply["result"]["route"]["owners"][0]["repo"]),
        (&json!("7"), &json!("billing"))
    );
    assert_eq!(deliver(&served, "plain", &ticket).is(200).json()["report"], reply["report"]);
    deliver_with(&served, "plain", &[("Content-Type", "text/plain")], &body).is(400);

    deliver_with(&served, "plain", &[("Content-Type", "text/plain")], "\u{feff}Xylophone\r\n")
        .is(202);
    await_done(&served);
    let tracker = site.tracker.state();
    assert!(
        tracker.requests == 2 && tracker.replies[1].1.contains("Nothing in the workspace matches")
    );
}
