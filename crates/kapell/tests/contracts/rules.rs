use crate::scratch;

const RULES: &str = "languages: [python]
when: [courier]
rules:
  - { gives: send, call: post_to, receiver: courier, name: '0' }
  - { gives: receive, annotation: delivered, name: '0' }
examples:
  - file: a.py
    code: |
      courier.post_to('a')
      other.post_to('b')
    finds: [send a]
";

#[test]
fn a_rule_of_ones_own_adds_edges_at_once() {
    let scratch = scratch();
    scratch.repo("a", &[("a.py", "courier.post_to('parcels')\n")]);
    scratch.repo("b", &[("b.py", "@courier.delivered('parcels')\ndef open_it(): ...\n")]);
    scratch.kapell(&["map"]).exits(0).prints("No links");
    scratch.write(".kapell/rules/courier.yml", RULES);
    assert_eq!(
        scratch.kapell(&["map", "--json"]).exits(0).json()["edges"][0]["contract"],
        "parcels"
    );
    scratch.kapell(&["map", "--check-rules"]).exits(0);
    scratch.write(".kapell/rules/courier.yml", RULES.replace("receiver: courier, ", ""));
    scratch.kapell(&["map", "--check-rules"]).exits(1).prints("also finds [\"send b\"]");
}

#[test]
fn a_faulty_rule_is_refused_with_its_cause() {
    let scratch = scratch();
    scratch.repo("a", &[("a.py", "courier.post_to('parcels')\n")]);
    for (old, new, cause) in [
        ("receiver:", "reciever:", "reciever"),
        ("call: post_to", "call: 'post('", "unclosed group"),
        ("call: post_to, ", "", "exactly one of"),
        ("name: '0' }", "name: $nobody }", "$nobody"),
    ] {
        scratch.write(".kapell/rules/courier.yml", RULES.replace(old, new));
        scratch.kapell(&["map"]).exits(2).says("courier.yml").says(cause);
    }
}
