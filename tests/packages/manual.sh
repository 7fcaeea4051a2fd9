# shellcheck shell=bash disable=SC2154
# The installed man page and completions, in the real shells. Sourced.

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

completion_offers_commands_and_options() {
    same "$(offers "$1" 'stoker reb')" reboot
    same "$(offers "$1" 'stoker stop --f')" --for
    same "$(offers "$1" 'stoker wait --image s')" sound
    same "$(offers "$1" 'stoker check --preset pod')" podman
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
    for shell in bash zsh fish; do
        check "$shell completes commands and options" completion_offers_commands_and_options $shell
        check "$shell completes the names of jobs and settings" completion_asks_the_supervisor $shell
    done
}
