//! A series of append-only files of checksummed frames, addressed by one rising position.
//!
//! A file is `NAME-POSITION.log`: eight bytes that give the format, eight of salt, then frames. A frame is `HW`, its
//! kind, a zero, its payload's length, a checksum, and the payload. The checksum covers the salt and the frame's
//! position, so that bytes inside a payload cannot pass for a frame when a reader looks for one past damage.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::LocalError;

const FORMAT: [u8; 8] = *b"HWEIR\0\0\x01";
const FILE_HEADER: u64 = 16;
const FRAME_HEADER: usize = 12;
const MAGIC: [u8; 2] = *b"HW";
const SEGMENT_BYTES: u64 = 128 << 20;
const MOST_OPEN_FILES: usize = 32;
const READ_AHEAD: usize = 256 << 10;
/// Syncing over bytes that were written before takes half as long as syncing a file that has grown. That is worth
/// writing them twice only for small batches.
const PREWRITTEN_BYTES: usize = 256 << 10;
const SMALL_BATCH: usize = 16 << 10;

/// A frame that has no position yet.
pub(crate) struct Unplaced(Vec<u8>);

impl Unplaced {
    pub(crate) fn new(kind: u8, fill: impl FnOnce(&mut Vec<u8>)) -> Unplaced {
        let mut bytes = Vec::with_capacity(96);
        bytes.extend([MAGIC[0], MAGIC[1], kind, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
        fill(&mut bytes);
        let length = (bytes.len() - FRAME_HEADER) as u32;
        bytes[4..8].copy_from_slice(&length.to_le_bytes());
        let checksum = checksum(&bytes);
        bytes[8..12].copy_from_slice(&checksum.to_le_bytes());
        Unplaced(bytes)
    }

    pub(crate) fn len(&self) -> u64 {
        self.0.len() as u64
    }

    fn place_into(&self, out: &mut Vec<u8>, seal: u32) {
        let start = out.len();
        out.extend_from_slice(&self.0);
        out[start + 8..start + 12].iter_mut().zip(seal.to_le_bytes()).for_each(|(byte, mask)| *byte ^= mask);
    }
}

fn checksum(frame: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&frame[..8]);
    hasher.update(&frame[FRAME_HEADER..]);
    hasher.finalize()
}

pub(crate) struct Frame {
    pub(crate) position: u64,
    pub(crate) kind: u8,
    pub(crate) payload: Bytes,
}

impl Frame {
    pub(crate) fn end(&self) -> u64 {
        self.position + (FRAME_HEADER + self.payload.len()) as u64
    }
}

struct Segment {
    file: File,
    start: u64,
    salt: u64,
}

impl Segment {
    fn seal(&self, position: u64) -> u32 {
        ((self.salt ^ position).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
    }

    /// Up to `length` bytes, and fewer at the end of the file.
    fn read(&self, position: u64, length: usize) -> io::Result<Bytes> {
        let (mut bytes, mut filled) = (vec![0; length], 0);
        while filled < length {
            match self.file.read_at(&mut bytes[filled..], position - self.start + filled as u64)? {
                0 => break,
                count => filled += count,
            }
        }
        bytes.truncate(filled);
        Ok(bytes.into())
    }

    /// The frame at `position`, given the bytes that start there.
    fn frame(&self, position: u64, mut bytes: Bytes) -> io::Result<Option<Frame>> {
        let Some(&[m0, m1, kind, 0, l0, l1, l2, l3, c0, c1, c2, c3]) = bytes.first_chunk() else { return Ok(None) };
        let length = FRAME_HEADER + u32::from_le_bytes([l0, l1, l2, l3]) as usize;
        if [m0, m1] != MAGIC {
            return Ok(None);
        }
        if length > bytes.len() && position - self.start + length as u64 <= self.file.metadata()?.len() {
            bytes = self.read(position, length)?;
        }
        let is_whole = length <= bytes.len()
            && checksum(&bytes[..length]) ^ self.seal(position) == u32::from_le_bytes([c0, c1, c2, c3]);
        Ok(is_whole.then(|| Frame { position, kind, payload: bytes.slice(FRAME_HEADER..length) }))
    }
}

pub(crate) struct Series {
    folder: PathBuf,
    name: &'static str,
    /// By start, with the file if it is open.
    segments: Mutex<BTreeMap<u64, Option<Arc<Segment>>>>,
}

impl Series {
    pub(crate) fn open(folder: &Path, name: &'static str) -> io::Result<Arc<Series>> {
        let mut segments = BTreeMap::new();
        for entry in fs::read_dir(folder)? {
            let file_name = entry?.file_name();
            let start = file_name
                .to_str()
                .and_then(|text| text.strip_prefix(name)?.strip_prefix('-')?.strip_suffix(".log")?.parse::<u64>().ok());
            segments.extend(start.map(|start| (start, None)));
        }
        Ok(Arc::new(Series { folder: folder.into(), name, segments: Mutex::new(segments) }))
    }

    fn path(&self, start: u64) -> PathBuf {
        self.folder.join(format!("{}-{start:020}.log", self.name))
    }

    pub(crate) fn starts(&self) -> Vec<u64> {
        self.segments.lock().keys().copied().collect()
    }

    fn holding(&self, position: u64) -> Result<Option<Arc<Segment>>, LocalError> {
        let mut segments = self.segments.lock();
        let start = match segments.range(..=position).next_back() {
            None => return Ok(None),
            Some((_, Some(segment))) => return Ok(Some(segment.clone())),
            Some((start, None)) => *start,
        };
        let (file, mut header) =
            (File::options().read(true).write(true).open(self.path(start))?, [0; FILE_HEADER as usize]);
        file.read_exact_at(&mut header, 0)?;
        let [format @ .., a, b, c, d, e, f, g, h] = header;
        if format != FORMAT {
            // Cutting such a file as if it were torn would lose what it holds.
            let name = self.path(start).display().to_string();
            return Err(if format[..7] == FORMAT[..7] {
                LocalError::Later(name)
            } else {
                io::Error::other(format!("{name} is not a Hookweir log")).into()
            });
        }
        if segments.values().flatten().count() >= MOST_OPEN_FILES {
            segments.values_mut().for_each(|segment| *segment = None);
        }
        let segment = Arc::new(Segment { file, start, salt: u64::from_le_bytes([a, b, c, d, e, f, g, h]) });
        segments.insert(start, Some(segment.clone()));
        Ok(Some(segment))
    }

    /// `None` if the frame is gone or damaged.
    pub(crate) fn read(&self, position: u64) -> Result<Option<Frame>, LocalError> {
        let Some(segment) = self.holding(position)? else { return Ok(None) };
        Ok(segment.frame(position, segment.read(position, 4 << 10)?)?)
    }

    /// Offers the whole frames that start in `from..to` to `visit` for as long as it returns `true`. Returns the end
    /// of the last one offered, if any was.
    pub(crate) fn scan(
        &self,
        from: u64,
        to: u64,
        mut visit: impl FnMut(Frame) -> Result<bool, LocalError>,
    ) -> Result<Option<u64>, LocalError> {
        let (starts, mut end) = (self.starts(), None);
        for (index, start) in starts.iter().enumerate() {
            let (mut position, limit) =
                (from.max(start + FILE_HEADER), starts.get(index + 1).copied().unwrap_or(u64::MAX).min(to));
            let Some(segment) = (position < limit).then(|| self.holding(*start)).transpose()?.flatten() else {
                continue;
            };
            let (mut window, mut damage) = (Bytes::new(), None);
            while position < limit {
                if window.len() < FRAME_HEADER {
                    window = segment.read(position, READ_AHEAD)?;
                }
                let step = match segment.frame(position, window.clone())? {
                    _ if window.len() < FRAME_HEADER => break,
                    None => {
                        damage = damage.or(Some(position));
                        window[1..].iter().position(|byte| *byte == MAGIC[0]).map_or(window.len(), |next| next + 1)
                    }
                    Some(frame) => {
                        if let Some(damage) = damage.take() {
                            tracing::error!(
                                log = self.name,
                                from = damage,
                                to = position,
                                "skipping damaged bytes in the log"
                            );
                        }
                        let step = frame.end() - position;
                        end = Some(frame.end());
                        if !visit(frame)? {
                            return Ok(end);
                        }
                        step as usize
                    }
                };
                (position, window) = (position + step as u64, window.slice(step.min(window.len())..));
            }
        }
        Ok(end)
    }

    /// Puts a frame of the same length in another's place.
    pub(crate) fn overwrite(&self, position: u64, frame: &Unplaced) -> Result<(), LocalError> {
        let Some(segment) = self.holding(position)? else { return Ok(()) };
        let mut bytes = Vec::new();
        frame.place_into(&mut bytes, segment.seal(position));
        segment.file.write_all_at(&bytes, position - segment.start)?;
        Ok(segment.file.sync_data()?)
    }

    /// Deletes the files that end at or before `position`. The last one always stays.
    pub(crate) fn remove_before(&self, position: u64) -> io::Result<()> {
        for pair in self.starts().windows(2).filter(|pair| pair[1] <= position) {
            self.segments.lock().remove(&pair[0]);
            fs::remove_file(self.path(pair[0]))?;
        }
        File::open(&self.folder)?.sync_all()
    }

    /// A file gets its name only once its header is on disk.
    fn create(&self, start: u64) -> io::Result<Arc<Segment>> {
        let (draft, salt) = (self.folder.join(format!("{}.new", self.name)), RandomState::new().hash_one(start));
        let file = File::options().read(true).write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all_at(&[FORMAT, salt.to_le_bytes()].concat(), 0)?;
        file.sync_all()?;
        fs::rename(&draft, self.path(start))?;
        if let Err(error) = File::open(&self.folder).and_then(|folder| folder.sync_all()) {
            return fs::remove_file(self.path(start)).and(Err(error));
        }
        let segment = Arc::new(Segment { file, start, salt });
        self.segments.lock().insert(start, Some(segment.clone()));
        Ok(segment)
    }

    /// Offers every frame from `from` on to `visit`, cuts a torn tail, and returns the writer.
    pub(crate) fn recover(
        self: &Arc<Self>,
        from: u64,
        mut visit: impl FnMut(Frame) -> Result<(), LocalError>,
    ) -> Result<Appender, LocalError> {
        let scanned = self.scan(from, u64::MAX, |frame| visit(frame).map(|()| true))?;
        let segment = if let Some(last) = self.holding(u64::MAX)? { last } else { self.create(0)? };
        let end = scanned.unwrap_or(from).max(segment.start + FILE_HEADER);
        segment.file.set_len(end - segment.start)?;
        // What a killed process had written and not yet synced counts from now on.
        segment.file.sync_all()?;
        Ok(Appender { series: self.clone(), segment, end, prewritten: end, buffer: Vec::new() })
    }

    /// Whether the files reach as far as `position`.
    pub(crate) fn reaches(&self, position: u64) -> Result<bool, LocalError> {
        let Some(last) = self.holding(u64::MAX)? else { return Ok(position == 0) };
        Ok(last.start + last.file.metadata()?.len() >= position)
    }
}

pub(crate) struct Appender {
    series: Arc<Series>,
    segment: Arc<Segment>,
    end: u64,
    prewritten: u64,
    buffer: Vec<u8>,
}

impl Appender {
    pub(crate) fn end(&self) -> u64 {
        self.end
    }

    /// Writes the frames one after another, syncs, and returns the position of the first. On failure none of them counts.
    pub(crate) fn append<'a>(&mut self, frames: impl IntoIterator<Item = &'a Unplaced>) -> io::Result<u64> {
        if self.end - self.segment.start >= SEGMENT_BYTES {
            self.rotate()?;
        }
        self.buffer.clear();
        self.buffer.shrink_to(1 << 20);
        for frame in frames {
            let seal = self.segment.seal(self.end + self.buffer.len() as u64);
            frame.place_into(&mut self.buffer, seal);
        }
        let (first, length, file) = (self.end, self.buffer.len(), &self.segment.file);
        if length < SMALL_BATCH && first + length as u64 > self.prewritten {
            self.buffer.resize(PREWRITTEN_BYTES, 0);
        }
        if let Err(error) = file.write_all_at(&self.buffer, first - self.segment.start).and_then(|()| file.sync_data())
        {
            self.prewritten = first;
            return file.set_len(first - self.segment.start).and(Err(error));
        }
        (self.end, self.prewritten) = (first + length as u64, self.prewritten.max(first + self.buffer.len() as u64));
        Ok(first)
    }

    /// Starts a new file, unless the current one is empty.
    pub(crate) fn rotate(&mut self) -> io::Result<()> {
        if self.end > self.segment.start + FILE_HEADER {
            self.segment.file.set_len(self.end - self.segment.start)?;
            self.prewritten = self.end;
            self.segment = self.series.create(self.end)?;
            self.end += FILE_HEADER;
        }
        Ok(())
    }
}
