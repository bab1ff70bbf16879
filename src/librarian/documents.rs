//! The opening text of PDF and DOCX files. Each is parsed in a process of its own, so that no file can crash, hang or exhaust the node.

use std::io::{BufReader, Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use quick_xml::events::Event;

use super::read::{OPENING_BYTES, opening};

const PAGES: [u32; 4] = [1, 2, 3, 4];
const MAX_FILE_BYTES: u64 = 256 << 20;
const MAX_UNPACKED_BYTES: usize = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn is_document(path: &str) -> bool {
    Path::new(path)
        .extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("pdf") || ending.eq_ignore_ascii_case("docx"))
}

/// Redacted.
pub(super) fn text_of(path: &Path, gives_up: &impl Fn() -> bool) -> Result<String> {
    // On Linux this still names the running program after an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let (mut output, mut command) = (tempfile::tempfile()?, Command::new(program));
    command
        .args(["librarian", "extract"])
        .arg(path)
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(Stdio::null());
    ensure!(crate::process::finish(command.spawn()?, PATIENCE, gives_up)?.success(), "it cannot be parsed");
    output.rewind()?;
    let mut text = std::io::read_to_string(output)?;
    crate::redact::redact(&mut text);
    Ok(text)
}

/// What that process does.
pub fn extract(path: &Path) -> Result<String> {
    #[cfg(unix)]
    {
        _ = rlimit::setrlimit(rlimit::Resource::DATA, 2 << 30, 2 << 30);
        _ = rlimit::setrlimit(rlimit::Resource::CORE, 0, 0);
    }
    ensure!(path.metadata()?.len() <= MAX_FILE_BYTES, "it is larger than 256 MiB");
    let is_pdf = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("pdf"));
    Ok(opening(&if is_pdf { pdf(path) } else { docx(path) }?, false).to_owned())
}

fn pdf(path: &Path) -> Result<String> {
    let options =
        lopdf::LoadOptions { max_decompressed_size: Some(MAX_UNPACKED_BYTES), ..Default::default() };
    let document = lopdf::Document::load_with_options(path, options)?;
    let pages = Vec::from_iter(
        PAGES.iter().filter_map(|page| document.extract_text_with_limit(&[*page], MAX_UNPACKED_BYTES).ok()),
    );
    ensure!(!pages.is_empty(), "no page can be read");
    Ok(pages.join("\n"))
}

fn docx(path: &Path) -> Result<String> {
    let mut archive = zip::ZipArchive::new(BufReader::new(std::fs::File::open(path)?))?;
    let body = archive.by_name("word/document.xml")?.take(MAX_UNPACKED_BYTES as u64);
    let (mut reader, mut buffer, mut text, mut is_in_text) =
        (quick_xml::Reader::from_reader(BufReader::new(body)), Vec::new(), String::new(), false);
    while text.len() <= OPENING_BYTES {
        match reader.read_event_into(&mut buffer)? {
            Event::Start(tag) => is_in_text = tag.local_name().as_ref() == "t",
            Event::End(tag) if tag.local_name().as_ref() == "p" => text.push('\n'),
            Event::End(_) => is_in_text = false,
            Event::Empty(tag) if ["tab", "br"].contains(&tag.local_name().as_ref()) => text.push(' '),
            Event::Text(part) if is_in_text => text += &part,
            Event::GeneralRef(name) if is_in_text => {
                text += &quick_xml::escape::unescape(&format!("&{};", &*name))?
            }
            Event::Eof => break,
            _ => {}
        }
        buffer.clear();
    }
    Ok(text)
}
