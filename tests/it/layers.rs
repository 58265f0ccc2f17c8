//! The code map in `docs/architecture.md` is true, and a package or an image has all of the source.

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

#[test]
fn each_module_uses_only_those_above_it_in_the_code_map() {
    let (name, path) = (Regex::new(r"`(\w+)`").unwrap(), Regex::new(r"crate::([a-z_]+)").unwrap());
    let rows = include_str!("../../docs/architecture.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| ")?.split('|').next());
    let order: Vec<_> =
        rows.flat_map(|cell| name.captures_iter(cell)).map(|found| found[1].to_owned()).collect();
    let place = |module: &str| {
        order
            .iter()
            .position(|listed| listed == module)
            .unwrap_or_else(|| panic!("the map lacks {module}"))
    };

    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in sources(&root)
        .into_iter()
        .filter(|file| !file.ends_with("lib.rs") && !file.ends_with("main.rs"))
    {
        let module = file
            .strip_prefix(&root)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        for used in path.captures_iter(&std::fs::read_to_string(&file).unwrap()) {
            assert!(place(&used[1]) <= place(module), "{} uses {}", file.display(), &used[1]);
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
