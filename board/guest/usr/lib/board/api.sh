# shellcheck shell=dash
# Calls Docker's API with the package netcat-openbsd, which starts far sooner than the docker command.

# The body of the last reply.
reply=/run/api-reply
# Seconds to wait for a reply.
api_patience=120

# api_send METHOD PATH TYPE LENGTH: the body comes from standard input. Succeeds for a status of 2xx.
api_send() {
    local header
    {
        printf '%s %s HTTP/1.0\r\nContent-Type: %s\r\nContent-Length: %s\r\n\r\n' "$@"
        [ "$4" = 0 ] || cat
    } | nc.openbsd -U -w $api_patience /run/docker.sock 2>&1 | {
        read -r _ code _
        while read -r header && [ ${#header} -gt 1 ]; do :; done
        cat >$reply
        case $code in 2??) ;; *) false ;; esac
    }
}

# api METHOD PATH [JSON]
api() {
    local body="${3-}"
    printf %s "$body" | api_send "$1" "$2" application/json ${#body}
}

# replied TEXT: the last reply held it.
replied() { grep -qF -- "$1" $reply; }

# reply_field KEY: prints the first plain value with that key in the last reply.
reply_field() { grep -o "\"$1\":\"\?[^\",}]*" $reply | sed -n '1s/^"[^"]*":"\?//p'; }

# api_load ARCHIVE: as `docker load`. The engine reports a failure in the body, with a status of 200.
api_load() {
    local length
    length=$(stat -c %s "$1")
    api_send POST '/images/load?quiet=1' application/x-tar "$length" <"$1" && replied 'Loaded image' && ! replied '"error"'
}
