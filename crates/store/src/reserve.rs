//! Keeps some disk space in a file beside the database, because deleting from the database first needs room in its WAL.

use std::fs;
use std::io::{self, Read};

use cairn_workspace::file::{if_found, private_options};

use crate::{Result, Store, StoreError};

const SUFFIX: &str = "-reserve";
/// A smaller database has nothing worth freeing, unless it keeps contents as files.
const SMALLEST_DATABASE: u64 = 2 << 20;
const SMALLEST: u64 = 256 << 10;
const LARGEST: u64 = 8 << 20;

impl Store {
    /// Runs `work`, which deletes things. If the disk is full, it gives up the reserve and runs `work` again, with the
    /// argument `true`.
    pub(crate) fn with_reserve<T>(&self, mut work: impl FnMut(bool) -> Result<T>) -> Result<T> {
        match work(false) {
            Err(StoreError::DiskFull { .. }) => {
                let path = self.beside(SUFFIX);
                if_found(fs::remove_file(&path)).map_err(|error| StoreError::io(&path, &error))?;
                work(true)
            }
            done => done,
        }
    }

    /// Makes the reserve about a sixteenth of the database's size.
    pub(crate) fn renew_reserve(&self) -> io::Result<()> {
        let (path, database) = (self.beside(SUFFIX), self.path().metadata()?.len());
        let size = if_found(path.metadata())?.map_or(0, |reserve| reserve.len());
        let wanted = (database / 16).next_power_of_two().clamp(SMALLEST, LARGEST);
        let has_files = if_found(self.files_folder().read_dir())?.is_some_and(|mut files| files.next().is_some());
        let is_needed = database >= SMALLEST_DATABASE || has_files;
        if !is_needed && size > 0 {
            fs::remove_file(path)?;
        } else if is_needed && size < wanted {
            let mut file = io::BufWriter::new(private_options().create(true).append(true).open(&path)?);
            let grown = io::copy(&mut io::repeat(0).take(wanted - size), &mut file).and(io::Write::flush(&mut file));
            // Do not take the last free bytes of a disk that is nearly full.
            if let Err(error) = grown {
                return file.into_parts().0.set_len(size).and(Err(error));
            }
        }
        Ok(())
    }
}
