//! Kernels that were compiled ahead of time, and travel with a program.

use crate::device::KernelSource;

/// Names a kernel by its source text alone. So code from any release is either right for a kernel, or not found.
pub type SourceHash = [u8; blake3::OUT_LEN];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// Machine code, for its architecture and the later ones of the same major version.
    Cubin,
    /// Assembly, which the driver compiles for its architecture and for every later one.
    Ptx,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub source: SourceHash,
    pub form: Form,
    /// A compute capability without its dot.
    pub architecture: u32,
    /// As the driver takes it: PTX ends in a zero byte.
    pub code: Vec<u8>,
}

pub fn hash(source: &KernelSource) -> SourceHash {
    blake3::hash(source.text.as_bytes()).into()
}

impl Form {
    /// Whether code in this form, made for one architecture, runs on a GPU of another.
    pub fn serves(self, made_for: u32, gpu: u32) -> bool {
        made_for <= gpu && (self == Form::Ptx || made_for / 10 == gpu / 10)
    }
}

/// The images of a kernel that a GPU can run, best first.
pub fn find<'a>(images: &'a [Image], source: &KernelSource, gpu: u32) -> Vec<&'a Image> {
    if images.is_empty() {
        return Vec::new();
    }
    let hash = hash(source);
    let mut found: Vec<&Image> =
        images.iter().filter(|image| image.source == hash && image.form.serves(image.architecture, gpu)).collect();
    found.sort_by_key(|image| (image.form, gpu - image.architecture));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_takes_its_own_machine_code_or_else_older_assembly() {
        let source = KernelSource { text: "a".to_owned(), ..KernelSource::default() };
        let images = [(Form::Ptx, 80), (Form::Cubin, 80), (Form::Cubin, 86), (Form::Cubin, 90)]
            .map(|(form, architecture)| Image { source: hash(&source), form, architecture, code: Vec::new() });
        let found =
            |gpu| Vec::from_iter(find(&images, &source, gpu).iter().map(|image| (image.form, image.architecture)));
        assert_eq!(found(89), [(Form::Cubin, 86), (Form::Cubin, 80), (Form::Ptx, 80)]);
        assert_eq!(found(100), [(Form::Ptx, 80)]);
        assert_eq!(found(75), []);
        assert!(find(&images, &KernelSource { text: "b".to_owned(), ..source.clone() }, 90).is_empty());
    }
}
