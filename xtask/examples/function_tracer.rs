//! A library for `LD_PRELOAD` that records which functions of a program run. `cargo xtask common-functions` uses it.
//!
//! The variable `FUNCTION_MAP` names a file with one byte for each address in the program. A byte that is not zero marks
//! the start of a function. The library puts a breakpoint there. When that is hit, it restores the instruction and sets
//! the byte to zero. The program's children are not traced.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![allow(unsafe_code, clippy::expect_used, reason = "it rewrites the program's code, and has no caller to report to")]

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::{env, mem, ptr};

const BREAKPOINT: u8 = 0xcc;
const PAGE: usize = 4096;

struct Traced {
    /// The addresses at which the program and the file are mapped.
    program: usize,
    map: usize,
    /// The bytes that breakpoints have replaced.
    replaced: Vec<u8>,
}

static TRACED: OnceLock<Traced> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = set_breakpoints;

extern "C" fn set_breakpoints() {
    let path = env::var_os("FUNCTION_MAP").expect("FUNCTION_MAP is set");
    let file = File::options().read(true).write(true).open(path).expect("the map can be opened");
    let length = file.metadata().expect("the map has a size").len() as usize;
    // SAFETY: no other thread runs yet. The marked addresses are in the program's code, which is made writable first.
    unsafe {
        env::remove_var("LD_PRELOAD");
        let writable = libc::PROT_READ | libc::PROT_WRITE;
        let map = libc::mmap(ptr::null_mut(), length, writable, libc::MAP_SHARED, file.as_raw_fd(), 0);
        assert_ne!(map, libc::MAP_FAILED);
        // The program's headers are in its first page.
        let program = libc::getauxval(libc::AT_PHDR) as usize / PAGE * PAGE;
        let mut replaced = vec![0; length];
        for at in (0..length).filter(|at| *map.cast::<u8>().add(*at) != 0) {
            let page = (program + at) / PAGE * PAGE;
            assert_eq!(libc::mprotect(page as *mut c_void, PAGE, writable | libc::PROT_EXEC), 0);
            replaced[at] = ptr::replace((program + at) as *mut u8, BREAKPOINT);
        }
        TRACED.get_or_init(|| Traced { program, map: map as usize, replaced });

        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_breakpoint as extern "C" fn(_, _, _) as libc::sighandler_t;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_NODEFER;
        assert_eq!(libc::sigaction(libc::SIGTRAP, &action, ptr::null_mut()), 0);
    }
}

extern "C" fn on_breakpoint(_: c_int, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    let Some(Traced { program, map, replaced }) = TRACED.get() else { return };
    // SAFETY: the system passes the interrupted thread's registers, which point just past one of the breakpoints.
    unsafe {
        let next_instruction = &mut (*context).uc_mcontext.gregs[libc::REG_RIP as usize];
        *next_instruction -= 1;
        let at = *next_instruction as usize - program;
        ptr::write_volatile((program + at) as *mut u8, replaced[at]);
        ptr::write_volatile((map + at) as *mut u8, 0);
    }
}
