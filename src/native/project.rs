//! The catalog, prompt files and variables, found and read as `fairlead serve` does.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fairlead::catalog::CatalogError;
use fairlead::catalog::files::{SourceFile, bundle};
use walkdir::{DirEntry, WalkDir};

use crate::dotenv;
use crate::options::Options;
use crate::platform::Variables;

const CATALOG_NAMES: [&str; 3] = ["fairlead.yaml", "fairlead.yml", "fairlead.json"];

pub struct Project {
    /// JSON, with the prompt files in it.
    pub catalog: String,
    /// The process's variables, over those of the `.env` files.
    pub variables: Variables,
}

impl Project {
    pub fn read(options: &Options) -> Result<Self, CatalogError> {
        let files = Files::find(options)?;
        let prompts = files.prompts.iter().map(|path| read_source(path)).collect::<Result<_, _>>()?;
        let catalog = bundle(files.catalog.as_deref().map(read_source).transpose()?, prompts)?;

        let mut variables = BTreeMap::new();
        for path in &files.dotenvs {
            variables.extend(dotenv::parse(&read_source(path)?.text));
        }
        for (name, value) in std::env::vars_os() {
            variables.insert(name.to_string_lossy().into(), value.to_string_lossy().into());
        }
        Ok(Self { catalog, variables: Variables(variables) })
    }
}

/// Changes whenever one of the files that the server reads is edited, added or removed.
#[derive(Clone, PartialEq)]
pub struct Fingerprint(Vec<(PathBuf, Option<(SystemTime, u64)>)>);

impl Fingerprint {
    pub fn take(options: &Options) -> Self {
        let Ok(files) = Files::find(options) else { return Self(Vec::new()) };
        let certificates = options.tls_cert.iter().chain(&options.tls_key).cloned();
        let paths = files.catalog.into_iter().chain(files.prompts).chain(files.dotenvs).chain(certificates);
        let stamp = |path: &Path| {
            let metadata = fs::metadata(path).ok()?;
            Some((metadata.modified().ok()?, metadata.len()))
        };
        Self(paths.map(|path| (path.clone(), stamp(&path))).collect())
    }
}

struct Files {
    /// A folder with prompts may lack one.
    catalog: Option<PathBuf>,
    prompts: Vec<PathBuf>,
    dotenvs: Vec<PathBuf>,
}

impl Files {
    fn find(options: &Options) -> Result<Self, CatalogError> {
        let given = options.catalog.as_path();
        let is_folder = fs::metadata(given).map_err(|error| cannot_read(given, &error))?.is_dir();
        let folder = if is_folder { given } else { given.parent().unwrap_or(given) };
        let catalog = if is_folder { catalog_in(folder)? } else { Some(given.to_owned()) };
        let prompts = prompts_in(&folder.join("prompts"))?;
        if catalog.is_none() && prompts.is_empty() {
            return Err(fault(format!("{} has no fairlead.yaml and no prompts/*.md", given.display())));
        }
        let dotenvs = match &options.dotenv {
            Some(path) => vec![path.clone()],
            // A Python virtual environment is often a folder of this name.
            None => [folder.join(".env"), ".env".into()].into_iter().filter(|path| path.is_file()).collect(),
        };
        Ok(Self { catalog, prompts, dotenvs })
    }
}

fn catalog_in(folder: &Path) -> Result<Option<PathBuf>, CatalogError> {
    let mut names = CATALOG_NAMES.into_iter().filter(|name| folder.join(name).exists());
    match (names.next(), names.next()) {
        (Some(name), Some(other)) => {
            Err(fault(format!("{} has both {name} and {other}; name the one to read", folder.display())))
        }
        (name, _) => Ok(name.map(|name| folder.join(name))),
    }
}

fn prompts_in(folder: &Path) -> Result<Vec<PathBuf>, CatalogError> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    // Editors and macOS leave hidden files beside the real ones, and Kubernetes mounts files as links.
    let is_shown = |entry: &DirEntry| !is_hidden(entry.file_name());
    let is_prompt = |path: &Path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
    let mut paths = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_shown) {
        match entry {
            Ok(entry) if is_prompt(entry.path()) => paths.push(entry.into_path()),
            Ok(_) => {}
            // Emacs marks a file that is being edited with a hidden link to nowhere.
            Err(error) if error.path().and_then(Path::file_name).is_some_and(is_hidden) => {}
            Err(error) => return Err(cannot_read(folder, &error.into())),
        }
    }
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

fn read_source(path: &Path) -> Result<SourceFile, CatalogError> {
    let text = fs::read_to_string(path).map_err(|error| cannot_read(path, &error))?;
    let name = path.strip_prefix(".").unwrap_or(path).display().to_string();
    Ok(SourceFile { name, text: text.trim_start_matches('\u{feff}').to_owned() })
}

fn cannot_read(path: &Path, error: &io::Error) -> CatalogError {
    let cause = match error.kind() {
        ErrorKind::NotFound => "no such file".into(),
        ErrorKind::InvalidData => "it is not UTF-8; save it as UTF-8".into(),
        _ => error.to_string(),
    };
    fault(format!("cannot read {}: {cause}", path.display()))
}

fn fault(message: String) -> CatalogError {
    CatalogError { message, ..CatalogError::default() }
}
