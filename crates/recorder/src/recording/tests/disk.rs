//! One session's files in memory.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use metrics_core::snapshot::MetricsOutput;
use metrics_store::disk::{Disk, LogReader, LogWriter};
use metrics_store::files::Stamp;
use metrics_store::live::Live;
use metrics_store::snapshot_file::{self, ReadError, Written};

type Bytes = Arc<Mutex<Vec<u8>>>;
type Interruption = Option<Box<dyn FnOnce() + Send>>;

#[derive(Clone, Default)]
pub struct FakeDisk(Arc<Mutex<Files>>);

#[derive(Default)]
pub struct Files {
    pub log: Option<Bytes>,
    pub snapshot: Option<(Vec<u8>, Stamp)>,
    pub live: Option<Live>,
    pub alive: BTreeSet<String>,
    /// `None` is unlimited.
    pub free_bytes: Option<usize>,
    /// What another process does just before the next write to the log, and just before its removal.
    pub before_append: Interruption,
    pub before_removal: Interruption,
    pub snapshots_written: u64,
    pub bytes_written: usize,
}

/// Like a real one, it outlives the file's name.
struct OpenLog {
    disk: FakeDisk,
    bytes: Bytes,
    position: usize,
}

impl FakeDisk {
    pub fn files(&self) -> MutexGuard<'_, Files> {
        self.0.lock().unwrap()
    }

    pub fn log_text(&self) -> String {
        let log = self.files().log.clone().unwrap_or_default();
        String::from_utf8_lossy(&log.lock().unwrap()).into_owned()
    }

    pub fn cut_log(&self, lost: usize) {
        let log = self.files().log.clone().unwrap_or_default();
        let mut bytes = log.lock().unwrap();
        let length = bytes.len().saturating_sub(lost);
        bytes.truncate(length);
    }

    pub fn put_snapshot(&self, bytes: Vec<u8>) -> Stamp {
        let mut files = self.files();
        files.snapshots_written += 1;
        let stamp = Stamp { length: bytes.len() as u64, modified: None, inode: files.snapshots_written };
        files.snapshot = Some((bytes, stamp));
        stamp
    }

    /// Returns how many of the bytes fit.
    fn spend(&self, wanted: usize) -> io::Result<usize> {
        let mut files = self.files();
        let granted = files.free_bytes.map_or(wanted, |free| free.min(wanted));
        files.free_bytes = files.free_bytes.map(|free| free - granted);
        files.bytes_written += granted;
        if granted == 0 { Err(io::ErrorKind::StorageFull.into()) } else { Ok(granted) }
    }

    fn spend_all(&self, wanted: usize) -> io::Result<()> {
        if self.spend(wanted)? < wanted { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn interrupt(&self, pick: fn(&mut Files) -> &mut Interruption) {
        let interruption = pick(&mut self.files()).take();
        if let Some(run) = interruption {
            run();
        }
    }
}

impl Disk for FakeDisk {
    fn open_log(&self) -> io::Result<Option<Box<dyn LogReader>>> {
        Ok(self.files().log.clone().map(|bytes| Box::new(OpenLog { disk: self.clone(), bytes, position: 0 }) as _))
    }

    fn open_log_to_append(&self) -> io::Result<Box<dyn LogWriter>> {
        let bytes = self.files().log.get_or_insert_default().clone();
        Ok(Box::new(OpenLog { disk: self.clone(), bytes, position: 0 }))
    }

    fn remove_log(&self) -> io::Result<()> {
        self.interrupt(|files| &mut files.before_removal);
        self.files().log = None;
        Ok(())
    }

    fn set_log_aside(&self) -> io::Result<PathBuf> {
        self.files().log = None;
        Ok("log.unreadable".into())
    }

    fn snapshot_stamp(&self) -> Option<Stamp> {
        self.files().snapshot.as_ref().map(|(_, stamp)| *stamp)
    }

    fn read_snapshot(&self) -> Result<(MetricsOutput, Stamp), ReadError> {
        let (bytes, stamp) = self.files().snapshot.clone().ok_or(ReadError::Io(io::ErrorKind::NotFound.into()))?;
        Ok((serde_json::from_slice(&bytes).map_err(|error| ReadError::Damaged(error.to_string()))?, stamp))
    }

    fn write_snapshot(&self, snapshot: &MetricsOutput, expected: Option<Stamp>) -> io::Result<Written> {
        let mut bytes = Vec::new();
        snapshot_file::serialise(snapshot, &mut bytes)?;
        self.spend_all(bytes.len())?;
        let has_moved_on = self.snapshot_stamp().is_some_and(|found| Some(found) != expected);
        Ok(if has_moved_on { Written::MovedOn } else { Written::Done(self.put_snapshot(bytes)) })
    }

    fn set_snapshot_aside(&self) -> io::Result<PathBuf> {
        self.files().snapshot = None;
        Ok("snapshot.unreadable".into())
    }

    fn write_live(&self, live: &Live) -> io::Result<()> {
        self.spend_all(serde_json::to_vec(live)?.len())?;
        self.files().live = Some(live.clone());
        Ok(())
    }

    fn remove_live(&self) {
        self.files().live = None;
    }

    fn is_alive(&self, recorder: &str) -> bool {
        self.files().alive.contains(recorder)
    }

    fn living_recorders(&self) -> Vec<String> {
        self.files().alive.iter().cloned().collect()
    }
}

impl Read for OpenLog {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.lock().unwrap().get(self.position..).unwrap_or(&[]).read(buffer)?;
        self.position += count;
        Ok(count)
    }
}

impl Seek for OpenLog {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(offset) => offset as usize,
            SeekFrom::End(back) => self.bytes.lock().unwrap().len().saturating_add_signed(back as isize),
            SeekFrom::Current(step) => self.position.saturating_add_signed(step as isize),
        };
        Ok(self.position as u64)
    }
}

impl Write for OpenLog {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.disk.interrupt(|files| &mut files.before_append);
        let count = self.disk.spend(buffer.len())?;
        let mut bytes = self.bytes.lock().unwrap();
        bytes.extend(&buffer[..count]);
        self.position = bytes.len();
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
