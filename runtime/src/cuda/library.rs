//! Opening one of NVIDIA's libraries.
//!
//! A machine often has several copies, of which only some suit its driver and GPU. cudarc would take the first by
//! name, so we open each by its path, and look up its functions ourselves.

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};

use super::search;
use crate::device::DeviceError;

/// The major versions of CUDA that we can use, newest first.
const MAJORS: [u32; 2] = [13, 12];

/// One of NVIDIA's libraries, as it is distributed.
pub struct Package {
    pub title: &'static str,
    /// Completes "… is needed to".
    pub purpose: &'static str,
    /// The stem of its file's name.
    pub stem: &'static str,
    /// How far the version in its file's name is behind CUDA's.
    pub version_lag: u32,
    /// What follows the major version in its file's name on Windows.
    pub windows_suffix: &'static str,
    /// The stems of the libraries that it opens by name, and that the loader would not find in a wheel.
    pub companions: &'static [&'static str],
    /// Its folder in a wheel, which also names the wheel.
    pub wheel: &'static str,
}

/// An open library. It is never closed, so its functions stay valid.
pub struct Library {
    handle: &'static libloading::Library,
    /// A bare name, if the system's loader found it.
    pub path: PathBuf,
}

impl Library {
    /// # Safety
    /// `F` must be the type of a pointer to the function.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: the caller's promise.
        unsafe { self.handle.get::<F>(name.as_bytes()) }
            .map(|symbol| *symbol)
            .map_err(|_| format!("it has no `{name}`"))
    }

    fn open(path: &Path) -> Result<Library, String> {
        // SAFETY: the library is NVIDIA's, from a folder that the user has installed it in.
        match unsafe { libloading::Library::new(path) } {
            Ok(library) => Ok(Library { handle: Box::leak(Box::new(library)), path: path.to_owned() }),
            Err(error) => Err(error.source().map_or_else(|| error.to_string(), ToString::to_string)),
        }
    }
}

impl Package {
    /// Gives what `bind` makes of the first copy that it accepts. It tries only those that a driver for the given
    /// major version of CUDA can run.
    pub fn open<T>(&self, driver: Option<u32>, bind: impl Fn(&Library) -> Result<T, String>) -> Result<T, DeviceError> {
        let (usable, too_new): (Vec<u32>, Vec<u32>) =
            MAJORS.into_iter().partition(|&major| driver.is_none_or(|driver| major <= driver));
        let mut refusal = None;
        for &major in &usable {
            let on_loader_path = PathBuf::from(self.file(major));
            let installed = std::iter::once_with(|| self.installed(major)).flatten();
            for path in [on_loader_path].into_iter().chain(installed) {
                if let Some(folder) = path.parent().filter(|_| path.is_absolute()) {
                    self.open_companions(folder, major);
                }
                let outcome = match Library::open(&path) {
                    // The loader has none.
                    Err(_) if path.is_relative() => continue,
                    opened => opened.and_then(|library| bind(&library)),
                };
                match outcome {
                    Ok(bound) => return Ok(bound),
                    Err(reason) => refusal = refusal.or(Some((path, reason))),
                }
            }
        }
        let refusal = refusal.or_else(|| {
            let path = too_new.iter().find_map(|&major| self.installed(major).into_iter().next())?;
            Some((path, "it needs a newer NVIDIA driver".to_owned()))
        });
        Err(self.unavailable(&usable, refusal))
    }

    fn file(&self, major: u32) -> String {
        let (Package { stem, windows_suffix, .. }, major) = (self, major - self.version_lag);
        if cfg!(windows) { format!("{stem}64_{major}{windows_suffix}.dll") } else { format!("lib{stem}.so.{major}") }
    }

    fn installed(&self, major: u32) -> Vec<PathBuf> {
        let folders = search::folders(self.wheel, major, &|name| env::var_os(name));
        folders.into_iter().map(|folder| folder.join(self.file(major))).filter(|path| path.is_file()).collect()
    }

    fn open_companions(&self, folder: &Path, major: u32) {
        for stem in self.companions {
            let start = if cfg!(windows) { format!("{stem}64_{major}") } else { format!("lib{stem}.so.{major}") };
            // If one is needed and does not open, the library itself says so.
            search::entries_starting(folder, &start).iter().for_each(|path| _ = Library::open(path));
        }
    }

    fn unavailable(&self, majors: &[u32], refusal: Option<(PathBuf, String)>) -> DeviceError {
        let Package { title, purpose, .. } = self;
        let message = match refusal {
            Some((path, reason)) => format!("the {title} in {} cannot be used: {reason}", path.display()),
            None => {
                let files: Vec<String> = majors.iter().map(|&major| self.file(major)).collect();
                format!("{title} is needed to {purpose}, and no {} was found", files.join(" or "))
            }
        };
        let suffix = if majors.first() == Some(&12) { "-cu12" } else { "" };
        let wheel = format!("nvidia-{}{suffix}", self.wheel.replace('_', "-"));
        DeviceError::Unavailable {
            message,
            help: format!("run `pip install -U {wheel}`, or set CUDA_HOME to a CUDA toolkit"),
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_missing_library_names_the_wheel_that_suits_the_driver() {
        let package = Package {
            title: "Absent",
            purpose: "test",
            stem: "shimmer-absent",
            version_lag: 0,
            windows_suffix: "",
            companions: &["shimmer-absent-too"],
            wheel: "cuda_absent",
        };
        let Err(DeviceError::Unavailable { message, help }) = package.open(Some(12), |_| Ok(())) else { panic!() };
        assert_eq!(message, "Absent is needed to test, and no libshimmer-absent.so.12 was found");
        assert!(help.contains("`pip install -U nvidia-cuda-absent-cu12`"), "{help}");
        let Err(DeviceError::Unavailable { help, .. }) = package.open(None, |_| Ok(())) else { panic!() };
        assert!(help.contains("`pip install -U nvidia-cuda-absent`"), "{help}");
    }
}
