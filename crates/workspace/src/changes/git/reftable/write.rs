//! Plans a new table that gives a reftable the wanted refs and reflogs.

use std::collections::HashMap;
use std::path::Path;

use super::super::formats::{TABLE_LIST, Value};
use super::super::reflogs::Logs;
use super::Error;
use super::encode::NewTable;
use super::state::RefState;
use super::versions::Step;
use crate::changes::draft::UndoDraft;
use crate::changes::{Inode, Version};

/// Replaces whatever was planned for the reftable in `folder`. Its present tables all stay.
pub(super) fn add_table(
    draft: &mut UndoDraft<'_>,
    folder: &Path,
    steps: &[Step],
    present: &RefState,
    values: &[(&Path, &Value)],
    logs: &Logs,
) -> Result<(), Error> {
    let peeled: HashMap<_, _> = steps.iter().flat_map(|step| &step.before.peeled).collect();
    let mut table = NewTable::new(present).ok_or(Error::Unwritable)?;
    values.iter().try_for_each(|(name, value)| table.set_ref(name, value, &peeled)).ok_or(Error::Unwritable)?;
    logs.iter().try_for_each(|(name, content)| table.set_log(name, content)).ok_or(Error::Unwritable)?;

    let list = folder.join(TABLE_LIST);
    let present_list @ Version::File { mode, .. } = draft.present(&list)? else { return Err(Error::Unreadable(list)) };
    draft.paths_in(folder).iter().for_each(|path| draft.forget(path));
    if !table.is_empty() {
        let (name, content) = table.finish().ok_or(Error::Unwritable)?;
        let names = [&draft.content(&list, &present_list)?, name.as_bytes(), b"\n"].concat();
        draft.want(&folder.join(name), draft.new_file(content, mode, Inode::default())?)?;
        draft.want(&list, draft.new_file(names, mode, Inode::default())?)?;
    }
    Ok(())
}
