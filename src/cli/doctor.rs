//! `shimmer doctor`.

use std::time::Instant;

use shimmer_runtime::bytes::machine_bytes;
use shimmer_runtime::wgsl::Api;

use super::progress::{self, Meter};
use super::terminal::{self, to_stdout};
use crate::driver::{Device, Error, Inputs, Settings};

/// Each asserts a closed form.
const KERNEL: &str = "ASSERT (∑ k ∈ 0..<100_000: sin(k)² + cos(k)²) ≈ 100_000";
#[cfg(feature = "metal")]
const SINGLE_KERNEL: &str = "PRECISION f32\nASSERT (∑ k ∈ 0..<100_000: sin(f32(k))² + cos(f32(k))²) ≈ 100_000";
/// Large enough for cuBLAS, cuSOLVER and cuFFT.
#[cfg(feature = "cuda")]
const LIBRARY_TRIALS: [&str; 3] = [
    "A[i ∈ 0..<512, j ∈ 0..<512] := real(i + j)\nB := A ⊗ A\n⭐ C := B\nASSERT B[0, 0] ≈ 511 × 512 × 1023 / 6",
    "ASSERT solve(eye(256) + 1, ones(256)) ≈ 1 / 257",
    "ASSERT |fft([cos(2π × k / 4096) ∀ k ∈ 0..<4096])[1]| ≈ 2048",
];

#[derive(Default)]
struct Report {
    has_fault: bool,
}

/// Gives the exit status, which is that of a fault only if something that is there does not work.
pub fn doctor() -> Result<u8, Error> {
    let (mut report, _meter) = (Report::default(), Meter::start("looking at devices"));
    report.row("shimmer", env!("CARGO_PKG_VERSION"), &[])?;
    let memory = Some(machine_bytes()).filter(|&bytes| bytes < usize::MAX);
    let memory = memory.map_or(String::new(), |bytes| format!(", {} of memory", terminal::bytes(bytes as f64)));
    let cpu = format!("{}, {} threads{memory}", processor(), rayon::current_num_threads());
    let trial = report.trial(Device::Cpu, KERNEL);
    report.row("cpu", &cpu, &trial)?;
    report.portable()?;
    report.cuda()?;
    Ok(if report.has_fault { super::FAULT } else { 0 })
}

fn processor() -> String {
    let table = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = table.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    model.map_or(std::env::consts::ARCH, |(_, model)| model.trim()).to_owned()
}

fn advice(error: &Error) -> Vec<String> {
    error.advice().map(|help| format!("to mend it: {help}")).into_iter().collect()
}

impl Report {
    fn row(&self, name: &str, summary: &str, details: &[String]) -> Result<(), Error> {
        let details: String = details.iter().map(|line| format!("{:10}{line}\n", "")).collect();
        progress::aside(|| to_stdout(|out| write!(out, "{name:10}{summary}\n{details}")))
    }

    fn trial(&mut self, device: Device, source: &str) -> Vec<String> {
        let (start, settings) =
            (Instant::now(), Settings { check: Default::default(), level: 2, device, memory_limit: None });
        match settings.compile("<trial>", source.as_bytes()).and_then(|program| program.run(Inputs::new())) {
            Ok(_) => {
                vec![format!("ok: a trial on {device} gave the right answer, in {}", terminal::time(start.elapsed()))]
            }
            Err(error) => {
                self.has_fault = true;
                [vec![format!("FAILED on {device}: {error}")], advice(&error)].concat()
            }
        }
    }

    #[cfg(not(feature = "metal"))]
    fn portable(&mut self) -> Result<(), Error> {
        let help = "to mend it: build with `--features metal`".to_owned();
        self.row(Api::NATIVE.name(), "missing: this Shimmer was built without it", &[help])
    }

    /// A row for each GPU behind Metal or Vulkan. The first is the one that is used.
    #[cfg(feature = "metal")]
    fn portable(&mut self) -> Result<(), Error> {
        let (api, device) = (Api::NATIVE, if Api::NATIVE == Api::Metal { Device::Metal } else { Device::Vulkan });
        let found = shimmer_runtime::portable::survey(api);
        if found.is_empty() {
            let help = "to mend it: install the GPU's own driver, unless CUDA serves it".to_owned();
            return self.row(api.name(), "missing: no GPU was found", &[help]);
        }
        for (rank, gpu) in found.iter().enumerate() {
            let mut details = match gpu.lacks {
                Some(what) => vec![format!("not used: it lacks {what}")],
                None if rank > 0 => vec!["not used: the first is".to_owned()],
                None => self.trial(device, SINGLE_KERNEL),
            };
            details.extend(gpu.is_software.then(|| "it is software on the CPU, so `auto` never picks it".to_owned()));
            let largest = terminal::bytes(gpu.largest_array as f64);
            self.row(api.name(), &format!("{}, {}, arrays of up to {largest}", gpu.name, gpu.driver), &details)?;
        }
        Ok(())
    }

    #[cfg(not(feature = "cuda"))]
    fn cuda(&mut self) -> Result<(), Error> {
        self.row(
            "cuda",
            "missing: this Shimmer was built without it",
            &["to mend it: build with `--features cuda`".into()],
        )
    }

    #[cfg(feature = "cuda")]
    fn cuda(&mut self) -> Result<(), Error> {
        use shimmer_runtime::cuda::{self, Survey};

        let Survey { driver, gpus, libraries, cache } = cuda::survey();
        match driver.map_err(Error::from_device) {
            Ok(version) => self.row("driver", &format!("NVIDIA's, for CUDA up to {version}"), &[])?,
            Err(error) => {
                self.has_fault |= cuda::is_present();
                self.row("driver", &format!("missing: {error}"), &advice(&error))?;
            }
        }
        let mut working = None;
        for (ordinal, gpu) in gpus.into_iter().enumerate() {
            let device = Device::Cuda(ordinal);
            let (summary, details) = match gpu.map_err(Error::from_device) {
                Ok(cuda::GpuFound { name, capability, used_bytes, total_bytes }) => {
                    let [used, total] = [used_bytes, total_bytes].map(|bytes| terminal::bytes(bytes as f64));
                    working = working.or(libraries[0].found.is_ok().then_some(device));
                    (
                        format!("{name}, compute capability {capability}, {used} of {total} in use"),
                        self.trial(device, KERNEL),
                    )
                }
                Err(error) => {
                    self.has_fault = true;
                    (format!("FAILED: {error}"), advice(&error))
                }
            };
            self.row(&device.to_string(), &summary, &details)?;
        }
        for (library, trial) in libraries.into_iter().zip([None].into_iter().chain(LIBRARY_TRIALS.map(Some))) {
            match library.found.map_err(Error::from_device) {
                Ok((version, path)) => {
                    let mut details = vec![format!("used to {}", library.purpose)];
                    details.extend(working.zip(trial).into_iter().flat_map(|(gpu, trial)| self.trial(gpu, trial)));
                    self.row(library.title, &format!("{version}, in {}", path.display()), &details)?;
                }
                Err(error) => self.row(library.title, &format!("missing: {error}"), &advice(&error))?,
            }
        }
        match cache {
            Some(folder) => self.row("cache", &folder.display().to_string(), &[]),
            None => {
                let help = "to mend it: set SHIMMER_CACHE_DIR to a folder that only you can write";
                self.row("cache", "missing: kernels are compiled again for each run", &[help.to_owned()])
            }
        }
    }
}
