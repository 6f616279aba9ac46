use kapell_testkit::Ran;

use super::installed;
use super::system::new_system;

#[test]
fn the_protocols_own_client_uses_every_tool() {
    let scratch = new_system();
    scratch.write("slow.yaml", "steps: [{ run: 'sleep 600' }]");
    let path = std::env::var_os("PATH").unwrap();
    let node =
        std::env::split_paths(&path).map(|folder| folder.join("node")).find(|file| file.is_file());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/plugin/mcp_client.mjs");
    let mut client = scratch.sealed(node.expect("Node.js is installed"));
    Ran::from(client.arg(script).arg(installed("KAPELL_TEST_MCP_SDK")).output().unwrap())
        .exits(0)
        .prints("finished");
}
