//! The memory that one command offers, and its descriptor.

use std::io;

use bytes::Bytes;
use fabricheck_codec::srp::{Buffer, Descriptor};

use crate::case::rdma::{Format, Layout};
use crate::net::verbs::{Channel, ExposedBuffer, Returned, Span};

/// One direction of a command's data.
#[derive(Default)]
pub(super) struct Offered {
    pieces: Vec<ExposedBuffer>,
    table: Option<ExposedBuffer>,
}

/// What a buffer holds to begin with.
#[derive(Clone, Copy)]
pub(super) enum Content<'a> {
    Data(&'a [u8]),
    Room(usize),
}

impl Offered {
    pub fn new(
        channel: &mut dyn Channel,
        content: Content,
        layout: Layout,
    ) -> io::Result<(Self, Buffer)> {
        let (needed, mut data) = match content {
            Content::Data(data) => (data.len(), Some(data.to_vec())),
            Content::Room(length) => (length, None),
        };
        let length = needed.saturating_add_signed(layout.slack.into());
        if needed == 0 || length == 0 {
            return Ok((Self::default(), Buffer::None));
        }
        data.iter_mut().for_each(|data| data.resize(length, 0));
        let count = match (layout.format, &mut data) {
            (Format::Immediate, Some(data)) => {
                return Ok((Self::default(), Buffer::Immediate(std::mem::take(data).into())));
            }
            (Format::Indirect, _) => layout.pieces.map_or(2, |pieces| pieces.get().into()),
            _ => 1,
        };

        let size = length.div_ceil(count);
        let expose = |start: usize| {
            let end = length.min(start + size);
            match &data {
                Some(data) => ExposedBuffer::source(channel, &data[start..end]),
                None => ExposedBuffer::sink(channel, end - start),
            }
        };
        let pieces: Vec<_> = (0..length).step_by(size).map(expose).collect::<io::Result<_>>()?;
        let mut entries: Vec<_> = pieces.iter().map(descriptor).collect();
        if layout.format != Format::Indirect {
            return Ok((Self { pieces, table: None }, Buffer::Direct(entries[0])));
        }
        let whole: Vec<_> = entries.iter().flat_map(Descriptor::encode).collect();
        let table = ExposedBuffer::source(channel, &whole)?;
        entries.truncate(layout.in_iu.unwrap_or(u8::MAX).into());
        let buffer =
            Buffer::Indirect { table: descriptor(&table), total_length: length as u32, entries };
        Ok((Self { pieces, table: Some(table) }, buffer))
    }

    /// The pieces as one buffer.
    pub fn withdraw(self, channel: &mut dyn Channel) -> io::Result<Returned> {
        self.table.map(|table| table.withdraw(channel)).transpose()?;
        let (mut data, mut stray_write) = (Vec::new(), None);
        for piece in self.pieces {
            let returned = piece.withdraw(channel)?;
            stray_write = stray_write.or(returned.stray_write);
            data.extend_from_slice(&returned.data);
        }
        Ok(Returned { data: Bytes::from(data), stray_write })
    }
}

fn descriptor(buffer: &ExposedBuffer) -> Descriptor {
    let Span { address, key, length } = buffer.span();
    Descriptor { address, key, length }
}
