# Process 1 of a container. It runs commands, holds them to their limits, and carries their streams and connections
# over its own standard input and output. link.py is the other end, and describes the frames.
# It is in Perl, with only the modules of perl-base, because every Debian image has that and no other interpreter.
use strict;
use warnings;
no warnings "recursion";
use Errno qw(EAGAIN EMFILE);
use IO::Handle;
use POSIX qw(WNOHANG _exit);
use Socket qw(:DEFAULT IPPROTO_TCP TCP_NODELAY);

my ($WINDOW, $CHUNK, $MAX_CHANNELS) = (2**19, 2**17, 131);
my @LIMITS = ("", "memory", "disk", "starved");
my ($incoming, $outgoing, $next_channel) = ("", "", 3);
my (%channels, %listeners, $command);

sub send_frame { $outgoing .= pack "a N N/a", @_ }

sub open_channel {
    my ($id, %ends) = @_;
    $_->blocking(0) for values %ends;
    $channels{$id} = { %ends, waiting => "", credit => $WINDOW };
}

# Sends the host what a channel has to read. Returns true if there may be more.
sub read_channel {
    my ($id, $channel) = @_;
    my $length = sysread($channel->{from}, my $data, $CHUNK);
    return 0 if !defined $length && $! == EAGAIN;
    send_frame "D", $id, $length ? $data : "";
    delete $channel->{from} if !$length;
    $channel->{credit} -= $length // 0;
    return $length;
}

# Writes to a channel what the host has sent for it.
sub write_channel {
    my ($id, $channel) = @_;
    if (length $channel->{waiting}) {
        # What a closed end will not take is dropped.
        my $length = syswrite($channel->{to}, $channel->{waiting}) // ($! == EAGAIN ? 0 : length $channel->{waiting});
        substr $channel->{waiting}, 0, $length, "";
        send_frame "A", $id, pack "N", $length if $length;
    }
    shutdown delete $channel->{to}, SHUT_WR if $channel->{has_ended} && !length $channel->{waiting};
}

sub seconds { (POSIX::times())[0] / 100 }

# Returns the number after a word in the first of these cgroup files that has it: version 2's, or version 1's.
sub cgroup {
    my ($word, @names) = @_;
    for my $name (@names) {
        open my $file, "<", "/sys/fs/cgroup/$name" or next;
        /^$word ?(\d+)/ and return $1 for <$file>;
    }
    return 0;
}

sub memory_kills { cgroup "oom_kill", "memory.events", "memory/memory.oom_control" }

# Returns an index into @LIMITS. The kernel also kills when the engine's whole machine is short of memory ("starved"),
# which is not the command's doing.
sub memory_kill_cause {
    my ($peak, $limit) = map { cgroup "", "memory/memory.${_}_in_bytes" } qw(max_usage limit);
    return cgroup("oom", "memory.events") || $peak > 0.98 * $limit ? 1 : 3;
}

# Notes the size of each file under a folder, which is at least a block. It walks by handles, since a tree may be
# deeper than a path can be long.
sub measure {
    my ($folder, $device, $sizes) = @_;
    opendir my $here, $folder or return $! == EMFILE ? ($sizes->{unknown} = 9**9**9) : ();
    return if (stat $here)[0] != $device || !chdir $here;
    for my $name (grep { $_ ne "." && $_ ne ".." } readdir $here) {
        my @stats = lstat $name or next;
        $sizes->{"@stats[0, 1]"} = $stats[12] < 8 ? 4096 : $stats[12] * 512;
        next if !-d _;
        measure($name, $device, $sizes);
        chdir $here;
    }
}

sub disk_used {
    my ($used, %sizes) = 0;
    measure($_, (stat)[0], \%sizes) for @{ $command->{folders} };
    chdir "/";
    # Deleted files that are still open. Only their user may look.
    local $) = "$command->{user} $command->{user}";
    local $> = $command->{user};
    opendir my $processes, "/proc" or die $!;
    for my $process (grep { /^\d+$/ } readdir $processes) {
        opendir my $files, "/proc/$process/fd" or next;
        for (readdir $files) {
            my @stats = stat "/proc/$process/fd/$_" or next;
            $sizes{"@stats[0, 1]"} = $stats[12] * 512 if -f _ && !$stats[3];
        }
    }
    $used += $_ for values %sizes;
    return $used;
}

# Returns the index in @LIMITS of the limit that the command has passed, or 0.
sub limit_passed {
    return 0 if !$command->{disk};
    return memory_kills() > $command->{kills} ? memory_kill_cause() : disk_used() > $command->{disk} ? 2 : 0;
}

# Polls the limits, and exits with the index of the one that is passed. It is a process of its own, started before the
# command, so that it neither holds the streams up nor waits for a free process.
sub watch {
    my $pause = 0.2;
    while (1) {
        select undef, undef, undef, $pause;
        my $began = seconds;
        _exit $_ for limit_passed() || ();
        # Looking takes a tenth of a core, unless that would leave over two seconds between looks.
        my $wanted = (seconds() - $began) * 10;
        $pause = $wanted < 0.2 ? 0.2 : $wanted > 2 ? 2 : $wanted;
    }
}

sub exec_as_user {
    my ($user, $variables, $argv, @streams) = @_;
    $SIG{PIPE} = "DEFAULT";
    POSIX::dup2(fileno $streams[$_], $_) // _exit 126 for 0 .. 2;
    POSIX::setsid();
    if (open my $file, ">", "/proc/self/oom_score_adj") { print $file 1000 }
    $) = "$user $user";
    POSIX::setgid($user) && POSIX::setuid($user) or _exit 126;
    %ENV = map { split /=/, $_, 2 } @$variables;
    exec { $argv->[0] } @$argv or _exit 127;
}

# Starts the command in an R frame, with a listener on each of its ports.
sub start {
    my ($user, $disk, $folders, $ports, $count, @argv) = split /\0/, shift, -1;
    my @variables = splice @argv, 0, $count;
    $command = { user => $user, disk => $disk, folders => [split " ", $folders], kills => memory_kills() };
    $command->{began} = $command->{beat} = seconds;
    $command->{watcher} = $disk ? (fork() // die $!) || watch() : 0;
    for my $port (split " ", $ports) {
        socket my $listener, AF_INET, SOCK_STREAM, 0 or die $!;
        setsockopt $listener, SOL_SOCKET, SO_REUSEADDR, 1;
        bind($listener, pack_sockaddr_in($port, INADDR_LOOPBACK)) && listen($listener, SOMAXCONN) or die $!;
        ($listeners{$port} = $listener)->blocking(0);
    }
    pipe(my $in, my $to_in) && pipe(my $from_out, my $out) && pipe(my $from_err, my $err) or die $!;
    # Otherwise opening /dev/stdout inside would be refused.
    chown $user, $user, $in, $out, $err;
    $command->{pid} = (fork() // die $!) || exec_as_user($user, \@variables, \@argv, $in, $out, $err);
    open_channel 0, to => $to_in;
    open_channel 1, from => $from_out;
    open_channel 2, from => $from_err;
}

sub beat { send_frame "H", 0, ($command->{beat} = seconds) - $command->{began} }

# Kills every other process, sends the remaining output, and reports the end in an E frame.
sub finish {
    my ($status, $stopped) = @_;
    beat();
    kill "KILL", -1;
    1 while waitpid(-1, 0) > 0;
    for my $id (1, 2) { 1 while $channels{$id} && $channels{$id}{from} && read_channel $id, $channels{$id} }
    %channels = %listeners = ();
    $stopped ||= $LIMITS[ limit_passed() ];
    # Otherwise a command could keep the next one from starting, or leave it something to find in shared memory.
    chmod 0755, @{ $command->{folders} };
    my ($blocks, $size) = split " ", `find /dev/shm /dev/mqueue -mindepth 1 -delete 2>&-; stat -f -c '%a %S' /tmp`;
    send_frame "E", 0, join " ", $status & 127 ? 128 + ($status & 127) : $status >> 8, $blocks * $size, $stopped;
    undef $command;
}

sub read_frames {
    # The host has gone, and the container goes with it.
    exit if (sysread(STDIN, $incoming, $CHUNK, length $incoming) // 1) == 0;
    while (length($incoming) >= 9 && length($incoming) >= 9 + unpack("x5 N", $incoming)) {
        my ($kind, $id, $data) = unpack "a N N/a", $incoming;
        substr $incoming, 0, 9 + length $data, "";
        start $data if $kind eq "R";
        finish 9, "asked" if $kind eq "S" && $command;
        my $channel = $channels{$id} or next;
        $channel->{credit} += unpack "N", $data if $kind eq "A";
        $channel->{waiting} .= $data if $kind eq "D";
        $channel->{has_ended} = 1 if $kind eq "D" && $data eq "";
    }
}

sub accept_connections {
    for my $port (keys %listeners) {
        while (keys(%channels) < $MAX_CHANNELS && accept my $connection, $listeners{$port}) {
            setsockopt $connection, IPPROTO_TCP, TCP_NODELAY, 1;
            open_channel $next_channel, from => $connection, to => $connection;
            send_frame "O", $next_channel++, $port;
        }
    }
}

sub reap {
    while ($command && (my $pid = waitpid -1, WNOHANG) > 0) {
        finish $?, "" if $pid == $command->{pid};
        # If the watcher was killed, the kernel did that for lack of memory.
        finish 9, $LIMITS[ $? >> 8 || memory_kill_cause() ] if $command && $pid == $command->{watcher};
    }
}

sub wait_for_work {
    my ($reading, $writing) = ("", "");
    my @sources = map { $_->{credit} > 0 && $_->{from} || () } values %channels;
    my @sinks = map { $_->{waiting} ne "" && $_->{to} || () } values %channels;
    vec($reading, fileno $_, 1) = 1 for \*STDIN, @sources, keys(%channels) < $MAX_CHANNELS ? values %listeners : ();
    vec($writing, fileno $_, 1) = 1 for @sinks, $outgoing ne "" ? \*STDOUT : ();
    select $reading, $writing, undef, $command ? 0.05 : undef;
}

@SIG{qw(PIPE CHLD TERM)} = ("IGNORE", sub { }, sub { _exit 1 });
umask 022;
$_->blocking(0) for \*STDIN, \*STDOUT;
while (1) {
    wait_for_work;
    read_frames;
    accept_connections;
    while (my ($id, $channel) = each %channels) {
        read_channel $id, $channel if $channel->{from} && $channel->{credit} > 0;
        write_channel $id, $channel if $channel->{to};
        delete $channels{$id} if !$channel->{from} && !$channel->{to};
    }
    reap;
    beat if $command && seconds() - $command->{beat} >= 1;
    substr $outgoing, 0, syswrite(STDOUT, $outgoing) // 0, "" if length $outgoing;
}
