# Prints what a Tab at the end of a line offers. zsh completes only on a terminal.
#
# Usage: zsh -f offers.zsh FOLDER_OF_FUNCTIONS LINE

zmodload zsh/zpty
export FUNCTIONS=$1 LINE=$2
cat >setup.zsh <<'END'
fpath=($FUNCTIONS $fpath)
autoload -U compinit
compinit -u -d $PWD/zcompdump
compadd() {
  local -a matches
  # With these options, the caller is only asking.
  if (( ! ${@[(I)-[OAD]]} )); then
    builtin compadd -O matches "$@"
    (( $#matches )) && print -rl -- $matches >>offered
  fi
  builtin compadd "$@"
}
zle-line-init() {
  BUFFER=$LINE
  CURSOR=$#LINE
  zle complete-word
  exit
}
zle -N zle-line-init
END
: >offered
zpty shell TERM=vt100 zsh -f -i
zpty -w shell 'source ./setup.zsh'
zpty -r shell >/dev/null
cat offered
