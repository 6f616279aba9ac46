//! The system calls that are refused, or handed to the broker.

use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};
use libc::{c_long, c_ulong, seccomp_data, sock_filter};

/// The `AUDIT_ARCH_*` value. Programs for another architecture number their calls differently.
#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
#[cfg(target_arch = "riscv64")]
const ARCHITECTURE: u32 = 0xc000_00f3;

pub const SYS_FCHMODAT2: c_long = 452;
/// `mseal`. Later calls include new ways to set attributes; programs do without them.
const NEWEST_CALL: u32 = 462;
const FS_IOC_FSSETXATTR: u32 = 0x401c_5820;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;

#[derive(Clone)]
pub struct Filter(Vec<sock_filter>);

impl Filter {
    /// Closes what no namespace covers: the user's kernel keyring, and sockets to a hypervisor.
    pub fn common() -> Self {
        let mut filter = Self(vec![
            load(offset_of!(seccomp_data, arch)),
            jump(BPF_JEQ, ARCHITECTURE, 1, 0),
            give(fail(libc::ENOSYS)),
            load(offset_of!(seccomp_data, nr)),
            jump(BPF_JGT, NEWEST_CALL, 0, 1),
            give(fail(libc::ENOSYS)),
        ]);
        // A ring would do the filtered work without the calls.
        filter.on(&[libc::SYS_io_uring_setup], fail(libc::ENOSYS));
        filter
            .on(&[libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key], fail(libc::ENOSYS));
        let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
        let mut check = vec![argument(0)];
        for (family, left) in families.iter().zip((1..=families.len() as u8).rev()) {
            check.push(jump(BPF_JEQ, *family as u32, left, 0));
        }
        check.push(give(fail(libc::EAFNOSUPPORT)));
        filter.within(libc::SYS_socket, &check);
        filter
    }

    pub fn for_landlock(open_network: bool) -> Self {
        use libc::{SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat};
        let mut filter = Self::common();
        let ask = libc::SECCOMP_RET_USER_NOTIF;
        filter.on(&[SYS_fchmod, SYS_fchmodat, SYS_FCHMODAT2, SYS_utimensat], ask);
        filter.on(&[SYS_fchown, SYS_fchownat, libc::SYS_connect, libc::SYS_listen], ask);
        #[cfg(target_arch = "x86_64")]
        {
            filter.on(&[libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown], ask);
            filter
                .on(&[libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat], fail(libc::ENOSYS));
        }
        // Programs take this to mean a file system without extended attributes, and go on.
        let unsupported = fail(libc::EOPNOTSUPP);
        filter.on(&[libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr], unsupported);
        let removals = [libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr];
        filter.on(&removals, unsupported);
        for request in [libc::FS_IOC_SETFLAGS as u32, FS_IOC_FSSETXATTR] {
            let check = [argument(1), jump(BPF_JEQ, request, 0, 1), give(unsupported)];
            filter.within(libc::SYS_ioctl, &check);
        }
        if !open_network {
            filter.only_plain_tcp();
        }
        filter
    }

    /// Leaves `connect` as the one way out. UDP and TCP Fast Open both send without it.
    fn only_plain_tcp(&mut self) {
        #[rustfmt::skip]
        self.within(libc::SYS_socket, &[
            argument(0),
            jump(BPF_JEQ, libc::AF_INET as u32, 1, 0),
            jump(BPF_JEQ, libc::AF_INET6 as u32, 0, 6),
            argument(1),
            // The type is in the low four bits, and a stream is 1.
            jump(BPF_JSET, 0b1110, 3, 0),
            argument(2),
            jump(BPF_JEQ, 0, 2, 0),
            jump(BPF_JEQ, libc::IPPROTO_TCP as u32, 1, 0),
            give(fail(libc::EACCES)),
        ]);
        for (call, flags) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            let fast_open = jump(BPF_JSET, libc::MSG_FASTOPEN as u32, 0, 1);
            self.within(call, &[argument(flags), fast_open, give(fail(libc::EOPNOTSUPP))]);
        }
    }

    fn on(&mut self, calls: &[c_long], verdict: u32) {
        for call in calls {
            self.0.extend([jump(BPF_JEQ, *call as u32, 0, 1), give(verdict)]);
        }
    }

    /// Runs `check` for one call. If that gives no verdict, the rest of the filter goes on.
    fn within(&mut self, call: c_long, check: &[sock_filter]) {
        self.0.push(jump(BPF_JEQ, call as u32, 0, check.len() as u8 + 1));
        self.0.extend(check);
        self.0.push(load(offset_of!(seccomp_data, nr)));
    }

    pub fn install(&self) -> io::Result<()> {
        self.install_with(0).map(drop)
    }

    pub fn install_with_listener(&self) -> io::Result<OwnedFd> {
        // A signal must not restart a call that the broker has already carried out.
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: with this flag the call gives a new descriptor.
        self.install_with(flags).map(|number| unsafe { OwnedFd::from_raw_fd(number) })
    }

    fn install_with(&self, flags: c_ulong) -> io::Result<i32> {
        let mut code = [&self.0[..], &[give(ALLOW)]].concat();
        let program = libc::sock_fprog { len: code.len() as u16, filter: code.as_mut_ptr() };
        // SAFETY: `program` points at `code`, which outlives the call.
        let result = unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &raw const program,
            )
        };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as i32) }
    }
}

fn fail(error: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | error as u32
}

fn load(offset: usize) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset as u32 }
}

/// Loads the low half of an argument, which is all that the kernel reads of an `int`.
fn argument(index: usize) -> sock_filter {
    load(offset_of!(seccomp_data, args) + 8 * index)
}

/// Skips `if_so` instructions when the test holds, and `if_not` when it does not.
fn jump(test: u32, value: u32, if_so: u8, if_not: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test) as u16, jt: if_so, jf: if_not, k: value }
}

fn give(verdict: u32) -> sock_filter {
    sock_filter { code: BPF_RET as u16, jt: 0, jf: 0, k: verdict }
}
