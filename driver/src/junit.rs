//! Results as JUnit XML, for CI systems.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    /// With a one-line message.
    Failed(String),
    Skipped(String),
}

#[derive(Clone, Debug)]
pub struct Case {
    pub suite: String,
    pub name: String,
    pub status: Status,
    /// The body of a failure.
    pub detail: String,
}

/// XML cannot hold control characters, even escaped.
fn printable(text: &str) -> String {
    text.replace(|c: char| (c.is_control() && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

pub fn write(path: &Path, cases: &[Case]) -> io::Result<()> {
    let mut suites = BTreeMap::<&str, Vec<&Case>>::new();
    for case in cases {
        suites.entry(&case.suite).or_default().push(case);
    }
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites")
        .write_inner_content(|xml| suites.iter().try_for_each(|(name, cases)| suite(xml, name, cases)))?;
    crate::files::write_whole(path, &xml.into_inner())
}

fn suite(xml: &mut Writer<Vec<u8>>, name: &str, cases: &[&Case]) -> io::Result<()> {
    let count = |select: fn(&Status) -> bool| cases.iter().filter(|case| select(&case.status)).count().to_string();
    xml.create_element("testsuite")
        .with_attribute(("name", &*printable(name)))
        .with_attribute(("tests", &*count(|_| true)))
        .with_attribute(("failures", &*count(|status| matches!(status, Status::Failed(_)))))
        .with_attribute(("skipped", &*count(|status| matches!(status, Status::Skipped(_)))))
        .write_inner_content(|xml| cases.iter().try_for_each(|each| case(xml, each)))
        .map(drop)
}

fn case(xml: &mut Writer<Vec<u8>>, case: &Case) -> io::Result<()> {
    let element = xml
        .create_element("testcase")
        .with_attribute(("classname", &*printable(&case.suite)))
        .with_attribute(("name", &*printable(&case.name)));
    let (tag, message) = match &case.status {
        Status::Passed => return element.write_empty().map(drop),
        Status::Failed(message) => ("failure", message),
        Status::Skipped(message) => ("skipped", message),
    };
    let inner = |xml: &mut Writer<Vec<u8>>| {
        let element = xml.create_element(tag).with_attribute(("message", &*printable(message)));
        element.write_text_content(BytesText::new(&printable(&case.detail))).map(drop)
    };
    element.write_inner_content(inner).map(drop)
}
