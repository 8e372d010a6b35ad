//! Runs the binary in a folder of its own.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub struct Shell {
    folder: TempDir,
    sees_gpu: bool,
}

#[derive(Debug)]
pub struct Done {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Shell {
    /// A folder in which `main.shm` holds the program.
    pub fn with(program: impl AsRef<[u8]>) -> Self {
        Shell { folder: tempfile::tempdir().unwrap(), sees_gpu: false }.file("main.shm", program)
    }

    /// The same with CUDA in sight, or else a word that the test is skipped.
    pub fn with_cuda(test: &str, program: &str) -> Option<Self> {
        let shell = Shell { sees_gpu: true, ..Shell::with(program) };
        let has_gpu = shell.run("eval ∑(0..<99) --device cuda").status == Some(0);
        if !has_gpu {
            _ = writeln!(std::io::stderr(), "{test}: skipped: there is no CUDA device");
        }
        has_gpu.then_some(shell)
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// No GPU is in sight unless it was asked for, so that every machine gives the same answers.
    pub fn command(&self, words: &[&str]) -> Command {
        let binary = std::env::var_os("SHIMMER_BINARY").unwrap_or(env!("CARGO_BIN_EXE_shimmer").into());
        let mut command = Command::new(std::path::absolute(binary).unwrap());
        command.args(words).current_dir(self.folder.path()).env_remove("SHIMMER_DEVICE");
        command.envs((!self.sees_gpu).then_some(("CUDA_VISIBLE_DEVICES", "")));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// A command that runs under a limit such as `RLIMIT_AS`.
    #[cfg(target_os = "linux")]
    pub fn limited(&self, line: &str, resource: i32, most: u64) -> Command {
        let mut command = self.command(&line.split_whitespace().collect::<Vec<_>>());
        let limit = move || {
            // SAFETY: the call only reads the limit.
            unsafe { libc::setrlimit(resource as _, &libc::rlimit { rlim_cur: most, rlim_max: most }) };
            Ok(())
        };
        // SAFETY: a forked child may call `setrlimit`.
        unsafe { std::os::unix::process::CommandExt::pre_exec(&mut command, limit) };
        command
    }

    /// The words of `line` are parted by spaces.
    pub fn run(&self, line: &str) -> Done {
        finish(&mut self.command(&line.split_whitespace().collect::<Vec<_>>()), "")
    }
}

pub fn finish(command: &mut Command, stdin: &str) -> Done {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Done { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Done {
    #[track_caller]
    pub fn ok(&self) -> &str {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        &self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, status: i32, words: &[&str]) {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        for word in words {
            assert!(self.stderr.contains(word), "{word:?} is not in:\n{}", self.stderr);
        }
    }
}

/// An NPY file, written here so that the binary's own writer is not trusted.
pub fn npy(descriptor: &str, shape: &str, elements: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), elements].concat()
}
