//! Each folder uses only those before it, and a package or an image has all of the source.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;

fn sources(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(folder) => folder.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => {
            Vec::from_iter(path.extension().filter(|it| *it == "rs").map(|_| path.to_owned()))
        }
    }
}

/// The build without the server holds the client's folders to this. Privacy cannot order the rest.
#[test]
fn no_folder_uses_a_later_one_and_the_forum_does_not_use_the_client() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (folder, barred) in [
        ("protocol", "client|cli"),
        ("client", "cli"),
        ("engine", "forum|server|cli"),
        ("forum", "client|server|cli"),
        ("server", "client|cli"),
    ] {
        let barred = Regex::new(&format!(r"crate::({barred})\b")).unwrap();
        // These are another server's clients.
        let fetches = |file: &PathBuf| {
            ["/mirror/", "/catch_up.rs", "/witnesses.rs"]
                .iter()
                .any(|it| file.to_string_lossy().contains(it))
        };
        for file in sources(&root.join(folder))
            .into_iter()
            .filter(|file| folder != "server" || !fetches(file))
        {
            let source = std::fs::read_to_string(&file).unwrap();
            assert_eq!(barred.find(&source), None, "{}", file.display());
        }
    }
}

#[test]
fn the_package_and_the_image_have_every_file_that_is_compiled_in() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).canonicalize().unwrap();
    let included = Regex::new(r#"include_(?:str|bytes)!\("([^"]+)"\)"#).unwrap();
    let mut folders = BTreeSet::new();
    for file in sources(&root.join("src")) {
        for found in included.captures_iter(&std::fs::read_to_string(&file).unwrap()) {
            let path = file.with_file_name(&found[1]).canonicalize().unwrap();
            folders.extend(
                path.strip_prefix(&root).unwrap().iter().next().map(|it| it.display().to_string()),
            );
        }
    }
    assert!(folders.contains("static"));
    for folder in folders {
        assert!(include_str!("../../Cargo.toml").contains(&format!("\"/{folder}\"")), "{folder}");
        assert!(include_str!("../../Dockerfile").contains(&format!("COPY {folder} ")), "{folder}");
        assert!(include_str!("../../.dockerignore").contains(&format!("!{folder}\n")), "{folder}");
    }
}
