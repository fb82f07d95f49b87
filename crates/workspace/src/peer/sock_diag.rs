//! Asks Linux for one TCP socket, with the messages of `sock_diag(7)`.
//!
//! This takes microseconds. Reading `/proc/net/tcp` takes milliseconds, and longer on a machine with more memory.

use std::io::Read;
use std::net::{IpAddr, SocketAddr};

use socket2::{Socket, Type};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const REQUEST_BYTES: u32 = 72;
/// Where the fields of the answer are, counted from the start of its header.
const TYPE_AT: usize = 4;
const PORTS_AT: usize = 20;
const USER_AT: usize = 80;
const INODE_AT: usize = 84;

/// The user who owns the open socket at `client` that is connected to `server`. `None` if there is none, and also if the
/// system does not offer this interface.
pub(super) fn owner(client: SocketAddr, server: SocketAddr) -> Option<u32> {
    let mut kernel = Socket::new(libc::AF_NETLINK.into(), Type::DGRAM, Some(libc::NETLINK_SOCK_DIAG.into())).ok()?;
    kernel.set_nonblocking(true).ok()?;
    let ports = [client.port().to_be_bytes(), server.port().to_be_bytes()].concat();
    let request = [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8], // The sequence number and the sender.
        &[if client.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 } as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &[0xff; 4], // Any state.
        &ports,
        &padded(client.ip()),
        &padded(server.ip()),
        &[0; 4],    // Any interface.
        &[0xff; 8], // Any cookie.
    ];
    kernel.send(&request.concat()).ok()?;
    // The kernel has answered before `send` returns.
    let mut answer = [0; INODE_AT + 4];
    let length = kernel.read(&mut answer).ok()?;
    let number = |at: usize| answer[at..].first_chunk().map(|bytes| u32::from_ne_bytes(*bytes));
    let is_socket = length == answer.len() && answer[TYPE_AT..].starts_with(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    // If there is no such connection, the kernel may answer with a listener on the client's port.
    let is_connection = is_socket && answer[PORTS_AT..].starts_with(&ports);
    // A socket that its program has closed has no inode, and is listed as root's.
    number(USER_AT).filter(|_| is_connection && number(INODE_AT) != Some(0))
}

fn padded(address: IpAddr) -> [u8; 16] {
    match address {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    }
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn only_an_open_connection_has_an_owner() {
        let listen = || TcpListener::bind("127.0.0.1:0").unwrap();
        let (listener, other) = (listen(), listen());
        let server = listener.local_addr().unwrap();
        let stream = TcpStream::connect(server).unwrap();
        let (_accepted, client) = listener.accept().unwrap();
        assert_eq!(owner(client, server), Some(rustix::process::geteuid().as_raw()));
        assert_eq!(owner(other.local_addr().unwrap(), server), None);
        drop(stream);
        assert_eq!(owner(client, server), None);
    }
}
