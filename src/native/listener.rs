//! The listening socket.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpSocket};

const BACKLOG: u32 = 4096;
/// So that a client whose machine has vanished is noticed.
const KEEPALIVE: Duration = Duration::from_secs(60);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

pub struct Listener(TcpListener);

impl Listener {
    pub fn bind(host: &str, port: u16) -> Result<Self> {
        let bind = || {
            let mut addresses = (host.trim_matches(['[', ']']), port).to_socket_addrs()?;
            let address = addresses.next().ok_or(ErrorKind::AddrNotAvailable)?;
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        };
        Ok(Self(bind().with_context(|| format!("cannot listen on {host}, port {port}"))?))
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    /// The next connection, ready to be moved to another thread.
    pub async fn accept(&self) -> TcpStream {
        loop {
            match self.0.accept().await {
                Ok((socket, _)) => {
                    // This fails only for a client that has already gone.
                    if let Ok(socket) = prepare(socket) {
                        return socket;
                    }
                }
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    // Usually there are too many open files, and trying again at once would spin.
                    tracing::error!("cannot accept a connection: {error}");
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }
}

fn prepare(socket: tokio::net::TcpStream) -> io::Result<TcpStream> {
    socket.set_nodelay(true)?;
    SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    socket.into_std()
}
