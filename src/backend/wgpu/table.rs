//! A table of the map on the device, in pages that each fit in one buffer.

use std::ops::Range;

use super::Shared;
use super::budget::{Buffer, DOWNLOAD, STORAGE, UPLOAD, refusal};
use super::gpu::Owned;
use super::shaders::{PAGES, bind};
use crate::base::error::Result;

/// A table goes to the device in pieces, so that their buffer adds little to the budget.
const PIECE_BYTES: Range<u64> = 64 << 10..2 << 20;
const PIECES: u64 = 16;

pub(super) struct Table {
    pub binding: Owned<wgpu::BindGroup>,
    pages: Vec<Buffer>,
}

impl Table {
    /// Of the `parts` one after another, which are whole words and not all empty.
    pub(super) fn upload(shared: &Shared, parts: &[&[u8]]) -> Result<Self> {
        let Shared { gpu, budget, page_bytes, timeout, .. } = shared;
        let bytes: u64 = parts.iter().map(|part| part.len() as u64).sum();
        if bytes > PAGES as u64 * page_bytes {
            return Err(refusal(bytes, PAGES as u64 * page_bytes));
        }
        let firsts = (0..bytes).step_by(*page_bytes as usize);
        let pages = firsts.map(|first| budget.allocate((bytes - first).min(*page_bytes), STORAGE));
        let pages = pages.collect::<Result<Vec<_>>>()?;
        let piece_bytes = (bytes / PIECES).clamp(PIECE_BYTES.start, PIECE_BYTES.end);
        let staging = budget.allocate(piece_bytes.next_multiple_of(16), UPLOAD)?;

        let (mut parts, mut part, mut piece) = (parts.iter(), &[][..], Vec::new());
        for page in &pages {
            for first in (0..page.size()).step_by(staging.size() as usize) {
                let length = staging.size().min(page.size() - first) as usize;
                piece.clear();
                while piece.len() < length {
                    let taken;
                    (taken, part) = part.split_at(part.len().min(length - piece.len()));
                    piece.extend_from_slice(taken);
                    if part.is_empty() {
                        let Some(next) = parts.next() else { break };
                        part = next;
                    }
                }
                staging.write(0, &[&piece])?;
                staging.unmap();
                let mut commands = gpu.device.create_command_encoder(&Default::default());
                commands.copy_buffer_to_buffer(&staging, 0, page, first, length as u64);
                gpu.run(commands, &[&staging], *timeout, None)?;
            }
        }
        // A page that does not exist is never read.
        let buffers = pages.iter().cycle().take(PAGES).map(|page| &**page);
        let binding = Owned::new(gpu, bind(&gpu.device, &gpu.layouts.table, buffers));
        Ok(Self { binding, pages })
    }

    pub(super) fn is_split(&self) -> bool {
        self.pages.len() > 1
    }

    pub(super) fn download(&self, shared: &Shared) -> Result<Vec<u8>> {
        let Shared { gpu, budget, timeout, .. } = shared;
        let mut bytes = Vec::new();
        for page in &self.pages {
            let staging = budget.allocate(page.size(), DOWNLOAD)?;
            let mut commands = gpu.device.create_command_encoder(&Default::default());
            commands.copy_buffer_to_buffer(page, 0, &staging, 0, page.size());
            gpu.run(commands, &[&staging], *timeout, None)?;
            staging.read(page.size(), |read| bytes.extend_from_slice(read))?;
        }
        Ok(bytes)
    }
}
