//! Frames over a Unix socket: two lengths, a header, a body, and perhaps a descriptor.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};

const LENGTH_BYTES: usize = size_of::<u64>();
const PREFIX_BYTES: usize = 2 * LENGTH_BYTES;
const FIRST_READ_BYTES: usize = 4 << 10;
const READ_BYTES: usize = 256 << 10;
/// What stays allocated after a large frame.
const MAX_KEPT_BYTES: usize = 8 * READ_BYTES;
/// The most that an untrusted peer can make us hold.
const MAX_UNTRUSTED_FRAME: usize = 16 << 20;
/// How long an untrusted peer may leave our bytes unread.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Frame {
    pub header: Vec<u8>,
    pub body: Vec<u8>,
}

pub struct Channel {
    socket: UnixStream,
    /// Only a trusted peer may send descriptors, or frames of any size.
    peer_is_trusted: bool,
    unread: Vec<u8>,
    /// Small until a large frame comes, so that an idle channel holds little memory.
    scratch: Vec<u8>,
    descriptors: VecDeque<OwnedFd>,
}

impl Channel {
    /// A channel to a process that is not trusted, and the end to hand to it.
    pub fn to_child() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_write_timeout(Some(WRITE_TIMEOUT))?;
        Ok((Self::new(ours, false), theirs.into()))
    }

    pub fn to_parent(socket: OwnedFd) -> Self {
        Self::new(socket.into(), true)
    }

    fn new(socket: UnixStream, peer_is_trusted: bool) -> Self {
        let scratch = vec![0; FIRST_READ_BYTES];
        Self { socket, peer_is_trusted, unread: Vec::new(), scratch, descriptors: VecDeque::new() }
    }

    pub fn send(&self, header: &[u8], body: &[u8], descriptor: Option<BorrowedFd<'_>>) -> io::Result<()> {
        let lengths = [header.len(), body.len()].map(|length| (length as u64).to_le_bytes());
        let mut slices = [lengths.as_flattened(), header, body].map(IoSlice::new);
        let mut unsent = &mut slices[..];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if descriptor.is_some() {
            control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
        }
        #[cfg(target_os = "linux")]
        let flags = SendFlags::NOSIGNAL;
        #[cfg(not(target_os = "linux"))]
        let flags = SendFlags::empty();
        while !unsent.is_empty() {
            let sent = retry_on_intr(|| sendmsg(&self.socket, unsent, &mut control, flags))?;
            IoSlice::advance_slices(&mut unsent, sent);
            control.clear();
        }
        Ok(())
    }

    pub fn receive(&mut self) -> io::Result<Frame> {
        loop {
            if let Some(frame) = self.take_frame()? {
                return Ok(frame);
            }
            self.read()?;
        }
    }

    /// The next frame if it is whole within `timeout`. A partial one is kept for the next call.
    pub fn receive_within(&mut self, timeout: Duration) -> io::Result<Option<Frame>> {
        let deadline = Instant::now() + timeout;
        loop {
            if let Some(frame) = self.take_frame()? {
                return Ok(Some(frame));
            }
            if !is_readable(&self.socket, deadline.saturating_duration_since(Instant::now()))? {
                return Ok(None);
            }
            self.read()?;
        }
    }

    /// The oldest descriptor that came with a frame.
    pub fn take_descriptor(&mut self) -> io::Result<OwnedFd> {
        self.descriptors.pop_front().ok_or_else(|| io::Error::other("a frame came without its descriptor"))
    }

    fn read(&mut self) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let scratch = &mut self.scratch;
        let received =
            retry_on_intr(|| recvmsg(&self.socket, &mut [IoSliceMut::new(scratch)], &mut control, RecvFlags::empty()))?;
        if received.bytes == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.unread.extend_from_slice(&scratch[..received.bytes]);
        if received.bytes == scratch.len() {
            scratch.resize(READ_BYTES, 0);
        }
        for message in control.drain() {
            if self.peer_is_trusted
                && let RecvAncillaryMessage::ScmRights(descriptors) = message
            {
                self.descriptors.extend(descriptors);
            }
        }
        Ok(())
    }

    fn take_frame(&mut self) -> io::Result<Option<Frame>> {
        let (lengths, _) = self.unread.as_chunks::<LENGTH_BYTES>();
        let [header_length, body_length, ..] = *lengths else { return Ok(None) };
        let header_length = u64::from_le_bytes(header_length) as usize;
        let body_length = u64::from_le_bytes(body_length) as usize;
        let length = header_length.saturating_add(body_length);
        if !self.peer_is_trusted && length > MAX_UNTRUSTED_FRAME {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "its message is too large"));
        }
        if self.unread.len() < PREFIX_BYTES + length {
            return Ok(None);
        }
        let (header, body) = self.unread[PREFIX_BYTES..][..length].split_at(header_length);
        let frame = Frame { header: header.to_vec(), body: body.to_vec() };
        self.unread.drain(..PREFIX_BYTES + length);
        self.release_buffers(length);
        Ok(Some(frame))
    }

    /// Large frames come in runs, and a small one ends the run.
    fn release_buffers(&mut self, last_frame_bytes: usize) {
        if last_frame_bytes < FIRST_READ_BYTES && self.unread.is_empty() {
            self.unread.shrink_to(FIRST_READ_BYTES);
            self.scratch.truncate(FIRST_READ_BYTES);
            self.scratch.shrink_to_fit();
        } else {
            self.unread.shrink_to(MAX_KEPT_BYTES);
        }
    }
}

pub fn is_readable(socket: impl AsFd, timeout: Duration) -> io::Result<bool> {
    let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
    match poll(&mut [PollFd::new(&socket, PollFlags::IN)], Some(&timeout)) {
        Err(Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn half_a_frame_does_not_block_and_is_not_lost() {
        let (mut channel, theirs) = Channel::to_child().unwrap();
        let mut peer = UnixStream::from(theirs);
        peer.write_all(&[2u64.to_le_bytes(), 1u64.to_le_bytes()].concat()).unwrap();
        peer.write_all(b"h").unwrap();
        assert!(channel.receive_within(Duration::ZERO).unwrap().is_none());
        peer.write_all(b"ib").unwrap();
        let frame = channel.receive().unwrap();
        assert_eq!((&frame.header[..], &frame.body[..]), (&b"hi"[..], &b"b"[..]));
    }

    #[test]
    fn frames_larger_than_the_buffer_arrive_whole() {
        let (mut channel, theirs) = Channel::to_child().unwrap();
        let bodies = [FIRST_READ_BYTES, 3 * READ_BYTES, 1].map(|size| (0..size).map(|n| n as u8).collect::<Vec<_>>());
        let peer = Channel::to_parent(theirs);
        std::thread::scope(|scope| {
            scope.spawn(|| bodies.iter().for_each(|body| peer.send(b"h", body, None).unwrap()));
            for body in &bodies {
                assert_eq!(&channel.receive().unwrap().body, body);
            }
        });
    }

    #[test]
    fn a_huge_frame_is_refused_from_its_lengths() {
        let (mut channel, theirs) = Channel::to_child().unwrap();
        UnixStream::from(theirs).write_all(&[0xff; PREFIX_BYTES]).unwrap();
        assert_eq!(channel.receive().err().map(|error| error.kind()), Some(io::ErrorKind::InvalidData));
    }
}
