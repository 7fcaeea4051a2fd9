# shellcheck shell=bash disable=SC2154
# The installed man page and completions, against `--help`, in the real shells. Sourced.

commands() { stoker --help | sed -n '/^Commands:/,/^$/s/^  \([^ ]*\).*/\1/p' | sort; }

# options [COMMAND]: its long and short options.
options() { stoker "$@" --help | sed -n '/^Options:/,/^$/p' | grep -oE '^ +(-., )?--[a-z-]+' | tr -s ', ' '\n' | grep . | sort; }

long_options() { options "$@" | grep -e ^--; }

# man_items SECTION: the heading of each item, as a reader sees it.
man_items() {
    mandoc -T ascii -O width=300 "$installed/share/man/man1/stoker.1.gz" | sed 's/.\x08//g' |
        sed -n "/^$1\$/,/^[A-Z]/p" | awk '/^     [^ ]/ { sub(/^ +/, ""); sub(/  .*/, ""); print }'
}

man_page_matches_help() {
    local command option common
    man_items COMMANDS | awk '{ print $1 }' | grep -x '[a-z-]*' >firsts || true
    same "$(commands | grep -xFf firsts)" "$(commands)"
    man_items OPTIONS | grep -e ^- | tr -s ', ' '\n' >described
    common=$(long_options)
    for command in $(commands); do
        for option in $(options "$command"); do
            grep -qxe "$option" described || fail "the man page does not describe $option"
        done
        for option in $(long_options "$command" | grep -vxFe "$common" || true); do
            man_items COMMANDS | grep -E "^$command .*\[${option}[] ]" || fail "the man page does not give $command $option"
        done
    done
}

# offers_SHELL LINE: what a Tab at the end of the line offers.
offers_bash() {
    # shellcheck disable=SC2016 # the inner shell expands these
    bash --norc -c '
        . "$1"
        read -ra COMP_WORDS <<<"$2"
        [[ $2 != *" " ]] || COMP_WORDS+=("")
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        $(complete -p stoker | sed "s/.*-F //")
        printf "%s\n" "${COMPREPLY[@]}"' bash "$installed/share/bash-completion/completions/stoker" "$1"
}

offers_fish() {
    # shellcheck disable=SC2016 # fish expands these
    HOME=$PWD fish --no-config -c 'source $argv[1]; complete -C $argv[2]' \
        "$installed/share/fish/vendor_completions.d/stoker.fish" "$1" | cut -f 1
}

offers_zsh() { timeout 60 zsh -f "$repo/tests/packages/offers.zsh" "$installed/share/zsh/vendor-completions" "$1"; }

offers() { "offers_$1" "$2" | sed 's/=$//' | sort -u; }

completion_matches_help() {
    local command
    same "$(offers "$1" 'stoker ')" "$(commands)"
    for command in $(commands); do
        echo "$command"
        same "$(offers "$1" "stoker $command --")" "$(long_options "$command")"
    done
    same "$(offers "$1" 'stoker check --preset ')" "$(basename -s .toml "$repo"/config/*.toml | sort)"
}

completion_asks_the_supervisor() {
    supervise stoker
    same "$(offers "$1" 'stoker restart ')" engine
    same "$(offers "$1" 'stoker disable other en')" engine
    same "$(offers "$1" 'stoker --json logs -n 5 en')" engine
    same "$(offers "$1" 'stoker set pro')" proxy.http
    unset STOKER_RUNTIME_DIR
    same "$(offers "$1" "stoker --runtime-dir $PWD/run stop ")" engine
    same "$(offers "$1" "stoker unset --runtime-dir $PWD/run ")" proxy.http
}

part_manual() {
    local shell installed=$work/manual/usr
    local PATH=$installed/bin:$PATH
    need_packages fish jq mandoc zsh
    need_release x86_64
    dpkg-deb --extract "$(deb_of x86_64)" "$work/manual"
    check 'the man page is well formed' mandoc -T lint -W warning "$installed/share/man/man1/stoker.1.gz"
    check 'the man page has every command and option of --help' man_page_matches_help
    for shell in bash zsh fish; do
        check "$shell completes just the commands and options of --help" completion_matches_help $shell
        check "$shell completes the names of jobs and settings" completion_asks_the_supervisor $shell
    done
}
