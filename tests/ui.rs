//! What the user sees of each mistake. To accept new messages, set `TRYBUILD=overwrite`.

#[test]
fn mistakes_are_refused_at_their_tokens() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
