//! The folders in which NVIDIA's libraries get installed: by the toolkit, by conda and by pip.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Where the libraries lie under a toolkit, a conda environment or a wheel's folder.
const LIBRARY_FOLDERS: &[&str] =
    if cfg!(windows) { &["bin", "bin/x64", "bin/x86_64", "Library/bin"] } else { &["lib64", "lib"] };

/// The folders that exist, best first. `wheel` is the library's folder in a CUDA 12 wheel, and `variable` reads the
/// environment.
pub fn folders(wheel: &str, major: u32, variable: &dyn Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let named = |name: &str| variable(name).map(PathBuf::from);
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(named);
    let usual = ["/usr/local/cuda".into(), format!("/usr/local/cuda-{major}").into(), "/opt/cuda".into()];
    let wheels = python_prefixes(variable).into_iter().flat_map(|prefix| site_packages(&prefix));
    let wheels = wheels.flat_map(|site| [site.join(format!("nvidia/cu{major}")), site.join("nvidia").join(wheel)]);

    let mut found = Vec::new();
    for root in toolkits.chain(usual).chain(wheels) {
        for folder in LIBRARY_FOLDERS.iter().map(|folder| root.join(folder)) {
            // A relative path would run code from whichever folder the user happens to be in.
            if folder.is_absolute() && folder.is_dir() && !found.contains(&folder) {
                found.push(folder);
            }
        }
    }
    found
}

/// The entries of a folder whose names start so, in order.
pub fn entries_starting(folder: &Path, start: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(start));
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn python_prefixes(variable: &dyn Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let named = |name: &str| variable(name).map(PathBuf::from);
    let mut prefixes: Vec<PathBuf> = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(named).collect();

    let python = if cfg!(windows) { "python.exe" } else { "python3" };
    for program in env::split_paths(&variable("PATH").unwrap_or_default()).map(|folder| folder.join(python)) {
        // A virtual environment's Python is a link, and its packages lie beside the link.
        if let Some(target) = program.canonicalize().ok().filter(|_| program.is_absolute()) {
            let levels = if cfg!(windows) { 2 } else { 1 };
            for folder in [program.parent(), target.parent()].into_iter().flatten() {
                prefixes.extend(folder.parent().into_iter().chain([folder]).take(levels).map(Path::to_owned));
            }
        }
    }

    prefixes.extend(named("PYTHONUSERBASE").or_else(|| Some(named("HOME")?.join(".local"))));
    prefixes.extend(named("APPDATA").into_iter().flat_map(|data| entries_starting(&data.join("Python"), "Python3")));
    prefixes
}

fn site_packages(prefix: &Path) -> Vec<PathBuf> {
    if cfg!(windows) {
        return vec![prefix.join("Lib/site-packages"), prefix.join("site-packages")];
    }
    let versions =
        ["lib", "lib64", "local/lib"].into_iter().flat_map(|lib| entries_starting(&prefix.join(lib), "python3"));
    versions.flat_map(|version| [version.join("site-packages"), version.join("dist-packages")]).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn finds_toolkits_and_wheels() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        let expected = [
            "toolkit/lib64",
            "venv/lib/python3.12/site-packages/nvidia/cu13/lib",
            "usr/local/lib/python3.11/dist-packages/nvidia/cublas/lib",
            "home/.local/lib/python3.9/site-packages/nvidia/cu13/lib",
        ]
        .map(|folder| root.join(folder));
        let others = ["usr/bin", "nopython/bin", "nopython/lib/python3.12/site-packages/nvidia/cu13/lib"];
        expected
            .iter()
            .chain(&others.map(|folder| root.join(folder)))
            .for_each(|path| fs::create_dir_all(path).unwrap());
        fs::write(root.join("usr/bin/python3"), "").unwrap();

        let variable = |name: &str| match name {
            "CUDA_HOME" | "CUDA_PATH" => Some(root.join("toolkit").into()),
            "VIRTUAL_ENV" => Some(root.join("venv").into()),
            "HOME" => Some(root.join("home").into()),
            "PATH" => env::join_paths([root.join("nopython/bin"), root.join("usr/bin")]).ok(),
            _ => None,
        };
        let mut found = folders("cublas", 13, &variable);
        found.retain(|folder| folder.starts_with(&root));
        assert_eq!(found, expected);
    }
}
