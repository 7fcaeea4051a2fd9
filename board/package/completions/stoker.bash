# shellcheck shell=bash
# bash completion for stoker. It works with and without the bash-completion package.

# _stoker_offer LINES: those that begin with the word being completed.
_stoker_offer() {
    local line
    while IFS= read -r line; do
        [[ $line && $line == "$word"* ]] && COMPREPLY+=("$line")
    done <<<"$1"
}

_stoker_words() { _stoker_offer "$(printf '%s\n' "$@")"; }

# _stoker_paths -f|-d
_stoker_paths() {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen "$1" -- "$word")
}

_stoker_ask() { "${COMP_WORDS[0]}" "${supervisor[@]}" "$@" 2>/dev/null; }

_stoker() {
    local word=${COMP_WORDS[COMP_CWORD]} command='' option='' operands=0 supervisor=() index this own=()

    # bash splits --option=value into three words.
    for ((index = 1; index < COMP_CWORD; index++)); do
        this=${COMP_WORDS[index]}
        if [[ $option ]]; then
            [[ $this == = ]] && continue
            [[ $option == --runtime-dir ]] && supervisor=(--runtime-dir "$this")
            option=''
            continue
        fi
        case $this in
        -c | --config | --preset | --runtime-dir | --root | --for | --timeout | -s | --signal | -n | --lines | --reason | --argument | --image | --since | -b | --boot) option=$this ;;
        -*) ;;
        *) [[ $command && $command != help ]] && operands=$((operands + 1)) || command=$this ;;
        esac
    done
    [[ $option && $word == = ]] && word=''

    COMPREPLY=()
    case $option in
    -c | --config) _stoker_paths -f ;;
    --runtime-dir | --root) _stoker_paths -d ;;
    --preset) _stoker_words docker balena-engine containerd podman ;;
    --for) _stoker_words forever ;;
    --since) _stoker_words today ;;
    --image) _stoker_words sound confirmed ;;
    -b | --boot) _stoker_words 0 -1 ;;
    -s | --signal) _stoker_offer "$(compgen -A signal SIG)" ;;
    esac
    [[ $option ]] && return 0

    if [[ $word == -* ]]; then
        case $command in
        start | reload | shutdown) own=(--no-wait) ;;
        restart) own=(--again --no-wait) ;;
        enable | disable | mask | unmask) own=(--now --no-wait) ;;
        reboot) own=(--reason --argument) ;;
        poweroff) own=(--reason) ;;
        status | report) own=(--lines) ;;
        stop) own=(--for --no-wait) ;;
        kill) own=(--signal) ;;
        wait) own=(--timeout --image) ;;
        logs) own=(--follow --lines --timestamps --since --boot) ;;
        events) own=(--follow --lines --since --boot) ;;
        set | unset) own=(--dry-run) ;;
        import) own=(--root --enabled) ;;
        check | doctor) own=(--root) ;;
        esac
        _stoker_words "${own[@]}" --config --preset --runtime-dir --json --help --version
        return 0
    fi

    case $command:$operands in
    :0 | help:0)
        _stoker_words run check status start stop restart reload kill enable disable mask unmask wait \
            logs events history metrics report get set unset reload-config reexec shutdown \
            reboot poweroff acknowledge confirm reject notify import doctor
        ;;
    status:0 | reload:0 | kill:0 | wait:0 | history:0 | start:* | stop:* | restart:* | \
        enable:* | disable:* | mask:* | unmask:* | logs:* | events:*)
        _stoker_offer "$(_stoker_ask status | sed -n '/^NAME /,/^$/{/^NAME /d;s/ .*//p;}')"
        ;;
    get:0 | unset:*) _stoker_offer "$(_stoker_ask get | sed -n 's/=.*//p')" ;;
    set:*)
        compopt -o nospace 2>/dev/null
        [[ ${COMP_WORDS[COMP_CWORD - 1]} == = ]] || _stoker_offer "$(_stoker_ask get | sed -n 's/=.*/=/p')"
        ;;
    import:*) _stoker_paths -f ;;
    esac
    return 0
}

complete -F _stoker stoker
