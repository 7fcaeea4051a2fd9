# Judges what the guest reported over all its boots. Other lines pass through.

function verdict(title, fault) {
    print (fault == "" ? "ok - " title : "not ok - " title ":" fault)
}

# began STEP INTERRUPTED. The steps are a chain, so one begins only when those before it are done.
$1 == "began" {
    if ($2 == "engine") {
        newest += 0.5
        next
    }
    if ($2 < newest) lost = lost " step " $2 " ran again;"
    if ($2 > int(newest) + 1) skipped = skipped " step " $2 " began out of turn;"
    if ($2 == newest) {
        resumed++
        if (!$3) untold = untold " step " $2 ";"
    }
    newest = $2
    next
}
$1 == "half-done" { skipped = skipped " " $2 " found the data of an earlier step incomplete;"; next }
$1 == "stored" { stored = $2; stores++; next }

# found FIRST SECOND DAMAGED_FILES
$1 == "found" {
    if ($2 != $3 || $2 < stored || $4 > 0) torn = torn " stored " stored ", then " $0 ";"
    next
}
$1 != "waiting:" { print }

END {
    if (!resumed) untold = " no step was interrupted"
    if (!stores) torn = " no change was stored"
    print "# " resumed + 0 " steps were interrupted and run again; " stores + 0 " changes of settings were stored"
    verdict("no finished step is lost", lost)
    verdict("no unfinished step is skipped", skipped)
    verdict("an interrupted step is told so", untold)
    verdict("settings are all old or all new, and none that was confirmed is lost", torn)
}
