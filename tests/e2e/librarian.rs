//! Finding files.

use std::io::Write;
use std::path::Path;

use serde_json::json;

use crate::drive::Drive;
use crate::support::{Home, Mcp, Node, each, eventually};

fn put(home: &Home, name: &str, content: impl AsRef<[u8]>) {
    std::fs::create_dir_all(Path::new(&home.path(name)).parent().unwrap()).unwrap();
    home.file(name, content);
}

fn names(home: &Home, query: &str) -> Vec<String> {
    let paths = each(&home.json(&["librarian", "find", query])["files"], "path");
    paths.iter().map(|path| path.rsplit('/').next().unwrap().to_owned()).collect()
}

fn docx(paragraph: &str, padding: usize) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("word/document.xml", zip::write::SimpleFileOptions::default()).unwrap();
    write!(
        archive,
        "<w:document>{}<w:p><w:r><w:t>{paragraph}</w:t></w:r></w:p></w:document>",
        " ".repeat(padding)
    )
    .unwrap();
    archive.finish().unwrap().into_inner()
}

fn pdf(text: &str) -> Vec<u8> {
    let page = format!("BT /F 12 Tf ({text}) Tj ET");
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /Contents 4 0 R /Resources << /Font << /F 5 0 R >> >> >>",
        &format!("<< /Length {} >>\nstream\n{page}\nendstream", page.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ];
    let (mut file, mut places) = ("%PDF-1.4\n".to_owned(), String::new());
    for (number, object) in (1..).zip(objects) {
        places += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}xref\n0 6\n0000000000 65535 f \n{places}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF", file.len()).into()
}

#[test]
fn files_are_found_by_name_folder_and_text_and_a_bad_one_costs_only_itself() {
    let home = Home::new();
    put(&home, "docs/taxes/2026.txt", "Deductions for the home office");
    put(&home, "docs/boiler-manual.md", "Bleed the radiators each autumn");
    put(&home, "docs/notes.txt", "The boiler was serviced");
    put(
        &home,
        "docs/windows.txt",
        Vec::from_iter("\u{feff}Gutter cleaning".encode_utf16().flat_map(u16::to_le_bytes)),
    );
    put(&home, "docs/lease.pdf", pdf("The tenancy ends in March"));
    put(&home, "docs/letter.DOCX", docx("Smith &amp; Sons owe us marmalade", 0));
    put(&home, "docs/broken.pdf", "%PDF-1.4 nothing");
    put(&home, "docs/bomb.docx", docx("marmalade", 32 << 20));
    put(&home, "photos/holiday.txt", "radiators");
    std::os::unix::fs::symlink(home.path("docs"), home.path("docs/loop")).unwrap();
    home.refuses(&["librarian", "find", "boiler"], "librarian index");
    let report = home.json(&["librarian", "index", &home.path("docs")]);
    assert_eq!(
        (&report["files"], &report["unreadable_paths"]),
        (&json!(8), &json!([home.path("docs/broken.pdf")]))
    );
    home.run(&["librarian", "index", "--names-only", &home.path("photos")]);
    for (query, found) in [
        ("boiler", &["boiler-manual.md", "notes.txt"][..]),
        ("the radiator", &["boiler-manual.md"]),
        ("taxes", &["2026.txt"]),
        ("gutter", &["windows.txt"]),
        ("tenancy", &["lease.pdf"]),
        ("marmalade", &["letter.DOCX"]),
        ("broken", &["broken.pdf"]),
        ("holiday", &["holiday.txt"]),
        ("\"* OR (", &[]),
    ] {
        assert_eq!(names(&home, query), found, "{query}");
    }
    assert!(home.run(&["librarian", "find", "marmalade"]).contains("Smith & Sons"));
    home.run(&["librarian", "remove", &home.path("docs")]);
    assert!(names(&home, "boiler").is_empty() && !home.holds("marmalade"));
}

#[test]
fn secrets_hidden_folders_and_ignored_files_stay_out() {
    let home = Home::new();
    for name in [
        ".env",
        "id_ed25519",
        "tls.pem",
        "credentials.json",
        ".ssh/notes",
        ".notes/a.txt",
        "build/a.txt",
        "node_modules/a.js",
    ] {
        put(&home, &format!("work/{name}"), "quokka");
    }
    put(&home, "work/.gitignore", "build/\n");
    put(&home, "work/deploy.md", "To deploy: export DB_PASSWORD=swordfish9");
    put(&home, "work/deploy.docx", docx("To deploy: export DB_PASSWORD=swordfish9", 0));
    home.run(&["librarian", "index", &home.path("work")]);
    assert!(
        ["quokka", "swordfish9", "json"].iter().all(|query| names(&home, query).is_empty())
            && !home.holds("swordfish")
    );
    assert_eq!(home.run(&["librarian", "find", "deploy"]).matches("DB_PASSWORD=[REDACTED").count(), 2);
    home.run(&["librarian", "index", &home.path("work/.notes")]);
    assert_eq!(names(&home, "quokka"), ["a.txt"]);
    home.refuses(&["librarian", "index", &home.path("work/.ssh")], "holds keys");
}

#[test]
fn the_node_keeps_the_index_fresh_and_agents_search_once_they_are_granted() {
    let node = Node::new();
    put(&node.home, "docs/old.txt", "heron");
    node.home.run(&["librarian", "index", &node.home.path("docs")]);
    let (mut mcp, query) = (Mcp::of(&node.home, "forge", &[]), json!({"query": "heron"}));
    assert!(mcp.try_call("file_find", query.clone()).unwrap_err().contains("librarian grant shared"));
    node.home.run(&["librarian", "grant", "shared"]);
    assert!(mcp.call("file_find", query.clone()).contains("old.txt"));
    std::fs::rename(node.home.path("docs/old.txt"), node.home.path("docs/new.txt")).unwrap();
    eventually("the change is noticed", || names(&node.home, "heron") == ["new.txt"]);
    node.home.run(&["librarian", "revoke", "shared"]);
    assert!(mcp.try_call("file_find", query).is_err());

    std::fs::write(node.home.dir.join("librarian.db"), "damaged".repeat(1000)).unwrap();
    node.home.run(&["librarian", "index"]);
    assert_eq!(names(&node.home, "heron"), ["new.txt"]);
}

#[test]
#[ignore = "needs root"]
fn a_drive_that_is_unmounted_keeps_its_place_in_the_index() {
    let home = Home::new();
    let drives = ["drive", "docs/inner"].map(|name| Drive::in_memory(Path::new(&home.path(name)), 1));
    ["drive/heron.txt", "docs/inner/heron.txt", "docs/c.txt"]
        .into_iter()
        .for_each(|name| put(&home, name, "heron"));
    home.run(&["librarian", "index", &home.path("drive"), &home.path("docs")]);
    drop(drives);
    assert_eq!(home.json(&["librarian", "index"])["removed"], 0);
    assert_eq!(home.run(&["librarian", "find", "heron"]).matches("(not there now)").count(), 2);
}
