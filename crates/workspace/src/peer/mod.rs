//! Which user of this machine is at the other end of a loopback connection.
//!
//! TCP does not report that, so the client's socket is looked up in the system's table by both of its addresses.

#[cfg(target_os = "linux")]
mod sock_diag;

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::process::Stdio;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::OnceCell;

/// The kernel's table can skip a line while other sockets open and close.
const READINGS: usize = 3;
const LSOF_TIME: Duration = Duration::from_secs(10);

/// The two ends of a connection.
pub struct Peer {
    client: SocketAddr,
    server: SocketAddr,
    is_own_user: OnceCell<bool>,
}

impl Peer {
    pub fn of(stream: &TcpStream) -> io::Result<Self> {
        let canonical = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
        let (client, server) = (canonical(stream.peer_addr()?), canonical(stream.local_addr()?));
        Ok(Self { client, server, is_own_user: OnceCell::new() })
    }

    /// False also if the client's socket is not found.
    pub async fn is_own_user(&self) -> io::Result<bool> {
        let (client, server, user) = (self.client, self.server, rustix::process::geteuid().as_raw());
        let look_up = async || {
            #[cfg(target_os = "linux")]
            if let Some(owner) = sock_diag::owner(client, server) {
                return Ok(owner == user);
            }
            if cfg!(target_os = "linux") {
                Ok(crate::blocking::run(move || owner_in_proc(client, server)).await?? == Some(user))
            } else {
                is_listed_by_lsof(client, server, user).await
            }
        };
        self.is_own_user.get_or_try_init(look_up).await.copied()
    }
}

/// For kernels and containers without `sock_diag`.
fn owner_in_proc(client: SocketAddr, server: SocketAddr) -> io::Result<Option<u32>> {
    // An IPv6 socket can connect to an IPv4 address, and is then listed with mapped addresses.
    let mapped = |address: SocketAddr| match address.ip() {
        IpAddr::V4(ip) => SocketAddr::new(ip.to_ipv6_mapped().into(), address.port()),
        IpAddr::V6(_) => address,
    };
    let tables = [("/proc/net/tcp", client, server), ("/proc/net/tcp6", mapped(client), mapped(server))];
    for (path, client, server) in tables.repeat(READINGS) {
        let table = match File::open(path) {
            // IPv6 is switched off.
            Err(error) if error.kind() == io::ErrorKind::NotFound && path.ends_with('6') => continue,
            table => BufReader::new(table?),
        };
        let ends = format!(": {} {} ", as_in_proc(client), as_in_proc(server));
        for line in table.lines() {
            if let Some(owner) = owner_in_line(&line?, &ends) {
                return Ok(Some(owner));
            }
        }
    }
    Ok(None)
}

/// After the addresses come the state, the queues, the timer, the retransmits, the uid, the timeout and the inode.
fn owner_in_line(line: &str, ends: &str) -> Option<u32> {
    let mut fields = line.split_once(ends)?.1.split_whitespace();
    let (user, inode) = (fields.nth(4)?, fields.nth(1)?);
    // A socket that its program has closed has no inode, and is listed as root's.
    user.parse().ok().filter(|_| inode != "0")
}

/// The address as 32-bit words in the machine's byte order, then the port.
fn as_in_proc(address: SocketAddr) -> String {
    let octets = match address.ip() {
        IpAddr::V4(ip) => ip.octets().to_vec(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    let words: String = octets.as_chunks().0.iter().map(|word| format!("{:08X}", u32::from_ne_bytes(*word))).collect();
    format!("{words}:{:04X}", address.port())
}

/// For macOS, which has no `/proc`.
async fn is_listed_by_lsof(client: SocketAddr, server: SocketAddr, user: u32) -> io::Result<bool> {
    let mut lsof = tokio::process::Command::new("/usr/sbin/lsof");
    lsof.args(["-nP", "-Fn", "-a", "-u", &user.to_string(), &format!("-iTCP:{}", client.port())]);
    let output = tokio::time::timeout(LSOF_TIME, lsof.env_clear().stdin(Stdio::null()).kill_on_drop(true).output());
    let wanted = format!("n{client}->{server}");
    Ok(String::from_utf8_lossy(&output.await??.stdout).lines().any(|line| line == wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_open_socket_with_both_addresses_has_an_owner() {
        let ends = ": 0100007F:C350 0100007F:1000 ";
        let line = |ends: &str, rest: &str| format!("   3{ends}01 00000000:00000000 00:00000000 00000000 {rest}");
        assert_eq!(owner_in_line(&line(ends, " 1000        0 5150 1"), ends), Some(1000));
        assert_eq!(owner_in_line(&line(ends, "    0        0 0 3"), ends), None);
        assert_eq!(owner_in_line(&line(": 0100007F:1000 0100007F:C350 ", " 1000        0 5150 1"), ends), None);
    }
}
