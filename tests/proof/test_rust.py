import pytest

from loopbot.proof.languages.rust import Rust

graft, inline_tests = Rust().with_tests_of, Rust().inline_tests
OLD = "#[cfg(test)] mod tests { #[test] fn old() {} }"
NEW = "#[cfg(test)] mod tests { #[test] fn new() {} }"


@pytest.mark.parametrize(
    ("code", "tests", "grafted"),
    [
        (f"fn a() {{}} {OLD}", f"fn b() {{}} {NEW}", f"fn a() {{}} {NEW}"),
        ("fn a() {}", f"fn b() {{}} {NEW}", f"fn a() {{}} {NEW}"),
        (f"fn a() {{}} {OLD}", "fn b() {}", "fn a() {}"),
        (f"{OLD} fn a() {{}}", f"{OLD} fn b() {{}}", f"{OLD} fn a() {{}}"),
        (f"mod m {{ fn a() {{}} {OLD} }}", f"pub mod m {{ {NEW} }}", f"mod m {{ fn a() {{}} {NEW} }}"),
        ("fn a() {}", f"mod only_there {{ {NEW} }}", "fn a() {}"),
        ("", f"fn b() {{}} {NEW}", NEW),
        (f"#![deny(warnings)] {OLD}", NEW, f"#![deny(warnings)] {NEW}"),
        ("fn a() {}", f"//! Docs.\n#![no_std] //! More.\n{NEW}", f"fn a() {{}} {NEW}"),
    ],
    ids=[
        *("replaced", "added", "removed", "left in place", "nested", "no such module", "new file"),
        *("the crate's attributes stay", "the crate's attributes are not carried"),
    ],
)
def test_graft(code, tests, grafted):
    assert graft(code, tests).split() == grafted.split()


@pytest.mark.parametrize(
    "item",
    [
        "#[cfg(test)] mod tests;",
        "#[cfg(test)] use std::{fs, io};",
        '#[cfg(all(test, feature = "x"))] mod tests {}',
        '#[cfg(all(feature = "x", test))] mod tests {}',
        "#[tokio::test] async fn t() {}",
        "/// Why.\n#[test]\n#[should_panic] fn t() {}",
        "#[cfg(test)] const ROWS: [u8; 2] = [1, 2];",
        "#[test] fn t() { let _ = ('}', b'{', '\\'', '\"'); }",
        '#[test] fn t() { let _ = ("}\\"}", r#"}"}"#); }',
        "#[test] fn t() { // }\n /* } */ }",
        "#[test] fn t() { /* a /* b */ } */ }",
        "#[cfg(test)] fn pick<'a>(x: &'a str) -> &'a str { x }",
    ],
)
def test_a_test_item_is_lifted_whole(item):
    source = f"fn before() {{}}\n{item}\nfn after() {{}}\n"
    assert inline_tests(source) == [item]
    assert graft(source, "").split() == ["fn", "before()", "{}", "fn", "after()", "{}"]


@pytest.mark.parametrize(
    "source",
    [
        "#[cfg(not(test))] fn a() {}",
        "#[cfg(all(unix, not(test)))] fn a() {}",
        '#[cfg(feature = "test")] fn a() {}',
        "#[cfg_attr(test, derive(Debug))] struct A;",
        "// #[test]\nfn a() {}",
        'const A: &str = "#[test] fn a() {}";',
        "}}} fn a() { {",
        'fn a() { "unclosed',
        "fn a() {} /* unclosed /* #[test] fn b() {}",
    ],
)
def test_other_code_is_left_alone(source):
    assert inline_tests(source) == []
    assert graft(source, "") == source
