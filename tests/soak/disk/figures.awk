# Counts the facts that cuts.sh printed and the disk's reports on the console, and exits 1 if any is a failure.

$1 == "fact" {
    count[$3]++
    if ($3 == "cut") during[$4]++
    if ($3 == "answered" && $4 > slowest) slowest = $4
}

$1 == "board-disk" {
    for (i = 2; i <= NF; i++) {
        split($i, pair, "=")
        disk[pair[1]] += pair[2]
    }
}

function line(number, text) { printf "%6d  %s\n", number, text }

function failure(kind, text) {
    line(count[kind], text)
    failures += count[kind]
}

END {
    line(count["cut"], "cuts")
    kinds = split("boot image container volume network setting", kind)
    for (i = 1; i <= kinds; i++) line(during[kind[i]], "  during: " kind[i])
    print "The disk:"
    line(disk["kept"], "writes at risk were kept")
    line(disk["lost"], "were lost")
    line(disk["torn"], "were torn")
    line(disk["garbage"], "pages became garbage")
    line(disk["unreadable"], "pages became unreadable")
    line(count["fsck"], "judged boots in which e2fsck mended the file system")
    line(count["bytes"], "times that data in a volume or a container's own layer was damaged")
    line(count["forgot"], "times that it took back an acknowledged setting without a trace")
    print "stoker:"
    line(count["answered"], "judged boots in which the engine answered by itself, the slowest after " slowest + 0 " s")
    line(count["repair"], "repairs in those boots")
    line(count["named"], "things were missing, and status named them")
    line(count["loss-loading"], "losses were of the image that was being loaded or removed")
    line(count["loss-scratch"], "losses were of another thing that was being made or removed")
    line(count["loss-other"], "losses were of anything else")
    print "Failures:"
    failure("silent", "times that the engine did not answer")
    failure("lost", "things were lost on the honest disk")
    failure("unnamed", "things were missing, and status did not name them")
    failure("misreported", "times that status or acknowledge mishandled a loss")
    failure("stuck", "times that the engine refused work, or a thing could not be made anew")
    failure("broken", "boards ended for another reason")
    exit failures > 0
}
