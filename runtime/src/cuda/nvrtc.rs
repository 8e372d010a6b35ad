//! NVIDIA's run-time compiler.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;

use cudarc::nvrtc::sys::nvrtcProgram as Program;

use super::driver::dotted;
use super::library::{Library, Package};
use crate::device::{DeviceError, KernelSource};

pub const PACKAGE: Package = Package {
    title: "NVRTC",
    purpose: "compile kernels for an NVIDIA GPU",
    stem: "nvrtc",
    version_lag: 0,
    windows_suffix: "0_0",
    companions: &["nvrtc-builtins"],
    wheel: "cuda_nvrtc",
};

/// The options that decide what code is made.
pub const OPTIONS: [&CStr; 5] =
    [c"--std=c++17", c"--ftz=false", c"--prec-div=true", c"--prec-sqrt=true", c"--fmad=true"];

/// Options that only save time, each with the first version to take it.
const SHORTCUTS: [((c_int, c_int), &CStr); 3] =
    [((12, 0), c"--disable-warnings"), ((12, 4), c"--minimal"), ((12, 9), c"--no-cache")];

/// 0 is success.
type Status = c_int;
type Names = *const *const c_char;

/// The pair of functions that give one of a program's outputs.
struct Output {
    size: unsafe extern "C" fn(Program, *mut usize) -> Status,
    get: unsafe extern "C" fn(Program, *mut c_char) -> Status,
}

/// NVIDIA's run-time compiler. It needs no GPU, and several threads may use it at once.
pub struct Nvrtc {
    version: (c_int, c_int),
    architectures: Vec<c_int>,
    create: unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Names, Names) -> Status,
    compile: unsafe extern "C" fn(Program, c_int, Names) -> Status,
    destroy: unsafe extern "C" fn(*mut Program) -> Status,
    log: Output,
    ptx: Output,
    cubin: Output,
}

impl Nvrtc {
    /// Opens the newest major version that is installed.
    pub fn load() -> Result<Nvrtc, DeviceError> {
        PACKAGE.open(None, Nvrtc::bind)
    }

    /// Only brings into memory the copy that [`Nvrtc::load_for`] is likely to choose.
    pub(super) fn preload(cuda_major: u32) {
        let _ = PACKAGE.open(Some(cuda_major), Nvrtc::bind);
    }

    /// Opens one that makes code which the driver and the GPU can run.
    pub(super) fn load_for(cuda_major: u32, architecture: u32) -> Result<Nvrtc, DeviceError> {
        // CUDA 13 dropped the GPUs before Turing.
        let newest = if architecture < 75 { 12 } else { cuda_major };
        PACKAGE.open(Some(newest), |library| {
            let nvrtc = Nvrtc::bind(library)?;
            let refusal = || format!("it cannot compile for compute capability {}", dotted(architecture));
            if nvrtc.supports(architecture) { Ok(nvrtc) } else { Err(refusal()) }
        })
    }

    /// `architecture` is a compute capability without its dot, such as 90.
    pub fn supports(&self, architecture: u32) -> bool {
        self.architectures.iter().any(|&known| known as u32 == architecture)
    }

    pub fn ptx(&self, source: &KernelSource, architecture: u32) -> Result<String, DeviceError> {
        self.build(source, "compute", architecture, &self.ptx).map(|ptx| to_text(&ptx))
    }

    /// Machine code, as an ELF file.
    pub fn cubin(&self, source: &KernelSource, architecture: u32) -> Result<Vec<u8>, DeviceError> {
        self.build(source, "sm", architecture, &self.cubin)
    }

    fn bind(library: &Library) -> Result<Nvrtc, String> {
        type Query = unsafe extern "C" fn(*mut c_int) -> Status;
        type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status;
        // SAFETY: the types are those of nvrtc.h, and the list has room for the number of architectures given.
        unsafe {
            let (mut major, mut minor, mut count) = (0, 0, 0);
            library.function::<Version>("nvrtcVersion")?(&mut major, &mut minor);
            library.function::<Query>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count as usize];
            library.function::<Query>("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            let output = |name: &str| -> Result<Output, String> {
                Ok(Output { size: library.function(&format!("{name}Size"))?, get: library.function(name)? })
            };
            Ok(Nvrtc {
                version: (major, minor),
                architectures,
                create: library.function("nvrtcCreateProgram")?,
                compile: library.function("nvrtcCompileProgram")?,
                destroy: library.function("nvrtcDestroyProgram")?,
                log: output("nvrtcGetProgramLog")?,
                ptx: output("nvrtcGetPTX")?,
                cubin: output("nvrtcGetCUBIN")?,
            })
        }
    }

    fn build(
        &self,
        source: &KernelSource,
        kind: &str,
        architecture: u32,
        output: &Output,
    ) -> Result<Vec<u8>, DeviceError> {
        if !self.supports(architecture) {
            let (major, minor) = self.version;
            let known: Vec<String> = self.architectures.iter().map(|&known| dotted(known as u32)).collect();
            return Err(DeviceError::Unavailable {
                message: format!(
                    "NVRTC {major}.{minor} cannot compile for compute capability {}",
                    dotted(architecture)
                ),
                help: format!("it compiles for {}", known.join(", ")),
            });
        }
        let failed = |why: &str| DeviceError::Failed(format!("NVRTC could not compile `{}`: {why}", source.name));
        let c_string = |text: &str| CString::new(text).map_err(|_| failed("it holds a null character"));
        let (text, file) = (c_string(&source.text)?, c_string(&format!("{}.cu", source.name))?);
        // Machine code is for one architecture anyway, so it may as well have what only Hopper has.
        let special = if (kind, architecture) == ("sm", 90) { "a" } else { "" };
        let target = c_string(&format!("--gpu-architecture={kind}_{architecture}{special}"))?;
        let shortcuts = SHORTCUTS.into_iter().filter(|(since, _)| self.version >= *since).map(|(_, option)| option);
        let options: Vec<_> = OPTIONS.into_iter().chain(shortcuts).chain([&*target]).map(CStr::as_ptr).collect();

        let mut program = ptr::null_mut();
        // SAFETY: the strings outlive the calls, and the program is used only between its creation and its end.
        unsafe {
            if (self.create)(&mut program, text.as_ptr(), file.as_ptr(), 0, ptr::null(), ptr::null()) != 0 {
                return Err(failed("it has no memory left"));
            }
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let made = if status == 0 { output.read(program) } else { None };
            let result = made.ok_or_else(|| match self.log.read(program).map(|log| to_text(&log)) {
                Some(log) if !log.is_empty() => failed(log.trim_end()),
                _ => failed(&format!("it ended with status {status}")),
            });
            (self.destroy)(&mut program);
            result
        }
    }
}

impl Output {
    /// # Safety
    /// `program` must be live.
    unsafe fn read(&self, program: Program) -> Option<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the buffer has the size that NVRTC asks for.
        unsafe {
            if (self.size)(program, &mut size) != 0 || size == 0 {
                return None;
            }
            let mut bytes = vec![0u8; size];
            ((self.get)(program, bytes.as_mut_ptr().cast()) == 0).then_some(bytes)
        }
    }
}

fn to_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
}
