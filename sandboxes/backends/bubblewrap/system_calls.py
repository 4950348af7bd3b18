"""The system calls that a bubblewrap sandbox may make.

They are those that Docker's default seccomp profile leaves to a container with no capabilities. Among what is left
out are mounting, namespaces, kernel modules, key rings, BPF, perf events, io_uring and userfaultfd.
"""

_FILES = """
    open openat openat2 creat close close_range dup dup2 dup3 fcntl fcntl64 flock ioctl lseek _llseek
    read readv pread64 preadv preadv2 readahead write writev pwrite64 pwritev pwritev2
    sendfile sendfile64 splice tee vmsplice copy_file_range pipe pipe2
    truncate truncate64 ftruncate ftruncate64 fallocate fadvise64 fadvise64_64 cachestat
    sync syncfs fsync fdatasync sync_file_range sync_file_range2
    io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents io_pgetevents_time64
"""
_FOLDERS = """
    chdir fchdir getcwd getdents getdents64 mkdir mkdirat rmdir mknod mknodat
    link linkat symlink symlinkat readlink readlinkat unlink unlinkat rename renameat renameat2
    inotify_init inotify_init1 inotify_add_watch inotify_rm_watch fanotify_mark
"""
_METADATA = """
    stat stat64 lstat lstat64 fstat fstat64 newfstatat fstatat64 statx name_to_handle_at
    statfs statfs64 fstatfs fstatfs64 statmount listmount access faccessat faccessat2
    umask chmod fchmod fchmodat fchmodat2 chown chown32 lchown lchown32 fchown fchown32 fchownat
    utime utimes futimesat utimensat utimensat_time64
    getxattr lgetxattr fgetxattr getxattrat setxattr lsetxattr fsetxattr setxattrat
    listxattr llistxattr flistxattr listxattrat removexattr lremovexattr fremovexattr removexattrat
"""
_MEMORY = """
    brk mmap mmap2 munmap mremap remap_file_pages mprotect mseal msync madvise mincore membarrier map_shadow_stack
    mlock mlock2 mlockall munlock munlockall memfd_create memfd_secret pkey_alloc pkey_free pkey_mprotect
"""
_PROCESSES = """
    fork vfork execve execveat exit exit_group wait4 waitid waitpid pidfd_open process_mrelease
    getpid getppid gettid getpgid getpgrp setpgid getsid setsid prctl
    set_tid_address get_thread_area set_thread_area get_robust_list set_robust_list rseq
    futex futex_time64 futex_wait futex_waitv futex_wake futex_requeue
    getrlimit ugetrlimit setrlimit prlimit64 getrusage times
    ptrace process_vm_readv process_vm_writev uretprobe
    seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self
"""
_SCHEDULING = """
    getcpu getpriority setpriority ioprio_get ioprio_set sched_yield
    sched_getaffinity sched_setaffinity sched_getattr sched_setattr sched_getparam sched_setparam
    sched_getscheduler sched_setscheduler sched_get_priority_min sched_get_priority_max
    sched_rr_get_interval sched_rr_get_interval_time64
"""
_USERS = """
    capget capset getgroups getgroups32 setgroups setgroups32
    getuid getuid32 geteuid geteuid32 getresuid getresuid32 getgid getgid32 getegid getegid32 getresgid getresgid32
    setuid setuid32 setreuid setreuid32 setresuid setresuid32 setfsuid setfsuid32
    setgid setgid32 setregid setregid32 setresgid setresgid32 setfsgid setfsgid32
"""
_SIGNALS = """
    kill tkill tgkill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo pause restart_syscall
    rt_sigaction rt_sigprocmask sigprocmask rt_sigpending rt_sigsuspend rt_sigreturn sigreturn
    rt_sigtimedwait rt_sigtimedwait_time64 sigaltstack signalfd signalfd4
"""
_CLOCKS = """
    time gettimeofday clock_gettime clock_gettime64 clock_getres clock_getres_time64
    adjtimex clock_adjtime clock_adjtime64 nanosleep clock_nanosleep clock_nanosleep_time64 alarm getitimer setitimer
    timer_create timer_delete timer_getoverrun timer_gettime timer_gettime64 timer_settime timer_settime64
    timerfd_create timerfd_gettime timerfd_gettime64 timerfd_settime timerfd_settime64
"""
_POLLING = """
    select _newselect pselect6 pselect6_time64 poll ppoll ppoll_time64 eventfd eventfd2
    epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
"""
_SOCKETS = """
    socketpair socketcall bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt
    send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg recvmmsg_time64
"""
_BETWEEN_PROCESSES = """
    ipc msgget msgctl msgsnd msgrcv semget semctl semop semtimedop semtimedop_time64 shmget shmctl shmat shmdt
    mq_open mq_unlink mq_notify mq_getsetattr mq_timedsend mq_timedsend_time64 mq_timedreceive mq_timedreceive_time64
"""
_MACHINE = """
    uname sysinfo getrandom arch_prctl modify_ldt arm_fadvise64_64 arm_sync_file_range breakpoint cacheflush set_tls
"""

# These are allowed with any arguments.
ALLOWED = (
    f"{_FILES}{_FOLDERS}{_METADATA}{_MEMORY}{_PROCESSES}{_SCHEDULING}{_USERS}{_SIGNALS}{_CLOCKS}{_POLLING}{_SOCKETS}"
    f"{_BETWEEN_PROCESSES}{_MACHINE}"
).split()

# `socket` is allowed for the address families up to AF_MCTP, except these: AF_DECnet, AF_ECONET, AF_ATMSVC, AF_IRDA,
# AF_WANPIPE, AF_ISDN, AF_CAIF, AF_ALG and AF_VSOCK. The last is not confined to a network namespace.
SOCKET_FAMILIES = [family for family in range(46) if family not in (12, 19, 20, 23, 25, 34, 37, 38, 40)]

# `clone` is allowed without any of the CLONE_NEW* flags.
NAMESPACE_FLAGS = 0x7E020000

# `personality` is allowed for PER_LINUX and PER_LINUX32, each with or without UNAME26, and as a query.
PERSONALITIES = (0x0, 0x8, 0x20000, 0x20008, 0xFFFFFFFF)
ADDR_NO_RANDOMIZE = 0x40000
