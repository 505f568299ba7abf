//! Confines a script by the kernel: Landlock for files and signals, seccomp for sockets.
//!
//! The command starts itself again with `confine`, restricts that one-thread process, and becomes Blender. So every
//! thread and child inherits the rules.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use model::{Refusal, Result};
use serde::{Deserialize, Serialize};
use store::disk::At;

use super::find::{
    Install, {self},
};

const ACCESS_VARIABLE: &str = "BLENDGATE_ACCESS";
/// All of the user's environment that a confined script gets.
const PASSED: [&str; 12] = [
    "BLENDGATE_IDLE_SECONDS",
    "BLENDGATE_MEMORY_MB",
    "PATH",
    "LANG",
    "LC_ALL",
    "TZ",
    "LD_LIBRARY_PATH",
    "OCIO",
    "CUDA_VISIBLE_DEVICES",
    "BLENDER_SYSTEM_RESOURCES",
    "OPENBLAS_CORETYPE",
    "SYSTEMROOT",
];
const SYSTEM: &str = "/usr /lib /lib32 /lib64 /bin /sbin /nix/store /sys /proc/self /proc/cpuinfo /proc/meminfo /proc/stat /proc/driver \
    /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/alternatives /etc/fonts /etc/localtime /etc/passwd /etc/group /etc/nsswitch.conf \
    /etc/glvnd /etc/vulkan /etc/OpenCL /etc/drirc /etc/mime.types /etc/os-release /dev/urandom /dev/random /dev/zero";
const DEVICES: &str =
    "/dev/null /dev/dri /dev/kfd /dev/nvidiactl /dev/nvidia-uvm /dev/nvidia0 /dev/nvidia1 /dev/nvidia2 /dev/nvidia3";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Access {
    pub reads: Vec<PathBuf>,
    pub writes: Vec<PathBuf>,
    /// It outlives the command, and listens on a local socket in a folder that it may write. It can connect to nothing.
    pub is_server: bool,
}

impl Access {
    pub(crate) fn with_python(mut self, python: &Path) -> Self {
        self.reads.extend(find::python_folders(python));
        self
    }

    pub(crate) fn with_blender(mut self, install: &Install) -> Self {
        let program = dunce::canonicalize(&install.program).unwrap_or_else(|_| install.program.clone());
        // An executable that lies loose in a home folder does not make all of that folder Blender's.
        let home = program
            .parent()
            .filter(|folder| !install.is_module && !dirs::home_dir().is_some_and(|home| home.starts_with(folder)));
        self.reads.extend(
            home.map(Path::to_owned).into_iter().chain(find::package(Some(install)).ok()).chain([program.clone()]),
        );
        let pythons = install.is_module.then(|| install.program.clone()).into_iter().chain(find::pythons().take(1));
        pythons
            .collect::<std::collections::BTreeSet<_>>()
            .iter()
            .fold(self, |access, python| access.with_python(python))
    }
}

pub fn is_available() -> bool {
    #[cfg(target_os = "linux")]
    return kernel::is_available();
    #[cfg(not(target_os = "linux"))]
    false
}

/// The same command, made to end with this process. With `access`, it gets none of the user's environment, and is
/// confined where the kernel can do that.
pub(crate) fn wrap(command: &Command, access: Option<Access>, home: &Path) -> Result<Command> {
    let mut wrapped = Command::new(if cfg!(target_os = "linux") {
        std::env::current_exe().at(Path::new("this command"))?
    } else {
        command.get_program().into()
    });
    if cfg!(target_os = "linux") {
        wrapped.args(["confine", "--"]).arg(command.get_program());
    }
    if let Some(access) = access {
        wrapped.env_clear().envs(PASSED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        wrapped
            .envs(["HOME", "TMPDIR", "TEMP", "XDG_CACHE_HOME"].map(|name| (name, home)))
            .env("PYTHONDONTWRITEBYTECODE", "1");
        wrapped.envs(is_available().then(|| (ACCESS_VARIABLE, serde_json::json!(access).to_string())));
    }
    wrapped.args(command.get_args()).envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    wrapped.current_dir(command.get_current_dir().unwrap_or(home)).stdin(std::process::Stdio::null());
    Ok(wrapped)
}

/// Returns only if the program could not be started under its rules.
pub fn enter(program: &[std::ffi::OsString]) -> Refusal {
    #[cfg(target_os = "linux")]
    return match kernel::enter(program) {
        Ok(never) => match never {},
        Err(cause) => Refusal::internal(format!("the script could not be confined: {cause}")),
    };
    #[cfg(not(target_os = "linux"))]
    Refusal::internal(format!("{program:?} cannot be confined on this system"))
}

#[cfg(target_os = "linux")]
mod kernel {
    use std::{convert::Infallible, error::Error, os::unix::process::CommandExt};

    use landlock::{
        ABI, Access as _, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
        path_beneath_rules,
    };
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    };

    use super::*;

    /// Connections, other processes' memory, and ways out of the process group that is ended with the script.
    const REFUSED: &[i64] = &[
        libc::SYS_utimensat,
        libc::SYS_connect,
        libc::SYS_io_uring_setup,
        libc::SYS_ptrace,
        libc::SYS_process_vm_readv,
        libc::SYS_process_vm_writev,
        libc::SYS_setsid,
        libc::SYS_setpgid,
        libc::SYS_keyctl,
        libc::SYS_request_key,
        libc::SYS_add_key,
        libc::SYS_bpf,
        libc::SYS_open_by_handle_at,
        libc::SYS_truncate,
        libc::SYS_symlinkat,
        libc::SYS_unshare,
    ];
    /// Landlock does not guard a file's mode, owner, times or attributes. These succeed and do nothing.
    /// `utimensat` is refused instead, because Python's `touch` takes its success for proof that the file exists.
    const IGNORED: &[i64] = &[
        libc::SYS_fchmod,
        libc::SYS_fchmodat,
        452,
        libc::SYS_fchown,
        libc::SYS_fchownat,
        libc::SYS_setxattr,
        libc::SYS_lsetxattr,
        libc::SYS_fsetxattr,
        libc::SYS_removexattr,
        libc::SYS_lremovexattr,
        libc::SYS_fremovexattr,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utime,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utimes,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_futimesat,
    ];

    fn required() -> std::result::Result<Ruleset, landlock::RulesetError> {
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::from_all(ABI::V1))
    }

    /// `BLENDGATE_CONFINE=off` leaves scripts to the user's approval, for a Blender that cannot run confined.
    pub fn is_available() -> bool {
        std::env::var_os("BLENDGATE_CONFINE").is_none_or(|value| value != "off")
            && required().and_then(Ruleset::create).is_ok()
    }

    fn restrict(access: &Access) -> std::result::Result<(), Box<dyn Error>> {
        let ruleset = required()?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(ABI::V5))?
            .scope(Scope::from_all(ABI::V6))?;
        let reads = SYSTEM.split_whitespace().map(PathBuf::from).chain(access.reads.iter().cloned());
        let writes = DEVICES.split_whitespace().map(PathBuf::from).chain(access.writes.iter().cloned());
        let writable = AccessFs::from_all(ABI::V5)
            & !(AccessFs::MakeSym | AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::MakeFifo);
        let rules = ruleset.create()?.add_rules(path_beneath_rules(reads, AccessFs::from_read(ABI::V5)))?;
        rules.add_rules(path_beneath_rules(writes, writable))?.restrict_self()?;
        let differs = |argument, value| {
            SeccompRule::new(vec![SeccompCondition::new(
                argument,
                SeccompCmpArgLen::Dword,
                SeccompCmpOp::Ne,
                value as u64,
            )?])
        };
        // A server may make just the kind of socket that it listens on. With no rule, every call is refused.
        let other_sockets = [differs(0, libc::AF_UNIX)?, differs(1, libc::SOCK_STREAM | libc::SOCK_CLOEXEC)?];
        let sockets = (libc::SYS_socket, other_sockets.into_iter().filter(|_| access.is_server).collect());
        for (calls, more, errno) in [(REFUSED, Some(sockets), libc::EPERM as u32), (IGNORED, None, 0)] {
            let calls = calls.iter().map(|call| (*call, Vec::new())).chain(more).collect();
            let filter = SeccompFilter::new(
                calls,
                SeccompAction::Allow,
                SeccompAction::Errno(errno),
                std::env::consts::ARCH.try_into()?,
            )?;
            seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?;
        }
        Ok(())
    }

    pub fn enter(program: &[std::ffi::OsString]) -> std::result::Result<Infallible, Box<dyn Error>> {
        let access =
            std::env::var(ACCESS_VARIABLE).ok().map(|access| serde_json::from_str::<Access>(&access)).transpose()?;
        if access.as_ref().is_none_or(|access| !access.is_server) {
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
        }
        access.as_ref().map(restrict).transpose()?;
        let (program, arguments) = program.split_first().ok_or("no program was given")?;
        Err(Command::new(program).args(arguments).env_remove(ACCESS_VARIABLE).exec().into())
    }
}
