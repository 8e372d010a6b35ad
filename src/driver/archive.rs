//! The bytes of a `.shmc` file. `docs/compiled-programs.md` defines them, and every later release must read them.

use serde_json::{Map, Value, json};
use shimmer_runtime::precompiled::{Form, Image};

/// No source file starts so, and a transfer as text changes it.
const MAGIC: &[u8; 8] = b"\x89SHMC\r\n\x1a";
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 28;
const CHECKSUM_BYTES: usize = blake3::OUT_LEN;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Archive {
    /// The program is the first.
    pub files: Vec<File>,
    pub single_precision: bool,
    pub seed: u64,
    pub level: u8,
    /// Literals for inputs, by name.
    pub inputs: Vec<(String, String)>,
    pub prefers_gpu: bool,
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    /// Its path from the program's folder.
    pub name: String,
    pub text: String,
    /// The file that each of its `USE`s names, by the path as written.
    pub uses: Vec<(String, usize)>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("this is not a compiled Shimmer program")]
    Foreign,
    #[error("the file is cut short: it has only {0} bytes")]
    Truncated(usize),
    #[error("the file is damaged: {0}")]
    Damaged(&'static str),
    #[error("the file is in format {0}, and this Shimmer reads only format {VERSION}")]
    Newer(u32),
}

impl Refusal {
    pub fn help(&self) -> &'static str {
        match self {
            Refusal::Foreign => "`shimmer compile` makes a `.shmc` file; the name of a source file ends in `.shm`",
            Refusal::Truncated(_) | Refusal::Damaged(_) => "copy it again, as binary, or compile its source again",
            Refusal::Newer(_) => "update Shimmer, or compile the program's source with this release",
        }
    }
}

/// Whether the bytes are meant as an archive, though they may be damaged.
pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC[..5])
}

impl Archive {
    pub fn to_bytes(&self) -> Vec<u8> {
        let code: Vec<&[u8]> = self.images.iter().map(|image| &image.code[..]).collect();
        Self::around(self.manifest().to_string().as_bytes(), &code.concat())
    }

    /// Puts the header before, and the checksum after.
    pub(super) fn around(manifest: &[u8], code: &[u8]) -> Vec<u8> {
        let [manifest_bytes, code_bytes] = [manifest, code].map(|part| (part.len() as u64).to_le_bytes());
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &manifest_bytes, &code_bytes, manifest, code].concat();
        bytes.extend(blake3::hash(&bytes).as_bytes());
        bytes
    }

    fn manifest(&self) -> Value {
        let file = |File { name, text, uses }: &File| {
            let uses: Map<_, _> = uses.iter().map(|(path, file)| (path.clone(), json!(file))).collect();
            json!({"name": name, "text": text, "uses": uses})
        };
        let image = |Image { source, form, architecture, code }: &Image| {
            let source = blake3::Hash::from(*source).to_string();
            let form = if *form == Form::Ptx { "ptx" } else { "cubin" };
            json!({"source": source, "form": form, "architecture": architecture, "bytes": code.len()})
        };
        json!({
            "release": env!("CARGO_PKG_VERSION"),
            "files": self.files.iter().map(file).collect::<Value>(),
            "precision": if self.single_precision { "f32" } else { "f64" },
            "seed": self.seed,
            "level": self.level,
            "inputs": self.inputs.iter().map(|(name, text)| (name.clone(), json!(text))).collect::<Map<_, _>>(),
            "gpu": self.prefers_gpu,
            "kernels": self.images.iter().map(image).collect::<Value>(),
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Refusal> {
        if !is_archive(bytes) && !MAGIC.starts_with(bytes) {
            return Err(Refusal::Foreign);
        }
        let split = bytes.split_last_chunk::<CHECKSUM_BYTES>().filter(|(body, _)| body.len() >= HEADER_BYTES);
        let (body, checksum) = split.ok_or(Refusal::Truncated(bytes.len()))?;
        let number =
            |start: usize, end: usize| body[start..end].iter().rfold(0, |high, &low| high << 8 | u64::from(low));
        let (version, manifest_bytes, code_bytes) = (number(8, 12) as u32, number(12, 20), number(20, 28));
        let (rest, is_whole) = (&body[HEADER_BYTES..], blake3::hash(body) == *checksum);
        let stated = manifest_bytes.saturating_add(code_bytes);
        match version {
            VERSION if is_whole && stated == rest.len() as u64 => {}
            VERSION if body.starts_with(MAGIC) && stated > rest.len() as u64 => {
                return Err(Refusal::Truncated(bytes.len()));
            }
            2.. if is_whole => return Err(Refusal::Newer(version)),
            _ => return Err(Refusal::Damaged("its checksum does not match")),
        }
        let (manifest, code) = rest.split_at(manifest_bytes as usize);
        let archive = serde_json::from_slice(manifest).ok().and_then(|manifest| Self::from_manifest(&manifest, code));
        archive.ok_or(Refusal::Damaged("its manifest cannot be read"))
    }

    /// Keys and forms of kernels that we do not know are left aside, so that a later release may add some.
    fn from_manifest(manifest: &Value, mut code: &[u8]) -> Option<Self> {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let listed = manifest["files"].as_array().filter(|files| !files.is_empty())?;
        let file = |file: &Value| {
            let position = |value: &Value| usize::try_from(value.as_u64()?).ok().filter(|&file| file < listed.len());
            let uses = file["uses"].as_object()?.iter().map(|(path, file)| Some((path.clone(), position(file)?)));
            Some(File { name: text(&file["name"])?, text: text(&file["text"])?, uses: uses.collect::<Option<_>>()? })
        };
        let mut images = Vec::new();
        for kernel in manifest["kernels"].as_array()? {
            let own = code.split_off(..usize::try_from(kernel["bytes"].as_u64()?).ok()?)?.to_vec();
            let form = match kernel["form"].as_str()? {
                "cubin" => Form::Cubin,
                "ptx" if own.ends_with(&[0]) => Form::Ptx,
                _ => continue,
            };
            let source = blake3::Hash::from_hex(kernel["source"].as_str()?).ok()?.into();
            images.push(Image {
                source,
                form,
                architecture: kernel["architecture"].as_u64()?.try_into().ok()?,
                code: own,
            });
        }
        let inputs = manifest["inputs"].as_object()?.iter().map(|(name, value)| Some((name.clone(), text(value)?)));
        Some(Archive {
            files: listed.iter().map(file).collect::<Option<_>>()?,
            single_precision: manifest["precision"].as_str()? == "f32",
            seed: manifest["seed"].as_u64()?,
            level: manifest["level"].as_u64()?.min(3) as u8,
            inputs: inputs.collect::<Option<_>>()?,
            prefers_gpu: manifest["gpu"].as_bool()?,
            images,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cut_and_every_changed_byte_is_refused() {
        let archive = Archive {
            files: vec![File { name: "a.shm".into(), text: "PRINT \"∑\"".into(), uses: vec![("b".into(), 0)] }],
            seed: u64::MAX,
            images: vec![Image { source: [7; 32], form: Form::Ptx, architecture: 90, code: b"code\0".into() }],
            ..Archive::default()
        };
        let bytes = archive.to_bytes();
        assert_eq!(Archive::from_bytes(&bytes), Ok(archive));
        for position in 0..bytes.len() {
            assert_eq!(Archive::from_bytes(&bytes[..position]), Err(Refusal::Truncated(position)));
            let mut changed = bytes.clone();
            changed[position] ^= 0x82;
            assert!(Archive::from_bytes(&changed).is_err_and(|refusal| !matches!(refusal, Refusal::Newer(_))));
        }
    }
}
