# Reads the resident processes with their anonymous memory in KiB, and then the kernel's trace of them.

function field(name) {
    match($0, " " name "=[^ ]*")
    return substr($0, RSTART + length(name) + 2, RLENGTH - length(name) - 2)
}

function resize(owner, kib) {
    total += kib - size[owner]
    size[owner] = kib
    if (total > peak) peak = total
}

$1 == "resident" {
    resize("pid " $2, $3)
    rest = total
    residents++
}

/ rss_stat: / {
    # The trace knows an address space by a number. A resident's first change to its own says which.
    if (field("curr") == 1) {
        match($0, /-[0-9]+ +\[/)
        resize("pid " (substr($0, RSTART + 1, RLENGTH - 2) + 0), 0)
    }
    resize("space " field("mm_id"), (field("size") + 0) / 1024)
}

/ sched_process_fork: / { forks++ }

/ sched_process_exec: / {
    program = field("filename")
    if (program != "/usr/bin/stoker" && program != "/proc/self/exe") {
        programs++
        runs[program]++
    }
}

END {
    printf "residents=%d\nrest=%d\npeak=%d\nforks=%d\nprograms=%d\n", residents, rest, peak, forks, programs
    for (program in runs) print "ran." program "=" runs[program]
}
