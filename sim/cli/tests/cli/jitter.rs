//! `--jitter`.

use crate::support::Sandbox;

#[test]
fn a_seed_always_gives_the_same_slower_run_and_a_correct_job_stays_correct() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    let cycles = |result: &(String, serde_json::Value)| result.1["cycles"].as_u64().unwrap();
    let [usual, first, second] =
        ["", "--jitter 1", "--jitter 2"].map(|it| sandbox.result(&format!("add_one.toml {it}")));
    assert!(first.0.contains("verified") && second.0.contains("verified"));
    assert!(cycles(&usual) < cycles(&first).min(cycles(&second)) && cycles(&first) != cycles(&second));
    assert_eq!(sandbox.result("add_one.toml --jitter 1 --plain"), first);
}
