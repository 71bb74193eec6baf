//! A TCP connection between every two ranks.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use mmt_ops::{Error, Result};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::TreeCollective;
use crate::RankId;

/// Enters every greeting, so that ranks that would misread each other never meet.
const PROTOCOL: &[u8] = b"mmt all-reduce 1";
/// How long the ranks may take to find each other.
const MEETING_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a caller may keep the others waiting before it has said who it is.
const GREETING_TIMEOUT: Duration = Duration::from_secs(2);
const ACCEPT_INTERVAL: Duration = Duration::from_millis(2);

type Greeting = [u8; 32];

/// A rank that listens for its peers, and has yet to learn where they are.
pub struct Rendezvous {
    listener: TcpListener,
    address: SocketAddr,
}

impl Rendezvous {
    /// Listens on a free port.
    pub fn listen(host: IpAddr) -> Result<Self> {
        let listen = || {
            let listener = TcpListener::bind((host, 0))?;
            listener.set_nonblocking(true)?;
            Ok(Self { address: listener.local_addr()?, listener })
        };
        listen()
            .map_err(|cause: io::Error| Error::peer(format!("cannot listen on {host}: {cause}")))
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Connects to the ranks at `addresses`, of which this is number `rank`. Callers that do not
    /// know the `secret` are turned away.
    pub fn meet(
        self,
        rank: usize,
        addresses: &[SocketAddr],
        secret: &str,
        shards: usize,
    ) -> Result<TreeCollective> {
        let id = RankId { rank, ranks: addresses.len() };
        let mut peers: Vec<Option<TcpStream>> = id.all().map(|_| None).collect();
        // A rank calls those below it, and then answers those above.
        for (peer, address) in addresses.iter().enumerate().take(rank) {
            let greetings = [greeting(secret, rank, peer), greeting(secret, peer, rank)];
            peers[peer] = Some(call(address, greetings).map_err(lost(peer))?);
        }
        let deadline = Instant::now() + MEETING_TIMEOUT;
        while let Some(missing) = (rank + 1..id.ranks).find(|&peer| peers[peer].is_none()) {
            if Instant::now() > deadline {
                let cause = format!("rank {missing} never called {}", self.address);
                return Err(Error::Peer { rank: Some(missing), cause });
            }
            match self.listener.accept().and_then(|(stream, _)| answer(stream, id, secret)) {
                Ok((peer, stream)) => peers[peer] = Some(stream),
                // Nobody called, or a stranger did.
                Err(_) => thread::sleep(ACCEPT_INTERVAL),
            }
        }
        Ok(TreeCollective::new(Mesh { id, peers }, shards))
    }
}

/// Shows that rank `from` knows the secret, and is of no use between any other two.
fn greeting(secret: &str, from: usize, to: usize) -> Greeting {
    let [from, to] = [from, to].map(|rank| (rank as u64).to_le_bytes());
    Sha256::digest([PROTOCOL, &from, &to, secret.as_bytes()].concat()).into()
}

fn call(address: &SocketAddr, [own, expected]: [Greeting; 2]) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect_timeout(address, MEETING_TIMEOUT)?;
    stream.write_all(&own)?;
    let shown = hear_greeting(&mut stream, MEETING_TIMEOUT)?;
    if shown.ct_eq(&expected).into() { Ok(stream) } else { Err(stranger()) }
}

fn answer(mut stream: TcpStream, id: RankId, secret: &str) -> io::Result<(usize, TcpStream)> {
    stream.set_nonblocking(false)?;
    let shown = hear_greeting(&mut stream, GREETING_TIMEOUT)?;
    let is_caller = |&peer: &usize| shown.ct_eq(&greeting(secret, peer, id.rank)).into();
    let peer = (id.rank + 1..id.ranks).find(is_caller).ok_or_else(stranger)?;
    stream.write_all(&greeting(secret, id.rank, peer))?;
    Ok((peer, stream))
}

/// Afterwards the stream waits for as long as its peer computes.
fn hear_greeting(stream: &mut TcpStream, timeout: Duration) -> io::Result<Greeting> {
    let mut shown = Greeting::default();
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.read_exact(&mut shown)?;
    stream.set_read_timeout(None)?;
    Ok(shown)
}

fn stranger() -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, "it belongs to another attempt")
}

fn lost(peer: usize) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        let cause = match cause.kind() {
            ErrorKind::UnexpectedEof => format!("rank {peer} closed the connection"),
            _ => format!("rank {peer}: {cause}"),
        };
        Error::Peer { rank: Some(peer), cause }
    }
}

pub(super) struct Mesh {
    pub id: RankId,
    /// The connection to each rank, with none at this rank's own place.
    peers: Vec<Option<TcpStream>>,
}

impl Mesh {
    pub fn alone() -> Self {
        Self { id: RankId::ALONE, peers: vec![None] }
    }

    /// Sends each peer its `outbox`, and fills `inbox[peer]` with what that peer sends. Gives the
    /// time that this took.
    ///
    /// In round k a rank writes to the k-th rank after it, which in its own round k reads from the
    /// k-th before it. Writing has its own thread, so a full socket never stops the reading.
    pub fn exchange<'a>(
        &self,
        outbox: impl Fn(RankId) -> Vec<&'a [u8]> + Sync,
        mut inbox: Vec<Vec<&mut [u8]>>,
    ) -> Result<Duration> {
        let (RankId { rank, ranks }, started) = (self.id, Instant::now());
        let send = |peer: usize| {
            self.talk(peer, |mut stream| {
                let parts = outbox(RankId { rank: peer, ranks });
                parts.into_iter().try_for_each(|part| stream.write_all(part))
            })
        };
        let receive = |peer: usize| {
            self.talk(peer, |mut stream| {
                inbox[peer].iter_mut().try_for_each(|part| stream.read_exact(part))
            })
        };
        thread::scope(|scope| {
            let sender = scope.spawn(|| (1..ranks).map(|k| (rank + k) % ranks).try_for_each(send));
            let received = (1..ranks).map(|k| (rank + ranks - k) % ranks).try_for_each(receive);
            received.and(sender.join().expect("sending does not panic"))
        })?;
        Ok(started.elapsed())
    }

    /// A failure hangs up on every peer, which wakes this rank's other thread and tells them all.
    fn talk(&self, peer: usize, talk: impl FnOnce(&TcpStream) -> io::Result<()>) -> Result<()> {
        let stream = self.peers[peer].as_ref().expect("every other rank is connected");
        talk(stream).map_err(lost(peer)).inspect_err(|_| {
            for stream in self.peers.iter().flatten() {
                // It fails only on a connection that is closed already.
                let _ = stream.shutdown(Shutdown::Both);
            }
        })
    }
}
