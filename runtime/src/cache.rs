//! Compiled kernels on disk.
//!
//! An entry is the code and then a checksum. The cache only ever saves time: whatever goes wrong with it is a miss.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io};

const LIMIT_BYTES: u64 = 256 << 20;
/// How often the folder is trimmed, on average, while as many bytes as its limit are written.
const TRIMS_PER_FILLING: u64 = 64;
const EXTENSION: &str = ".code";
/// An entry's time of change stands for its last use, and is brought up to date once it is this old.
const STALE: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy)]
pub struct Key(blake3::Hash);

impl Key {
    /// `parts` are all that the code depends on.
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Key {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
        }
        Key(hasher.finalize())
    }

    /// Depends on the key too, so that an entry under another's name is not taken for it.
    fn checksum(&self, code: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), code)
    }
}

pub struct Cache {
    pub folder: PathBuf,
    limit_bytes: u64,
}

impl Cache {
    /// The user's cache for one kind of device, if there is a private place for one.
    pub fn open(device: &str) -> Option<Cache> {
        let chosen = env::var_os("SHIMMER_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Cache::within(&chosen.or_else(|| Some(dirs::cache_dir()?.join("shimmer")))?.join(device), LIMIT_BYTES)
    }

    fn within(folder: &Path, limit_bytes: u64) -> Option<Cache> {
        let folder = folder.to_owned();
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder).ok()?;
        is_private(&fs::metadata(&folder).ok()?).then_some(Cache { folder, limit_bytes })
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{}{EXTENSION}", key.0.to_hex()))
    }

    pub fn is_empty(&self) -> bool {
        fs::read_dir(&self.folder).map_or(true, |mut entries| entries.next().is_none())
    }

    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(key)).ok()?;
        let metadata = file.metadata().ok().filter(|found| is_private(found) && found.len() <= self.limit_bytes)?;
        let mut code = Vec::new();
        file.read_to_end(&mut code).ok()?;
        let checksum = code.split_off(code.len().checked_sub(blake3::OUT_LEN)?);
        if metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE)) {
            let _ = file.set_modified(SystemTime::now());
        }
        (key.checksum(&code) == checksum[..]).then_some(code)
    }

    pub fn put(&self, key: Key, code: &[u8]) {
        // Other processes see the whole entry or none. The extension lets `trim` clear up after a crash.
        let write = || -> io::Result<()> {
            let mut file = tempfile::Builder::new().suffix(EXTENSION).tempfile_in(&self.folder)?;
            file.write_all(code)?;
            file.write_all(key.checksum(code).as_bytes())?;
            file.persist(self.path(key))?;
            Ok(())
        };
        let _ = write();
        // Trimming reads the whole folder. The key serves as a lot, so that processes need share no count.
        let lot = key.0.as_bytes()[..8].iter().fold(0, |lot, &byte| lot << 8 | u64::from(byte));
        if lot % (self.limit_bytes / TRIMS_PER_FILLING) < (code.len() + blake3::OUT_LEN) as u64 {
            self.trim();
        }
    }

    /// Removes the entries that were used longest ago, until the rest are within the limit.
    pub fn trim(&self) {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut entries: Vec<(SystemTime, u64, PathBuf)> = files
            .filter(|file| file.file_name().to_string_lossy().ends_with(EXTENSION))
            .filter_map(|file| {
                let metadata = file.metadata().ok()?;
                Some((metadata.modified().ok()?, metadata.len(), file.path()))
            })
            .collect();
        entries.sort();
        let mut kept = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            kept += bytes;
            if kept > self.limit_bytes {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// Whether no other user can have put code there.
#[cfg(unix)]
fn is_private(metadata: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: `geteuid` has no precondition.
    metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0
}

/// Elsewhere the folder takes its rights from the user's profile.
#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(name: &str) -> Key {
        Key::of([name.as_bytes()])
    }

    #[test]
    fn keys_tell_parts_apart() {
        assert_ne!(Key::of([&b"ab"[..], b"c"]).0, Key::of([&b"a"[..], b"bc"]).0);
    }

    #[test]
    fn a_damaged_entry_is_a_miss_and_can_be_replaced() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::within(&root.path().join("cuda"), 1000).unwrap();
        assert_eq!(cache.get(key("a")), None);
        cache.put(key("a"), b"first");
        cache.put(key("b"), b"second");
        let whole = fs::read(cache.path(key("a"))).unwrap();
        let flipped = [&b"F"[..], &whole[1..]].concat();
        for damaged in [&[][..], &whole[..whole.len() - 1], &flipped, &fs::read(cache.path(key("b"))).unwrap()] {
            fs::write(cache.path(key("a")), damaged).unwrap();
            assert_eq!(cache.get(key("a")), None);
            cache.put(key("a"), b"first");
            assert_eq!(cache.get(key("a")).unwrap(), b"first");
        }
    }

    #[test]
    fn trimming_keeps_what_was_used_last_and_what_is_not_ours() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::within(&root.path().join("cuda"), LIMIT_BYTES).unwrap();
        fs::write(cache.folder.join("notes.txt"), [0; 500]).unwrap();
        for (days, name) in [(3, "a"), (2, "b"), (1, "c")] {
            cache.put(key(name), &[0; 100]);
            let file = File::options().write(true).open(cache.path(key(name))).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(86_400 * days)).unwrap();
        }
        let oldest = if cfg!(unix) { cache.get(key("a")).map(|_| "b").unwrap() } else { "a" };
        let cache = Cache { limit_bytes: 300, ..cache };
        cache.trim();
        for name in ["a", "b", "c"] {
            assert_eq!(cache.get(key(name)).is_none(), name == oldest, "{name}");
        }
        assert!(cache.folder.join("notes.txt").exists());
    }

    #[test]
    fn a_cache_keeps_itself_near_its_limit() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::within(&root.path().join("cuda"), 20_000).unwrap();
        (0..1000).for_each(|number| cache.put(key(&number.to_string()), &[0; 68]));
        let entries = fs::read_dir(&cache.folder).unwrap().count();
        assert!((200..220).contains(&entries), "{entries}");
    }

    #[test]
    fn writers_at_once_never_show_half_an_entry() {
        let root = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let cache = Cache::within(&root.path().join("cuda"), LIMIT_BYTES).unwrap();
                    for _ in 0..20 {
                        cache.put(key("a"), &[7; 50_000]);
                        assert_eq!(cache.get(key("a")).unwrap(), [7; 50_000]);
                    }
                });
            }
        });
    }

    #[test]
    fn a_place_that_cannot_be_written_is_harmless() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("file"), "").unwrap();
        assert!(Cache::within(&root.path().join("file"), 1000).is_none());
        let cache = Cache::within(&root.path().join("cuda"), 1000).unwrap();
        fs::remove_dir(&cache.folder).unwrap();
        cache.put(key("a"), b"code");
        cache.trim();
        assert_eq!(cache.get(key("a")), None);
    }

    #[cfg(unix)]
    #[test]
    fn what_others_can_write_is_not_trusted() {
        use std::os::unix::fs::PermissionsExt;
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::within(&root.path().join("cuda"), 1000).unwrap();
        assert_eq!(fs::metadata(&cache.folder).unwrap().permissions().mode() & 0o777, 0o700);
        cache.put(key("a"), b"code");
        fs::set_permissions(cache.path(key("a")), fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!(cache.get(key("a")), None);
        fs::set_permissions(&cache.folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(Cache::within(&root.path().join("cuda"), 1000).is_none());
    }
}
